# Patches of 32 pixels.
_base_ = '../patch-polygon_hardnet85_vaihingen.py'

model = dict(decode_head=dict(patch_size=32))
