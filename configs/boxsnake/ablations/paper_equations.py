# The equations as printed. The published figures come from the authors' code, which squares both.
_base_ = '../boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(level_set=dict(squared=False), polygon_losses=dict(global_pairwise=dict(squared=False))))
