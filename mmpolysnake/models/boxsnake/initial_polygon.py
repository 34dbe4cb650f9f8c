"""The polygon that a head starts from."""

import math

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from .outlines import Outlines, from_unit, grow
from .pyramid import Pyramid


@MODELS.register_module()
class InitialPolygon(nn.Module):
    """An ellipse or a square centred in each box. As a head on its own, it is a baseline that learns nothing.

    Args:
        num_vertices: K.
        shape: 'ellipse' or 'square'.
        radius: The half axes, as a share of the box's width and height.
    """

    unit_polygon: Tensor

    def __init__(self, num_vertices: int = 64, shape: str = 'ellipse', radius: float = 0.49) -> None:
        super().__init__()
        turns = torch.arange(num_vertices) / num_vertices
        if shape == 'ellipse':
            offsets = torch.stack([(2 * math.pi * turns).cos(), (2 * math.pi * turns).sin()], 1)
        elif shape == 'square':
            # Clipped triangle waves walk the perimeter at a steady pace.
            offsets = ((torch.stack([turns, turns - 0.25], 1) % 1 - 0.5).abs() * 8 - 2).clamp(-1, 1)
        else:
            raise ValueError(f"shape must be 'ellipse' or 'square', got {shape!r}")
        self.register_buffer('unit_polygon', 0.5 + radius * offsets, persistent=False)

    def forward(self, pyramid: Pyramid, boxes: list[Tensor]) -> Outlines:
        all_boxes = torch.cat(boxes)
        return Outlines(from_unit(self.unit_polygon, all_boxes)[None], grow(all_boxes, 0.125))
