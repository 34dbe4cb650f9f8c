# The guided recipe at COCO's size, on the published schedule. The data set's own masks are discarded.
_base_ = '../boxsnake/boxsnake_r50_fpn_1x_coco.py'

model = dict(
    roi_head=dict(
        polygon_head=dict(_delete_=True, type='SnakeHead', in_channels=256, context=dict(channels=128), width=128),
        polygon_losses=dict(
            _delete_=True,
            dice=dict(type='PolygonDiceLoss'),
            contour=dict(type='ContourLoss', loss_weight=5.0),
            bending=dict(type='BendingLoss', loss_weight=2.0),
            evidence=dict(type='EvidenceLoss', loss_weight=4.0),
        ),
    ),
    train_cfg=dict(rcnn=dict(jittered_boxes=dict(count=32, jitter=0.12))),
)
train_dataloader = dict(
    sampler=dict(type='TrueMasksLastSampler'),
    dataset=dict(
        _delete_=True,
        type='GuidedDataset',
        dataset=dict(_base_.train_dataloader.dataset, pipeline=[]),
        guide=dict(type='BoxGuide', encoder=dict(type='DinoEncoder')),
        use_masks=False,
        pipeline=[*_base_.train_pipeline[:2], dict(type='LoadOutlines'), *_base_.train_pipeline[2:]],
    ),
)
