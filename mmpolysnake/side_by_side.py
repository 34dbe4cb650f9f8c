"""Small passes of a network, run side by side on a CPU.

torch splits each operation among the cores. On a close-up they then spend much of their time waiting for each other,
and passing maps between their caches. Here a core gets whole passes instead.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import torch

# Python itself runs in one thread at a time, so further cores are shared out among this many.
MAX_WORKERS = 4
# Items in hand for each worker, so that one slow item does not hold up the others.
QUEUE = 2


def count_workers(device: torch.device) -> int:
    """A number near the limit that leaves few cores over. Unequal shares would make rounding depend on chance."""
    if device.type != 'cpu' or threading.current_thread() is not threading.main_thread():
        return 1
    cores = torch.get_num_threads()
    most = min(cores, MAX_WORKERS)
    return min(range(most, most // 2, -1), key=lambda workers: cores % workers)


def side_by_side[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], device: torch.device
) -> Iterator[Result]:
    """``map``, without gradients, on as many cores as torch may use. It reads only a few items ahead.

    On a GPU, and in any thread but the main one, the items take turns.
    """
    cores, waiting = torch.get_num_threads(), iter(items)
    first = list(islice(waiting, count_workers(device)))
    workers, is_mixed = len(first), torch.is_autocast_enabled('cpu')

    def run(item: Item) -> Result:
        with torch.no_grad(), torch.autocast('cpu', enabled=is_mixed):  # each thread has its own modes
            return function(item)

    if workers < 2:
        yield from map(run, chain(first, waiting))
        return
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,))
    running: deque[Future[Result]] = deque()
    try:
        for item in chain(first, waiting):
            running.append(pool.submit(run, item))
            if len(running) >= QUEUE * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # torch gives the count that was set last to every new thread
