import copy

import numpy as np
import pytest
import torch
from helpers import TINY_BOXES, build, det_batch
from mmdet.evaluation import CocoMetric
from scipy import ndimage
from skimage.morphology import disk

from mmpolysnake.evaluation import ForegroundMetric, GivenBoxMetric, PolygonCocoMetric, mask_scores
from mmpolysnake.geometry import box_corners
from mmpolysnake.models.patch_polygon import Patches
from mmpolysnake.segmentations import to_rle


def blocks(*spans):
    mask = np.zeros((8, 40), bool)
    for start, stop in spans:
        mask[:, start:stop] = True
    return mask


def test_weighted_coverage():
    truth, found = blocks((0, 10), (20, 25), (30, 35)), blocks((0, 4), (5, 10), (20, 25))
    assert mask_scores.weighted_coverage(found, truth) == pytest.approx((10 * 0.5 + 5 * 1 + 5 * 0) / 20)


def test_boundary_f_by_hand():
    assert mask_scores.boundary_f(blocks((0, 13)), blocks((0, 10))) == pytest.approx(3 / 5)
    assert [mask_scores.boundary_f(blocks(), each) for each in (blocks((3, 9)), blocks())] == [0, 1]


@pytest.mark.parametrize('seed', range(3))
def test_boundary_f_equals_dilation_by_discs(seed):
    masks = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 50, 60)), (0, 4, 4)) > 0
    first, second = map(mask_scores._boundary, masks)
    shares = np.array(
        [
            [ndimage.binary_dilation(a, disk(r))[b].mean() for a, b in [(first, second), (second, first)]]
            for r in range(1, 6)
        ]
    )
    assert mask_scores.boundary_f(*masks) == pytest.approx(np.mean(2 * shares.prod(1) / shares.sum(1)))


def test_occlusion_distance():
    assert [mask_scores.occlusion_distance(blocks(*spans)) for spans in ([(3, 9)], [(0, 5), (7, 9), (24, 30)], [])] == [
        0,
        20,
        0,
    ]


def test_foreground_scores_are_means_over_images_and_folders():
    def sample(folder, found, truth, **more):
        maps = [dict(data=torch.from_numpy(each)[None]) for each in (found, truth)]
        return dict(img_path=f'{folder}/a.png', pred_sem_seg=maps[0], gt_sem_seg=maps[1], **more)

    ignoring = np.where(blocks((20, 40)), 255, blocks((0, 10)))
    gates = Patches(torch.tensor([[[[9.0, -9, -9, -9, -9]]]]), torch.zeros(1, 1, 1, 5, 3, 2), 8, (8, 40))
    metric = ForegroundMetric(by_folder=True, occlusion_bins=[1, 50])
    metric.process(
        None,
        [
            sample('car', blocks((0, 10), (30, 40)), ignoring, patches=gates),
            sample('car', blocks((0, 1)), blocks((0, 2))),
        ],
    )
    metric.process(None, [sample('bus', blocks(), blocks((0, 5), (9, 30)))])
    scores = metric.compute_metrics(metric.results)
    expected = dict(
        IoU=0.5, Dice=5 / 9, gate_IoU=0.8, class_mean_IoU=0.375, occlusion_to_1_IoU=0.75, occlusion_over_1_IoU=0
    )
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_given_boxes():
    box = [0, 0, 200, 100]
    plain = dict(bbox=box, mask=[box_corners(box).ravel().tolist()], ignore_flag=0)
    instances = [plain, plain | dict(ignore_flag=1), plain | dict(mask=None), plain | dict(bbox=[0, 0, 200, 20])]
    metric = GivenBoxMetric(min_side=32)
    metric.process(
        None, [dict(instances=instances, given_outlines=[box_corners([0, 0, 50, 100])] * 4, ori_shape=(120, 220))]
    )
    assert metric.compute_metrics(metric.results) == pytest.approx(
        dict(IoU=0.25, ellipse_IoU=np.pi / 4, objects=1), abs=0.005
    )


def test_polygons_are_encoded_as_mmdetection_encodes_their_masks():
    model, batch = build(TINY_BOXES).eval(), det_batch([[8, 8, 60, 70]])
    model.roi_head.test_cfg.score_thr = 0
    batch['data_samples'][0].set_metainfo(dict(ori_shape=(150, 200), scale_factor=(0.64, 0.64)))
    with torch.no_grad():
        samples = [sample.to_dict() | dict(instances=[]) for sample in model.test_step(batch)]
    ours, stock = PolygonCocoMetric(metric='segm'), CocoMetric(metric='segm')
    for metric in (ours, stock):
        metric.process({}, samples)
    assert len(stock.results[0][1]['masks']) > 10 and ours.results[0][1]['masks'] == stock.results[0][1]['masks']


@pytest.mark.parametrize('seed, detections', [(0, 12), (1, 40), (2, 330)])
def test_ap_equals_pycocotools(seed, detections):
    rng = np.random.default_rng(seed)

    def scene(image_id):
        corners = rng.uniform(0, 150, (12, 2))
        boxes = np.hstack([corners, corners + rng.uniform(8, 140, (12, 2))])
        labels, copied = rng.integers(2, size=12), rng.integers(12, size=detections)
        instances = [
            dict(bbox=[*box], bbox_label=label, ignore_flag=int(rng.random() < 0.15), mask=[[*box_corners(box).flat]])
            for box, label in zip(boxes.tolist(), labels.tolist())
        ]
        moved = boxes[copied] + rng.uniform(-3.9, 3.9, (detections, 4))
        found = dict(
            bboxes=torch.tensor(moved),
            labels=torch.tensor(labels[copied]),
            scores=torch.tensor(rng.random(detections).round(2)),  # with ties
            masks=[to_rle([box_corners(box)], 300, 300) for box in moved],
        )
        return dict(img_id=image_id, ori_shape=(300, 300), instances=instances[: 6 * image_id], pred_instances=found)

    def scores(kind):
        metric = kind(metric=['bbox', 'segm', 'proposal'], classwise=True)
        metric.dataset_meta = dict(classes=['a', 'b', 'absent'])
        metric.process({}, copy.deepcopy(samples))
        return metric.evaluate(len(samples))

    samples = [scene(image_id) for image_id in range(3)]
    expected = scores(CocoMetric)
    assert 0 < expected['coco/segm_mAP'] < 1
    assert scores(PolygonCocoMetric) == pytest.approx(expected, nan_ok=True)
