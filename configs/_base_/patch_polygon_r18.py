# The published head and losses, on a backbone whose weights download by themselves.
model = dict(
    type='PatchSegmentor',
    data_preprocessor=dict(
        type='SegDataPreProcessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        size_divisor=1,
    ),
    backbone=dict(
        type='StemResNet', depth=18, init_cfg=dict(type='StrictPretrained', checkpoint='hf://timm/resnet18.tv_in1k')
    ),
    decode_head=dict(
        type='PatchPolygonHead',
        in_channels=[64, 64, 128, 256, 512],
        in_strides=[2, 4, 8, 16, 32],
        num_classes=2,
        num_vertices=5,
        patch_size=8,
        decoder='UNetDecoder',
        channels=64,
        losses=dict(gate=dict(type='GateLoss'), dice=dict(type='OutputDiceLoss')),
    ),
    test_cfg=dict(mode='whole'),
)
