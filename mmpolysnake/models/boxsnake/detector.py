"""The detector, which hands the image itself to the polygon losses."""

from typing import Any

import numpy as np
import torch
from mmdet.models.detectors import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmengine.structures import InstanceData
from torch import Tensor

from ...geometry import outline_in_box
from ..folded_norms import fold_norms
from ..winograd import use_winograd
from .pyramid import Images, Pyramid


def _without_classes(sample: DetDataSample) -> DetDataSample:
    """What the RPN needs of a sample. MMDetection would deep-copy it, masks and all."""
    plain = DetDataSample(metainfo=sample.metainfo)
    boxes = sample.gt_instances.bboxes
    plain.gt_instances = InstanceData(bboxes=boxes, labels=boxes.new_zeros(len(boxes), dtype=torch.long))
    if 'ignored_instances' in sample:
        plain.ignored_instances = sample.ignored_instances
    return plain


def _in_float32(rpn_head: Any, inputs: Any, outputs: tuple[list[Tensor], ...]) -> tuple[list[Tensor], ...]:
    """In mixed precision too, since compiled mmcv's NMS takes nothing else on a CPU."""
    return tuple([level.float() for level in each] for each in outputs)


@MODELS.register_module()
class BoxSnake(TwoStageDetector):
    """Mask R-CNN with a :class:`PolygonRoIHead`.

    With ``test_cfg.given_boxes = True``, a sample whose meta information has ``instances`` also gets
    ``given_outlines``: a polygon for each labelled box, which ``GivenBoxMetric`` scores.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to(memory_format=torch.channels_last)  # the layout that oneDNN and tensor cores compute in
        use_winograd(self)
        fold_norms(self)
        self.rpn_head.register_forward_hook(_in_float32)

    def pyramid(self, inputs: Tensor, samples: SampleList) -> Pyramid:
        stages, preprocessor = self.backbone(inputs), self.data_preprocessor
        shapes = [sample.img_shape[:2] for sample in samples]
        is_rgb = preprocessor._channel_conversion  # pipelines load BGR
        return Pyramid(
            self.neck(stages), stages[-2], Images(inputs, shapes, preprocessor.mean, preprocessor.std, is_rgb)
        )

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
        proposals = self.rpn_head.predict(x.levels, batch_data_samples, rescale=False)
        results = self.roi_head.predict(x, proposals, batch_data_samples, rescale=rescale)
        for image, sample in enumerate(batch_data_samples):
            if self.test_cfg.get('given_boxes') and 'instances' in sample:
                sample.given_outlines = self._outline_given_boxes(x.of_image(image), sample)
        return self.add_pred_to_datasample(batch_data_samples, results)

    def _outline_given_boxes(self, x: Pyramid, sample: DetDataSample) -> list[np.ndarray]:
        boxes = np.array([instance['bbox'] for instance in sample.instances], np.float32).reshape(-1, 4)
        scaled = torch.from_numpy(boxes * np.tile(sample.scale_factor, 2)).float().to(x.semantic.device)
        polygons = self.roi_head.outline(x, [scaled])[0].cpu().numpy() / sample.scale_factor
        return [outline_in_box(polygon, box, sample.ori_shape) for polygon, box in zip(polygons, boxes)]
