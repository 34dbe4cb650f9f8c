# AdamW in place of Muon.
_base_ = '../guided_dino-r18_fpn_small.py'

optim_wrapper = dict(optimizer=dict(type='AdamW', lr=2e-3))
