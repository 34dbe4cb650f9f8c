"""COCO's AP, from polygons, and for labels of any format."""

from collections.abc import Sequence
from typing import Any
from unittest import mock

from faster_coco_eval import COCO, COCOeval_faster
from mmdet.evaluation import CocoMetric
from mmdet.evaluation.metrics import coco_metric
from mmdet.registry import METRICS

from ..geometry import box_corners
from ..segmentations import to_rle


def _with_encoded_polygons(sample: dict) -> dict:
    """Encoding an outline costs its length, and encoding its mask costs the whole image."""
    found = sample['pred_instances']
    if 'polygons' not in found:
        return sample
    codes = [to_rle([polygon], *sample['ori_shape'][:2]) for polygon in found['polygons'].cpu().numpy()]
    return sample | dict(pred_instances=found | dict(masks=codes))


class _CompiledCocoEval(COCOeval_faster):
    """In place of pycocotools' evaluator, which tries each detection against each object in Python."""

    def __init__(self, truth: Any, found: Any, iou_type: Any) -> None:
        super().__init__(COCO(truth.dataset), COCO(found.dataset), iou_type, print_function=print)

    def _summarize(self, ap: int = 1, iouThr: float | None = None, areaRng: str = 'all', **options: Any) -> float:
        if ap and iouThr is None and areaRng == 'all' and 100 in self.params.maxDets:
            options['maxDets'] = 100  # COCO's headline counts 100 detections an image, however many the rest do
        return super()._summarize(ap, iouThr, areaRng, **options)


@METRICS.register_module()
class PolygonCocoMetric(CocoMetric):
    """MMDetection's metric, with the same results in less time. It encodes polygons, not the masks drawn from them."""

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        super().process(data_batch, [_with_encoded_polygons(sample) for sample in data_samples])

    def compute_metrics(self, results: list) -> dict:
        with mock.patch.object(coco_metric, 'COCOeval', _CompiledCocoEval):  # MMDetection has no setting for it
            return super().compute_metrics(results)


@METRICS.register_module()
class LabelMetric(PolygonCocoMetric):
    """Box AP against the data set's own ``instances``, and mask AP too if every object has a mask."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(metric=['bbox'], **kwargs)

    def compute_metrics(self, results: list) -> dict:
        objects = [instance for truth, _ in results for instance in truth['anns']]
        if not objects:
            return {}
        has_masks = all(instance.get('mask') or instance['ignore_flag'] for instance in objects)
        self.metrics = ['bbox', 'segm'] if has_masks and 'masks' in results[0][1] else ['bbox']
        for instance in objects:
            if instance['ignore_flag'] and not instance.get('mask'):
                instance['mask'] = [box_corners(instance['bbox']).ravel().tolist()]
        try:
            return super().compute_metrics(results)
        finally:
            self._coco_api = None  # so that `process` collects the truth again at the next validation
