# A guide turns the boxes into masks, and those teach the polygon head.
_base_ = ['../_base_/small_r18_fpn.py', '../_base_/own_data.py', '../_base_/runtime.py']

model = dict(
    roi_head=dict(
        polygon_head=dict(_delete_=True, type='SnakeHead', in_channels=64),
        polygon_losses=dict(
            _delete_=True,
            dice=dict(type='PolygonDiceLoss'),
            contour=dict(type='ContourLoss', loss_weight=5.0),
            evidence=dict(type='EvidenceLoss', loss_weight=4.0),
        ),
    )
)
train_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type='GuidedDataset',
        dataset=dict(type='LabelDataset', data=_base_.data, split='train'),
        guide=dict(type='BoxGuide', encoder=dict(type='DinoEncoder')),
        pipeline=_base_.train_pipeline,
    )
)
