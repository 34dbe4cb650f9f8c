# The unary term alone, as GIoU.
_base_ = './table3_ciou.py'

model = dict(roi_head=dict(polygon_losses=dict(unary=dict(box_loss='GIoULoss'))))
