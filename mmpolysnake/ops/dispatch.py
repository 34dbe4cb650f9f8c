"""Argument checks and the choice of kernel, shared by every op."""

from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

_BACKENDS = {'cpu': 'numba', 'cuda': 'triton'}


def load_kernels(op: str, device: torch.device) -> ModuleType:
    """Import an op's kernels for a device at first use, so that neither compiler slows our import."""
    if device.type not in _BACKENDS:
        raise NotImplementedError(f'polygon ops run on the CPU and on CUDA, not on {device.type!r}')
    return import_module(f'{__package__}.kernels.{op}_{_BACKENDS[device.type]}')


def kernel_input(polygons: Tensor, size: tuple[int, int]) -> Tensor:
    """Check an op's arguments, and return the polygons contiguous and in at least float32."""
    if polygons.ndim != 3 or polygons.shape[1] < 3 or polygons.shape[2] != 2:
        raise ValueError(f'polygons must have shape (N, K, 2) with K >= 3, got {tuple(polygons.shape)}')
    if not polygons.is_floating_point():
        raise TypeError(f'polygons must be floating point, got {polygons.dtype}')
    if len(size) != 2 or any(side < 1 or side != int(side) for side in size):
        raise ValueError(f'size must be two positive integers (h, w), got {size}')
    return polygons.to(torch.promote_types(polygons.dtype, torch.float32)).contiguous()
