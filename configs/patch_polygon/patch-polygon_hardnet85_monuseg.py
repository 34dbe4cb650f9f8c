# Nuclei, with patches of 4 pixels.
_base_ = '../_base_/patch_polygon_hardnet85.py'

data = 'data/monuseg'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWindow', size=512, zoom_range=(0.75, 1.25), degrees=20),
    dict(type='RandomFlip', prob=0.5),
    dict(type='ColourJitter', brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(512, 512), keep_ratio=False),
    dict(type='LoadAnnotations'),  # after the resize, so that scores are at the original size
    dict(type='PackSegInputs'),
]
train_dataloader = dict(dataset=dict(data=data, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data=data, split='test', pipeline=test_pipeline))
test_dataloader = val_dataloader
model = dict(decode_head=dict(patch_size=4))
