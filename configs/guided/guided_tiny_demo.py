# For `mmpolysnake demo`: a narrow network from scratch and a guide that sees only colours, so nothing is downloaded.
_base_ = './guided_r18_fpn_small.py'

model = dict(
    backbone=dict(stem_channels=16, base_channels=16, frozen_stages=-1, norm_eval=False, init_cfg=None),
    neck=dict(in_channels=[16, 32, 64, 128]),
    test_cfg=dict(object_side=64),
)
train_dataloader = dict(dataset=dict(guide=dict(encoder=dict(type='ColourEncoder'))))
_base_.train_dataloader.dataset.pipeline[3].update(size=128, object_side=(44, 80))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=1.0))))
