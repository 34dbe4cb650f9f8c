# HarDNet-39DS.
_base_ = '../patch-polygon_hardnet85_vaihingen.py'

model = dict(backbone=dict(arch='39ds'), decode_head=dict(in_channels=[48, 96, 320, 640, 1024]))
