# The published model and losses.
_base_ = 'mmdet::_base_/models/faster-rcnn_r50_fpn.py'  # Mask R-CNN without its mask head

model = dict(
    type='BoxSnake',
    roi_head=dict(
        type='PolygonRoIHead',
        polygon_head=dict(type='PolygonHead', in_channels=256, initial=dict(num_vertices=64, shape='ellipse')),
        level_set=dict(type='BoxLevelSet', size=64, padding=4, tau=0.1),
        polygon_losses=dict(
            unary=dict(type='UnaryBoxLoss', box_loss='CIoULoss', loss_weight=1.0),
            local_pairwise=dict(type='LocalPairwiseLoss', window=3, dilation=2, loss_weight=0.5, ramp=10000 / 90000),
            global_pairwise=dict(type='GlobalPairwiseLoss', loss_weight=0.03),
        ),
    ),
)
