# Logging, checkpoints and our Runner, for MMSegmentation.
_base_ = 'mmseg::_base_/default_runtime.py'

# These two lines make a config work under `mim train mmsegmentation` as well.
custom_imports = dict(imports=['mmpolysnake'])
runner_type = 'mmpolysnake.engine.runner.PolySnakeRunner'

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=5000),
    visualization=dict(type='SegVisualizationHook'),
)
visualizer = dict(type='PatchVisualizer', alpha=0.5)
tta_model = dict(type='BinarySafeTTAModel')
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
