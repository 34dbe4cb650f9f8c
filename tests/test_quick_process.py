import pytest
from helpers import python

PROGRAM = """
import atexit, gc, weakref
from mmpolysnake.quick_process import for_good, without_teardown

class Loud:
    def __del__(self, print=print):
        print('torn down')

with without_teardown():
    with for_good():
        loud = Loud()
    atexit.register(print, 'handler')
    cycle = type('Cycle', (), {{}})()
    cycle.itself = cycle
    weakref.finalize(cycle, print, 'collected').atexit = False
    del cycle
    kept = [[] for _ in range(10**6)]
    {end}
"""


@pytest.mark.parametrize(
    'end, status, last', [('pass', 0, []), ('raise SystemExit(3)', 3, ['torn down']), ('1 / 0', 1, ['torn down'])]
)
def test_output_handlers_status_and_later_garbage_are_as_in_any_process(end, status, last):
    result = python('-c', PROGRAM.format(end=end))
    assert (result.returncode, result.stdout.splitlines()) == (status, ['collected', 'handler', *last])
