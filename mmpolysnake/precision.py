"""The narrower numbers in which a CPU multiplies sooner: bfloat16, and integers. Geometry stays float32."""

import contextlib
import os
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

from .ops.integer_product import safe_bits

FLOAT32_SWITCH = 'MMPOLYSNAKE_FLOAT32'


@cache
def _cpu_has_quick_bfloat16() -> bool:
    # torch's own answer is also yes where oneDNN only emulates it, which is slower than float32.
    features = get_host_cpu_features()
    # Without AMX, Intel's AVX512-BF16 multiplies at half of float32's rate. Only AMD has SSE4a.
    is_quick = features.get('amx-bf16') or (features.get('avx512bf16') and features.get('sse4a'))
    return bool(is_quick and torch.ops.mkldnn._is_mkldnn_bf16_supported())


@cache
def _cpu_integer_bits() -> int:
    has_op = hasattr(torch.ops.onednn, 'qlinear_pointwise')
    return safe_bits() if has_op and get_host_cpu_features().get('avx2') else 0


def _may_round(device: torch.device) -> bool:
    return device.type == 'cpu' and os.environ.get(FLOAT32_SWITCH) != '1'


def uses_bfloat16(device: torch.device) -> bool:
    return _may_round(device) and _cpu_has_quick_bfloat16()


def integer_bits(device: torch.device) -> int:
    """The width of the integers to which :mod:`.models.integer_blocks` round weights; 0 where they do not."""
    return _cpu_integer_bits() if _may_round(device) else 0


def describe_precision(device: torch.device) -> str:
    floats, bits = 'bfloat16' if uses_bfloat16(device) else 'float32', integer_bits(device)
    return f'{floats}, with {bits}-bit weights in DinoResNet and the guide' if bits else floats


def native_precision(device: torch.device) -> contextlib.AbstractContextManager:
    """Elsewhere it changes nothing, so that ``--amp`` decides."""
    return torch.autocast('cpu', torch.bfloat16) if uses_bfloat16(device) else contextlib.nullcontext()
