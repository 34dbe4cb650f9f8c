# The same detector at a size that suits a CPU: ResNet-18, a 64-wide FPN, and few proposals.
_base_ = './boxsnake_r50_fpn.py'

model = dict(
    backbone=dict(depth=18, init_cfg=dict(type='StrictPretrained', checkpoint='hf://timm/resnet18.tv_in1k')),
    neck=dict(in_channels=[64, 128, 256, 512], out_channels=64, num_outs=4, norm_cfg=dict(type='GN', num_groups=8)),
    rpn_head=dict(
        in_channels=64,
        feat_channels=32,
        anchor_generator=dict(scales=[5], ratios=[0.4, 1.0, 2.5], strides=[4, 8, 16, 32]),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=64, finest_scale=28, roi_layer=dict(sampling_ratio=2)),
        bbox_head=dict(in_channels=64, fc_out_channels=256, reg_class_agnostic=True, loss_bbox=dict(loss_weight=2.0)),
        polygon_head=dict(in_channels=64, num_layers=3, num_heads=4, feedforward_channels=128),
    ),
    train_cfg=dict(
        rpn=dict(sampler=dict(num=64)),
        rpn_proposal=dict(nms_pre=150, max_per_img=100),
        rcnn=dict(sampler=dict(num=40, pos_fraction=0.4), jittered_boxes=dict(count=4, jitter=0.12)),
    ),
    test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=200), given_boxes=True, object_side=176),
)
