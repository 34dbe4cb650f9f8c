import itertools

import numpy as np
import pytest
import torch
from scipy.spatial import distance

from mmpolysnake.models.boxsnake.box_context import BoxContext
from mmpolysnake.models.boxsnake.contrast import Contrast
from mmpolysnake.models.boxsnake.pyramid import Images, Pyramid
from mmpolysnake.models.cells import OBJECTS_PER_PASS, likeness_of

REGIONS = torch.tensor([[4.0, 4, 60, 60], [-10, 20, 30, 50], [30, 30, 31, 31]])


def pyramid(pixels, semantic):
    images = Images(pixels, [(64, 64)], torch.full((3, 1, 1), 120.0), torch.full((3, 1, 1), 58.0))
    return Pyramid((torch.zeros(1, 8, 16, 16),), semantic, images)


def test_likeness_falls_with_the_angle_between_features_and_the_distance_between_colours():
    rng, count = np.random.default_rng(0), OBJECTS_PER_PASS + 2
    features, colours = rng.normal(1, 1, (count, 5, 3)), rng.uniform(0, 50, (count, 5, 3))
    found = likeness_of(torch.tensor(features).float(), torch.tensor(colours).float())
    for n, i, j in itertools.product(range(count), range(5), range(5)):
        angle = distance.cosine(*(features[n, [i, j]] - features[n].mean(0)))
        expected = np.exp(-angle / 0.1 - distance.euclidean(*colours[n, [i, j]]) / 25) * (i != j)
        assert found[n, i, j].item() == pytest.approx(expected, rel=1e-3, abs=0)


def test_settling_finds_an_object_among_its_like_as_surely_as_one_alone():
    looks, in_box = torch.zeros(2, 14, 14, dtype=torch.long), torch.zeros(14, 14)
    in_box[2:12, 2:12] = looks[:, 2:12, 4:10] = looks[:, 4:10, 2:12] = 1  # a cross
    looks[1, [0, 13]] = looks[1, :, [0, 13]] = 1  # and more of its kind all around
    contrast = Contrast(torch.eye(2)[looks].permute(0, 3, 1, 2), torch.zeros(2, 3, 14, 14))
    members = in_box.expand(2, 1, 14, 14)
    once, settled = contrast(members)[:, 0], contrast.settle(members, in_box.flatten())[:, 0]
    assert once[0, 7, 7] > 2 and once[1, 7, 7] < 0.5
    assert settled[:, 7, 7].min() > 2 and torch.equal(settled * in_box > 0, looks * in_box > 0)


@pytest.mark.parametrize('settled', [False, True])
def test_the_contrast_reads_only_the_compared_channels(settled):
    torch.manual_seed(0)
    context = BoxContext(8, edges=False, compared_channels=5, settled=settled).eval()
    pixels = torch.randn(1, 3, 64, 64)
    (early, other_early), (late, other_late) = torch.randn(2, 2, 1, 5, 4, 4)

    def evidence(*semantic):
        return context([pyramid(pixels, torch.cat(semantic, 1))], REGIONS[:1], [1]).evidence

    assert torch.equal(evidence(early, late), evidence(other_early, late))
    assert not torch.allclose(evidence(early, late), evidence(early, other_late), atol=0.1)


@pytest.mark.parametrize('is_training', [False, True])
def test_only_testing_settles(is_training):
    def evidence(settled):
        torch.manual_seed(0)
        context = BoxContext(8, edges=False, settled=settled).train(is_training)
        return context([pyramid(torch.randn(1, 3, 64, 64), torch.randn(1, 16, 8, 8))], REGIONS, [3]).evidence

    assert torch.equal(evidence(True), evidence(False)) == is_training


@pytest.mark.parametrize('size', [30, 56])
@pytest.mark.parametrize('spread', [0, 1], ids=['blank', 'random'])
def test_a_settled_box_does_not_depend_on_the_others(size, spread):
    torch.manual_seed(0)
    context = BoxContext(8, size=size, edges=False, settled=True).eval()
    scene = pyramid(spread * torch.randn(1, 3, 64, 64), spread * torch.randn(1, 16, 8, 8))
    alone = torch.cat([context([scene], region[None], [1]).evidence for region in REGIONS])
    torch.testing.assert_close(context([scene], REGIONS, [3]).evidence, alone, atol=2e-3, rtol=0)


def test_a_settled_guess_changes_by_rounding_in_bfloat16():
    torch.manual_seed(0)
    context = BoxContext(8, edges=False, settled=True).eval()
    scene = pyramid(torch.randn(1, 3, 64, 64), torch.randn(1, 16, 8, 8))
    exact = context([scene], REGIONS[:2], [2]).evidence
    with torch.autocast('cpu', torch.bfloat16):
        rounded = context([scene], REGIONS[:2], [2]).evidence
    assert 0 < (rounded - exact).abs().mean() < 0.03 * exact.abs().mean()
