"""What a polygon head returns, and the frames in which it is drawn."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ops import polygon_coverage


def grow(boxes: Tensor, margin: float) -> Tensor:
    """Widen (..., 4) boxes by ``margin`` of their size on each side."""
    size = boxes[..., 2:] - boxes[..., :2]
    return torch.cat([boxes[..., :2] - margin * size, boxes[..., 2:] + margin * size], -1)


def to_unit(points: Tensor, boxes: Tensor) -> Tensor:
    """(..., N, K, 2) points in pixels to the frames in which their (N, 4) boxes span 0..1."""
    return (points - boxes[:, None, :2]) / (boxes[:, None, 2:] - boxes[:, None, :2]).clamp(min=1e-3)


def from_unit(points: Tensor, boxes: Tensor) -> Tensor:
    return boxes[:, None, :2] + points * (boxes[:, None, 2:] - boxes[:, None, :2])


def cell_centres(size: int, device: torch.device) -> Tensor:
    """The (size * size, 2) xy centres of a square grid over 0..1, row by row."""
    steps = (torch.arange(size, device=device) + 0.5) / size
    return torch.stack(torch.meshgrid(steps, steps, indexing='xy'), -1).flatten(0, 1)


def sample(maps: Tensor, points: Tensor) -> Tensor:
    """Read (N, C, h, w) maps that span 0..1 at (N, P, 2) points, giving (N, C, P). Zero outside."""
    return F.grid_sample(maps.float(), points[:, None] * 2 - 1, align_corners=False)[:, :, 0]


@dataclass
class Outlines:
    """Attributes:
    polygons: (layers, N, K, 2) in the input's pixels; the last layer's are the prediction.
    regions: (N, 4), the surroundings of the boxes that they started from.
    evidence: (N, guesses, r, r) foreground logits over the regions, the best last, if the head has them.
    """

    polygons: Tensor
    regions: Tensor
    evidence: Tensor | None = None

    def evidence_in(self, boxes: Tensor, size: int) -> Tensor | None:
        """(N, size, size): the best guess's logits over each polygon's own box."""
        if self.evidence is None:
            return None
        points = to_unit(from_unit(cell_centres(size, boxes.device), boxes), self.regions)
        return sample(self.evidence[:, -1:], points).view(-1, size, size)

    def quality(self) -> Tensor:
        """An estimate in 0..1 of each polygon's IoU with its object.

        It is the IoU with the head's own evidence or, failing that, with the polygon of the layer before.
        """
        size = 48 if self.evidence is None else self.evidence.shape[-1]
        last, before = (
            polygon_coverage(to_unit(layer, self.regions) * size, (size, size))
            for layer in (self.polygons[-1], self.polygons[-2:][0])
        )
        belief = before if self.evidence is None else self.evidence[:, -1].float().sigmoid()
        return torch.minimum(last, belief).sum((1, 2)) / torch.maximum(last, belief).sum((1, 2)).clamp(min=1e-6)
