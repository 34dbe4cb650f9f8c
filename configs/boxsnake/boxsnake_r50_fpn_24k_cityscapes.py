_base_ = [
    '../_base_/boxsnake_r50_fpn.py',
    'mmdet::_base_/datasets/cityscapes_instance.py',
    '../_base_/schedule_90k.py',
    '../_base_/runtime.py',
]

model = dict(
    roi_head=dict(
        bbox_head=dict(num_classes=8),
        polygon_losses=dict(local_pairwise=dict(colour_scale=0.5, ramp=5000 / 24000)),
    )
)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(type='RandomChoiceResize', scales=[(2048, short) for short in range(800, 1025, 32)], keep_ratio=True),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(sampler=dict(type='InfiniteSampler'), dataset=dict(dataset=dict(pipeline=train_pipeline)))
train_cfg = dict(max_iters=24000, val_interval=6000)
optim_wrapper = dict(optimizer=dict(weight_decay=0.2))
_base_.param_scheduler[1].milestones = [18000]
auto_scale_lr = dict(base_batch_size=8)
