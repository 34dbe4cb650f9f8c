"""The probe that names a box's class."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY_BOXES, build, det_batch, losses_of, without_gradient
from torchvision.ops import roi_align

from mmpolysnake.models.boxsnake.class_probe import GAIN, ClassProbe

WITH_PROBE = {'model.class_probe': True, 'model.roi_head.bbox_head.num_classes': 3}


def test_the_probe_reads_a_boxs_mean_features_and_leaves_the_background_to_the_box_head():
    torch.manual_seed(0)
    probe, maps, logits = ClassProbe(12, 3), torch.randn(2, 12, 5, 6), torch.randn(7, 4)
    torch.nn.init.normal_(probe.weight)
    corners = 40 * torch.rand(7, 2)
    rois = torch.cat([torch.randint(2, (7, 1)), corners, corners + 5 + 30 * torch.rand(7, 2)], 1)
    cells = roi_align(maps, rois, 4, 1 / 16, 1, aligned=True)
    means = cells.mean((2, 3)) + cells[..., 1:3, 1:3].mean((2, 3))
    by_class = (logits[:, :3] + GAIN * F.layer_norm(means, [12]) @ probe.weight.T).softmax(1)
    background = logits[:, 3:].sigmoid()
    expected = torch.cat([by_class * (1 - background), background], 1)
    torch.testing.assert_close(probe(logits, maps, rois).softmax(1), expected)


def test_one_class_needs_no_probe():
    options = WITH_PROBE | {'model.roi_head.bbox_head.num_classes': 1}
    assert build(TINY_BOXES, **options).roi_head.class_probe is None


@pytest.mark.parametrize('boxes', [[[20, 10, 90, 80]], []])
@pytest.mark.parametrize('is_mixed', [False, True])
def test_the_probe_learns(boxes, is_mixed):
    model = build(TINY_BOXES, **WITH_PROBE)
    with torch.autocast('cpu', torch.bfloat16, enabled=is_mixed):
        terms = losses_of(model, det_batch(boxes, masks=[[[20, 10, 90, 10, 50, 80]] * len(boxes)]))
    assert np.isfinite(list(terms.values())).all() and without_gradient(model) == []
    assert not boxes or model.roi_head.class_probe.weight.grad.abs().max() > 1e-4


@torch.no_grad()
def test_the_probe_names_the_detections():
    model = build(TINY_BOXES, **WITH_PROBE).eval()
    model.roi_head.test_cfg.max_per_img = 5
    data = model.data_preprocessor(det_batch([]))
    typical = model.pyramid(*data.values()).semantic.mean((0, 2, 3))
    for label in range(3):
        model.roi_head.class_probe.weight.zero_()[label] = 100 * F.layer_norm(typical, typical.shape)
        assert model(**data, mode='predict')[0].pred_instances.labels.tolist() == [label] * 5
        [(logits, _)] = model(**data, mode='tensor')
        assert logits[:, :3].argmax(1).mode().values == label
