# The head without the contrast between each box and its surroundings.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(roi_head=dict(polygon_head=dict(context=dict(contrast=False))))
