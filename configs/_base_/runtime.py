# Iteration-based logging and checkpoints, and our Runner.
_base_ = 'mmdet::_base_/default_runtime.py'

# These two lines make a config work under `mim train mmdet` as well.
custom_imports = dict(imports=['mmpolysnake'])
runner_type = 'mmpolysnake.engine.runner.PolySnakeRunner'

default_hooks = dict(checkpoint=dict(by_epoch=False, interval=5000))
log_processor = dict(by_epoch=False)
visualizer = dict(type='PolygonVisualizer')
