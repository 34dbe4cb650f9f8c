# Polygons drawn over the whole image, at P2's size.
_base_ = '../boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(level_set=dict(_delete_=True, type='ImageLevelSet', stride=4)))
