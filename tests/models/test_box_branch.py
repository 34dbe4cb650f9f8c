"""The RPN that picks its own anchors, and the probe that names a box's class."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY_BOXES, build, det_batch, losses_of, without_gradient
from mmengine.structures import InstanceData
from torchvision.ops import box_iou, generalized_box_iou_loss, roi_align

from mmpolysnake.models.boxsnake import aligned_rpn
from mmpolysnake.models.boxsnake.class_probe import GAIN, ClassProbe

WITH_PROBE = {'model.class_probe': True, 'model.roi_head.bbox_head.num_classes': 3}


def random_boxes(count, side):
    corners = torch.rand(count, 2) * side
    return torch.cat([corners, corners + 5 + 30 * torch.rand(count, 2)], 1)


def plain_owners(anchors, predicted, scores, objects):
    claims = {}
    for number, (ious, priors) in enumerate(zip(box_iou(objects, predicted), box_iou(objects, anchors))):
        ious = ious.clamp(min=1e-3)
        for anchor in (ious**4 * priors**2 * scores.sqrt()).argsort(descending=True)[:10].tolist():
            if priors[anchor] > 0:
                claims.setdefault(anchor, []).append((ious[anchor], -number))
    return torch.tensor([-max(claims.get(anchor, [(0, 1)]))[1] for anchor in range(len(anchors))])


@pytest.mark.parametrize('count, side', [(0, 50), (1, 50), (20, 50), (20, 400), (150, 100)])
def test_each_object_teaches_its_fittest_anchors(count, side):
    torch.manual_seed(count)
    anchors, scores, objects = random_boxes(300, side), torch.rand(300), random_boxes(count, side)
    predicted = anchors + 2 * (torch.rand(300, 4) - 0.5)
    owners = aligned_rpn.owners_of(anchors, predicted, scores, objects)
    assert torch.equal(owners, plain_owners(anchors, predicted, scores, objects))
    assert (owners >= 0).any() == (count > 0)


def test_an_object_whose_anchors_all_predict_elsewhere_still_teaches_them():
    anchors, objects = torch.tensor([[0.0, 0, 20, 20], [100, 100, 120, 120]]), torch.tensor([[1.0, 1, 4, 4]])
    assert aligned_rpn.owners_of(anchors, anchors + 8, torch.ones(2), objects).tolist() == [0, -1]


def test_scores_learn_their_boxes_ious_and_boxes_their_objects():
    head, truths = build(TINY_BOXES).rpn_head, [random_boxes(3, 30), torch.zeros(0, 4)]
    sizes = [(16, 24), (8, 12), (4, 6), (2, 3)]
    logits, offsets = ([0.3 * torch.randn(2, width, *size) for size in sizes] for width in (3, 12))
    found = head.loss_by_feat(logits, offsets, [InstanceData(bboxes=each) for each in truths], [{}, {}], None)

    anchors = torch.cat(head.prior_generator.grid_priors(sizes, device='cpu'))
    scores = torch.cat([level.movedim(1, -1).reshape(2, -1) for level in logits], 1).sigmoid()
    boxes = head.bbox_coder.decode(anchors, torch.cat([level[0].movedim(0, -1).reshape(-1, 4) for level in offsets]))
    owners = plain_owners(anchors, boxes, scores[0], truths[0])
    chosen, targets = owners >= 0, torch.zeros_like(scores)
    targets[0, chosen] = box_iou(boxes[chosen], truths[0][owners[chosen]]).diagonal()
    by_score = F.binary_cross_entropy(scores, targets, reduction='none') * (scores - targets) ** 2
    by_box = generalized_box_iou_loss(boxes[chosen], truths[0][owners[chosen]], 'mean')
    torch.testing.assert_close(found, dict(loss_rpn_cls=by_score.sum() / chosen.sum(), loss_rpn_bbox=2 * by_box))


def test_the_probe_reads_a_boxs_mean_features_and_leaves_the_background_to_the_box_head():
    torch.manual_seed(0)
    probe, maps, logits = ClassProbe(12, 3), torch.randn(2, 12, 5, 6), torch.randn(7, 4)
    torch.nn.init.normal_(probe.weight)
    rois = torch.cat([torch.randint(2, (7, 1)), random_boxes(7, 40)], 1)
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
