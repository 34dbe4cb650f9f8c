"""The second stage: MMDetection's box branch, and a polygon branch in place of the mask branch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.models.roi_heads import StandardRoIHead
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.mask import BaseInstanceMasks, PolygonMasks
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ...geometry import valid_outline
from ...segmentations import draw_crop
from ..roi_align import pool_channels_last
from .class_probe import ClassProbe
from .outlines import Outlines
from .pyramid import Pyramid
from .supervision import Supervision

# Bounds the head's memory at test time, however many boxes an image has.
BOXES_PER_PASS = 128
EVIDENCE_SIZE = 40  # as many cells as SnakeHead has across a box


def _mask_of(instances: InstanceData, index: int) -> BaseInstanceMasks | None:
    masks = instances.get('masks')
    if masks is None or (isinstance(masks, PolygonMasks) and not any(map(len, masks.masks[index]))):
        return None
    return masks[index]


@MODELS.register_module()
class PolygonRoIHead(StandardRoIHead):
    """Predicts ``polygons`` (N, K, 2), their ``qualities`` and the ``masks`` drawn from them.

    ``train_cfg.jittered_boxes = dict(count, jitter)`` trains the polygon head on that many true boxes per image,
    their sides moved by up to ``jitter`` of their size, in place of the positive proposals.

    In ``test_cfg``, ``with_masks = False`` skips the masks. ``rank_by_quality = True`` makes the score
    ``sqrt(confidence) * quality``. ``boxes_from_polygons = True`` makes each box its polygon's extent.

    Args:
        polygon_head: Config of the head.
        level_set: Config of the grid on which the losses see the polygons.
        polygon_losses: Configs by name; each is logged as ``loss_NAME``. None switches one off.
    """

    def __init__(self, polygon_head: dict, level_set: dict, polygon_losses: dict, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        pool_channels_last(self.bbox_roi_extractor)
        self.class_probe: ClassProbe | None = None  # the detector sets it, which knows the backbone's width
        self.polygon_head = MODELS.build(polygon_head)
        self.level_set = MODELS.build(level_set)
        self.polygon_losses = nn.ModuleDict(
            {f'loss_{name}': MODELS.build(config) for name, config in polygon_losses.items() if config}
        )

    def _bbox_forward(self, x: Sequence[Tensor], rois: Tensor) -> dict:
        # MMDetection would round the RoIs to the features' precision.
        levels = [level.float() for level in x[: self.bbox_roi_extractor.num_inputs]]
        results = {name: value.float() for name, value in super()._bbox_forward(levels, rois).items()}
        if self.class_probe:
            results['cls_score'] = self.class_probe(results['cls_score'], x[-1], rois)
        return results

    def loss(self, x: Pyramid, proposals: list[InstanceData], samples: SampleList) -> dict:
        sampled = []
        for candidates, sample in zip(proposals, samples):
            candidates.priors = candidates.pop('bboxes')
            assigned = self.bbox_assigner.assign(candidates, sample.gt_instances, sample.get('ignored_instances'))
            sampled.append(self.bbox_sampler.sample(assigned, candidates, sample.gt_instances))
        truths = [sample.gt_instances for sample in samples]
        if jittered := self.train_cfg.get('jittered_boxes'):
            starts = [_jitter(truth.bboxes, **jittered) for truth in truths]
        else:
            starts = [(result.pos_priors, result.pos_assigned_gt_inds) for result in sampled]
        return self.bbox_loss(x.for_box_branch, sampled)['loss_bbox'] | self.polygon_loss(x, starts, truths)

    def polygon_loss(
        self, x: Pyramid, starts: list[tuple[Tensor, Tensor]], truths: list[InstanceData]
    ) -> dict[str, Tensor]:
        """The losses of polygons that start from each image's (boxes, index of each box's true object)."""
        weight = 1.0
        if not any(len(boxes) for boxes, _ in starts):
            # A made-up object at weight 0 gives every parameter a gradient, which other ranks wait for.
            box = x.semantic.new_tensor([[0, 0, 8, 8]], dtype=torch.float32)
            starts = [(box, box.new_zeros(1, dtype=torch.long)), *starts[1:]]
            truths, weight = [InstanceData(bboxes=box), *truths[1:]], 0.0
        outlines = self.polygon_head(x, [boxes.float() for boxes, _ in starts])

        owners = [(image, index) for image, truth in enumerate(truths) for index in range(len(truth))]
        offsets = np.cumsum([0] + [len(truth) for truth in truths]).tolist()
        used, objects = torch.cat([index + at for (_, index), at in zip(starts, offsets)]).unique(return_inverse=True)
        owners = [owners[index] for index in used.tolist()]
        boxes = torch.cat([truth.bboxes for truth in truths])[used].float()
        supervision = Supervision(
            outlines,
            objects,
            boxes,
            image_of_object=boxes.new_tensor([image for image, _ in owners]),
            masks=[_mask_of(truths[image], index) for image, index in owners],
            images=x.images,
            level_set=self.level_set,
        )
        with torch.autocast(boxes.device.type, enabled=False):
            return {name: weight * loss(supervision) for name, loss in self.polygon_losses.items()}

    def outline(self, x: Pyramid | list[Pyramid], boxes: list[Tensor]) -> tuple[Tensor, Tensor, Tensor | None]:
        """For each image's boxes: the raw (N, K, 2) polygons in the input's pixels, their (N,) qualities and, if the
        head has any, (N, r, r) evidence over the boxes. Only :class:`SnakeHead` takes several pyramids."""
        counts = [len(each) for each in boxes]
        total, owners = sum(counts), np.repeat(np.arange(len(boxes)), counts)
        # A spare box lets a batch with none give results of the right shape.
        all_boxes, owners = (torch.cat(boxes), owners) if total else (boxes[0].new_ones(1, 4), np.zeros(1, int))
        polygons, qualities, evidence = [], [], []
        for first in range(0, len(all_boxes), BOXES_PER_PASS):
            some = slice(first, first + BOXES_PER_PASS)
            per_image = np.bincount(owners[some], minlength=len(boxes)).tolist()
            outlines: Outlines = self.polygon_head(x, list(all_boxes[some].float().split(per_image)))
            polygons.append(outlines.polygons[-1])
            qualities.append(outlines.quality())
            if (logits := outlines.evidence_in(all_boxes[some], EVIDENCE_SIZE)) is not None:
                evidence.append(logits)
        return (
            torch.cat(polygons)[:total],
            torch.cat(qualities)[:total],
            torch.cat(evidence)[:total] if evidence else None,
        )

    def find_boxes(
        self, x: Pyramid, proposals: list[InstanceData], samples: SampleList, rescale: bool = False
    ) -> list[InstanceData]:
        return self.predict(x.for_box_branch, proposals, samples, rescale)

    def finish(self, result: InstanceData, sample: DetDataSample, rescale: bool) -> InstanceData:
        """Rank, repair and draw an image's detections, which have raw polygons and qualities."""
        if self.test_cfg.get('rank_by_quality'):
            result.scores = result.scores.sqrt() * result.qualities
            order = result.scores.argsort(descending=True)
            result = result[order[result.scores[order] > self.test_cfg.score_thr]]
        polygons = result.polygons
        height, width = sample.ori_shape[:2] if rescale else sample.img_shape[:2]
        scale = polygons.new_tensor(sample.scale_factor if rescale else (1, 1))
        result.bboxes = result.bboxes / scale.repeat(2)
        outlines = (polygons / scale).detach().cpu().numpy()
        for outline in outlines:
            outline[:] = valid_outline(outline, (0, 0, width, height))
        result.polygons = torch.from_numpy(outlines).to(polygons.device)
        if self.test_cfg.get('boxes_from_polygons'):
            result.bboxes = torch.cat(result.polygons.aminmax(dim=1), 1)
        if self.test_cfg.get('with_masks', True):
            result.masks = _blank_masks((len(outlines), height, width), polygons.device)
            for mask, outline in zip(result.masks, outlines):
                where, crop = draw_crop([outline], (height, width))
                mask[where].copy_(torch.from_numpy(crop), non_blocking=True)
        return result


def _blank_masks(shape: tuple[int, int, int], device: torch.device) -> Tensor:
    """NumPy's zeros take memory only where they are written to. torch's would fill gigabytes for a large image."""
    if device.type == 'cpu':
        return torch.from_numpy(np.zeros(shape, bool))
    return torch.zeros(shape, dtype=torch.bool, device=device)


def _jitter(boxes: Tensor, count: int, jitter: float) -> tuple[Tensor, Tensor]:
    """``count`` of the boxes, each disturbed by its own random amount. Tiny ones teach little and are drawn less."""
    if not len(boxes):
        return boxes, boxes.new_zeros(0, dtype=torch.long)
    objects = (
        (boxes[:, 2:] - boxes[:, :2]).clamp(1, 96).prod(1).multinomial(min(count, len(boxes))).repeat(count)[:count]
    )
    boxes = boxes[objects]
    amount = jitter * torch.rand_like(boxes[:, :1]) * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
    return boxes + amount * (torch.rand_like(boxes) * 2 - 1), objects
