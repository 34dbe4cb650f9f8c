# Neither the guide nor the network has the contrast of a faint image raised.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(data_preprocessor=dict(min_contrast=0))
train_dataloader = dict(dataset=dict(guide=dict(min_contrast=0)))
