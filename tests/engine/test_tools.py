"""The training and test scripts, as real processes."""

import sys

import pytest
import torch
from helpers import ROOT, TINY_BOXES, TINY_MASKS
from processes import call, free_port, mim, scores

from mmpolysnake.apis.model_file import load_model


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
    common = ['mmpolysnake', mask_run / 'config.py', '--gpus', '0', '--work-dir', tmp_path]
    mim('train', *common, '--amp', '--cfg-options', 'train_cfg.max_iters=1')
    mim('test', *common, '--checkpoint', tmp_path / 'iter_1.pth', '--tta')
    assert 0 < scores(tmp_path)['foreground/IoU'] < 1


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU, and -m gpu')
@pytest.mark.parametrize('run_name', ['box_run', 'mask_run'])
def test_a_gpu_trains_in_mixed_precision_on_nccl(request, run_name, tmp_path):
    config = request.getfixturevalue(run_name) / 'config.py'
    call(ROOT / 'tools/dist_train.sh', config, 1, '--work-dir', tmp_path, '--amp')
    assert 'loss_scaler' in torch.load(tmp_path / 'iter_10.pth', weights_only=True)['optimizer']


def test_mim_launches_two_ranks_in_mixed_precision(box_run, tmp_path):
    options = ['--launcher', 'pytorch', '--gpus', '2', '--port', free_port(), '--work-dir', tmp_path, '--amp']
    log = mim('train', 'mmpolysnake', box_run / 'config.py', *options, '--cfg-options', 'train_cfg.max_iters=1')
    assert 'GPU number: 2' in log and (tmp_path / 'iter_1.pth').is_file()


@pytest.mark.parametrize('package, run_name', [('mmdet', 'box_run'), ('mmsegmentation', 'mask_run')])
def test_another_packages_tools_train_a_config_that_inherits_ours(request, package, run_name, scenes, tmp_path):
    base, dataset = TINY_MASKS, dict(data=str(scenes))
    if package == 'mmdet':
        base, dataset = TINY_BOXES, dict(dataset=dict(data=str(scenes / 'boxes.json')))
    (tmp_path / 'mine.py').write_text(
        f"_base_ = __import__('mmpolysnake').config_path({base!r})\n"
        f'train_dataloader = dict(dataset={dataset})\n'
        'train_cfg = dict(max_iters=1)\n'
        'val_cfg = val_dataloader = val_evaluator = test_cfg = test_dataloader = test_evaluator = None\n'
    )
    mim('train', package, tmp_path / 'mine.py', '--gpus', '0', '--work-dir', tmp_path / 'work')
    expected = load_model(request.getfixturevalue(run_name) / 'model.pth').classes
    assert load_model(tmp_path / 'work/iter_1.pth').classes == expected


@pytest.mark.parametrize('script, last', [('train', '--work-dir=a b'), ('test', 'a b')])
def test_slurm_scripts_pass_their_arguments_whole(tmp_path, script, last):
    (tmp_path / 'srun').write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / 'srun').chmod(0o755)
    words = call(
        ROOT / f'tools/slurm_{script}.sh', 'gpu', 'my job', 'my config.py', 'a b', GPUS='16', PATH=tmp_path
    ).splitlines()
    assert {
        '--partition=gpu',
        '--job-name=my job',
        '--ntasks=16',
        '--nodes=2',
        '--ntasks-per-node=8',
        '--gres=gpu:8',
    } <= set(words)
    assert words[-4:] == ['my config.py', last, '--launcher', 'slurm']
