# What puts a patch-polygon model on ResNet-50. MMEngine lets no two bases set `model`, so it has another name.
on_resnet50 = dict(
    backbone=dict(
        _delete_=True,
        type='StemResNet',
        depth=50,
        init_cfg=dict(type='StrictPretrained', checkpoint='hf://timm/resnet50.a1_in1k'),
    ),
    decode_head=dict(in_channels=[64, 256, 512, 1024, 2048]),
)
