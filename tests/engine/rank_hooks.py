"""Hooks that the ranks in test_nodes load."""

import os
import signal

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS


@HOOKS.register_module()
class SecondRankSeesNoObjects(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        for sample in data_batch['data_samples'] if runner.rank else ():
            if 'gt_instances' in sample:
                sample.gt_instances = sample.gt_instances[:0]
            else:
                sample.gt_sem_seg.data.zero_()

    def after_val_epoch(self, runner, metrics=None):
        results = dict(weights=runner.model.module.state_dict(), metrics={k: float(v) for k, v in metrics.items()})
        torch.save(results, f'{runner.work_dir}/rank{runner.rank}.pt')


@HOOKS.register_module()
class SecondRankDies(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.rank and runner.iter == 2:
            os.kill(os.getpid(), signal.SIGKILL)
