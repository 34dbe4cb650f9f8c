"""The training and test scripts, as real processes."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT

import mmpolysnake

BIN = Path(sys.executable).parent


def call(*words, **environment):
    with socket.socket() as free:
        free.bind(('127.0.0.1', 0))
        environment |= dict(
            PORT=str(free.getsockname()[1]), PATH=f'{environment.get("PATH", BIN)}:{os.environ["PATH"]}'
        )
    done = subprocess.run([*map(str, words)], env=os.environ | environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def scores(work_dir):
    [path] = work_dir.glob('*/*.json')
    return {name: value for name, value in json.loads(path.read_text()).items() if '/' in name}


@pytest.mark.parametrize('run_name', ['box_run', 'mask_run'])
def test_two_ranks_train_and_score_as_one_does(request, run_name, scenes, tmp_path):
    config, checkpoint = request.getfixturevalue(run_name) / 'config.py', tmp_path / 'train/iter_2.pth'
    call(
        ROOT / 'tools/dist_train.sh',
        config,
        2,
        '--work-dir',
        tmp_path / 'train',
        '--auto-scale-lr',
        '--cfg-options',
        'train_cfg.max_iters=2',
    )
    rates = [
        torch.load(path, weights_only=True)['optimizer']['param_groups'][-1]['initial_lr']
        for path in (checkpoint, config.with_name('iter_2.pth'))
    ]
    assert rates[0] == pytest.approx(2 * rates[1])

    # Seven images do not divide between two ranks.
    options = [
        '--cfg-options',
        f'test_dataloader.dataset.data={scenes / "objects.json" if run_name == "box_run" else scenes}',
    ]
    checkpoint = config.with_name('model.pth')
    call(ROOT / 'tools/dist_test.sh', config, checkpoint, 2, '--work-dir', tmp_path / 'two', *options)
    call(
        sys.executable,
        ROOT / 'tools/test.py',
        config,
        checkpoint,
        '--work-dir',
        tmp_path / 'one',
        '--show-dir',
        tmp_path / 'shown',
        *options,
        OMP_NUM_THREADS='1',
    )
    assert scores(tmp_path / 'one') == pytest.approx(scores(tmp_path / 'two')) and len(scores(tmp_path / 'one')) >= 5
    assert len(list(tmp_path.glob('shown/**/*.png'))) == 7


def test_mim_trains_in_mixed_precision_and_tests_with_augmentation(mask_run, tmp_path):
    # mim looks beside the package's metadata, which an editable install keeps elsewhere.
    path = dict(PYTHONPATH=str(ROOT)) if Path(mmpolysnake.__file__).parents[1] == ROOT else {}
    common = ['mmpolysnake', mask_run / 'config.py', '--gpus', '0', '--work-dir', tmp_path]
    call(BIN / 'mim', 'train', *common, '--amp', '--cfg-options', 'train_cfg.max_iters=1', **path)
    call(BIN / 'mim', 'test', *common, '--checkpoint', tmp_path / 'iter_1.pth', '--tta', **path)
    assert 0 < scores(tmp_path)['foreground/IoU'] < 1


@pytest.mark.parametrize('script, last', [('train', '--work-dir=a b'), ('test', 'a b')])
def test_slurm_scripts_pass_their_arguments_whole(tmp_path, script, last):
    (tmp_path / 'srun').write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / 'srun').chmod(0o755)
    words = call(
        ROOT / f'tools/slurm_{script}.sh', 'gpu', 'my job', 'my config.py', 'a b', GPUS='16', PATH=tmp_path
    ).splitlines()
    assert {'--partition=gpu', '--job-name=my job', '--ntasks=16', '--ntasks-per-node=8', '--gres=gpu:8'} <= set(words)
    assert words[-4:] == ['my config.py', last, '--launcher', 'slurm']
