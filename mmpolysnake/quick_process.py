"""A quicker start and end for the process of a command.

The stack's imports leave over half a million objects that are never garbage. Python's collector would walk them many
times while they load, and again to take them apart at the end.
"""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def for_good() -> Iterator[None]:
    """The collector skips what is made in here, and whatever exists already, until the process ends."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or compiled modules would report their types as leaked


@contextmanager
def without_teardown() -> Iterator[None]:
    """Unless the block raises, the process will end as soon as the exit handlers that it registered have run."""

    def leave() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(0)

    atexit.register(leave)  # now, since the last to be registered runs first
    try:
        yield
    except BaseException:
        atexit.unregister(leave)
        raise
