# The published model and optimiser. The schedule counts epochs of 32 images a step.
_base_ = ['./patch_polygon_r18.py', './mask_folder.py', './seg_runtime.py']

model = dict(
    # Name the ImageNet weights here, or with --cfg-options model.backbone.init_cfg.checkpoint=FILE
    backbone=dict(_delete_=True, type='HarDNet', arch='85', init_cfg=dict(type='StrictPretrained', checkpoint=None)),
    decode_head=dict(in_channels=[96, 192, 320, 720, 1280]),
)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWindow', size=256, zoom_range=(0.75, 1.25)),
    dict(type='RandomFlip', prob=0.5),
    dict(type='ColourJitter', brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(256, 256), keep_ratio=False),
    dict(type='LoadAnnotations'),  # after the resize, so that scores are at the original size
    dict(type='PackSegInputs'),
]
train_dataloader = dict(
    batch_size=32,
    num_workers=8,
    persistent_workers=True,
    sampler=dict(type='DefaultSampler'),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=1000, val_interval=50)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=3e-4, weight_decay=5e-5))
param_scheduler = [dict(type='StepLR', step_size=50, gamma=0.7)]
auto_scale_lr = dict(enable=False, base_batch_size=32)
default_hooks = dict(checkpoint=dict(by_epoch=True, interval=10, max_keep_ckpts=3))
log_processor = dict(by_epoch=True)
