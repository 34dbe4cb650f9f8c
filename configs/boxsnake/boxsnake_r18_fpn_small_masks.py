# The published head, shrunk for a CPU. Objects with a mask learn from it, and any others from their box.
_base_ = ['../_base_/small_r18_fpn.py', '../_base_/own_data.py', '../_base_/runtime.py']

model = dict(
    roi_head=dict(
        polygon_head=dict(box_step=0.25),
        polygon_losses=dict(dice=dict(type='PolygonDiceLoss'), contour=dict(type='ContourLoss', loss_weight=5.0)),
    ),
    test_cfg=dict(object_side=None),
)
# This model is scored on whole images, so its objects keep their proportions in training too.
_base_.train_dataloader.dataset.pipeline[3].update(object_side=(128, 256), squarer=False)
