"""What the benchmarks share."""

import time
from collections.abc import Callable

import numpy as np
import torch


def seconds(*jobs: Callable[[], object], repeats: int = 5) -> np.ndarray:
    """(jobs, repeats) wall times after a warm-up. The jobs take turns, so that drift falls on all alike."""
    times = np.zeros((len(jobs), repeats + 1))
    for repeat, index in np.ndindex(repeats + 1, len(jobs)):
        start = time.perf_counter()
        jobs[index]()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times[index, repeat] = time.perf_counter() - start
    return times[:, 1:]
