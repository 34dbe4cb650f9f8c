import math

import numpy as np
import pytest
import skimage
import torch
import torch.nn.functional as F
from mmdet.structures.mask import PolygonMasks
from mmengine.logging import MessageHub

from mmpolysnake.models import losses
from mmpolysnake.models.boxsnake import BoxLevelSet, ImageLevelSet
from mmpolysnake.models.boxsnake.outlines import Outlines
from mmpolysnake.models.boxsnake.pyramid import Images
from mmpolysnake.models.boxsnake.supervision import Supervision
from mmpolysnake.models.colour import rgb_to_lab

MEAN, STD = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])[..., None, None]


def flower(box, radius, amplitude, petals):
    angles, box = torch.arange(64) * 2 * math.pi / 64, torch.tensor(box)
    radii = radius + amplitude * (petals * angles).cos()
    return (box[:2] + box[2:]) / 2 + (box[2:] - box[:2]) * radii[:, None] * torch.stack([angles.cos(), angles.sin()], 1)


def supervise(polygons, boxes, objects=None, masks=None, level_set=None):
    """(layers, N, K, 2) polygons on the astronaut photograph."""
    pixels = (torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1)[None] - MEAN) / STD
    boxes = torch.tensor(boxes, dtype=torch.float32)
    objects = torch.tensor(objects or range(len(boxes)))
    return Supervision(
        Outlines(polygons, boxes[objects]),
        objects,
        boxes,
        torch.zeros(len(boxes)),
        masks or [None] * len(boxes),
        Images(pixels, [(512, 512)], MEAN, STD),
        level_set or BoxLevelSet(),
    )


@pytest.mark.parametrize(
    'box, shape, expected',
    [
        ((150, 20, 300, 200), (0.40, 0.08, 3), (2095.33, 0.271866, 0.046794, 1.521398)),
        ((0, 140, 360, 512), (0.43, 0.05, 5), (2391.78, 0.172665, 0.028308, 1.348637)),
    ],
)
def test_values_from_the_authors_code(box, shape, expected):
    seen = supervise(flower(box, *shape)[None, None], [box])
    terms = [loss()(seen) for loss in (losses.UnaryBoxLoss, losses.LocalPairwiseLoss, losses.GlobalPairwiseLoss)]
    assert [each.item() for each in (seen.level_sets.sum(), *terms)] == pytest.approx(expected, rel=1e-4)


def plain_local(seen, window, dilation):
    def neighbours(maps):
        return F.unfold(maps, window, dilation, window // 2 * dilation).view(*maps.shape[:2], -1, 72, 72)

    lab, validity = seen.lab[seen.objects], seen.validity[seen.objects, None]
    weights = (-(neighbours(lab) - lab[:, :, None]).norm(dim=1) / 2).exp() * neighbours(validity)[:, 0]
    weights[:, window**2 // 2] = 0
    weights = F.pad(weights[..., 4:69, 4:69], (4, 3, 4, 3))
    totals = [(weights * (neighbours(layer[:, None])[:, 0] - layer[:, None]).abs()).sum() for layer in seen.level_sets]
    return torch.stack(totals).mean() / weights.sum().clamp(min=1)


def plain_global(seen, power):
    image, total = (seen.normalised * seen.validity[:, None])[seen.objects], 0
    for side in (seen.level_sets[:, :, None], 1 - seen.level_sets[:, :, None]):
        mean = (image * side).sum((3, 4), keepdim=True) / side.sum((3, 4), keepdim=True)
        total = total + ((image - mean).norm(dim=2, keepdim=True) ** power * side).mean() / 3
    return total


@pytest.mark.parametrize(
    'loss, plain',
    [
        (losses.LocalPairwiseLoss(3, 2), lambda seen: plain_local(seen, 3, 2)),
        (losses.LocalPairwiseLoss(5, 1), lambda seen: plain_local(seen, 5, 1)),
        (losses.GlobalPairwiseLoss(), lambda seen: plain_global(seen, 2)),
        (losses.GlobalPairwiseLoss(squared=False), lambda seen: plain_global(seen, 1)),
    ],
)
def test_pairwise_terms_equal_their_definitions(loss, plain):
    torch.manual_seed(0)
    boxes, objects = [(150, 20, 300, 200), (0, 140, 360, 512)], [1, 0, 1]
    polygons = torch.stack([flower(boxes[index], 0.4, 0.1, 4) for index in objects]) + 3 * torch.randn(2, 3, 64, 2)
    values = [each(supervise(polygons.requires_grad_(), boxes, objects)) for each in (loss, plain)]
    torch.testing.assert_close(*values, rtol=1e-4, atol=0)
    ours, expected = (torch.autograd.grad(value, polygons)[0] for value in values)
    torch.testing.assert_close(ours, expected, rtol=0, atol=1e-3 * expected.abs().max())


@pytest.mark.parametrize('level_set', [BoxLevelSet(), ImageLevelSet(4)])
@pytest.mark.parametrize('loss', [losses.PolygonDiceLoss(), losses.ContourLoss()])
def test_mask_losses_are_least_on_the_mask(loss, level_set):
    box = (100, 60, 400, 300)
    true = flower(box, 0.4, 0.1, 3)
    mask = PolygonMasks([[true.numpy().ravel()]], 512, 512)
    right, wrong = (
        loss(supervise(each[None, None], [box], None, [mask], level_set)) for each in (true, flower(box, 0.4, -0.1, 3))
    )
    assert right < 0.04 and wrong > 3 * right


def test_each_object_learns_from_its_mask_or_else_from_its_box():
    boxes = [(150, 20, 300, 200), (0, 140, 360, 512)]
    polygons = torch.stack([flower(box, 0.4, 0.08, 3) for box in boxes])[None].requires_grad_()
    masks = [PolygonMasks([[flower(boxes[0], 0.45, 0, 0).numpy().ravel()]], 512, 512), None]
    for loss, taught in [
        (losses.PolygonDiceLoss, [True, False]),
        (losses.ContourLoss, [True, False]),
        (losses.LocalPairwiseLoss, [False, True]),
        (losses.GlobalPairwiseLoss, [False, True]),
    ]:
        [gradient] = torch.autograd.grad(loss()(supervise(polygons, boxes, None, masks)), polygons)
        assert gradient[0].flatten(1).any(1).tolist() == taught


@pytest.mark.parametrize('count', [16, 96])
def test_bending_is_a_regular_polygons_turn_and_grows_with_a_zigzag(count):
    box, angles = (100, 60, 400, 160), torch.arange(count) * 2 * math.pi / count

    def bending(radii):
        unit = 0.5 + torch.stack([radii * angles.cos(), radii * angles.sin()], 1)
        polygon = torch.tensor(box[:2]) + unit * torch.tensor([300, 100])
        return losses.BendingLoss()(supervise(polygon[None, None], [box])).item()

    assert bending(0.5) == pytest.approx(1 - math.cos(2 * math.pi / count), rel=1e-3)
    assert bending(0.4 + 0.1 * (-1) ** torch.arange(count)) == pytest.approx(0.4, rel=0.05)


def test_a_straight_side_has_a_finite_bending_gradient():
    polygons = torch.tensor([[[[0.0, 0], [32, 0], [64, 0], [64, 64], [64, 64], [64, 64], [0, 64]]]], requires_grad=True)
    [gradient] = torch.autograd.grad(losses.BendingLoss()(supervise(polygons, [(0, 0, 64, 64)])), polygons)
    assert gradient.isfinite().all() and gradient.any()


def test_a_perfect_fit_has_a_finite_gradient():
    polygons = torch.tensor([[[[10.0, 20], [90, 20], [90, 70], [10, 70]]]], requires_grad=True)
    loss = losses.UnaryBoxLoss()(supervise(polygons, [(10, 20, 90, 70)]))
    assert loss < 1e-5 and torch.autograd.grad(loss, polygons)[0].isfinite().all()


def test_projection_compares_extents():
    half = torch.tensor([[[[80.0, 80], [240, 80], [240, 400], [80, 400]]]])
    seen = supervise(half, [(80, 80, 400, 400)], level_set=ImageLevelSet(8, tau=0.01))
    assert losses.ProjectionLoss()(seen) == pytest.approx(1 - 2 * 20 / (20 + 40), abs=1e-3)


def test_the_ramp_follows_the_run():
    box = (150, 20, 300, 200)
    seen, hub = supervise(flower(box, 0.4, 0.08, 3)[None, None], [box]), MessageHub.get_instance('ramp')
    for at, length, share in [(0, 900, 0), (50, 900, 0.5), (500, 9000, 0.5), (800, 900, 1)]:
        hub.update_info_dict(dict(iter=at, max_iters=length))
        assert losses.UnaryBoxLoss(ramp=1 / 9)(seen) == pytest.approx(share * 0.271866, rel=1e-4)


def test_lab_equals_scikit_image():
    rgb = np.random.default_rng(0).random((9, 9, 3)) ** 3
    ours = rgb_to_lab(torch.from_numpy(rgb).permute(2, 0, 1)[None])[0].permute(1, 2, 0)
    np.testing.assert_allclose(ours, skimage.color.rgb2lab(rgb), atol=1e-3)
