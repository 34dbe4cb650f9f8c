"""`fit` in real processes that are killed, or cannot write."""

import multiprocessing
import random
import resource
import shutil
import signal
import time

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


def command(words, stay=False, file_limit=None):
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    main([*map(str, words)])
    if stay:  # so that a late kill still finds it
        signal.pause()


def launch(*args):
    process = PROCESSES.Process(target=command, args=args)
    process.start()
    return process


def exit_code(*args):
    (process := launch(*args)).join(300)
    return process.exitcode


def last_iteration(out):
    pointer = out / 'last_checkpoint'
    return int(pointer.read_text().removesuffix('.pth').rpartition('_')[2]) if pointer.exists() else 0


def assert_same_model(first, second):
    weights = (read_checkpoint(each / 'model.pth')['state_dict'] for each in (first, second))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize('data, recipe', [('boxes.json', TINY_BOXES), ('', TINY_MASKS)], ids=['boxes', 'masks'])
def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(scenes, tmp_path, data, recipe):
    # A checkpoint at every iteration makes a kill likely to fall into the writing of one.
    options = ['default_hooks.checkpoint.interval=1', 'default_hooks.checkpoint.max_keep_ckpts=2']
    if data:
        options += ['model.roi_head.polygon_losses.contour.ramp=0.9']
    fit = ['fit', scenes / data, '--iters', ITERATIONS, '--recipe', config_path(recipe), '--cfg-options', *options]
    whole, out, rng = tmp_path / 'whole', tmp_path / 'killed', random.Random(0)
    assert exit_code([*fit, '--out', whole]) == 0
    written = [
        (whole / name).stat().st_mtime for name in ('config.py', f'iter_{ITERATIONS - 1}.pth', f'iter_{ITERATIONS}.pth')
    ]
    step = written[2] - written[1]
    set_up = max(written[2] - written[0] - ITERATIONS * step, step)

    reached = [0]
    for kill in range(KILLS):
        process = launch([*fit, '--out', out, '--resume'], True)
        is_early = kill < 3 or kill % 4 == 0  # in the guide, or while the last checkpoint loads
        while not is_early and process.is_alive() and last_iteration(out) == reached[-1] < ITERATIONS:
            time.sleep(0.005)
        time.sleep(rng.random() * (set_up if is_early else 1.2 * step))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        reached.append(last_iteration(out))
        assert not reached[-1] or (out / f'iter_{reached[-1]}.pth').is_file()
        assert all(read_checkpoint(path)['meta']['iter'] for path in out.glob('iter_*.pth'))
    assert reached == sorted(reached) and len(set(reached)) > 2
    assert exit_code([*fit, '--out', out, '--resume']) == 0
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
    assert exit_code(resume, False, (out / 'iter_6.pth').stat().st_size // 2) == 1
    assert last_iteration(out) == 6 and not list(out.glob('*iter_8*'))
    assert exit_code(resume) == 0
    assert_same_model(out, run)
