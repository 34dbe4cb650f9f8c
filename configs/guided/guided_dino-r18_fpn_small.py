# The recipe of `mmpolysnake fit`. A frozen DINOv2 takes the place of the ResNet's last two stages.
_base_ = './guided_r18_fpn_small.py'

model = dict(
    data_preprocessor=dict(type='ContrastPreprocessor'),
    backbone=dict(
        _delete_=True,
        type='DinoResNet',
        resnet=dict(_base_.model.backbone, num_stages=2, strides=(1, 2), dilations=(1, 1), out_indices=(0, 1)),
        blocks=(3, 7, 11),
    ),
    neck=dict(in_channels=[64, 128, 3 * 384, 3 * 384]),
    class_probe=True,
    # On these features the head finds the edges by itself. The last block alone tells best what belongs together.
    roi_head=dict(
        polygon_head=dict(context=dict(edges=False, compared_channels=384, settled=True), initial=dict(num_vertices=96))
    ),
    train_cfg=dict(rcnn=dict(jittered_boxes=dict(count=6))),
    test_cfg=dict(object_side=160, enlargement=0.45),
)
_base_.train_dataloader.dataset.pipeline[3].update(object_side=(80, 180))
