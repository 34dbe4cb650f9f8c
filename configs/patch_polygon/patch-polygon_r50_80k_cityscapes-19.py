# All 19 classes, with a gate and a polygon for each. This recipe is ours; the paper has none like it.
_base_ = [
    '../_base_/patch_polygon_r18.py',
    'mmseg::_base_/datasets/cityscapes.py',
    '../_base_/seg_runtime.py',
]

model = dict(
    data_preprocessor=dict(size=(512, 1024), size_divisor=None),
    backbone=dict(depth=50, norm_cfg=dict(type='SyncBN'), init_cfg=dict(checkpoint='hf://timm/resnet50.a1_in1k')),
    decode_head=dict(
        in_channels=[64, 256, 512, 1024, 2048],
        num_classes=19,
        reach=1.25,
        decoder='SumDecoder',
        channels=256,
        norm_cfg=dict(type='SyncBN'),
        losses=dict(gate=dict(within_polygon=True), shape=dict(type='ShapeLoss')),
    ),
)
train_cfg = dict(type='IterBasedTrainLoop', max_iters=80000, val_interval=8000)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=3e-4, weight_decay=0.01))
param_scheduler = [dict(type='PolyLR', power=0.9, by_epoch=False)]
auto_scale_lr = dict(enable=False, base_batch_size=8)
