# The pyramid reads DINOv2's last block alone.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(
    backbone=dict(blocks=None),
    neck=dict(in_channels=[64, 128, 384, 384]),
    roi_head=dict(polygon_head=dict(context=dict(compared_channels=None))),
)
