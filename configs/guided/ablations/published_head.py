# The guide teaches the published head.
_base_ = '../guided_dino-r18_fpn_small.py'

model = dict(
    roi_head=dict(
        polygon_head=dict(
            _delete_=True,
            type='PolygonHead',
            in_channels=64,
            num_layers=3,
            num_heads=4,
            feedforward_channels=128,
            box_step=0.25,
        ),
        polygon_losses=dict(evidence=None),
    )
)
