# At test time too, the head's contrast is a single vote, in which colour has no part.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(roi_head=dict(polygon_head=dict(context=dict(settled=False))))
