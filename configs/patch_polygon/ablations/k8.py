# 8 vertices.
_base_ = '../patch-polygon_hardnet85_vaihingen.py'

model = dict(decode_head=dict(num_vertices=8))
