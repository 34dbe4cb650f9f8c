# The published head and losses, shrunk for a CPU. Masks are not loaded.
_base_ = ['../_base_/small_r18_fpn.py', '../_base_/own_data.py', '../_base_/runtime.py']

train_dataloader = dict(dataset=dict(pipeline=[step for step in _base_.train_pipeline if step.type != 'LoadOutlines']))
