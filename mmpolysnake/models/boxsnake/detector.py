"""The detector, which hands the image itself to the polygon losses."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch
from mmdet.models.detectors import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmengine.structures import InstanceData
from torch import Tensor

from ...geometry import pull_to_box, valid_outline, visible_box
from ...precision import native_precision
from ...side_by_side import count_workers, side_by_side
from ..backbones import DinoResNet
from ..convolution import use_quick_convolutions
from ..folded_norms import fold_norms
from .class_probe import ClassProbe
from .coarse_views import merged, reduced
from .pyramid import Images, Pyramid
from .snake_head import SnakeHead
from .views import View, batches, cut_views, mix_sizes
from .windows import Window, close_ups

Outlined = tuple[int, np.ndarray, float, np.ndarray | None]
Proposer = Callable[[tuple[Tensor, ...], SampleList], list[InstanceData]]


def _without_classes(sample: DetDataSample) -> DetDataSample:
    """What the RPN needs of a sample. MMDetection would deep-copy it, masks and all."""
    plain = DetDataSample(metainfo=sample.metainfo)
    boxes = sample.gt_instances.bboxes
    plain.gt_instances = InstanceData(bboxes=boxes, labels=boxes.new_zeros(len(boxes), dtype=torch.long))
    if 'ignored_instances' in sample:
        plain.ignored_instances = sample.ignored_instances
    return plain


def _in_float32(rpn_head: Any, inputs: Any, outputs: tuple[list[Tensor], ...]) -> tuple[list[Tensor], ...]:
    """In mixed precision too, so that proposals are decoded and ranked in float32."""
    return tuple([level.float() for level in each] for each in outputs)


@MODELS.register_module()
class BoxSnake(TwoStageDetector):
    """Mask R-CNN with a :class:`PolygonRoIHead`.

    With ``test_cfg.given_boxes = True``, a sample whose meta information has ``instances`` also gets
    ``given_outlines``: a polygon for each labelled box, which ``GivenBoxMetric`` scores.

    With ``test_cfg.close_up_score``, a detection at least that confident is outlined on a close-up. The pipeline
    has to keep the original image, with ``KeepOriginalImage``. ``test_cfg.object_side`` and ``test_cfg.enlargement``
    size every close-up: see :func:`close_ups`. ``test_cfg.zoom_slack`` is for ``annotate`` alone, as it would cost AP.

    With ``test_cfg.coarse_zooms``, boxes are also looked for in the input reduced by each of those factors.

    Args:
        class_probe: Whether a :class:`ClassProbe` helps the box head to tell the classes apart, if there are several.
    """

    def __init__(self, class_probe: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if class_probe and (num_classes := self.roi_head.bbox_head.num_classes) > 1:
            self.roi_head.class_probe = ClassProbe(self.neck.in_channels[-2], num_classes)
        self.to(memory_format=torch.channels_last)  # the layout that oneDNN and tensor cores compute in
        use_quick_convolutions(self)
        fold_norms(self)
        self.rpn_head.register_forward_hook(_in_float32)

    def forward(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Any:
        with native_precision(inputs.device):
            return super().forward(inputs, *args, **kwargs)

    def pyramid(self, inputs: Tensor, samples: SampleList) -> Pyramid:
        return self._pyramid_from(self.backbone(inputs), inputs, samples)

    def _pyramids(self, groups: list[tuple[Tensor, SampleList]]) -> list[Pyramid]:
        """For inputs of different sizes."""
        if not isinstance(self.backbone, DinoResNet):
            return [self.pyramid(*group) for group in groups]
        stages = self.backbone.forward_each([inputs for inputs, _ in groups])
        return [self._pyramid_from(each, *group) for each, group in zip(stages, groups)]

    def _pyramid_from(self, stages: tuple[Tensor, ...], inputs: Tensor, samples: SampleList) -> Pyramid:
        preprocessor = self.data_preprocessor
        shapes = [sample.img_shape[:2] for sample in samples]
        is_rgb = preprocessor._channel_conversion  # pipelines load BGR
        return Pyramid(
            self.neck(stages), stages[-2], Images(inputs, shapes, preprocessor.mean, preprocessor.std, is_rgb)
        )

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> tuple:
        x = self.pyramid(batch_inputs, batch_data_samples)
        return (self.roi_head(x.for_box_branch, self.rpn_head.predict(x.levels, batch_data_samples)),)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        x = self.pyramid(batch_inputs, batch_data_samples)
        rpn_losses, proposals = self.rpn_head.loss_and_predict(
            x.levels,
            [_without_classes(sample) for sample in batch_data_samples],
            proposal_cfg=self.train_cfg.get('rpn_proposal', self.test_cfg.rpn),
        )
        return rpn_losses | self.roi_head.loss(x, proposals, batch_data_samples)

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        x = self.pyramid(batch_inputs, batch_data_samples)
        boxes = self.find_boxes(x, batch_data_samples, self.rpn_head.predict)
        results = []
        for image, sample in enumerate(batch_data_samples):
            results.append(self.with_polygons(x.of_image(image), boxes[image], sample, rescale))
            if self.test_cfg.get('given_boxes') and 'instances' in sample:
                sample.given_outlines = self._outline_given_boxes(x.of_image(image), sample)
        return self.add_pred_to_datasample(batch_data_samples, results)

    def find_boxes(self, x: Pyramid, samples: SampleList, propose: Proposer) -> list[InstanceData]:
        """Each image's detections, in the input's pixels and as yet without polygons."""
        views = [self.roi_head.find_boxes(x, propose(x.levels, samples), samples)]
        for zoom in self.test_cfg.get('coarse_zooms', ()):
            inputs, smaller = reduced(x.images, zoom)
            coarse = self.pyramid(inputs, smaller)
            views.append(self.roi_head.find_boxes(coarse, propose(coarse.levels, smaller), smaller, rescale=True))
        return [merged(each, self.roi_head.test_cfg) for each in zip(*views)] if len(views) > 1 else views[0]

    def batch_of(self, images: list[np.ndarray], **metainfo: Any) -> tuple[Tensor, SampleList]:
        """The network's input for BGR images."""
        samples = [DetDataSample(metainfo=dict(img_shape=image.shape[:2], **metainfo)) for image in images]
        inputs = [torch.from_numpy(image).permute(2, 0, 1) for image in images]
        batch = self.data_preprocessor(dict(inputs=inputs, data_samples=samples))
        return batch['inputs'], batch['data_samples']

    def close_ups(self, image: np.ndarray, boxes: np.ndarray, zoom_slack: float = 1.0) -> Iterator[Window]:
        enlargement = self.test_cfg.get('enlargement', 1.0)
        return close_ups(boxes, image.shape, self.test_cfg.object_side, enlargement, zoom_slack)

    def outline_views(self, views: Iterable[View]) -> Iterator[Outlined]:
        """Each box's number, raw polygon in its image's pixels, quality and evidence, in no set order."""
        device, batched = self.data_preprocessor.device, batches(views)
        if isinstance(self.roi_head.polygon_head, SnakeHead):
            batched = mix_sizes(batched, count_workers(device))
        return chain.from_iterable(side_by_side(self._outline_batch, batched, device))

    @torch.inference_mode()
    def _outline_batch(self, batch: list[View]) -> list[Outlined]:
        device, batch = self.data_preprocessor.device, sorted(batch, key=lambda view: view.pixels.shape)
        groups = [self.batch_of(list(alike)) for _, alike in groupby((view.pixels for view in batch), np.shape)]
        boxes = [torch.tensor(view.boxes, dtype=torch.float32, device=device) for view in batch]
        with native_precision(device):
            pyramids = self._pyramids(groups)
            x = pyramids if len(pyramids) > 1 else pyramids[0]
            polygons, qualities, evidence = self.roi_head.outline(x, boxes)
        owners = [(number, view) for view in batch for number in view.numbers.tolist()]
        logits = [None] * len(owners) if evidence is None else evidence.cpu().numpy()
        return [
            (number, polygon / view.zoom + view.corner, quality, each)
            for (number, view), polygon, quality, each in zip(
                owners, polygons.cpu().numpy(), qualities.tolist(), logits
            )
        ]

    def with_polygons(self, x: Pyramid, found: InstanceData, sample: DetDataSample, rescale: bool) -> InstanceData:
        """Completes one image's result of :meth:`find_boxes`. A confident detection is outlined on a close-up."""
        image = sample.pop('ori_img', None)  # so that it is not kept with the results
        min_score = self.test_cfg.get('close_up_score')
        is_close = found.scores >= (math.inf if image is None or min_score is None else min_score)
        parts = []
        if is_close.any():
            parts.append(self._outline_close_up(image, found.bboxes[is_close], sample.scale_factor))
        if not (parts and is_close.all()):
            parts.append(self.roi_head.outline(x, [found.bboxes[~is_close]])[:2])
        order = torch.cat([is_close.nonzero(), (~is_close).nonzero()])[:, 0].argsort()
        found.polygons, found.qualities = (torch.cat(each)[order] for each in zip(*parts))
        return self.roi_head.finish(found, sample, rescale)

    def _outline_close_up(self, image: np.ndarray, boxes: Tensor, scale: tuple[float, float]) -> tuple[Tensor, Tensor]:
        """Raw polygons and their qualities. They and the boxes are at this scale of the image."""
        in_image = boxes.detach().cpu().numpy() / np.tile(scale, 2)
        views = cut_views(image, in_image, self.close_ups(image, in_image))
        _, polygons, qualities, _ = zip(*sorted(self.outline_views(views)))
        return boxes.new_tensor(np.multiply(polygons, scale)), boxes.new_tensor(qualities)

    def _outline_given_boxes(self, x: Pyramid, sample: DetDataSample) -> list[np.ndarray]:
        boxes = np.array([instance['bbox'] for instance in sample.instances], np.float32).reshape(-1, 4)
        scaled = torch.from_numpy(boxes * np.tile(sample.scale_factor, 2)).float().to(x.semantic.device)
        polygons = self.roi_head.outline(x, [scaled])[0].cpu().numpy() / sample.scale_factor
        visible = [visible_box(box, sample.ori_shape) for box in boxes]
        return [pull_to_box(valid_outline(polygon, box), box) for polygon, box in zip(polygons, visible)]
