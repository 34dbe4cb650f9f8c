"""Visualizers for ``--show-dir`` and the inferencers."""

from typing import Any

import cv2
import mmcv
import numpy as np
from mmdet.registry import VISUALIZERS
from mmdet.visualization import DetLocalVisualizer
from mmengine.dist import master_only
from mmengine.structures import InstanceData
from mmseg.registry import VISUALIZERS as SEG_VISUALIZERS
from mmseg.visualization import SegLocalVisualizer

from .overlays import distinct_colour, draw_outline


@VISUALIZERS.register_module()
class PolygonVisualizer(DetLocalVisualizer):
    """Draws predicted polygons as outlines with their vertices, in place of filled masks."""

    def _draw_instances(
        self, image: np.ndarray, instances: InstanceData, classes: list[str] | None, palette: list[tuple] | None
    ) -> np.ndarray:
        if 'polygons' in instances:
            image = np.array(image, order='C')
            for index, polygon in enumerate(instances.polygons):
                draw_outline(image, np.asarray(polygon), distinct_colour(index))
            instances = InstanceData(**{key: value for key, value in instances.items() if key != 'masks'})
        # Matplotlib would read a class name between dollar signs as a formula.
        names = classes and [name.replace('$', r'\$') for name in classes]
        return super()._draw_instances(image, instances, names, palette)


@SEG_VISUALIZERS.register_module()
class PatchVisualizer(SegLocalVisualizer):
    """Below the usual picture, shows the gates, the polygons and their product, as the paper's Figure 2 does."""

    def _get_center_loc(self, mask: np.ndarray) -> np.ndarray:
        """Where a class's name goes: deepest inside it. MMSegmentation sorts every pixel in Python for this."""
        depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L1, 3)[1:-1, 1:-1]
        return np.array(cv2.minMaxLoc(depth)[3])

    @master_only
    def add_datasample(
        self,
        name: str,
        image: np.ndarray,
        data_sample: Any = None,
        draw_gt: bool = True,
        draw_pred: bool = True,
        show: bool = False,
        wait_time: float = 0,
        out_file: str | None = None,
        step: int = 0,
        with_labels: bool = True,
    ) -> None:
        if not (draw_pred and data_sample is not None and 'patches' in data_sample):
            return super().add_datasample(
                name, image, data_sample, draw_gt, draw_pred, show, wait_time, out_file, step, with_labels
            )
        classes, palette, patches = self.dataset_meta['classes'], self.dataset_meta['palette'], data_sample.patches
        maps = [data_sample.get('gt_sem_seg') if draw_gt else None, data_sample.pred_sem_seg]
        top = [
            image,
            *(
                image if each is None else self._draw_sem_seg(image, each, classes, palette, with_labels)
                for each in maps
            ),
        ]
        gates, polygons, product = (
            draw(image.shape[:2])[0].detach().cpu().numpy()
            for draw in (patches.draw_gates, patches.draw_polygons, patches.draw)
        )
        # Each patch shows the class whose gate is the most open.
        leader = gates.argmax(0)[None]
        colours = np.array(palette if len(gates) > 1 else [(255, 255, 255)])[leader[0]]
        bottom = [np.take_along_axis(each, leader, 0)[0, ..., None] * colours for each in (gates, polygons, product)]
        figure = np.vstack([np.hstack(top), np.hstack(bottom)]).astype(np.uint8)
        if show:
            self.show(figure, win_name=name, wait_time=wait_time)
        if out_file:
            mmcv.imwrite(mmcv.rgb2bgr(figure), out_file)
        else:
            self.add_image(name, figure, step)
