_base_ = './boxsnake_swin-b_fpn_1x_coco.py'

model = dict(
    backbone=dict(
        embed_dims=192, num_heads=[6, 12, 24, 48], init_cfg=dict(checkpoint=_base_.weights.replace('_base_', '_large_'))
    ),
    neck=dict(in_channels=[192, 384, 768, 1536]),
)
