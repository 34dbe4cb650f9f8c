# The unary term alone, as Dice of the row and column maxima on P3's grid.
_base_ = './table3_ciou.py'

model = dict(
    roi_head=dict(
        level_set=dict(_delete_=True, type='ImageLevelSet', stride=8),
        polygon_losses=dict(unary=dict(_delete_=True, type='ProjectionLoss')),
    )
)
