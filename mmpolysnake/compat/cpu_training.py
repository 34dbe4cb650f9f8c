"""Distributed and mixed-precision training without a GPU.

Can go when MMEngine's launcher, model wrapper and ``AmpOptimWrapper`` stop assuming CUDA.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from torch import distributed, nn


@OPTIM_WRAPPERS.register_module()
class CpuAmpOptimWrapper(OptimWrapper):
    """bfloat16, which has float32's range and so needs no loss scale."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast('cpu', torch.bfloat16):
            yield


def adapt_config(cfg: Any) -> None:
    wrapper = cfg.get('optim_wrapper') or {}
    if torch.cuda.is_available():
        return
    # Unfused, Adam takes a fifth of a small model's step.
    if wrapper.get('optimizer', {}).get('type') in ('Adam', 'AdamW', 'MuonAdamW'):
        wrapper['optimizer'].setdefault('fused', True)
    if wrapper.get('type') == 'AmpOptimWrapper':
        wrapper['type'] = 'CpuAmpOptimWrapper'
        wrapper.pop('loss_scale', None)
        wrapper.pop('dtype', None)


def start_process_group(launcher: str) -> None:
    """Start gloo before MMEngine, which then leaves the group alone, can ask for a CUDA device."""
    if launcher == 'pytorch' and not torch.cuda.is_available() and not distributed.is_initialized():
        distributed.init_process_group('gloo', rank=int(os.environ['RANK']), world_size=int(os.environ['WORLD_SIZE']))


def wrap_model(model: nn.Module, find_unused_parameters: bool) -> nn.Module:
    return MMDistributedDataParallel(
        module=revert_sync_batchnorm(model), broadcast_buffers=False, find_unused_parameters=find_unused_parameters
    )
