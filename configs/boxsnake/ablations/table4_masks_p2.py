# Supervised by masks, over the whole image at P2's size.
_base_ = './table4_masks_crop.py'

model = dict(roi_head=dict(level_set=dict(_delete_=True, type='ImageLevelSet', stride=4)))
