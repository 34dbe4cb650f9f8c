# Birds of CUB-200-2011.
_base_ = '../_base_/patch_polygon_hardnet85.py'

data = 'data/cub'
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
train_dataloader = dict(dataset=dict(data=data, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data=data, split='test', pipeline=test_pipeline))
test_dataloader = val_dataloader
