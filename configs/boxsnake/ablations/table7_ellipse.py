# No polygon head and no polygon loss: each detection's ellipse.
_base_ = '../boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(polygon_head=dict(_delete_=True, type='InitialPolygon'), polygon_losses=dict(_delete_=True)))
