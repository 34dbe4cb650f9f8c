# No polygon head and no polygon loss: each detection's box.
_base_ = './table7_ellipse.py'

model = dict(roi_head=dict(polygon_head=dict(shape='square', radius=0.5)))
