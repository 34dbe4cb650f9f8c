# The recipe of `mmpolysnake fit` for masks: a short run that suits a CPU.
_base_ = ['../_base_/patch_polygon_r18.py', '../_base_/mask_folder.py', '../_base_/seg_runtime.py']

zoom = 1.0  # the scale at which the network sees the images
max_iters = 2000

model = dict(
    decode_head=dict(
        patch_size=4,
        reach=1.25,
        decoder='SumDecoder',
        channels=48,
        losses=dict(gate=dict(within_polygon=True), shape=dict(type='ShapeLoss')),
    )
)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWindow', size=128, zoom=zoom, degrees=20, on_foreground=0.5),
    dict(type='RandomFlip', prob=0.5),
    dict(type='ColourJitter', brightness=0.3, contrast=0.3, saturation=0.3, hue=0.05),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale_factor=zoom, keep_ratio=True, interpolation='area'),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(type='IterBasedTrainLoop', max_iters=max_iters, val_interval=10**9)  # validates at the end
optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.3))),
)
# With no `end`, the cosine lasts as long as the run.
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
    dict(type='CosineAnnealingLR', by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=4)
randomness = dict(seed=0)
