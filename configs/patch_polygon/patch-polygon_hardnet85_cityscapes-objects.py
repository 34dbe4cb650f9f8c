# One object for each given box, with no context.
_base_ = '../_base_/patch_polygon_hardnet85.py'

data = 'data/cityscapes_objects'
train_dataloader = dict(dataset=dict(data=data))
val_dataloader = dict(dataset=dict(data=data, split='val'))
test_dataloader = val_dataloader
val_evaluator = [dict(type='ForegroundMetric', by_folder=True, occlusion_bins=[1, 5, 10, 20, 50])]
test_evaluator = val_evaluator
