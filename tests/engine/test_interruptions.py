"""`fit` in real processes that are killed, or cannot write."""

import itertools
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import threading

import pytest
import torch
from helpers import TINY_BOXES, TINY_MASKS

from mmpolysnake import config_path
from mmpolysnake.cli import main
from mmpolysnake.engine.checkpoint import read_checkpoint

KILLS, ITERATIONS = 20, 24
# Each process is forked from one that has done the slow imports.
PROCESSES = multiprocessing.get_context('forkserver')
PROCESSES.set_forkserver_preload(['mmpolysnake.registry', 'mmpolysnake.apis.fitting', 'torch._dynamo'])


def command(words, file_limit=None):
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    main([*map(str, words)])


def killed_command(words, folder, changes, delay):
    """Dies `delay` seconds into its n-th change of the folder, or before the next: at one place on any machine."""
    count = itertools.count(1)

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, args):
        is_change = event in ('os.rename', 'os.remove') or (event == 'open' and args[2] & (os.O_WRONLY | os.O_RDWR))
        if is_change and str(args[0]).startswith(str(folder)) and (reached := next(count)) >= changes:
            if reached > changes:
                die()
            threading.Timer(delay, die).start()

    sys.addaudithook(watch)
    command(words)
    die()


def exit_code(*args, target=command):
    (process := PROCESSES.Process(target=target, args=args)).start()
    process.join(600)
    return process.exitcode


def last_iteration(out):
    pointer = out / 'last_checkpoint'
    return int(pointer.read_text().removesuffix('.pth').rpartition('_')[2]) if pointer.exists() else 0


def assert_same_model(first, second):
    weights = (read_checkpoint(each / 'model.pth')['state_dict'] for each in (first, second))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize('data, recipe', [('boxes.json', TINY_BOXES), ('', TINY_MASKS)], ids=['boxes', 'masks'])
def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(scenes, tmp_path, data, recipe):
    options = ['default_hooks.checkpoint.interval=1', 'default_hooks.checkpoint.max_keep_ckpts=2']
    if data:
        options += ['model.roi_head.polygon_losses.contour.ramp=0.9']
    fit = ['fit', scenes / data, '--iters', ITERATIONS, '--recipe', config_path(recipe), '--cfg-options', *options]
    whole, out, rng = tmp_path / 'whole', tmp_path / 'killed', random.Random(0)
    assert exit_code([*fit, '--out', whole]) == 0
    resume, reached, cut_short = [*fit, '--out', out, '--resume'], [0], set()
    for kill in range(KILLS):
        # An iteration makes about nine changes. The first kills fall into the config and the guide's cache.
        changes = rng.randint(1, 8 if kill < 3 else 24)
        assert exit_code(resume, out, changes, 0.02 * rng.random(), target=killed_command) == -signal.SIGKILL
        cut_short.update(out.glob('.iter_*'))
        reached.append(last_iteration(out))
        assert not reached[-1] or (out / f'iter_{reached[-1]}.pth').is_file()
        assert all(read_checkpoint(path)['meta']['iter'] for path in out.glob('iter_*.pth'))
    assert reached == sorted(reached) and len(set(reached)) > 5 and cut_short
    assert exit_code(resume) == 0
    assert_same_model(out, whole)
    assert not list(out.glob('.iter_*'))


@pytest.mark.parametrize('run_name', ['box_run', 'mask_run'])
def test_a_run_that_could_not_write_goes_on_when_it_can(request, run_name, tmp_path):
    run = request.getfixturevalue(run_name)
    out = shutil.copytree(
        run, tmp_path / 'run', ignore=shutil.ignore_patterns('model.pth', 'iter_8.pth', 'iter_10.pth')
    )
    (out / 'last_checkpoint').write_text(str(out / 'iter_6.pth'))
    resume = ['fit', 'unused', '--out', out, '--resume']
    assert exit_code(resume, (out / 'iter_6.pth').stat().st_size // 2) == 1
    assert last_iteration(out) == 6 and not list(out.glob('*iter_8*'))
    assert exit_code(resume) == 0
    assert_same_model(out, run)
