# The published decoder and losses, on the short schedule.
_base_ = '../patch-polygon_r18_small.py'

model = dict(
    decode_head=dict(
        reach=1.0,
        decoder='UNetDecoder',
        channels=64,
        losses=dict(_delete_=True, gate=dict(type='GateLoss'), dice=dict(type='OutputDiceLoss')),
    )
)
