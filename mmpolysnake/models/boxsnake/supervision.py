"""What the polygon losses compare. Each part is computed when first asked for, and once per object."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from mmdet.structures.mask import BaseInstanceMasks
from torch import Tensor

from ..roi_align import ChannelsLastRoIAlign
from .level_sets import BoxLevelSet, Frames, ImageLevelSet
from .outlines import Outlines
from .pyramid import Images


@dataclass
class Supervision:
    """N predicted polygons and the M objects that they should outline."""

    outlines: Outlines
    objects: Tensor  # (N,): each polygon's object
    boxes: Tensor  # (M, 4)
    image_of_object: Tensor  # (M,)
    masks: list[BaseInstanceMasks | None]  # M single masks; None for an object that has only a box
    images: Images
    level_set: BoxLevelSet | ImageLevelSet

    @cached_property
    def frames(self) -> Frames:
        return self.level_set.frames(self.boxes, self.images.pixels.shape[2:])

    @cached_property
    def level_sets(self) -> Tensor:
        """(layers, N, h, w): U, the polygons drawn softly."""
        polygons = self.outlines.polygons
        boxes = self.boxes[self.objects].repeat(len(polygons), 1)
        drawn = self.level_set(polygons.flatten(0, 1), boxes, self.images.pixels.shape[2:])
        return drawn.unflatten(0, polygons.shape[:2])

    def _crop(self, channels: int, convert: Callable[[Tensor], Tensor | float]) -> Tensor:
        """A map made from each (1, 3, h, w) image, on each object's grid, fading to zero at the image's border."""
        # RoIAlign repeats a map's edge, so the edge is made a frame of zeros.
        pixels = self.images.pixels
        framed = pixels.new_zeros(len(pixels), pixels.shape[2] + 2, pixels.shape[3] + 2, channels, dtype=torch.float32)
        framed = framed.permute(0, 3, 1, 2)
        for index, (height, width) in enumerate(self.images.shapes):
            framed[index, None, :, 1 : height + 1, 1 : width + 1] = convert(pixels[index, None, :, :height, :width])
        rois = torch.cat([self.image_of_object[:, None], self.frames.regions + 1], 1)
        return ChannelsLastRoIAlign(self.frames.size)(framed, rois).contiguous()

    @cached_property
    def normalised(self) -> Tensor:
        """(M, 3, h, w): the normalised image on each object's grid."""
        return self._crop(3, lambda image: image)

    @cached_property
    def validity(self) -> Tensor:
        """(M, h, w): the share of each cell that is inside the image."""
        return self._crop(1, lambda image: 1.0)[:, 0]

    @cached_property
    def lab(self) -> Tensor:
        """(M, 3, h, w): the image in CIE Lab. The authors convert before they crop, and the order shows."""
        return self._crop(3, self.images.to_lab)

    @cached_property
    def has_mask(self) -> Tensor:
        """(N,): 1 for a polygon whose object has a mask, else 0."""
        return self.boxes.new_tensor([mask is not None for mask in self.masks])[self.objects]

    @cached_property
    def bitmaps(self) -> np.ndarray:
        """(M, h, w): each object's mask on its grid; empty where it has none."""
        bitmaps = np.zeros((len(self.masks), *self.frames.size), bool)
        for bitmap, mask, region in zip(bitmaps, self.masks, self.frames.regions.cpu().numpy()):
            if mask is not None:
                bitmap[:] = mask.crop_and_resize(region[None], self.frames.size, np.zeros(1, int)).to_ndarray()[0]
        return bitmaps

    @cached_property
    def target_masks(self) -> Tensor:
        """(N, h, w): for each polygon, its object's bitmap."""
        return torch.from_numpy(self.bitmaps).to(self.boxes)[self.objects]
