"""The grids on which polygons are drawn for the losses."""

from collections.abc import Sequence
from typing import NamedTuple

import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...ops import soft_rasterize
from .outlines import grow, to_unit


class Frames(NamedTuple):
    """Where each object's grid lies."""

    regions: Tensor  # (M, 4): the grid's extent in the input's pixels
    boxes: Tensor  # (M, 4): the object's box in grid cells
    size: tuple[int, int]


@MODELS.register_module()
class BoxLevelSet(nn.Module):
    """Draws a polygon on a ``size`` x ``size`` grid over its true box, then pads with ``padding`` zeros a side."""

    def __init__(self, size: int = 64, padding: int = 4, tau: float = 0.1, squared: bool = True) -> None:
        super().__init__()
        self.size, self.padding, self.tau, self.squared = size, padding, tau, squared

    def frames(self, boxes: Tensor, input_shape: Sequence[int]) -> Frames:
        near, far = self.padding, self.padding + self.size
        in_cells = boxes.new_tensor([near, near, far, far]).expand_as(boxes)
        return Frames(grow(boxes, self.padding / self.size), in_cells, (near + far, near + far))

    def forward(self, polygons: Tensor, boxes: Tensor, input_shape: Sequence[int]) -> Tensor:
        drawn = soft_rasterize(to_unit(polygons, boxes) * self.size, (self.size, self.size), self.tau, self.squared)
        return F.pad(drawn, (self.padding,) * 4)


@MODELS.register_module()
class ImageLevelSet(nn.Module):
    """Draws a polygon over the whole input, at the size of the FPN level with this stride."""

    def __init__(self, stride: int = 8, tau: float = 0.1, squared: bool = True) -> None:
        super().__init__()
        self.stride, self.tau, self.squared = stride, tau, squared

    def frames(self, boxes: Tensor, input_shape: Sequence[int]) -> Frames:
        height, width = (side // self.stride for side in input_shape)
        whole = boxes.new_tensor([0, 0, width, height]) * self.stride
        return Frames(whole.expand_as(boxes), boxes / self.stride, (height, width))

    def forward(self, polygons: Tensor, boxes: Tensor, input_shape: Sequence[int]) -> Tensor:
        return soft_rasterize(polygons / self.stride, self.frames(boxes, input_shape).size, self.tau, self.squared)
