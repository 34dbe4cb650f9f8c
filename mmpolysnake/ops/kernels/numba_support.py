"""What the Numba kernels share."""

import contextlib
import math
import threading
from collections.abc import Callable

import numba
import numpy as np
import torch
from torch import Tensor

# No 'nnan' or 'ninf': the bounds checks rely on how NaN compares.
_OPTIONS = dict(cache=True, nogil=True, error_model='numpy', fastmath={'contract', 'arcp', 'nsz'})
serial = numba.njit(**_OPTIONS)
inlined = numba.njit(inline='always', **_OPTIONS)
# May reorder its sums, so that they vectorise.
summing = numba.njit(**_OPTIONS | dict(fastmath={'contract', 'reassoc'}))
parallel = numba.njit(parallel=True, **_OPTIONS)
# Without OpenMP or TBB, Numba ends the process if two threads launch parallel kernels at once.
_ONE_AT_A_TIME = threading.Lock()


def launch(kernel: Callable[..., None], *args: object) -> None:
    """Run a kernel on the tensors' own memory, with as many threads as torch may use."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    with _ONE_AT_A_TIME if numba.threading_layer() == 'workqueue' else contextlib.nullcontext():
        kernel(*(arg.detach().numpy() if isinstance(arg, Tensor) else arg for arg in args))
    # Starting Numba's OpenMP pool resets the thread count that it shares with torch.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@serial
def floor_within(value: float, low: int, high: int) -> int:
    """``floor(value)`` held to [low, high]; ``low`` for NaN, so that it is always safe as an index."""
    if value >= high:
        return high
    return math.floor(value) if value > low else low


@serial
def all_finite(polygon: np.ndarray) -> bool:
    finite = True
    for k in range(len(polygon)):
        finite &= math.isfinite(polygon[k, 0]) and math.isfinite(polygon[k, 1])
    return finite


@serial
def edge_of(polygon: np.ndarray, k: int) -> tuple[np.float64, np.float64, np.float64, np.float64, int]:
    """Edge k's ends (ax, ay, bx, by), and the index of its second vertex."""
    end = k + 1 if k + 1 < len(polygon) else 0
    a, b = polygon[k], polygon[end]
    return np.float64(a[0]), np.float64(a[1]), np.float64(b[0]), np.float64(b[1]), end
