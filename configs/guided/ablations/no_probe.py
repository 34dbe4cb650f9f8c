# The box head tells the classes apart from the FPN alone.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(class_probe=False)
