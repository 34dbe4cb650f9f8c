"""Two nodes of one rank each, on loopback."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from helpers import ROOT, load
from mmengine.config import Config
from processes import free_port, start

from mmpolysnake.engine.runner import PolySnakeRunner
from mmpolysnake.segmentations import to_parts


@pytest.fixture
def cfg(request, scenes):
    """A run of three iterations that validates on seven images, which do not divide between two ranks."""
    cfg = Config.fromfile(request.getfixturevalue('mask_run' if request.param == 'masks' else 'box_run') / 'config.py')
    if request.param != 'masks':
        cfg.test_dataloader.dataset.data = str(scenes / 'objects.json')
    if request.param == 'published':
        published = load('boxsnake/boxsnake_r18_fpn_small.py').model.roi_head
        cfg.model.roi_head.update(polygon_head=None, polygon_losses=None)
        cfg.model.roi_head.update(polygon_head=published.polygon_head, polygon_losses=published.polygon_losses)
    cfg.update(val_dataloader=cfg.test_dataloader, val_evaluator=cfg.test_evaluator, val_cfg=dict(type='ValLoop'))
    cfg.train_cfg.max_iters = 3
    return cfg


def train_on_two_nodes(cfg, folder, hook):
    cfg = Config(cfg.to_dict() | dict(custom_hooks=[dict(type=f'rank_hooks.{hook}')], work_dir=str(folder)))
    cfg.dump(folder / 'nodes.py')
    shared = dict(NNODES='2', MASTER_ADDR='127.0.0.1', PORT=free_port(), OMP_NUM_THREADS='1')
    with open(folder / 'output.txt', 'a') as log:
        command = ROOT / 'tools/dist_train.sh', folder / 'nodes.py', 1
        nodes = [
            start(*command, log=log, NODE_RANK=rank, PYTHONPATH=str(Path(__file__).parent), **shared) for rank in '01'
        ]
    try:
        return [node.wait(240) for node in nodes], (folder / 'output.txt').read_text()
    finally:
        for node in nodes:
            node.terminate()


def guides_masks(folder):
    return {
        (path.name, index): shapely.Polygon(to_parts(mask)[0]).area
        for path in folder.glob('guide/*.json')
        for index, mask in enumerate(json.loads(path.read_text()))
    }


@pytest.mark.parametrize('cfg', ['guided', 'published', 'masks'], indirect=True)
def test_ranks_agree_with_each_other_and_with_one_process(cfg, box_run, tmp_path):
    codes, output = train_on_two_nodes(cfg, tmp_path, 'SecondRankSeesNoObjects')
    assert codes == [0, 0], output[-6000:]
    first, second = (torch.load(tmp_path / f'rank{rank}.pt', weights_only=True) for rank in (0, 1))
    torch.testing.assert_close(second['weights'], first['weights'], rtol=0, atol=0)

    cfg.update(work_dir=str(tmp_path / 'alone'), load_from=str(tmp_path / 'iter_3.pth'), log_level='ERROR')
    alone = {name: value for name, value in PolySnakeRunner.from_cfg(cfg).test().items() if '/' in name}
    assert len(alone) >= 5 and np.allclose([first['metrics'][name] for name in alone], [*alone.values()], atol=1e-3)
    if cfg.default_scope == 'mmdet':
        assert guides_masks(tmp_path) == pytest.approx(guides_masks(box_run), rel=0.01) and guides_masks(tmp_path)


@pytest.mark.parametrize('cfg', ['guided', 'masks'], indirect=True)
def test_a_dead_rank_ends_the_job_with_an_error(cfg, tmp_path):
    codes, output = train_on_two_nodes(cfg, tmp_path, 'SecondRankDies')
    assert all(codes) and 'SIGKILL' in output, output[-6000:]
    assert Path((tmp_path / 'last_checkpoint').read_text()).name == 'iter_2.pth'
