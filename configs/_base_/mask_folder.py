# A folder with images/ and masks/, in splits or not. The classes come from the masks.
data = 'data/my_masks'

train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(type='MaskFolderDataset', data=data, split='train'),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='MaskFolderDataset', data=data, split='val', test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = [dict(type='ForegroundMetric')]
test_evaluator = val_evaluator
