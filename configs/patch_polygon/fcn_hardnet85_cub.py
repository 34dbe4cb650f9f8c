# The baseline: the same decoder, carried on to every pixel.
_base_ = './patch-polygon_hardnet85_cub.py'

model = dict(
    decode_head=dict(
        _delete_=True, type='PixelHead', in_channels=_base_.model.decode_head.in_channels, in_strides=[2, 4, 8, 16, 32]
    )
)
