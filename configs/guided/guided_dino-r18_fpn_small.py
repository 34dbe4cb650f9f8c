# The recipe of `mmpolysnake fit`. A frozen DINOv2 takes the place of the ResNet's last two stages.
_base_ = './guided_r18_fpn_small.py'

model = dict(
    backbone=dict(
        _delete_=True,
        type='DinoResNet',
        resnet=dict(_base_.model.backbone, num_stages=2, strides=(1, 2), dilations=(1, 1), out_indices=(0, 1)),
    ),
    neck=dict(in_channels=[64, 128, 384, 384]),
    # On these features the head finds the edges by itself.
    roi_head=dict(polygon_head=dict(context=dict(edges=False))),
)
