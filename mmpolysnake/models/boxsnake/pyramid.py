"""The features that a polygon head is given, and the images that they came from."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..colour import rgb_to_lab


@dataclass
class Images:
    """A batch as the network sees it, and what is needed to get its colours back."""

    pixels: Tensor  # (B, 3, H, W), normalised and padded
    shapes: list[tuple[int, int]]  # before padding
    mean: Tensor  # (3, 1, 1), for values in 0..255
    std: Tensor
    is_rgb: bool = True

    def to_lab(self, crops: Tensor) -> Tensor:
        """(N, 3, h, w) parts of ``pixels`` in CIE Lab."""
        colours = torch.addcmul(self.mean / 255, crops, self.std / 255)
        return rgb_to_lab(colours if self.is_rgb else colours.flip(1))


@dataclass
class Pyramid:
    levels: tuple[Tensor, ...]  # the FPN's outputs, finest first
    semantic: Tensor  # the backbone's own features at stride 16
    images: Images

    def of_image(self, index: int) -> 'Pyramid':
        image = replace(self.images, pixels=self.images.pixels[index, None], shapes=[self.images.shapes[index]])
        return Pyramid(tuple(level[index, None] for level in self.levels), self.semantic[index, None], image)

    @property
    def for_box_branch(self) -> tuple[Tensor, ...]:
        return (*self.levels, self.semantic)

    @property
    def size(self) -> Tensor:
        """The padded images' (width, height)."""
        return self.images.pixels.new_tensor(self.images.pixels.shape[:1:-1], dtype=torch.float32)
