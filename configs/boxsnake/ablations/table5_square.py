# The first polygon is a square.
_base_ = '../boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(polygon_head=dict(initial=dict(shape='square'))))
