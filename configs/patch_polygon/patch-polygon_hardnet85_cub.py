# Birds of CUB-200-2011.
_base_ = '../_base_/patch_polygon_hardnet85.py'

data = 'data/cub'
train_dataloader = dict(dataset=dict(data=data))
val_dataloader = dict(dataset=dict(data=data, split='test'))
test_dataloader = val_dataloader
