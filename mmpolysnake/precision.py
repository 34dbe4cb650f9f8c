"""bfloat16 on the CPUs that multiply in it, where a network then takes half the time. Geometry stays float32."""

import contextlib
import os
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

FLOAT32_SWITCH = 'MMPOLYSNAKE_FLOAT32'


@cache
def _cpu_has_bfloat16() -> bool:
    # torch's own answer is also yes where oneDNN only emulates it, which is slower than float32.
    return bool(get_host_cpu_features().get('avx512bf16') and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def uses_bfloat16(device: torch.device) -> bool:
    return device.type == 'cpu' and os.environ.get(FLOAT32_SWITCH) != '1' and _cpu_has_bfloat16()


def native_precision(device: torch.device) -> contextlib.AbstractContextManager:
    """Elsewhere it changes nothing, so that ``--amp`` decides."""
    return torch.autocast('cpu', torch.bfloat16) if uses_bfloat16(device) else contextlib.nullcontext()
