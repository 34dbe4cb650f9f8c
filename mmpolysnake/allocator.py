"""Reusing freed memory, in the processes that our commands own.

glibc hands each block over 32 MiB back to the kernel, which then has to map and clear the next one page by page.
A detector's maps are that large, so on a CPU this takes about a tenth of its time.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """From now on this process keeps up to 2 GiB at the end of its heap. Does nothing without glibc."""
    if platform.libc_ver()[0] == 'glibc':
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
