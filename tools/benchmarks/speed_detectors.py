"""BoxSnake R50-FPN beside MMDetection's Mask R-CNN and BoxInst: a training step, and from a file to COCO results."""

import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.evaluation import CocoMetric
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import MessageHub
from mmengine.optim import build_optim_wrapper
from mmengine.structures import InstanceData
from timing import DEVICE, Job, compare
from workloads import PUBLISHED, SHAPE, build, objects, positives

from mmpolysnake.compat.cpu_training import adapt_config
from mmpolysnake.datasets.scenes import scene
from mmpolysnake.geometry import inscribed_ellipse
from mmpolysnake.segmentations import draw_parts

MASK_RCNN, BOXINST = 'mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py', 'mmdet::boxinst/boxinst_r50_fpn_ms-90k_coco.py'
# By name: the config, and whether it is given our memory layout.
MODELS = {
    'ours': (PUBLISHED, False),
    'Mask R-CNN': (MASK_RCNN, False),
    'Mask R-CNN, channels last': (MASK_RCNN, True),
    'BoxInst': (BOXINST, False),
    'BoxInst, channels last': (BOXINST, True),
}
OBJECTS, POSITIVES, DETECTIONS = 7, 64, 100


def _build(name: str, channels_last: bool) -> tuple[Any, Any]:
    model, cfg = build(name)
    if channels_last:
        model.to(memory_format=torch.channels_last)
        for module in model.modules():
            if type(module).__name__ == 'RoIAlign':  # compiled mmcv's ignores strides
                module.register_forward_pre_hook(lambda _, inputs: (inputs[0].contiguous(), inputs[1]))
    return model, cfg


def training_step(image: np.ndarray, name: str, channels_last: bool, amp: bool = False) -> Job:
    model, cfg = _build(name, channels_last)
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
    optimiser, pixels = build_optim_wrapper(model.train(), cfg.optim_wrapper), torch.from_numpy(image).permute(2, 0, 1)
    count = 2 if DEVICE == 'cuda' else 1

    def step() -> None:
        samples = [DetDataSample(metainfo=dict(img_shape=SHAPE), gt_instances=truth.clone()) for _ in range(count)]
        model.train_step(dict(inputs=[pixels.contiguous()] * count, data_samples=samples), optimiser)

    return step


def file_to_results(path: Path, name: str, channels_last: bool) -> Job:
    model, cfg = _build(name, channels_last)
    scores = model.bbox_head.conv_cls if name == BOXINST else model.roi_head.bbox_head.fc_cls
    scores.bias.data[0] = 4  # one class is found everywhere, and NMS keeps the best
    steps = [step for step in cfg.test_dataloader.dataset.pipeline if step.type != 'LoadAnnotations']
    pipeline, model = Compose(steps), model.eval()

    @torch.no_grad()
    def predict() -> None:
        [sample] = model.test_step(pseudo_collate([pipeline(dict(img_path=str(path), img_id=0))]))
        metric = CocoMetric(metric='segm')
        metric.process({}, [sample.to_dict() | dict(instances=[])])
        assert len(metric.results[0][1]['masks']) == DETECTIONS

    return predict


def run(args: Namespace) -> None:
    MessageHub.get_current_instance().update_info('iter', 10**6)  # BoxInst's ramp reads it
    image = cv2.resize(scene(np.random.default_rng(0), 640)[0], SHAPE[::-1])
    jobs = {label: training_step(image, *model) for label, model in MODELS.items()}
    if DEVICE == 'cuda' or torch.ops.mkldnn._is_mkldnn_bf16_supported():
        jobs |= {f'{label}, --amp': training_step(image, *MODELS[label], True) for label in ('ours', 'Mask R-CNN')}
    compare(f'Training step: 800x1333, {OBJECTS} objects and {POSITIVES} positives an image', jobs, args.repeats)
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(str(path := Path(folder, 'image.jpg')), cv2.resize(image, (640, 384)))
        jobs = {label: file_to_results(path, *model) for label, model in MODELS.items()}
        compare(f'From a 640x384 file, seen at 800x1333, to {DETECTIONS} COCO results', jobs, args.repeats)
