# Supervised by masks, on the box's grid.
_base_ = '../boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(polygon_losses=dict(_delete_=True, dice=dict(type='PolygonDiceLoss'))))
_base_.train_dataloader.dataset.pipeline[1].update(with_mask=True, poly2mask=False)
