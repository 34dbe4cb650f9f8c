"""Pipeline steps for polygon training."""

from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import PolygonMasks

from ..segmentations import to_parts
from .images import ImageFile
from .lazy_images import ArrayCache, LazyImage, window_of

# A thin object gets more cells across it if it is made squarer. Training varies how much; testing takes the middle.
KEPT_ASPECTS = (0.4, 1.0)
# A tiny object gains nothing past this zoom.
MAX_ZOOM = 6.0


def image_file_of(info: dict) -> ImageFile:
    """The image of one of our data sets' samples, or of one of MMDetection's, whose loader ignores EXIF."""
    return info.get('image_file') or ImageFile(Path(info['img_path']), exif='ignore')


@TRANSFORMS.register_module()
class LoadImageFile(BaseTransform):
    """Loads any image as 8-bit BGR, in the frame of its labels. With ``lazy``, it leaves that to a window."""

    def __init__(self, lazy: bool = False) -> None:
        self.lazy, self.cache = lazy, ArrayCache()

    def transform(self, results: dict) -> dict:
        file = image_file_of(results)
        image = LazyImage(file, file.frame_size()[::-1], self.cache) if self.lazy else file.read()
        return results | dict(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2])


@TRANSFORMS.register_module()
class KeepOriginalImage(BaseTransform):
    """Keeps the image as ``ori_img``, before it is resized, for the detector's close-ups."""

    def transform(self, results: dict) -> dict:
        return results | dict(ori_img=results['img'])


@TRANSFORMS.register_module()
class LoadOutlines(BaseTransform):
    """Loads the masks as polygons. Unlike ``LoadAnnotations``, it keeps an object that has none."""

    def transform(self, results: dict) -> dict:
        # PolygonMasks cannot hold an object with no polygons, but it can hold a polygon with no vertices.
        parts = [to_parts(instance.get('mask') or []) or [np.zeros((0, 2))] for instance in results['instances']]
        results['gt_masks'] = PolygonMasks([[part.ravel() for part in each] for each in parts], *results['ori_shape'])
        return results


def close_up(box: np.ndarray, side: float, kept_aspect: float, enlargement: float = 1.0) -> np.ndarray:
    """The zoom along x and y that gives a box the area ``side**2``, and its aspect ratio to the power ``kept_aspect``.

    A smaller box has less detail to show. The zoom that it would need is raised to the power ``enlargement``.
    """
    sides = np.maximum(box[2:] - box[:2], 1)
    mean_side = np.sqrt(sides.prod())
    zoom = side / mean_side
    return min(zoom, zoom**enlargement, MAX_ZOOM) * (sides / mean_side) ** (kept_aspect - 1)


@TRANSFORMS.register_module()
class ObjectWindow(BaseTransform):
    """Cuts a window around a random object, so that a step costs the same for any image and no object is too small.

    Args:
        size: The window's side.
        image_side: Half the windows are at a scale that gives the whole image about this longer side.
            With None, it keeps about its own.
        object_side: In the other half, the range of the square root of the box's area. The box is also made
            squarer. That is how ``annotate`` sees it.
        squarer: False keeps the box's aspect, and ``object_side`` is then the range of its longer side.
        min_visible: An object with less than this share of its box in the window is left out.
        zoom: A factor on the scale of ``image_side``.
    """

    def __init__(
        self,
        size: int,
        image_side: int | None,
        object_side: tuple[float, float] = (120, 190),
        squarer: bool = True,
        min_visible: float = 0.3,
        zoom: float = 1.0,
    ) -> None:
        self.size, self.image_side, self.object_side, self.min_visible = size, image_side, object_side, min_visible
        self.squarer, self.zoom = squarer, zoom

    def _choose(self, extent: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The window's corner in the image, its (width, height) in pixels, and its zoom along x and y."""
        to_side = self.image_side / extent.max() if self.image_side else 1
        zoom = self.zoom * to_side * 1.3 ** np.random.uniform(-1, 1)
        box = np.tile(np.random.rand(2) * extent, 2)
        # A few windows fall anywhere, so that the detector also sees what is far from every object.
        if len(boxes) and np.random.rand() > 0.05:
            box = boxes[np.random.randint(len(boxes))]
            if np.random.rand() < 0.5:
                side = np.random.uniform(*self.object_side)
                zoom = (
                    close_up(box, side, np.random.uniform(*KEPT_ASPECTS))
                    if self.squarer
                    else side / max(*(box[2:] - box[:2]), 1)
                )
        zoom = zoom * 1.15 ** (np.random.uniform(-1, 1) * np.array([1, -1]))
        pixels = np.clip(np.round(extent * zoom), 1, self.size).astype(int)
        span = pixels / zoom
        corner = box[:2] + np.random.rand(2) * (box[2:] - span - box[:2])
        return np.clip(corner, 0, np.maximum(extent - span, 0)), pixels, zoom

    def transform(self, results: dict) -> dict:
        boxes, ignored = results['gt_bboxes'].numpy(), results['gt_ignore_flags']
        corner, pixels, zoom = self._choose(np.array(results['img'].shape[1::-1]), boxes[~ignored])
        width, height = pixels.tolist()
        results['img'] = window_of(results['img'], [*corner, *(corner + pixels / zoom)], (width, height))
        results['img_shape'], results['scale_factor'] = (height, width), tuple(zoom.tolist())

        moved = (boxes.reshape(-1, 2, 2) - corner) * zoom
        clipped = np.clip(moved, 0, pixels)
        visible, whole = clipped[:, 1] - clipped[:, 0], moved[:, 1] - moved[:, 0]
        kept = np.flatnonzero((visible.prod(1) >= self.min_visible * whole.prod(1)) & (visible.min(1) >= 2))
        results['gt_bboxes'] = HorizontalBoxes(clipped[kept].reshape(-1, 4).astype(np.float32))
        results['gt_bboxes_labels'], results['gt_ignore_flags'] = results['gt_bboxes_labels'][kept], ignored[kept]
        if 'gt_masks' in results:
            masks = [
                [
                    np.clip((part.reshape(-1, 2) - corner) * zoom, 0, pixels).ravel()
                    for part in results['gt_masks'].masks[index]
                ]
                for index in kept
            ]
            results['gt_masks'] = PolygonMasks(masks, height, width)
        return results
