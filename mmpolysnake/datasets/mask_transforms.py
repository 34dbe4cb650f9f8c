"""Augmentation for semantic masks."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS
from PIL import Image
from torchvision.transforms import ColorJitter

from .lazy_images import window_of
from .masks import IGNORE


@TRANSFORMS.register_module()
class RandomWindow(BaseTransform):
    """Zooms, turns and crops in one resampling, so that a step costs the same for any image.

    Args:
        size: The window's side. What lies outside the image is ignored.
        zoom: The scale at test time. None squeezes the whole image into the window, and centres it.
        zoom_range: A random factor on that.
        degrees: The largest turn either way.
        on_foreground: The share of windows that are placed on an object, so that rare ones are seen.
        image_side: The longer side to which each image is brought before ``zoom`` applies. None leaves it as it is.
    """

    def __init__(
        self,
        size: int,
        zoom: float | None = None,
        zoom_range: tuple[float, float] = (0.75, 1.25),
        degrees: float = 0,
        on_foreground: float = 0,
        image_side: int | None = None,
    ) -> None:
        self.size, self.zoom, self.zoom_range = size, zoom, zoom_range
        self.degrees, self.on_foreground, self.image_side = degrees, on_foreground, image_side

    def _centre(self, labels: np.ndarray, span: np.ndarray) -> np.ndarray:
        extent = np.array(labels.shape[::-1])
        if self.zoom is None:
            return extent / 2
        points = np.random.rand(4096, 2) * extent
        seen = labels[points[:, 1].astype(int), points[:, 0].astype(int)]
        wanted = (seen > 0) & (seen != IGNORE) if np.random.rand() < self.on_foreground else seen != IGNORE
        margin = np.minimum(span, extent) / 2
        return np.clip(points[wanted.argmax()] + np.random.uniform(-0.4, 0.4, 2) * span, margin, extent - margin)

    def transform(self, results: dict) -> dict:
        labels, window = results['gt_seg_map'], (self.size, self.size)
        to_side = self.image_side / max(labels.shape) if self.image_side else 1
        zoom = np.full(2, self.zoom * to_side) if self.zoom else self.size / np.array(labels.shape[::-1])
        span = self.size / (zoom * np.random.uniform(*self.zoom_range))
        centre, angle = self._centre(labels, span), np.random.uniform(-1, 1) * self.degrees
        # The upright square that holds the turned window is resampled first, without aliasing.
        side = int(np.ceil(self.size * (abs(np.cos(np.radians(angle))) + abs(np.sin(np.radians(angle))))))
        step = span / self.size
        corner = centre - side * step / 2
        upright = window_of(results['img'], [*corner, *(corner + side * step)], (side, side))
        turn = cv2.getRotationMatrix2D(((self.size - 1) / 2,) * 2, angle, 1)
        turn[:, 2] += (side - self.size) / 2
        to_labels = turn * step[:, None]
        to_labels[:, 2] += corner + step / 2 - 0.5
        results['img'] = cv2.warpAffine(
            upright, turn, window, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
        )
        results['gt_seg_map'] = cv2.warpAffine(
            labels, to_labels, window, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, borderValue=IGNORE
        )
        results['img_shape'] = window
        return results


@TRANSFORMS.register_module()
class ColourJitter(BaseTransform):
    """torchvision's ``ColorJitter``, in whose terms the published recipes are given."""

    def __init__(self, brightness: float, contrast: float, saturation: float, hue: float) -> None:
        self.jitter = ColorJitter(brightness, contrast, saturation, hue)

    def transform(self, results: dict) -> dict:
        picture = self.jitter(Image.fromarray(cv2.cvtColor(results['img'], cv2.COLOR_BGR2RGB)))
        return results | dict(img=cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR))
