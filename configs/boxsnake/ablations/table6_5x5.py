# A wider window for the local term.
_base_ = '../boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(polygon_losses=dict(local_pairwise=dict(window=5, dilation=1))))
