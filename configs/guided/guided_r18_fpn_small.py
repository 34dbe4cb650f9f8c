# A guide turns the boxes into masks, and those teach the polygon head.
_base_ = ['../_base_/small_r18_fpn.py', '../_base_/own_data.py', '../_base_/runtime.py']

model = dict(
    roi_head=dict(
        # Boxes are refined on the finer levels, and by convolutions, which learn from fewer steps than a wide layer.
        bbox_roi_extractor=dict(finest_scale=96),
        bbox_head=dict(
            type='ConvFCBBoxHead',
            num_shared_convs=2,
            num_shared_fcs=1,
            conv_out_channels=32,
            norm_cfg=dict(type='GN', num_groups=4),
            reg_decoded_bbox=True,
            loss_bbox=dict(_delete_=True, type='GIoULoss', loss_weight=10.0),
        ),
        polygon_head=dict(_delete_=True, type='SnakeHead', in_channels=64),
        polygon_losses=dict(
            _delete_=True,
            dice=dict(type='PolygonDiceLoss'),
            contour=dict(type='ContourLoss', loss_weight=5.0),
            bending=dict(type='BendingLoss', loss_weight=2.0),
            evidence=dict(type='EvidenceLoss', loss_weight=4.0),
        ),
    ),
    test_cfg=dict(rcnn=dict(rank_by_quality=True, boxes_from_polygons=True), close_up_score=0.3),
)
optim_wrapper = dict(
    optimizer=dict(type='MuonAdamW', lr=6e-3),
    paramwise_cfg=dict(custom_keys=dict(shared_fcs=dict(lr_mult=0.15))),
)
train_dataloader = dict(
    sampler=dict(type='TrueMasksLastSampler'),
    dataset=dict(
        _delete_=True,
        type='GuidedDataset',
        dataset=dict(type='LabelDataset', data=_base_.data, split='train'),
        guide=dict(type='BoxGuide', encoder=dict(type='DinoEncoder')),
        pipeline=_base_.train_pipeline,
    ),
)
load, resize, pack = _base_.test_pipeline
test_pipeline = [load, dict(type='KeepOriginalImage'), resize, dict(pack, meta_keys=(*pack.meta_keys, 'ori_img'))]
del load, resize, pack
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
