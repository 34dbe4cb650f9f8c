# The published model and optimiser. The schedule counts epochs of 32 images a step.
_base_ = ['./patch_polygon_r18.py', './mask_folder.py', './seg_runtime.py']

model = dict(
    # Name the ImageNet weights here, or with --cfg-options model.backbone.init_cfg.checkpoint=FILE
    backbone=dict(_delete_=True, type='HarDNet', arch='85', init_cfg=dict(type='StrictPretrained', checkpoint=None)),
    decode_head=dict(in_channels=[96, 192, 320, 720, 1280]),
)
train_dataloader = dict(batch_size=32, num_workers=8, persistent_workers=True, sampler=dict(type='DefaultSampler'))
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=1000, val_interval=50)
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=3e-4, weight_decay=5e-5))
param_scheduler = [dict(type='StepLR', step_size=50, gamma=0.7)]
auto_scale_lr = dict(enable=False, base_batch_size=32)
default_hooks = dict(checkpoint=dict(by_epoch=True, interval=10, max_keep_ckpts=3))
log_processor = dict(by_epoch=True)
