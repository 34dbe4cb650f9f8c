import json

import numpy as np
import pytest
import shapely
import torch
from helpers import DATA, write_coco

from mmpolysnake.cli import main
from mmpolysnake.geometry import pull_to_box, valid_outline
from mmpolysnake.models.boxsnake import overlaps
from mmpolysnake.models.boxsnake.outlines import Outlines
from mmpolysnake.models.boxsnake.overlaps import Claim, share_out


def claim(shape, logit=lambda x, y: 3 + 0 * x):
    box, steps = np.array(shape.bounds), (np.arange(40) + 0.5) / 40
    x, y = np.meshgrid(box[0] + steps * (box[2] - box[0]), box[1] + steps * (box[3] - box[1]))
    return Claim(box, np.array(shape.segmentize(4).exterior.coords[:-1]), 0.9, logit(x, y).astype('f4'))


def shared(*claims):
    return [shapely.Polygon(each.outline) for each in share_out(claims)]


def differ(first, second):
    return (first ^ second).area / second.area


def test_where_the_evidence_is_equal_the_larger_outline_gives_way_and_is_doubted():
    large, small = shapely.box(20, 40, 220, 340), shapely.Point(210, 100).buffer(55)
    cut, whole = share_out([claim(large), claim(small)])
    assert differ(shapely.Polygon(cut.outline), large - small) < 0.01 and 0.85 < cut.quality < 0.89
    assert shapely.Polygon(whole.outline).area == pytest.approx(small.area) and whole.quality == 0.9


def test_an_outline_that_gives_way_in_a_loose_box_is_not_pulled_to_its_sides():
    large, small = shapely.box(120, 40, 320, 340), shapely.Point(310, 100).buffer(55)
    cut, _ = shared(claim(large)._replace(box=np.array([0, 20, 340, 350])), claim(small))
    assert differ(cut, large - small) < 0.015 and cut.bounds == large.bounds


@pytest.mark.parametrize('flip', [False, True])
def test_equal_outlines_part_where_their_evidence_crosses(flip):
    def place(shape):
        return shapely.transform(shape, lambda points: points[:, ::-1]) if flip else shape

    first, second = place(shapely.box(0, 0, 200, 150)), place(shapely.box(120, 60, 320, 210))
    found = shared(
        claim(first, lambda x, y: 160 - (y if flip else x)), claim(second, lambda x, y: (y if flip else x) - 160)
    )
    assert differ(found[0], first - place(shapely.box(160, 60, 200, 150))) < 0.015
    assert differ(found[1], second - place(shapely.box(120, 60, 160, 150))) < 0.015


@pytest.mark.parametrize(
    'other',
    [
        pytest.param(shapely.box(80, 100, 150, 200), id='would be a hole'),
        pytest.param(shapely.box(10, 30, 230, 150), id='would leave a side of the box'),
        pytest.param(shapely.box(10, 170, 230, 200), id='would cut it in two'),
        pytest.param(shapely.box(210, 100, 260, 140), id='a nick'),
    ],
)
def test_an_outline_stays(other):
    own = claim(shapely.box(20, 40, 220, 340))
    assert next(share_out([own, claim(other)])) is own


def test_an_object_that_was_labelled_twice_keeps_both_outlines():
    first = claim(shapely.box(20, 40, 220, 340), lambda x, y: x + y - 200)  # it would lose a corner
    second = claim(shapely.box(14, 45, 212, 330), lambda x, y: 0 * x)
    assert all(after is before for after, before in zip(share_out([first, second]), [first, second], strict=True))


def random_claims(rng, count):
    for _ in range(count):
        size = 150 ** rng.random(2)
        box = np.tile(rng.integers(200, 230, 2) - size // 2, 2) + [0, 0, *size.round()]
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)[:, None]
        ring = 0.5 + rng.uniform(0.3, 0.6, (24, 1)) * np.hstack([np.cos(angles), np.sin(angles)])
        outline = valid_outline(box[:2] + ring * size, box)
        yield Claim(box, outline, 0.8, rng.normal(0, 4, (5, 5)).astype('f4'))


def test_any_outlines_stay_valid_and_fit_their_boxes_in_any_order():
    rng, cuts = np.random.default_rng(0), 0
    for _ in range(40):
        claims = list(random_claims(rng, 6))
        for before, after, backwards in zip(claims, shared(*claims), shared(*claims[::-1])[::-1], strict=True):
            pulled = shapely.Polygon(pull_to_box(np.array(after.exterior.coords[:-1]), before.box))
            assert after.is_valid and after == backwards and pulled.is_valid and pulled.bounds == tuple(before.box)
            cuts += after != shapely.Polygon(before.outline)
    assert cuts > 40


def test_in_a_heap_each_outline_meets_few_rivals(monkeypatch):
    counts = []
    monkeypatch.setattr(overlaps, '_give_way', lambda own, rivals: counts.append(len(rivals)))
    list(share_out([claim(shapely.box(x, 0, x + 50, 50)) for x in range(50)]))
    assert counts == [8] * 50


def test_evidence_is_read_over_the_box():
    x, y = torch.meshgrid(torch.arange(56) + 10.5, 2 * torch.arange(56) + 21.0, indexing='xy')  # the cells' centres
    outlines = Outlines(None, torch.tensor([[10.0, 20, 66, 132]]), torch.stack([0 * x, x + 100 * y])[None])
    found = outlines.evidence_in(torch.tensor([[20.0, 40, 40, 80]]), 2)
    torch.testing.assert_close(found, torch.tensor([[[5025.0, 5035], [7025, 7035]]]))


def test_annotate_shares_out_overlaps_within_a_class_unless_told_not_to(tmp_path):
    def polygons(name, classes, *options):
        boxes = [[10, 15, 100, 100], [60, 40, 55, 45]]
        objects = [dict(bbox=box, category_id=each) for box, each in zip(boxes, classes)]
        path = write_coco(tmp_path / name / 'in.json', objects, [(1, 'a'), (2, 'b')], size=(128, 128))
        path.with_name('a.png').write_bytes((DATA / 'scene.png').read_bytes())
        main(
            [
                'annotate',
                str(DATA / 'version1_boxsnake.pth'),
                str(path),
                '--out',
                str(out := tmp_path / f'{name}.json'),
                *options,
            ]
        )
        found = json.loads(out.read_text())['annotations']
        return [shapely.Polygon(np.reshape(each['segmentation'], (-1, 2))) for each in found]

    kept = polygons('kept', [1, 1], '--keep-overlaps')
    assert polygons('two classes', [1, 2]) == kept
    assert shapely.intersection(*polygons('one class', [1, 1])).area < 0.5 * shapely.intersection(*kept).area
