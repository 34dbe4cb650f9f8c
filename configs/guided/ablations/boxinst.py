# MMDetection's BoxInst with the backbone, data and optimiser of `fit`'s recipe, as a baseline. It needs scikit-image.
_base_ = '../guided_dino-r18_fpn_small.py'

norm = dict(type='GN', num_groups=8)
model = dict(
    _delete_=True,
    type='BoxInst',
    data_preprocessor=dict(_base_.model.data_preprocessor, type='BoxInstDataPreprocessor', bottom_pixels_removed=0),
    backbone=_base_.model.backbone,
    neck=dict(_base_.model.neck, start_level=1, num_outs=3),
    bbox_head=dict(
        type='BoxInstBboxHead',
        num_params=169,
        num_classes=1,
        in_channels=64,
        feat_channels=64,
        stacked_convs=2,
        norm_cfg=norm,
        strides=[8, 16, 32],
        regress_ranges=[(-1, 48), (48, 128), (128, 1e8)],
        norm_on_bbox=True,
        centerness_on_reg=True,
        center_sampling=True,
        conv_bias=True,
        loss_bbox=dict(type='GIoULoss'),
    ),
    mask_head=dict(
        type='BoxInstMaskHead',
        num_layers=3,
        feat_channels=8,
        topk_masks_per_img=16,
        size_of_interest=2,  # our images are a quarter of the size that the default suits
        warmup_iters=1000,
        mask_feature_head=dict(
            in_channels=64,
            feat_channels=64,
            start_level=0,
            end_level=2,
            mask_stride=8,
            out_channels=8,
            num_stacked_convs=2,
            norm_cfg=norm,
        ),
        loss_mask=dict(type='DiceLoss', use_sigmoid=True, activate=True, eps=5e-6),
    ),
    test_cfg=dict(
        nms_pre=300,
        min_bbox_size=0,
        score_thr=0.05,
        nms=dict(type='nms', iou_threshold=0.6),
        max_per_img=100,
        mask_thr=0.5,
    ),
)
# At the common rate, the generated mask weights saturate within 50 iterations and never recover.
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(controller=dict(lr_mult=0.1))))
train_dataloader = dict(
    dataset=dict(
        _base_.train_dataloader.dataset.dataset,
        _delete_=True,
        pipeline=[step for step in _base_.train_dataloader.dataset.pipeline if step.type != 'LoadOutlines'],
    )
)
val_evaluator = [dict(type='LabelMetric')]
test_evaluator = val_evaluator
