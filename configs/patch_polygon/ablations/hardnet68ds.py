# HarDNet-68DS.
_base_ = '../patch-polygon_hardnet85_vaihingen.py'

model = dict(backbone=dict(arch='68ds'), decode_head=dict(in_channels=[64, 128, 320, 640, 1024]))
