# The published head, shrunk for a CPU. Objects with a mask learn from it, and any others from their box.
_base_ = ['../_base_/small_r18_fpn.py', '../_base_/own_data.py', '../_base_/runtime.py']

model = dict(
    roi_head=dict(
        polygon_head=dict(box_step=0.25),
        polygon_losses=dict(dice=dict(type='PolygonDiceLoss'), contour=dict(type='ContourLoss', loss_weight=5.0)),
    )
)
