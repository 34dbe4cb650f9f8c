# The RPN learns as in MMDetection, from anchors that are matched by IoU and then sampled.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(
    rpn_head=dict(
        type='RPNHead',
        loss_cls=dict(type='CrossEntropyLoss'),
        loss_bbox=dict(type='L1Loss', loss_weight=1.0),
        init_cfg=dict(_delete_=True, type='Normal', layer='Conv2d', std=0.01),
    ),
    train_cfg=dict(
        rpn=dict(
            _delete_=True,
            assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.3),
            sampler=dict(type='RandomSampler', num=64, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        )
    ),
)
