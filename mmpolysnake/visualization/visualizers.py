"""Visualizers for ``--show-dir`` and the inferencers."""

import numpy as np
from mmdet.registry import VISUALIZERS
from mmdet.visualization import DetLocalVisualizer
from mmengine.structures import InstanceData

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
