"""BoxSnake R50-FPN beside MMDetection's Mask R-CNN and BoxInst: a training step, and from a file to COCO results."""

import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.registry import METRICS
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import MessageHub
from mmengine.optim import build_optim_wrapper
from mmengine.structures import InstanceData
from timing import DEVICE, Job, compare_apart
from workloads import PUBLISHED, SHAPE, build, objects, positives

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.compat.cpu_training import adapt_config
from mmpolysnake.datasets.scenes import scene
from mmpolysnake.geometry import inscribed_ellipse
from mmpolysnake.models.convolution import use_quick_convolutions
from mmpolysnake.models.folded_norms import fold_norms
from mmpolysnake.models.roi_align import pool_channels_last
from mmpolysnake.segmentations import draw_parts

MASK_RCNN, BOXINST = 'mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py', 'mmdet::boxinst/boxinst_r50_fpn_ms-90k_coco.py'
# By name: the config, and whether it is given all that is not particular to polygons.
MODELS = {
    'ours': (PUBLISHED, True),
    'Mask R-CNN': (MASK_RCNN, False),
    'Mask R-CNN, tuned alike': (MASK_RCNN, True),
    'BoxInst': (BOXINST, False),
    'BoxInst, tuned alike': (BOXINST, True),
}
OBJECTS, POSITIVES, DETECTIONS = 7, 64, 100


def _image() -> np.ndarray:
    return cv2.resize(scene(np.random.default_rng(0), 640)[0], SHAPE[::-1])


def _build(name: str, is_tuned: bool) -> tuple[Any, Any]:
    model, cfg = build(name)
    if is_tuned:
        keep_freed_memory()
        model.to(memory_format=torch.channels_last)
        use_quick_convolutions(model)
        fold_norms(model)
    if is_tuned and name == MASK_RCNN:
        pool_channels_last(model.roi_head.bbox_roi_extractor)
        pool_channels_last(model.roi_head.mask_roi_extractor)
    return model, cfg


def training_step(name: str, is_tuned: bool, amp: bool = False) -> Job:
    MessageHub.get_current_instance().update_info('iter', 10**6)  # BoxInst's ramp reads it
    model, cfg = _build(name, is_tuned)
    torch.manual_seed(0)
    boxes = objects(OBJECTS)
    truth = InstanceData(bboxes=boxes, labels=torch.arange(OBJECTS, device=DEVICE))
    if name == MASK_RCNN:
        truth.masks = BitmapMasks(np.zeros((OBJECTS, *SHAPE), np.uint8), *SHAPE)
        for mask, box in zip(truth.masks.masks, boxes.tolist()):
            draw_parts(mask, [inscribed_ellipse(box)])
    if name != BOXINST:  # an untrained RPN proposes no positives
        propose, good = model.rpn_head.loss_and_predict, positives(boxes, POSITIVES - OBJECTS)[0]

        def propose_well(*args: Any, **kwargs: Any) -> tuple:
            losses, proposals = propose(*args, **kwargs)
            for each in proposals:
                each.bboxes = torch.cat([good, each.bboxes[len(good) :].float()])
            return losses, proposals

        model.rpn_head.loss_and_predict = propose_well
    cfg.optim_wrapper.optimizer.lr = 0.0  # every step does the same work
    if amp:
        cfg.optim_wrapper.type = 'AmpOptimWrapper'
    adapt_config(cfg)
    optimiser = build_optim_wrapper(model.train(), cfg.optim_wrapper)
    pixels = torch.from_numpy(_image()).permute(2, 0, 1).contiguous()
    count = 2 if DEVICE == 'cuda' else 1

    def step() -> None:
        samples = [DetDataSample(metainfo=dict(img_shape=SHAPE), gt_instances=truth.clone()) for _ in range(count)]
        model.train_step(dict(inputs=[pixels] * count, data_samples=samples), optimiser)

    return step


def file_to_results(path: Path, name: str, is_tuned: bool) -> Job:
    model, cfg = _build(name, is_tuned)
    scores = model.bbox_head.conv_cls if name == BOXINST else model.roi_head.bbox_head.fc_cls
    scores.bias.data[0] = 4  # one class is found everywhere, and NMS keeps the best
    steps = [step for step in cfg.test_dataloader.dataset.pipeline if step.type != 'LoadAnnotations']
    pipeline, model = Compose(steps), model.eval()

    @torch.no_grad()
    def predict() -> None:
        [sample] = model.test_step(pseudo_collate([pipeline(dict(img_path=str(path), img_id=0))]))
        metric = METRICS.build(dict(type=cfg.test_evaluator.type, metric='segm'))
        metric.process({}, [sample.to_dict() | dict(instances=[])])
        assert len(metric.results[0][1]['masks']) == DETECTIONS

    return predict


def run(args: Namespace) -> None:
    recipes: dict[str, tuple] = {label: (training_step, *model) for label, model in MODELS.items()}
    if DEVICE == 'cuda' or torch.ops.mkldnn._is_mkldnn_bf16_supported():
        for label in ('ours', 'Mask R-CNN'):
            recipes[f'{label}, --amp'] = (training_step, *MODELS[label], True)
    compare_apart(
        f'Training step: 800x1333, {OBJECTS} objects and {POSITIVES} positives an image', recipes, args.repeats
    )
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(str(path := Path(folder, 'image.jpg')), cv2.resize(_image(), (640, 384)))
        recipes = {label: (file_to_results, path, *model) for label, model in MODELS.items()}
        compare_apart(f'From a 640x384 file, seen at 800x1333, to {DETECTIONS} COCO results', recipes, args.repeats)
