import json

import numpy as np
import pytest
import shapely
from helpers import DATA

from mmpolysnake.cli import main
from mmpolysnake.datasets.scenes import write_scenes
from mmpolysnake.evaluation.given_boxes import mask_iou
from mmpolysnake.geometry import inscribed_ellipse
from mmpolysnake.models.boxsnake import BoxSnake
from mmpolysnake.models.boxsnake.loose_boxes import are_loose
from mmpolysnake.models.boxsnake.overlaps import Claim
from mmpolysnake.segmentations import to_parts


def verdict(gaps, qualities=0.9, corner=50, side=100):
    """For square boxes in an image of 200, whose outlines fall short by these (N, 4) pixels."""
    box = np.array([0, 0, side, side]) + corner
    outlines = [inscribed_ellipse(box + each * [1, 1, -1, -1]) for each in gaps]
    claims = [Claim(box, *each, None) for each in zip(outlines, np.broadcast_to(qualities, len(gaps)))]
    return are_loose(claims, [(200, 200)] * len(claims))


@pytest.mark.parametrize('count', [8, 40, 500])
def test_boxes_are_loose_if_most_sides_have_a_gap(count):
    rng = np.random.default_rng(0)
    assert verdict(rng.uniform(1, 12, (count, 4)))
    assert not verdict(rng.uniform(0, 2, (count, 4)) + [30, 0, 0, 0])  # a tail that the head always misses


@pytest.mark.parametrize('count', [0, 1, 2])
def test_a_few_boxes_are_taken_as_tight(count):
    assert not verdict(np.full((count, 4), 10))


def test_a_tiny_box_needs_a_gap_of_half_a_pixel():
    assert verdict(np.full((50, 4), 0.7), side=8) and not verdict(np.full((50, 4), 0.4), side=8)


def test_doubtful_outlines_do_not_make_boxes_loose():
    gaps, rank = np.full((100, 4), 10), np.arange(100)
    assert verdict(gaps, np.where(rank < 50, 0.9, 0.6))
    assert not verdict(gaps, np.where(rank < 20, 0.9, 0.6))
    assert not verdict(gaps * (rank >= 40)[:, None], np.where(rank < 40, 0.9, 0.6))


def test_sides_at_the_edge_of_the_image_do_not_count():
    gaps = np.tile([0, 0, 10, 10], (20, 1))
    assert verdict(gaps, corner=0) and verdict(gaps[:, ::-1], corner=100) and not verdict(gaps)


@pytest.fixture
def annotate_with_room(tmp_path, capsys, monkeypatch):
    """Gives the mean IoU, whether all polygons reach their boxes, and whether the command spoke of loose boxes."""
    write_scenes(tmp_path, 6, seed=3)

    def run(room, *options):
        coco = json.loads((tmp_path / 'objects.json').read_text())
        truths = [each.pop('segmentation') for each in coco['annotations']]

        def perfect_head(network, views):  # the stored model had too short a run to be sure of anything
            return [(number, to_parts(truths[number])[0], 0.9, None) for view in views for number in view.numbers][::-1]

        monkeypatch.setattr(BoxSnake, 'outline_views', perfect_head)
        for each in coco['annotations']:
            x, y, width, height = each['bbox']
            low, high = np.clip([[x - room, y - room], [x + width + room, y + height + room]], 0, 128)
            each['bbox'] = [*low.tolist(), *(high - low).tolist()]
        (labels := tmp_path / 'in.json').write_text(json.dumps(coco))
        model, out = DATA / 'version1_boxsnake.pth', tmp_path / 'out.json'
        main(['annotate', str(model), str(labels), '--out', str(out), '--overwrite', *options])
        found = json.loads(out.read_text())['annotations']
        assert [each['bbox'] for each in found] == [each['bbox'] for each in coco['annotations']]
        bounds = np.array([shapely.Polygon(np.reshape(each['segmentation'], (-1, 2))).bounds for each in found])
        return (
            np.mean([mask_iou(each['segmentation'], truth, (128, 128)) for each, truth in zip(found, truths)]),
            (bounds[:, 2:] - bounds[:, :2]).tolist() == [each['bbox'][2:] for each in found],
            'boxes are loose' in capsys.readouterr().err,
        )

    return run


def test_annotate_notices_loose_boxes(annotate_with_room):
    (free_iou, *free), (pulled_iou, *pulled) = annotate_with_room(3), annotate_with_room(3, '--tight-boxes')
    assert free == [False, True] and pulled == [True, False] and free_iou > 0.98 > 0.93 > pulled_iou


def test_annotate_fits_polygons_to_tight_boxes(annotate_with_room):
    assert annotate_with_room(0)[1:] == (True, False)
