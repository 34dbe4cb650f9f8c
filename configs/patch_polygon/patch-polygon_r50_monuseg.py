# The published recipe on ResNet-50, whose weights download by themselves.
_base_ = ['./patch-polygon_hardnet85_monuseg.py', '../_base_/on_resnet50.py']

model = _base_.on_resnet50
