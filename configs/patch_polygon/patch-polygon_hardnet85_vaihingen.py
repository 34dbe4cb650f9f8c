# Buildings: the first 100 for training, the last 68 for testing.
_base_ = '../_base_/patch_polygon_hardnet85.py'

data = 'data/vaihingen'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWindow', size=256, zoom_range=(0.75, 1.5), degrees=180),
    dict(type='RandomFlip', prob=0.5),
    dict(type='RandomFlip', prob=0.5, direction='vertical'),
    dict(type='ColourJitter', brightness=0.6, contrast=0.5, saturation=0.4, hue=0.025),
    dict(type='PackSegInputs'),
]
train_dataloader = dict(dataset=dict(data=data, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data=data, split='test'))
test_dataloader = val_dataloader
