import numpy as np
import pytest
import shapely
from scipy import ndimage

from mmpolysnake import geometry, segmentations


def tangles():
    rng = np.random.default_rng(0)
    yield from (
        rng.normal(30, spread, (count, 2)) for spread in (0.01, 3, 60) for count in (4, 16, 64) for _ in range(6)
    )
    yield from (np.full((8, 2), value) for value in (0.0, 25.0, 1e9, np.nan))
    yield np.linspace((5, 5), (40, 40), 8)


def fitted_to(box, vertices):
    return geometry.pull_to_box(geometry.valid_outline(vertices, box), np.array(box))


def test_any_outline_becomes_valid_and_fits_its_box():
    box = [10.5, 8, 50, 44.25]
    for vertices in tangles():
        outline = fitted_to(box, vertices)
        assert outline.shape == vertices.shape and shapely.Polygon(outline).is_valid
        assert shapely.Polygon(outline).bounds == pytest.approx(box, abs=0.5)
        assert shapely.Polygon(geometry.simplify(outline, 2)).is_valid


def test_in_a_loose_box_any_outline_becomes_valid_and_a_good_one_stays():
    box = [10.5, 8, 50, 44.25]
    for vertices in tangles():
        outline = shapely.Polygon(geometry.valid_outline(vertices, box))
        assert outline.is_valid and shapely.box(*box).covers(outline)
    good = geometry.inscribed_ellipse([15, 12, 44, 40])
    assert geometry.valid_outline(good, box) == pytest.approx(good, abs=geometry.GRID)


def test_an_outline_whose_growth_leaves_a_sliver_is_repaired():
    x = [506.25, 511.5, 513.375, 510.875, 513, 512.625, 510.375, 513.75, 516.5, 528.875]
    y = [265, 264.125, 264.375, 264.5, 262.25, 265.125, 265.25, 264.25, 262.875, 272]
    vertices = np.pad(np.transpose([x, y]), ((0, 54), (0, 0)), 'edge')
    repaired = shapely.Polygon(geometry.valid_outline(vertices, (0, 0, 640, 480)))
    assert repaired.is_valid and repaired.covers(shapely.MultiPoint(vertices))
    assert shapely.LinearRing(vertices).buffer(0.5).covers(repaired.exterior)


def test_reaching_a_missed_side_leaves_the_rest_in_place():
    circle = geometry.inscribed_ellipse([200, 100, 400, 300])
    fitted = fitted_to([100, 100, 400, 300], circle)
    assert shapely.Polygon(fitted).bounds == (100, 100, 400, 300)
    far = circle[:, 0] > 230
    assert np.abs(fitted - circle)[far].max() <= geometry.GRID
    assert shapely.Polygon(fitted).area < 1.25 * shapely.Polygon(circle).area  # stretching all would add a half


@pytest.mark.parametrize('side', [5, 10, 20])
def test_a_tiny_outline_that_falls_short_all_round_widens_without_spikes(side):
    box = np.array([10, 10, 10 + side, 10 + side])
    short = geometry.inscribed_ellipse(box + np.array([0.5, 0.5, -0.5, -0.5]))
    fitted = shapely.Polygon(fitted_to(box, short))
    whole = shapely.Polygon(geometry.inscribed_ellipse(box))
    assert (fitted & whole).area > 0.95 * (fitted | whole).area


def test_a_small_outline_with_limbs_reaches_out_with_their_tips_alone():
    def cross(reach):
        return shapely.box(22, 25 - reach, 28, 25 + reach) | shapely.box(25 - reach, 22, 25 + reach, 28)

    short = np.array(cross(12).segmentize(1).exterior.coords[:-1])
    fitted, whole = shapely.Polygon(fitted_to([10, 10, 40, 40], short)), cross(15)
    assert (fitted ^ whole).area < 0.01 * whole.area


def test_simplifying_keeps_within_the_tolerance():
    circle = geometry.inscribed_ellipse([0, 0, 100, 100])
    simpler = geometry.simplify(circle, 1.5)
    assert len(simpler) <= 20 and shapely.LinearRing(simpler).hausdorff_distance(shapely.LinearRing(circle)) <= 1.5


@pytest.mark.parametrize('seed', range(5))
def test_tracing_and_drawing_are_inverse(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), 2) > 0
    drawn = np.zeros_like(mask)
    segmentations.draw_parts(drawn, segmentations.trace(mask))
    assert (drawn == ndimage.binary_fill_holes(mask)).all()
    y, x = np.mgrid[:40, :50] + 0.5
    assert (shapely.contains_xy(shapely.MultiPolygon(segmentations.mask_to_polygons(mask)), x, y) == mask).all()


def test_the_box_index_finds_what_shares_an_area():
    corners = np.sort(np.random.default_rng(0).integers(12, size=(60, 2, 2)), 1) + [[0], [1]]  # many just touch
    boxes = corners.reshape(-1, 4).astype(float)
    index, shapes = geometry.BoxIndex(boxes), shapely.box(*boxes.T)
    for box, shape in zip(boxes, shapes):
        (near, shared), areas = index.overlapping(box), shapely.area(shapely.intersection(shapes, shape))
        assert near.tolist() == np.flatnonzero(areas).tolist() and (shared == areas[near]).all()
