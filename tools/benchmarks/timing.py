"""Timing and reporting. Like the ops, it needs nothing of OpenMMLab."""

import contextlib
import multiprocessing
import platform
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module, metadata
from itertools import accumulate
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.autograd import profiler

Job = Callable[[], object]
DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'
# In seconds. One call of a quick job would mostly show how long threads and caches take to wake.
LEAST_TURN = 0.1


class InOwnProcess:
    """The job ``make(*args)``, apart from the others, for one that changes its process's settings."""

    def __init__(self, make: Callable[..., Job], *args: object) -> None:
        # With mmcv-lite, MMDetection imports only after mmpolysnake.
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context('spawn'), import_module, ('mmpolysnake',))
        self.recipe = make, *args
        self.pool.submit(_measure, id, *self.recipe)  # all processes build their jobs at once

    def measure(self, measure: Callable[[Job], Any]) -> Any:
        return self.pool.submit(_measure, measure, *self.recipe).result()

    def __call__(self) -> None:
        self.measure(_finish)


@cache
def _job(make: Callable[..., Job], *args: object) -> Job:
    return make(*args)


def _measure(measure: Callable[[Job], Any], *recipe: Any) -> Any:
    return measure(_job(*recipe))


def _finish(job: Job) -> None:
    job()
    if DEVICE == 'cuda':
        torch.cuda.synchronize()


def seconds(*jobs: Job, repeats: int, least: float = 0.0) -> np.ndarray:
    """(jobs, repeats) wall times of a call. The jobs take turns, so that drift falls on all alike.

    In its turn, a job is called until ``least`` seconds have passed.
    """
    times = np.zeros((len(jobs), repeats))
    for repeat, index in np.ndindex(repeats, len(jobs)):
        start, calls, spent = time.perf_counter(), 0, 0.0
        while not calls or spent < least:
            _finish(jobs[index])
            calls, spent = calls + 1, time.perf_counter() - start
        times[index, repeat] = spent / calls
    return times


def peak_bytes(job: Job) -> int:
    """The most that the job's tensors take at once, beyond what is held when it starts."""
    if isinstance(job, InOwnProcess):
        return job.measure(peak_bytes)
    if DEVICE == 'cuda':
        job()  # the first call also makes the optimiser's state and compiles kernels
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        job()
        return torch.cuda.max_memory_allocated() - held
    # The profiler sees only its own thread.
    with patch('mmpolysnake.side_by_side.MAX_WORKERS', 1), profiler.profile(profile_memory=True) as profile:
        job()
    events = sorted(
        (each for each in profile.kineto_results.events() if each.nbytes()), key=lambda each: each.start_ns()
    )
    return max(accumulate((each.nbytes() for each in events), initial=0))


def compare(work: str, jobs: Mapping[str, Job], repeats: int, first_count: int = 1) -> None:
    """Print each job's median time and range, its peak memory, and its time over the first job's, round by round.

    If the first job does the work ``first_count`` times, its time is divided by that.
    """
    peaks = {name: peak_bytes(job) for name, job in jobs.items()}  # also the warm-up
    times = seconds(*jobs.values(), repeats=repeats, least=LEAST_TURN)
    times[0] /= first_count
    print(f'\n{work}')
    for name, row in zip(jobs, times):
        low, middle, high = 1000 * np.quantile(row, [0, 0.5, 1])
        line = f'  {name:<36}{middle:10.2f} ms ({low:.2f} to {high:.2f}), {peaks[name] / 2**20:.1f} MiB'
        if name != next(iter(jobs)):
            line += '; ratio {1:.2f} ({0:.2f} to {2:.2f})'.format(*np.quantile(row / times[0], [0, 0.5, 1]))
        print(line, flush=True)


def compare_apart(work: str, recipes: Mapping[str, tuple], repeats: int) -> None:
    """Compare the first job with each other one, as :class:`InOwnProcess` makes them.

    Only two live at a time: processes that keep their freed memory would together outgrow 24 GiB.
    """
    first, *others = recipes
    ours = InOwnProcess(*recipes[first])
    for other in others:
        compare(work, {first: ours, other: InOwnProcess(*recipes[other])}, repeats)


def environment() -> str:
    """The device, the threads and the versions."""
    if DEVICE == 'cuda':
        device = torch.cuda.get_device_name()
    else:
        info = Path('/proc/cpuinfo')
        names = re.findall(r'model name\s*: (.*)', info.read_text()) if info.is_file() else []
        device = f'{names[0] if names else platform.processor()} ({torch.backends.cpu.get_cpu_capability()})'
        device += ', our networks in ' + import_module('mmpolysnake.precision').describe_precision(torch.device('cpu'))
    versions = [f'Python {platform.python_version()}']
    for name in ('torch', 'numba', 'triton', 'mmcv', 'mmcv-lite', 'mmdet', 'mmsegmentation', 'transformers'):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f'{name} {metadata.version(name)}')
    return f'{device}, {torch.get_num_threads()} threads; {", ".join(versions)}'
