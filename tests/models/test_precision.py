"""The default on a CPU that has bfloat16. On any other, torch emulates it for these tests."""

import json

import cv2
import numpy as np
import pytest
import torch
from helpers import DATA, TINY_BOXES, TINY_MASKS, build, det_batch, losses_of, seg_batch, without_gradient
from shapely import Polygon

from mmpolysnake import precision
from mmpolysnake.apis.detection import detect
from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import load_model
from mmpolysnake.engine.muon import orthogonalise

BOX, TRIANGLE = [20, 10, 90, 80], [20, 10, 90, 10, 50, 80]


@pytest.fixture
def both_ways(monkeypatch):
    """Calls a function in float32, and then in bfloat16."""
    monkeypatch.setattr(precision, '_cpu_has_quick_bfloat16', lambda: True)

    def call(function):
        for switch in '10':
            monkeypatch.setenv(precision.FLOAT32_SWITCH, switch)
            torch.manual_seed(0)
            yield function()

    return call


@pytest.mark.parametrize(
    'features, expected',
    [
        pytest.param('avx2 sse4a', False, id='Zen 3'),
        pytest.param('avx2 sse4a avx512bf16', True, id='Zen 4'),
        pytest.param('avx2 avx512bf16', False, id='Xeon without AMX'),
        pytest.param('avx2 avx512bf16 amx-bf16', True, id='Xeon with AMX'),
    ],
)
def test_it_is_the_default_only_where_it_is_quicker(monkeypatch, features, expected):
    host = dict.fromkeys(precision.get_host_cpu_features(), False) | dict.fromkeys(features.split(), True)
    monkeypatch.setattr(precision, 'get_host_cpu_features', lambda: host)
    monkeypatch.setattr(torch.ops.mkldnn, '_is_mkldnn_bf16_supported', lambda: True)
    assert precision._cpu_has_quick_bfloat16.__wrapped__() is expected


def test_only_a_cpu_is_switched(both_ways):
    found = both_ways(lambda: [precision.uses_bfloat16(torch.device(name)) for name in ('cpu', 'cuda')])
    assert list(found) == [[False, False], [True, False]]


@pytest.mark.parametrize('name', ['boxsnake/boxsnake_r18_fpn_small.py', TINY_BOXES, TINY_MASKS])
def test_the_loss_changes_by_rounding(both_ways, name):
    def loss():
        model = build(name)
        batch = (
            seg_batch(torch.ones(64, 64).triu().long(), torch.ones(64, 64).tril().long())
            if name == TINY_MASKS
            else det_batch([BOX], masks=[[TRIANGLE]])
        )
        total = losses_of(model, batch)['loss']
        assert without_gradient(model) == []
        return total

    exact, rounded = both_ways(loss)
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.1)


def test_a_polygon_far_from_the_origin_is_not_rounded(both_ways):
    # A stored model, since a fresh run's sensitivity to rounding changes with the CPU and the recipe.
    model, scene = load_model(DATA / 'version1_boxsnake.pth'), cv2.imread(str(DATA / 'scene.png'))
    model.network.cpu()
    box = np.array([json.loads((DATA / 'version1_results.json').read_text())['box']], float)
    box[:, ::2] += 39 * scene.shape[1]
    exact, rounded = both_ways(lambda: outline_boxes(model, [(np.tile(scene, (1, 40, 1)), box, None)]).polygons[0])
    assert 0 < Polygon(exact).hausdorff_distance(Polygon(rounded)) < 2  # bfloat16's own steps there are 32


def test_detections_are_float32(both_ways, box_run, scenes):
    model = load_model(box_run / 'model.pth')
    model.network.cpu().test_cfg.update(close_up_score=0, rpn=model.network.test_cfg.rpn | dict(max_per_img=3))
    _, found = both_ways(lambda: detect(model, cv2.imread(str(scenes / 'images/000.png')), 0))
    assert len(found) and {found[key].dtype for key in ('bboxes', 'polygons', 'scores', 'qualities')} == {torch.float32}


def test_patch_polygons_change_by_rounding(both_ways, mask_run):
    model = load_model(mask_run / 'model.pth').network.cpu()
    exact, rounded = both_ways(lambda: model.test_step(seg_batch(torch.zeros(64, 64).long()))[0].seg_logits.data)
    assert rounded.dtype == torch.float32 and 0 < (rounded - exact).abs().max() < 0.05


def test_muons_step_changes_by_rounding(both_ways):
    exact, rounded = both_ways(lambda: orthogonalise(torch.randn(16, 64)))
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()
