# One object for each given box, grown by 15%.
_base_ = './patch-polygon_hardnet85_cityscapes-objects.py'

data = 'data/cityscapes_objects_context15'
train_dataloader = dict(dataset=dict(data=data))
val_dataloader = dict(dataset=dict(data=data))
test_dataloader = val_dataloader
