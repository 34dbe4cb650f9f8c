"""Our models inside MMDetection's and MMSegmentation's own classes."""

import numpy as np
import pytest
import torch
import torchvision
from helpers import build, det_batch, python
from mmcv import ops
from mmdet.apis import DetInferencer
from mmdet.evaluation import CityScapesMetric
from mmseg.apis import MMSegInferencer
from PIL import Image

from mmpolysnake.compat import mmcv_ops
from mmpolysnake.segmentations import draw_parts


def test_det_inferencer(box_run, scenes, tmp_path):
    inferencer = DetInferencer(str(box_run / 'config.py'), str(box_run / 'model.pth'), 'cpu', show_progress=False)
    inferencer.model.roi_head.test_cfg.update(score_thr=0, max_per_img=3)
    image = np.full((100, 150, 3), 90, np.uint8)
    results = inferencer(
        [str(scenes / 'images/000.png'), image], out_dir=str(tmp_path), pred_score_thr=0, return_vis=True
    )
    assert [[mask['size'] for mask in each['masks']] for each in results['predictions']] == [
        [[128, 128]] * 3,
        [[100, 150]] * 3,
    ]
    assert (results['visualization'][1] != 90).any()


def test_seg_inferencer(mask_run, scenes):
    inferencer = MMSegInferencer(str(mask_run / 'config.py'), str(mask_run / 'model.pth'), device='cpu')
    results = inferencer(
        np.asarray(Image.open(scenes / 'images/000.png'))[:77, :, ::-1].copy(), return_vis=True, out_dir=''
    )
    assert results['predictions'].shape == (77, 128) and results['predictions'].max() <= 1


@torch.no_grad()
def test_cityscapes_metric_scores_our_masks(tmp_path):
    model = build('boxsnake/boxsnake_r18_fpn_small.py', **{'model.roi_head.bbox_head.num_classes': 1}).eval()
    model.roi_head.test_cfg.update(score_thr=0, max_per_img=1)
    [sample] = model.test_step(det_batch([], shape=(256, 256)))
    ids, truth = np.full((256, 256), 7, np.uint16), tmp_path / 'gtFine/val/ulm/ulm_0_0_gtFine_instanceIds.png'
    draw_parts(ids, sample.pred_instances.polygons.numpy(), 26000)
    truth.parent.mkdir(parents=True)
    Image.fromarray(ids).save(truth)
    metric = CityScapesMetric(str(tmp_path / 'out'), str(tmp_path / 'gtFine/val'))
    metric.dataset_meta = dict(classes=('car',))
    metric.process(
        {}, [sample.to_dict() | dict(img_path=str(tmp_path / 'leftImg8bit/val/ulm/ulm_0_0_leftImg8bit.png'))]
    )
    assert metric.evaluate(1)['cityscapes/mAP'] == 1


def test_mmcvs_ops_equal_torchvisions():
    torch.manual_seed(0)
    features, corners = torch.randn(2, 3, 20, 30, requires_grad=True), torch.rand(40, 2) * 40
    boxes, scores = torch.cat([corners, corners + 5 + torch.rand(40, 2) * 30], 1), torch.rand(40)
    rois, upstream = torch.cat([torch.randint(2, (40, 1)), boxes], 1), torch.randn(40, 3, 5, 7)
    pooled = (
        ops.roi_align(features, rois, (5, 7), 0.5, 0, 'avg', True),
        torchvision.ops.roi_align(features, rois, (5, 7), 0.5, 0, True),
    )
    torch.testing.assert_close(
        *((each, *torch.autograd.grad(each, features, upstream)) for each in pooled), atol=1e-4, rtol=1e-4
    )
    assert torch.equal(ops.nms(boxes, scores, 0.3)[1], torchvision.ops.nms(boxes, scores, 0.3))


def test_another_op_says_that_it_needs_compiled_mmcv():
    with pytest.raises(NotImplementedError, match='box_iou_rotated needs compiled mmcv'):
        ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5))


# The least that MMDetection needs to run, without our package.
BARE_STAND_IN = f"""
import importlib.util, pkgutil, sys
pkgutil.find_loader = importlib.util.find_spec
spec = importlib.util.spec_from_file_location('mmcv._ext', {mmcv_ops.__file__!r})
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
"""
MASK_RCNN = """
import hashlib, torch
from mmdet.apis import inference_detector, init_detector
from mmengine.hub import get_config
cfg = get_config('mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py')
cfg.model.test_cfg.rcnn.update(score_thr=0, max_per_img=5)
cfg.test_dataloader.dataset.pipeline[1].scale = (96, 96)
model = init_detector(cfg, device='cpu', palette='random')
for index, weight in enumerate(model.parameters()):
    weight.data.normal_(0, 0.05, generator=torch.Generator().manual_seed(index))
image = torch.randint(256, (64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)).numpy()
found = inference_detector(model, image).pred_instances
digests = [hashlib.sha256(each.numpy().tobytes()).hexdigest() for each in (found.bboxes, found.scores, found.masks)]
kinds = sorted({type(each).__module__ for each in model.modules()})
print(len(found), digests, kinds, torch.get_num_threads(), torch.load.__module__, end='')
"""


def test_importing_us_changes_nothing_for_mask_rcnn():
    alone, beside_us = (
        python('-c', start + MASK_RCNN).stdout for start in (BARE_STAND_IN, 'import mmpolysnake.registry')
    )
    assert alone.startswith('5 ') and beside_us == alone


@pytest.mark.parametrize(
    'statement, expected',
    [
        ('import mmpolysnake.ops', ['torch']),
        ('from mmpolysnake.apis import check', []),
        ('import mmpolysnake.engine.scripts', []),
        ('import mmpolysnake.models.dino', ['mmengine', 'torch']),
    ],
)
def test_slow_libraries_are_imported_only_where_needed(statement, expected):
    program = f'{statement}; import sys; print(sorted({{"mmcv", "mmengine", "timm", "torch"}} & set(sys.modules)))'
    assert python('-c', program).stdout.strip() == str(expected)
