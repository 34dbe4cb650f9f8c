import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from helpers import DATA, load
from mmengine.config import Config
from mmengine.logging import HistoryBuffer
from mmengine.registry import MODELS, DefaultScope

from mmpolysnake.apis import fit
from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import load_model
from mmpolysnake.apis.segmentation import class_margins
from mmpolysnake.datasets.images import ImageFile
from mmpolysnake.engine.checkpoint import read_checkpoint
from mmpolysnake.engine.config_text import TextSafeConfig
from mmpolysnake.engine.runner import PolySnakeRunner
from mmpolysnake.errors import InputError


@pytest.fixture(params=['box_run', 'mask_run'])
def run(request):
    return request.getfixturevalue(request.param)


def runner_for(run, work_dir, **options):
    cfg = Config.fromfile(run / 'config.py')
    cfg.merge_from_dict(dict(work_dir=str(work_dir), log_level='ERROR') | options)
    return PolySnakeRunner.from_cfg(cfg)


def weights(path):
    return torch.load(path, weights_only=True)['state_dict']


def test_a_seed_repeats_a_run(run, tmp_path):
    runner_for(run, tmp_path).train()
    torch.testing.assert_close(weights(tmp_path / 'iter_10.pth'), weights(run / 'iter_10.pth'), rtol=0, atol=0)


def test_each_run_in_a_process_keeps_its_own_curves(box_run, mask_run):
    for run, term in [(box_run, 'loss_contour'), (mask_run, 'loss_gate')]:
        [path] = run.glob('*/vis_data/scalars.json')
        assert all(term in line for line in path.read_text().splitlines())


def test_a_resumed_run_ends_where_an_unbroken_one_does(run, tmp_path):
    moved = shutil.copytree(
        run, tmp_path / 'moved', ignore=shutil.ignore_patterns('model.pth', 'iter_8.pth', 'iter_10.pth')
    )
    (moved / 'last_checkpoint').write_text(str(run.parent / 'gone/iter_6.pth'))
    fit('unused', moved, resume=True)
    torch.testing.assert_close(weights(moved / 'model.pth'), weights(run / 'model.pth'), rtol=0, atol=0)


def test_a_full_disk_keeps_the_last_checkpoint(mask_run, tmp_path, monkeypatch):
    save = torch.save

    def save_until_full(checkpoint, file):
        save(checkpoint, file)
        if checkpoint['meta']['iter'] > 2:
            raise OSError(28, 'No space left on device')

    monkeypatch.setattr(torch, 'save', save_until_full)
    with pytest.raises(OSError, match='No space'):
        runner_for(mask_run, tmp_path, **{'default_hooks.checkpoint.max_keep_ckpts': 1}).train()
    assert [path.name for path in tmp_path.glob('*.pth*')] == ['iter_2.pth']
    assert read_checkpoint((tmp_path / 'last_checkpoint').read_text())['meta']['iter'] == 2


def test_a_loss_that_is_not_finite_stops_the_run(mask_run, tmp_path):
    with pytest.raises(FloatingPointError, match='loss_dice stopped being finite at iteration 1'):
        runner_for(mask_run, tmp_path, **{'model.decode_head.losses.dice.loss_weight': float('inf')}).train()
    assert not list(tmp_path.glob('*.pth'))


def test_a_run_starts_from_one_of_mmdetections_checkpoints(box_run, tmp_path):
    config = load(box_run / 'config.py').model
    roi_head = {key: value for key, value in config.roi_head.items() if key.startswith('bbox')} | dict(
        type='StandardRoIHead'
    )
    roi_head['bbox_head'].num_classes = 80
    theirs = MODELS.build(dict(config, type='FasterRCNN', roi_head=roi_head)).state_dict()
    hub = dict(log_scalars=dict(loss=HistoryBuffer([1.0], [1])))
    torch.save(dict(state_dict=theirs, message_hub=hub, meta=dict(cfg='raise SystemExit')), tmp_path / 'theirs.pth')
    options = {'load_from': str(tmp_path / 'theirs.pth'), 'optim_wrapper.optimizer.lr': 0.0, 'train_cfg.max_iters': 1}
    ours = runner_for(box_run, tmp_path, **options).train().state_dict()
    assert all(
        torch.equal(ours[key], theirs[key])
        for key in ('backbone.conv1.weight', 'roi_head.bbox_head.shared_fcs.0.weight')
    )
    with pytest.raises(InputError, match='does not fit'):
        runner_for(box_run, tmp_path, load_from=str(tmp_path / 'theirs.pth')).test()


def test_a_run_with_a_probe_starts_from_a_model_without_one(box_run, tmp_path):
    options = {'load_from': str(box_run / 'model.pth'), 'model.class_probe': True, 'train_cfg.max_iters': 1}
    assert runner_for(box_run, tmp_path, **options).train().roi_head.class_probe.weight.any()
    with pytest.raises(InputError, match=r'no match for .*class_probe'):
        runner_for(box_run, tmp_path, **options).test()


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    'change, message',
    [
        (lambda file, mark: file['meta'].update(extra=MakesAFolder(mark)), 'asks to run'),
        (lambda file, mark: file['meta'].update(plain_config=f'import os; os.mkdir({str(mark)!r})'), 'which model'),
        (
            lambda file, mark: file['meta']['plain_config']['model'].update(neck=dict(type='os.mkdir', path=str(mark))),
            'os.mkdir',
        ),
        (
            lambda file, mark: file['meta']['plain_config']['model']['test_cfg']['rcnn']['nms'].update(type='print'),
            'print',
        ),
        (lambda file, mark: file['meta']['plain_config']['model']['neck'].update(colour='red'), 'cannot be built'),
        (lambda file, mark: file['meta'].update(format_version=99), 'upgrade'),
        (lambda file, mark: file['state_dict'].pop('neck.fpn_convs.0.conv.weight'), 'does not fit'),
    ],
)
def test_a_model_file_is_data(box_run, tmp_path, change, message):
    change(file := torch.load(box_run / 'model.pth', weights_only=True), tmp_path / 'mark')
    torch.save(file, tmp_path / 'model.pth')
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / 'model.pth')
    assert not (tmp_path / 'mark').exists()


@pytest.mark.parametrize(
    'length, start, message', [(5000, b'', 'truncated'), (0, b'', 'truncated'), (0, b'\n<!DOCTYPE html>', 'web page')]
)
def test_a_damaged_file(box_run, tmp_path, length, start, message):
    (tmp_path / 'model.pth').write_bytes(start + (box_run / 'model.pth').read_bytes()[:length])
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / 'model.pth')


def test_a_version_1_detector_still_gives_its_polygon():
    expected = json.loads((DATA / 'version1_results.json').read_text())
    model, image = load_model(DATA / 'version1_boxsnake.pth'), ImageFile(DATA / 'scene.png').read()
    [polygon], [quality], _ = outline_boxes(model, [(image, np.array([expected['box']]), None)])
    assert model.classes == ['star', 'crescent', 'cross'] and quality == pytest.approx(expected['quality'], abs=0.01)
    assert (shapely.Polygon(polygon) ^ shapely.Polygon(expected['polygon'])).area < 0.02 * shapely.Polygon(polygon).area


def test_a_version_1_segmentor_still_gives_its_map():
    expected = json.loads((DATA / 'version1_results.json').read_text())
    model = load_model(DATA / 'version1_patch_polygon.pth')
    [(_, margins)] = class_margins(model, ImageFile(DATA / 'scene.png').read())
    np.testing.assert_allclose(margins[5::16, 5::16], expected['margins'], atol=0.01)  # OpenCV's versions differ


@pytest.mark.parametrize('run_name', ['box_run', 'mask_run'])
def test_a_model_file_names_nothing_on_the_training_machine(request, run_name, scenes):
    meta = repr(torch.load(request.getfixturevalue(run_name) / 'model.pth', weights_only=True)['meta'])
    assert str(scenes.parent) not in meta and '://' not in meta and "'classes'" in meta


def test_config_text_reads_back(tmp_path):
    values = dict(
        names=('{{fileDirname}}', "it's\n\\", '{{$HOME:x}}'),
        one=(1,),
        keys={'a.b': [float('inf')], 'in': None},
        long=list(range(99)),
    )
    (tmp_path / 'config.py').write_text(TextSafeConfig(values).pretty_text)
    assert Config.fromfile(tmp_path / 'config.py').to_dict() == values


def test_a_name_in_a_model_file_cannot_stand_for_a_function(mask_run, tmp_path):
    file = torch.load(mask_run / 'model.pth', weights_only=True)
    file['meta']['plain_config']['model']['decode_head']['decoder'] = 'builtins.print'
    torch.save(file, tmp_path / 'model.pth')
    with pytest.raises(InputError, match='decoder must be one of'):
        load_model(tmp_path / 'model.pth')


@pytest.mark.parametrize('rank', [0, 1])
def test_only_the_first_rank_writes_a_tests_scores(mask_run, tmp_path, rank):
    cfg = Config.fromfile(mask_run / 'config.py')
    cfg.work_dir, cfg.load_from = str(tmp_path), str(mask_run / 'model.pth')
    runner = PolySnakeRunner.from_cfg(cfg)
    runner._rank = rank
    assert runner.test() and len(list(tmp_path.glob('*/*.json'))) == (rank == 0)


def test_runs_that_start_together_share_no_scope_log_or_counters(box_run, mask_run, tmp_path):
    runners = []
    for number, (run, scope) in enumerate([(box_run, 'mmdet'), (mask_run, 'mmseg')] * 2):
        cfg = Config.fromfile(run / 'config.py')
        cfg.work_dir = str(tmp_path / str(number))
        runners.append(PolySnakeRunner.from_cfg(cfg))
        assert DefaultScope.get_current_instance().scope_name == scope and list(Path(cfg.work_dir).glob('*/*.log'))
    assert len({id(runner.message_hub) for runner in runners}) == 4
