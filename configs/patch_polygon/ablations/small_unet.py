# A U-Net decoder down to stride 2, in place of the polygons.
_base_ = '../patch-polygon_r18_small.py'

model = dict(
    decode_head=dict(
        _delete_=True,
        type='PixelHead',
        output_stride=2,
        in_channels=_base_.model.decode_head.in_channels,
        in_strides=_base_.model.decode_head.in_strides,
    )
)
