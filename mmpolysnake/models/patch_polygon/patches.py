"""A prediction as a gate and a polygon for each patch, which can be drawn at any size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ops import polygon_coverage


def fit_to(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Crop or extend (..., h, w) maps at their far sides. Resizing would shift them against the image."""
    lacking = max(size[0] - maps.shape[-2], 0), max(size[1] - maps.shape[-1], 0)
    if any(lacking):
        maps = F.pad(maps, (0, lacking[1], 0, lacking[0]), mode='replicate')
    return maps[..., : size[0], : size[1]]


@dataclass
class Patches:
    """Attributes:
    gates: (B, classes, rows, columns) logits.
    polygons: (B, classes, rows, columns, k, 2), as xy from 0 to 1 across each patch.
    patch_size: s, in the pixels of the network's input.
    shape: The (h, w) of that input. The last row and column of patches may reach beyond it.
    """

    gates: Tensor
    polygons: Tensor
    patch_size: int
    shape: tuple[int, int]

    def of_image(self, index: int, shape: Sequence[int]) -> 'Patches':
        """One image of the batch, whose size before padding was ``shape``."""
        return replace(
            self, gates=self.gates[index, None], polygons=self.polygons[index, None], shape=(shape[0], shape[1])
        )

    def coverage(self, cells: tuple[int, int]) -> Tensor:
        """(B, classes, rows, columns, *cells): each polygon drawn into its own patch."""
        scaled = self.polygons.flatten(0, 3) * self.polygons.new_tensor(cells[::-1])
        return polygon_coverage(scaled, cells).unflatten(0, self.gates.shape)

    def draw(self, size: Sequence[int] | None = None) -> Tensor:
        """(B, classes, h, w): the prediction M_o in 0..1, by default at the input's size."""
        return self._tile(lambda cells: self.coverage(cells) * self.gates.sigmoid()[..., None, None], size)

    def draw_polygons(self, size: Sequence[int] | None = None) -> Tensor:
        """Like :meth:`draw`, with every gate open: R."""
        return self._tile(self.coverage, size)

    def draw_gates(self, size: Sequence[int] | None = None) -> Tensor:
        """Like :meth:`draw`, with every patch full: M."""
        return self._tile(lambda cells: self.gates.sigmoid()[..., None, None].expand(*self.gates.shape, *cells), size)

    def _tile(self, draw_patches: Callable[[tuple[int, int]], Tensor], size: Sequence[int] | None) -> Tensor:
        size = size or self.shape
        sides = [self.patch_size * wanted / own for wanted, own in zip(size, self.shape)]
        cells = math.ceil(sides[0]), math.ceil(sides[1])
        tiled = draw_patches(cells).transpose(3, 4).flatten(4).flatten(2, 3)
        if list(cells) != sides:  # a patch is no whole number of pixels: it was drawn a little larger
            shrink = [side / count for side, count in zip(sides, cells)]
            tiled = F.interpolate(F.pad(tiled, (0, cells[1], 0, cells[0]), 'replicate'), None, shrink, 'bilinear')
        return fit_to(tiled, size)


def to_logits(probabilities: Tensor) -> Tensor:
    """Finite logits, which MMSegmentation can average and resize."""
    return torch.logit(probabilities, eps=1e-4)
