# The published recipe on ResNet-50, whose weights download by themselves.
_base_ = './patch-polygon_hardnet85_cub.py'

model = dict(
    backbone=dict(
        _delete_=True,
        type='StemResNet',
        depth=50,
        init_cfg=dict(type='StrictPretrained', checkpoint='hf://timm/resnet50.a1_in1k'),
    ),
    decode_head=dict(in_channels=[64, 256, 512, 1024, 2048]),
)
