"""The patch-polygon paper's measures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from ..datasets.masks import IGNORE
from .mask_scores import boundary_f, iou, occlusion_distance, weighted_coverage


@METRICS.register_module()
class ForegroundMetric(BaseMetric):
    """IoU, Dice (F1), WCov and BoundF of the foreground, each averaged over the images, from 0 to 1.

    MMSegmentation's ``IoUMetric`` pools all pixels and counts the background as a class. ``gate_IoU`` scores the
    gates alone, where a :class:`PatchSegmentor` made the prediction. With several classes, all but 0 are foreground.

    Args:
        by_folder: Also give the IoU for each folder of images, and ``class_mean_IoU``, the mean of those.
        occlusion_bins: Also give the IoU for the objects whose occlusion distance is up to the first of these,
            above the first, above the second, and so on.
    """

    default_prefix = 'foreground'

    def __init__(self, by_folder: bool = False, occlusion_bins: Sequence[float] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.by_folder, self.occlusion_bins = by_folder, occlusion_bins

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            labels = sample['gt_sem_seg']['data'][0].cpu().numpy()
            valid = labels != IGNORE
            truth, found = (
                (labels > 0) & valid,
                (sample['pred_sem_seg']['data'].cpu().numpy() > 0).reshape(valid.shape) & valid,
            )
            overlap = iou(found, truth)
            scores = dict(
                IoU=overlap,
                Dice=2 * overlap / (1 + overlap),
                WCov=weighted_coverage(found, truth),
                BoundF=boundary_f(found, truth),
            )
            if 'patches' in sample:
                gates = sample['patches'].draw_gates(valid.shape)[0]
                open_gates = gates[0] > 0.5 if len(gates) == 1 else gates.argmax(0) > 0
                scores['gate_IoU'] = iou(open_gates.cpu().numpy() & valid, truth)
            if self.by_folder:
                scores[f'class_{Path(sample["img_path"]).parent.name}_IoU'] = overlap
            if self.occlusion_bins:
                distance, first = occlusion_distance(truth), self.occlusion_bins[0]
                groups = [f'over_{edge:g}' for edge in self.occlusion_bins if distance > edge] or [f'to_{first:g}']
                scores.update({f'occlusion_{group}_IoU': overlap for group in groups})
            self.results.append(scores)

    def compute_metrics(self, results: list) -> dict:
        names = dict.fromkeys(name for scores in results for name in scores)
        means = {name: float(np.mean([scores[name] for scores in results if name in scores])) for name in names}
        if self.by_folder:
            means['class_mean_IoU'] = float(
                np.mean([mean for name, mean in means.items() if name.startswith('class_')])
            )
        return means
