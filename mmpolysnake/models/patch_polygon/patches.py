"""A prediction as a gate and a polygon for each patch, which can be drawn at any size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch.nn.functional as F
from torch import Tensor

from ...ops import polygon_coverage

# Drawing takes several times its result's memory, so a large result is drawn a few classes at a time.
PIXELS_PER_PASS = 2**25


def fit_to(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Crop or extend (..., h, w) maps at their far sides. Resizing would shift them against the image."""
    lacking = max(size[0] - maps.shape[-2], 0), max(size[1] - maps.shape[-1], 0)
    if any(lacking):
        maps = F.pad(maps, (0, lacking[1], 0, lacking[0]), mode='replicate')
    return maps[..., : size[0], : size[1]]


type _Drawer = Callable[[Patches, tuple[int, int]], Tensor]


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

    def of_classes(self, first: int, count: int = 1) -> 'Patches':
        some = slice(first, first + count)
        return replace(self, gates=self.gates[:, some], polygons=self.polygons[:, some])

    def coverage(self, cells: tuple[int, int]) -> Tensor:
        """(B, classes, rows, columns, *cells): each polygon drawn into its own patch."""
        scaled = self.polygons.flatten(0, 3) * self.polygons.new_tensor(cells[::-1])
        return polygon_coverage(scaled, cells).unflatten(0, self.gates.shape)

    def draw(self, size: Sequence[int] | None = None) -> Tensor:
        """(B, classes, h, w): the prediction M_o in 0..1, by default at the input's size."""
        return self._draw(lambda some, cells: some.coverage(cells) * some._openness(cells), size)

    def draw_polygons(self, size: Sequence[int] | None = None) -> Tensor:
        """Like :meth:`draw`, with every gate open: R."""
        return self._draw(Patches.coverage, size)

    def draw_gates(self, size: Sequence[int] | None = None) -> Tensor:
        """Like :meth:`draw`, with every patch full: M."""
        return self._draw(Patches._openness, size)

    def _openness(self, cells: tuple[int, int]) -> Tensor:
        return self.gates.sigmoid()[..., None, None].expand(*self.gates.shape, *cells)

    def _draw(self, draw_patches: _Drawer, size: Sequence[int] | None) -> Tensor:
        size, (images, classes) = size or self.shape, self.gates.shape[:2]
        if (count := max(PIXELS_PER_PASS // (images * math.prod(size)), 1)) >= classes:
            return self._tile(draw_patches, size)
        drawn = self.gates.new_empty(images, classes, *size)
        for first in range(0, classes, count):
            drawn[:, first : first + count] = self.of_classes(first, count)._tile(draw_patches, size)
        return drawn

    def _tile(self, draw_patches: _Drawer, size: Sequence[int]) -> Tensor:
        sides = [self.patch_size * wanted / own for wanted, own in zip(size, self.shape)]
        cells = math.ceil(sides[0]), math.ceil(sides[1])
        tiled = draw_patches(self, cells).transpose(3, 4).flatten(4).flatten(2, 3)
        if list(cells) != sides:  # a patch is no whole number of pixels: it was drawn a little larger
            shrink = [side / count for side, count in zip(sides, cells)]
            tiled = F.interpolate(F.pad(tiled, (0, cells[1], 0, cells[0]), 'replicate'), None, shrink, 'bilinear')
        return fit_to(tiled, size)


def to_logits(probabilities: Tensor) -> Tensor:
    """Finite logits, which MMSegmentation can average and resize. They take the probabilities' place."""
    return probabilities.logit_(eps=1e-4)
