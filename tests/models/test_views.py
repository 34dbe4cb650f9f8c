import json

import cv2
import numpy as np
import pytest
import shapely.affinity
import torch
from helpers import DATA, write_coco

from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import load_model
from mmpolysnake.cli import main
from mmpolysnake.engine.checkpoint import read_checkpoint
from mmpolysnake.geometry import BoxIndex
from mmpolysnake.models.boxsnake import views
from mmpolysnake.models.boxsnake.windows import close_ups


def test_a_close_up_shows_the_surroundings_of_its_box_and_nothing_past_the_image():
    extent = np.array([640, 200])
    boxes = np.sort(np.clip(np.random.default_rng(0).uniform(-0.1, 1.1, (200, 2, 2)), 0, 1) * extent, 1).reshape(-1, 4)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(1) >= 1]
    for box in boxes:
        [window] = close_ups(box[None], (200, 640), 160, 0.5, 1.5)
        expected = shapely.affinity.scale(shapely.box(*box), 1.44, 1.44) & shapely.box(0, 0, *extent)
        assert window.region == pytest.approx(expected.bounds)


def zoom_of(window):
    return window.size / (window.region[2:] - window.region[:2])


@pytest.mark.parametrize('slack', [1, 1.5])
@pytest.mark.parametrize('seed', range(3))
def test_a_shared_close_up_saves_pixels_and_shows_each_box_nearly_as_its_own_would(seed, slack):
    rng, settings = np.random.default_rng(seed), ((480, 640), 160, 0.45, slack)
    corners = rng.uniform(0, 400, (80, 2))
    boxes = np.hstack([corners, corners + 10 * 20 ** rng.random((80, 1)) * rng.uniform(0.5, 1, (80, 2))])
    own = [window for box in boxes for window in close_ups(box[None], *settings)]
    shared = list(close_ups(boxes, *settings))
    assert sorted(np.concatenate([window.members for window in shared])) == list(range(80))
    assert sum(np.prod(each.size) for each in shared) < 0.9 * sum(np.prod(each.size) for each in own)
    for window in shared:
        parts = [own[number] for number in window.members]
        assert shapely.union_all([shapely.box(*part.region) for part in parts]).bounds == tuple(window.region)
        for part in parts:  # sizes are rounded by up to 16 px
            assert (
                zoom_of(window) * (1 + 16 / np.array(window.size)) * slack
                >= zoom_of(part) * (1 - 16 / np.array(part.size))
            ).all()


def test_a_small_box_within_a_large_one_keeps_its_own_close_up():
    boxes = np.array([[100, 100, 900, 900], [400, 400, 430, 430], [120, 100, 880, 900]], float)
    assert [sorted(each.members) for each in close_ups(boxes, (1000, 1000), 160, 0.45, 1.5)] == [[0, 2], [1]]


@pytest.mark.parametrize('step', [0, 20], ids=['a heap', 'a lattice'])
def test_no_shared_close_up_grows_without_bound(step):
    corners = np.indices((30, 30)).reshape(2, -1).T * step + 50.0
    windows = list(close_ups(np.hstack([corners, corners + 40]), (800, 800), 160, 1, 1.5))
    assert 1 < max(len(each.members) for each in windows) <= 64 and max(np.prod(each.size) for each in windows) < 416**2


def test_a_heap_of_boxes_is_looked_through_about_once_for_each_close_up(monkeypatch):
    rng, looks, overlapping = np.random.default_rng(0), [], BoxIndex.overlapping
    monkeypatch.setattr(BoxIndex, 'overlapping', lambda *args: looks.append(1) or overlapping(*args))
    boxes = np.hstack([rng.uniform(0, 290, (4000, 2)), rng.uniform(310, 600, (4000, 2))])
    windows = list(close_ups(boxes, (600, 600), 160, 0.45, 1.25))
    assert len(windows) < 1.5 * 4000 / 64 and len(looks) < len(windows) + 512


@pytest.mark.parametrize('box', [[0, 0, 0, 0], [64, 10, 64, 30], [10, 48.001, 30, 48.001], [0, 0, 64, 48]])
def test_a_detection_with_no_area_or_no_surroundings_has_a_close_up(box):
    image, boxes = np.full((48, 64, 3), 7, np.uint8), np.array([box], float)
    [view] = views.cut_views(image, boxes, close_ups(boxes, image.shape, 160, 0.5, 1.5))
    assert (view.pixels == 7).all() and 64 <= min(view.pixels.shape[:2]) <= max(view.pixels.shape) <= 256
    assert view.boxes[0].reshape(2, 2) / view.zoom + view.corner == pytest.approx(np.reshape(box, (2, 2)))


@pytest.mark.parametrize('sizes', [3, 500])
def test_every_view_is_batched_once_and_few_wait(monkeypatch, sizes):
    monkeypatch.setattr(views, 'PIXELS_PER_BATCH', 400)
    monkeypatch.setattr(views, 'MAX_WAITING_PIXELS', 2000)
    widths, waiting = np.random.default_rng(0).integers(40, 40 + sizes, 300), {}

    def arriving():
        for number, width in enumerate(widths):
            assert sum(waiting.values()) <= 2000
            waiting[number] = width
            yield views.View(np.zeros((1, width, 3)), number, None, None, None)

    batches = []
    for batch in views.batches(arriving()):
        [width] = {waiting.pop(view.numbers) for view in batch}
        assert len(batch) == 1 or len(batch) * width <= 400
        batches.append(batch)
    assert not waiting and sum(map(len, batches)) == 300
    assert sizes > 3 or len(batches) <= 300 / 9 + 3


def blank_views(widths):
    return [views.View(np.zeros((64, width, 3)), at, np.zeros((1, 4)), None, None) for at, width in enumerate(widths)]


@pytest.mark.parametrize('workers', [1, 2, 4])
def test_mixed_batches_hold_every_view_once_and_stay_small(workers):
    many = blank_views(np.random.default_rng(0).integers(2, 40, 300) * 32)
    mixed = list(views.mix_sizes(views.batches(many), workers))
    areas = [sum(view.pixels[..., 0].size for view in batch) for batch in mixed]
    assert sorted(view.numbers for batch in mixed for view in batch) == list(range(300))
    assert max(areas) < 1.5 * views.PIXELS_PER_BATCH and np.mean(areas) > 0.6 * views.PIXELS_PER_BATCH


@pytest.mark.parametrize(
    'widths, expected',
    [([], []), ([64], [[64]]), ([96] * 4, [[96, 96]] * 2), ([64, 512, 256, 128], [[512], [256, 128, 64]])],
)
def test_two_workers_get_one_batch_each_of_about_equal_work(widths, expected):
    mixed = views.mix_sizes(views.batches(blank_views(widths)), 2)
    assert [[view.pixels.shape[1] for view in batch] for batch in mixed] == expected


def test_close_ups_of_several_sizes_get_the_polygons_that_each_gets_alone(with_cores):
    with_cores(1)
    network, scene = load_model(DATA / 'version1_boxsnake.pth').network, cv2.imread(str(DATA / 'scene.png'))
    boxes = np.array([[71, 10, 110, 49], [5, 5, 30, 90], [0, 80, 128, 128], [60, 60, 72, 70], [64, 64, 76, 74.0]])
    windows = [window for box in boxes for window in close_ups(box[None], scene.shape, 160, 0.45, 1)]
    cut = list(
        views.cut_views(scene, boxes, [each._replace(members=np.array([at])) for at, each in enumerate(windows)])
    )
    assert len({view.pixels.shape for view in cut}) == 4
    for view, together in zip(cut, sorted(network.outline_views(cut)), strict=True):
        [alone] = network.outline_views([view])
        for found, expected in zip(together, alone):
            np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize('cores', [1, 3])
def test_images_that_share_batches_get_the_polygons_that_they_get_alone(with_cores, cores):
    model, scene = load_model(DATA / 'version1_boxsnake.pth'), cv2.imread(str(DATA / 'scene.png'))
    rng, images = np.random.default_rng(0), []
    for count, pixels in zip([3, 0, 7, 1, 5], [scene, scene, scene[::-1], 255 - scene, np.tile(scene, (2, 1, 1))]):
        corners = rng.uniform(0, 70, (count, 2))
        images.append(
            (pixels.copy(), np.hstack([corners, corners + rng.uniform(30, 55, (count, 2))]), np.arange(count) % 2)
        )
    alone = [result for image in images for result in zip(*outline_boxes(model, [image], loose_boxes=False)[:2])]
    with_cores(cores)
    polygons, qualities, _ = outline_boxes(model, iter(images), loose_boxes=False)
    assert len(polygons) == 16 and qualities == pytest.approx([each[1] for each in alone], abs=1e-3)
    for polygon, (expected, _) in zip(polygons, alone):
        assert shapely.Polygon(polygon).hausdorff_distance(shapely.Polygon(expected)) < 0.5


def test_a_fixed_zoom_never_makes_a_whole_images_window_huge(monkeypatch):
    model, seen = load_model(DATA / 'version1_boxsnake.pth').at_zoom(2.0), []
    model.network.test_cfg.object_side = None
    monkeypatch.setattr(model.network, 'outline_views', lambda views: seen.extend(views) or ())
    images = [(np.zeros((20, side, 3), np.uint8), np.array([[0.0, 0, side, 20]]), None) for side in (100, 9000)]
    outline_boxes(model, images, loose_boxes=False)
    assert [view.pixels.shape[1] for view in seen] == [200, 4096]


@pytest.mark.parametrize('settings, count', [({}, 1), (dict(zoom_slack=1), 2)])
def test_annotate_gives_up_a_little_zoom_to_share_a_close_up(monkeypatch, settings, count):
    model, seen = load_model(DATA / 'version1_boxsnake.pth'), []
    model.network.test_cfg.update(object_side=128, **settings)
    monkeypatch.setattr(model.network, 'outline_views', lambda views: seen.extend(views) or ())
    boxes = np.array([[100.0, 100, 260, 260], [130, 130, 230, 230]])
    outline_boxes(model, [(np.zeros((400, 400, 3), np.uint8), boxes, None)], loose_boxes=False)
    assert len(seen) == count


def annotated(folder, box, *options, model=DATA / 'version1_boxsnake.pth'):
    labels = write_coco(folder / 'in.json', [dict(bbox=box, category_id=1)], [(1, 'a')], size=(128, 128))
    labels.with_name('a.png').write_bytes((DATA / 'scene.png').read_bytes())
    main(['annotate', str(model), str(labels), '--out', str(folder / 'out.json'), '--overwrite', *options])
    [found] = json.loads((folder / 'out.json').read_text())['annotations']
    return shapely.Polygon(np.reshape(found['segmentation'], (-1, 2)))


def test_annotate_leaves_the_room_in_a_loose_box_if_told_to(tmp_path):
    pulled, free = (annotated(tmp_path, [66, 5, 49, 49], *options) for options in ([], ['--loose-boxes']))
    assert pulled.bounds == (66, 5, 115, 54)
    assert free.is_valid and pulled.envelope.covers(free) and free.envelope.area < 0.9 * 49 * 49


def test_a_detailed_run_gives_a_small_box_a_full_close_up(tmp_path):
    checkpoint = read_checkpoint(DATA / 'version1_boxsnake.pth')
    for enlargement in (0.45, 1):
        checkpoint['meta']['plain_config']['model']['test_cfg']['enlargement'] = enlargement
        torch.save(checkpoint, tmp_path / f'{enlargement}.pth')
    quick, detailed, full = (
        annotated(tmp_path, [71, 10, 39, 39], *options, model=tmp_path / name)
        for name, *options in (['0.45.pth'], ['0.45.pth', '--detailed'], ['1.pth'])
    )
    assert quick != detailed == full
