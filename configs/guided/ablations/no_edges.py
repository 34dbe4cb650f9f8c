# The head without the map that follows the image's edges.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(roi_head=dict(polygon_head=dict(context=dict(edges=False))))
