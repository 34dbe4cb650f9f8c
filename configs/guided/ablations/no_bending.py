# Nothing keeps the outline from tangling.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(roi_head=dict(polygon_losses=dict(bending=None)))
