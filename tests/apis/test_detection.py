from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import shapely
import torch
from helpers import TINY_BOXES, build, det_batch
from mmengine.structures import InstanceData

from mmpolysnake.apis import detection, predict, proposals
from mmpolysnake.apis.model_file import TrainedModel, load_model
from mmpolysnake.geometry import box_corners


def rectangles(boxes, scores, labels=None):
    return InstanceData(
        bboxes=torch.tensor(np.reshape(boxes, (-1, 4))).float(),
        polygons=torch.tensor(np.reshape([box_corners(box) for box in boxes], (-1, 4, 2))).float(),
        scores=torch.tensor(scores).float(),
        labels=torch.tensor(labels or [0] * len(boxes)).long(),
    )


@pytest.mark.parametrize('zoom', [0.5, 2.0, (1.0, 1.5)])
def test_tiles_give_each_object_once_and_whole(monkeypatch, zoom):
    rng, image, boxes, seen = np.random.default_rng(0), np.zeros((900, 1500, 3), np.uint8), [], []
    for x, y in np.mgrid[:1450:70, :850:70].reshape(2, -1).T:
        x1, y1, x2, y2 = np.array([x, y, x, y]) + [*rng.integers(0, 15, 2), *rng.integers(40, 50, 2)]
        image[y1:y2, x1:x2] = 1
        boxes.append([x1, y1, x2, y2])

    def find_blobs(model, part, min_score):
        seen.append(max(model.sees(part).shape))
        stats = cv2.connectedComponentsWithStats(part[..., 0].copy())[2][1:]
        found = rectangles(np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]), rng.random(len(stats)))
        found.bboxes += torch.from_numpy(rng.uniform(-1, 1, (len(stats), 4)))  # no two tiles agree exactly
        return found

    for name, value in dict(TILE=300, OVERLAP=64, SEAM=6, _detect_at_once=find_blobs).items():
        monkeypatch.setattr(detection, name, value)
    model = TrainedModel(SimpleNamespace(test_cfg={}), 'mmdet', [], [], dict(scale_factor=zoom))
    found = detection.detect(model, image, 0)
    assert sorted(found.polygons[:, ::2].flatten(1).tolist()) == sorted(boxes)
    assert len(seen) > 4 and max(seen) <= 300


@pytest.mark.parametrize('min_score, is_empty', [(0.0, False), (1.0, True)])
def test_a_network_runs_in_tiles(box_run, scenes, monkeypatch, min_score, is_empty):
    monkeypatch.setattr(detection, 'TILE', 96)
    model = load_model(box_run / 'model.pth').at_zoom(1.0)
    model.network.test_cfg.close_up_score = None
    model.network.rpn_head.test_cfg.update(nms_pre=10, max_per_img=10)
    found = detection.without_repeats(detection.detect(model, cv2.imread(str(scenes / 'images/000.png')), min_score))
    polygons = shapely.polygons(found.polygons.numpy())
    assert (len(found) == 0) == is_empty and shapely.is_valid(polygons).all()
    assert shapely.box(0, 0, 128, 128).covers(polygons).all()


@pytest.mark.parametrize(
    'boxes, labels, kept',
    [
        pytest.param([[0, 0, 10, 20], [2, 2, 8, 8]], [0, 0], [0], id='a part'),
        pytest.param([[0, 0, 10, 20], [2, 2, 8, 8]], [0, 1], [0, 1], id='another class'),
        pytest.param([[2, 2, 8, 8], [0, 0, 10, 20]], [0, 0], [0, 1], id='the whole, after a better part'),
        pytest.param([[0, 0, 4, 9], [6, 0, 10, 9], [0, 0, 10, 9]], [0, 0, 0], [0, 1], id='two as one'),
        pytest.param([[0, 0, 10, 9], [6, 0, 16, 9]], [0, 0], [0, 1], id='neighbours'),
        pytest.param([[0, 0, 10, 9], [4, 0, 14, 9], [10, 0, 15, 9]], [0, 0, 0], [0, 2], id='within a dropped one'),
    ],
)
def test_repeats_are_dropped(boxes, labels, kept):
    worst_first = rectangles(boxes[::-1], np.linspace(0.5, 0.9, len(boxes)), labels[::-1])
    assert detection.without_repeats(worst_first).bboxes.tolist() == [boxes[index] for index in kept]


def test_any_number_of_separate_objects_is_kept():
    boxes = [[x, y, x + 10, y + 10] for x in range(0, 400, 10) for y in range(0, 300, 10)]
    scores = np.random.default_rng(0).random(len(boxes))
    assert sorted(detection.without_repeats(rectangles(boxes, scores)).bboxes.tolist()) == boxes


def test_predict_keeps_repeats_only_if_asked(box_run, scenes, tmp_path, monkeypatch):
    nested = rectangles([[0, 0, 10, 20], [2, 2, 8, 8]], [0.9, 0.8])
    nested.qualities = nested.scores
    monkeypatch.setattr('mmpolysnake.apis.prediction.detect', lambda *args: nested)
    image, model = scenes / 'images/000.png', box_run / 'model.pth'
    few, every = (
        [each['segmentation'] for each in predict(model, image, out, **options).coco['annotations']]
        for out, options in [(tmp_path / 'few', {}), (tmp_path / 'every', dict(keep_overlaps=True))]
    )
    assert len(every) == 2 and few == every[:1]


def test_the_confidence_at_a_pixel_is_that_of_its_surest_box(box_run, scenes):
    model, image = load_model(box_run / 'model.pth').at_zoom(1.0), cv2.imread(str(scenes / 'images/000.png'))
    model.network.rpn_head.test_cfg.update(nms_pre=5, max_per_img=5)
    model.network.roi_head.bbox_head.fc_cls.bias.data[0] += 5
    model.network.roi_head.test_cfg.update(rank_by_quality=False, boxes_from_polygons=False)
    found, (y, x) = detection.detect(model, image, 0.3), torch.from_numpy(np.mgrid[:128, :128] + 0.5)
    inside = [
        score * ((x1 < x) & (x < x2) & (y1 < y) & (y < y2))
        for score, (x1, y1, x2, y2) in zip(found.scores, found.bboxes)
    ]
    np.testing.assert_allclose(detection.box_confidence(model, image), torch.stack(inside).amax(0), atol=1e-5)


def features_of(model, shape):
    data = model.data_preprocessor(det_batch([], shape=shape))
    return model.pyramid(*data.values()), data['data_samples']


@torch.no_grad()
@pytest.mark.parametrize('block', [768, 64])
def test_blocks_propose_what_the_whole_image_does(monkeypatch, block):
    monkeypatch.setattr(proposals, 'BLOCK', block)
    model = build(TINY_BOXES).eval()
    model.rpn_head.test_cfg.update(nms_pre=10**6, max_per_img=10**6, nms=dict(type='nms', iou_threshold=1.0))
    x, samples = features_of(model, (70, 150))
    [ours], [stock] = (
        proposals.propose_enough(model.rpn_head, x.levels, samples),
        model.rpn_head.predict(x.levels, samples),
    )
    np.testing.assert_allclose(sorted(ours.bboxes.tolist()), sorted(stock.bboxes.tolist()), atol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize('bias, is_more', [(-5, False), (5, True)])
def test_proposals_grow_where_many_look_like_objects(bias, is_more):
    model = build(TINY_BOXES).eval()
    model.rpn_head.test_cfg.update(nms_pre=50, max_per_img=50)
    model.rpn_head.rpn_cls.bias.fill_(bias)
    x, samples = features_of(model, (96, 128))
    [found] = proposals.propose_enough(model.rpn_head, x.levels, samples)
    assert len(found) > 500 if is_more else len(found) == 50


@torch.no_grad()
def test_a_coarse_view_adds_the_boxes_of_the_reduced_image():
    model, batch = build(TINY_BOXES).eval(), det_batch([], [], shape=(64, 96))
    model.roi_head.test_cfg.update(score_thr=0, max_per_img=-1, nms=dict(type='nms', iou_threshold=1.0))
    model.rpn_head.test_cfg.max_per_img = 10
    doubled = det_batch([], [], shape=(128, 192))
    doubled['inputs'] = [each.repeat_interleave(2, 1).repeat_interleave(2, 2) for each in batch['inputs']]

    def boxes(batch, zooms):
        model.test_cfg.coarse_zooms, data = zooms, model.data_preprocessor(batch)
        found = model.find_boxes(model.pyramid(*data.values()), data['data_samples'], model.rpn_head.predict)
        return found[1].bboxes

    expected, both = torch.cat([boxes(doubled, []), 2 * boxes(batch, [])]), boxes(doubled, [0.5])
    assert len(both) == len(expected) and torch.cdist(expected.double(), both.double()).amin(1).max() < 0.01
    model.roi_head.test_cfg.update(max_per_img=7, nms=dict(type='nms', iou_threshold=0.5), rank_by_quality=False)
    assert [len(each.pred_instances.polygons) for each in model.test_step(doubled)] == [7, 7]
