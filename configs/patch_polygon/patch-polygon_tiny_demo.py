# For `mmpolysnake demo`: a narrow network from scratch, so nothing is downloaded.
_base_ = './patch-polygon_r18_small.py'

model = dict(
    backbone=dict(stem_channels=16, base_channels=16, init_cfg=None),
    decode_head=dict(in_channels=[16, 16, 32, 64, 128], channels=32),
)
# Muon's steps cost little on matrices this small.
optim_wrapper = dict(
    optimizer=dict(type='MuonAdamW', lr=5e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=1.0)))
)
