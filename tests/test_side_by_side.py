import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import python

from mmpolysnake.side_by_side import MAX_WORKERS, QUEUE, side_by_side

CPU = torch.device('cpu')


@pytest.fixture(autouse=True)
def eight_cores(with_cores):
    with_cores(8)


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.mark.parametrize('count', [0, 1, 2, 50])
def test_it_is_map(count):
    assert list(side_by_side(str, iter(range(count)), CPU)) == list(map(str, range(count)))


@pytest.mark.parametrize(('count', 'cores_each'), [(1, 8), (2, 4), (3, 2), (4, 2)])
def test_items_run_at_once_and_share_the_cores(count, cores_each):
    meeting = threading.Barrier(count, timeout=60)
    found = side_by_side(lambda _: (meeting.wait(), torch.get_num_threads())[1], range(count), CPU)
    assert list(found) == [cores_each] * count
    assert torch.get_num_threads() == in_new_thread(torch.get_num_threads) == 8


@pytest.mark.parametrize(('cores', 'workers', 'cores_each'), [(2, 2, 1), (3, 3, 1), (5, 4, 1), (6, 3, 2), (12, 4, 3)])
def test_few_cores_are_left_over(with_cores, cores, workers, cores_each):
    with_cores(cores)
    meeting = threading.Barrier(workers, timeout=60)
    found = side_by_side(lambda _: (meeting.wait(), torch.get_num_threads())[1], range(3 * workers), CPU)
    assert set(found) == {cores_each}


def test_the_order_holds_when_a_later_item_ends_first():
    second_ended = threading.Event()
    jobs = [lambda: second_ended.wait(60), second_ended.set]
    assert list(side_by_side(lambda job: job(), jobs, CPU)) == [True, None]


def test_an_error_arrives_and_stops_the_reading():
    numbers = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        list(side_by_side(lambda number: 1 / number, numbers, CPU))
    assert next(numbers) == QUEUE * MAX_WORKERS and in_new_thread(torch.get_num_threads) == 8


@pytest.mark.parametrize('count', [1, 3])
@pytest.mark.parametrize('is_mixed', [False, True])
def test_mixed_precision_carries_over_and_gradients_do_not(count, is_mixed):
    with torch.autocast('cpu', enabled=is_mixed):
        results = list(side_by_side(torch.nn.Linear(2, 2), torch.ones(count, 2), CPU))
    assert {(each.dtype == torch.bfloat16, each.requires_grad) for each in results} == {(is_mixed, False)}


def test_a_gpu_or_a_callers_own_thread_gets_no_more_threads():
    def stays(device):
        return set(side_by_side(lambda _: threading.get_ident(), range(4), device)) == {threading.get_ident()}

    assert stays(torch.device('cuda')) and in_new_thread(lambda: stays(CPU)) and not stays(CPU)


def test_the_ops_take_threads_without_openmp(monkeypatch):
    monkeypatch.setenv('NUMBA_THREADING_LAYER', 'workqueue')
    program = """
import torch
from concurrent.futures import ThreadPoolExecutor
from mmpolysnake.ops import signed_distance
print(len(list(ThreadPoolExecutor(4).map(lambda each: signed_distance(each, (64, 64)), torch.rand(40, 32, 9, 2)))))
"""
    assert python('-c', program).stdout == '40\n'
