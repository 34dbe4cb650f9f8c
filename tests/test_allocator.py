import platform

import pytest
from helpers import python

FAULTS = """
import resource, sys
from mmpolysnake.allocator import keep_freed_memory
if sys.argv[1] == 'keep':
    keep_freed_memory()
bytearray(2**26)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
bytearray(2**26)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != 'glibc', reason='needs glibc')
def test_a_large_block_is_reused_without_new_pages():
    kept, plain = (int(python('-c', FAULTS, mode).stdout) for mode in ('keep', 'plain'))
    assert kept < plain / 10
