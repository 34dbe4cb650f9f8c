"""The pyramid as a table of cells, for attention that reads few of them."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Each level is framed by this many empty cells, so that a sample beyond it needs no case of its own.
FRAME = 2


class _Rows(torch.autograd.Function):
    """The levels' cells as one (cells, C) table. Its readers' gradients stay sparse until they are summed here."""

    @staticmethod
    def forward(ctx: Any, *levels: Tensor) -> Tensor:
        ctx.shapes = [level.permute(0, 2, 3, 1).shape for level in levels]
        return torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in levels])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:
        rows = upstream.to_dense().split([shape[:3].numel() for shape in ctx.shapes])
        return tuple(each.view(shape).permute(0, 3, 1, 2) for each, shape in zip(rows, ctx.shapes))


class CellTable:
    """Args:
    levels: (images, C, h, w) each.
    encoding: MMDetection's sine encoding: half its channels depend on the row, and half on the column.
    level_embedding: (levels, C). Both are added to a cell when it is read.
    """

    def __init__(self, levels: Sequence[Tensor], encoding: nn.Module, level_embedding: Tensor) -> None:
        self.features, halves, sources, starts = _Rows.apply(*levels), list[Tensor](), list[Tensor](), [0]
        cells = 0
        for level, embedding in zip(levels, level_embedding):
            (count, width, rows, columns), lines = level.shape, sum(map(len, halves))
            halves.append(encoding(None, level[:1, :, :, :1])[0, : width // 2, :, 0].T + embedding[: width // 2])
            halves.append(encoding(None, level[:1, :, :1])[0, width // 2 :, 0].T + embedding[width // 2 :])
            cell = torch.arange(count * rows * columns, device=level.device).view(count, rows, columns)
            source = torch.stack([cells + cell, lines + cell // columns % rows, lines + rows + cell % columns], 3)
            sources.append(F.pad(source, (0, 0, *[FRAME] * 4), value=-1).flatten(0, 2))
            cells += cell.numel()
            starts.append(starts[-1] + len(sources[-1]))
        # For each framed cell: its row in `features`, and those of its two halves of the encoding.
        self.halves, self.sources = torch.cat(halves), torch.cat(sources)
        self.sizes = self.sources.new_tensor([level.shape[:1:-1] for level in levels], dtype=torch.int32)[:, None]
        self.starts = self.sizes.new_tensor(starts[:-1])[:, None]

    def read(self, vertices: Tensor, offsets: Tensor, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The cells that bilinear samples need.

        Args:
            vertices: (N, K, 2), in 0..1 across the padded image.
            offsets: (N or 1, K, heads, levels, points, 2), in each level's cells.
            images: (N,), the image of each polygon.

        Returns:
            The (R, C) cells, whether each lies on its level, and ``sum_of_samples``' rows and fractions.
        """
        points = (vertices[:, :, None, None, None] * self.sizes - 0.5) + offsets
        with torch.no_grad():
            corners = points.floor()
            x, y = torch.minimum(corners.nan_to_num().clamp_(min=-FRAME), self.sizes).int().unbind(-1)
            width, height = (self.sizes + 2 * FRAME).unbind(-1)
            origins = self.starts + images.int().view(-1, 1, 1, 1, 1) * width * height + FRAME * (width + 1)
            upper = origins + y * width + x
            lefts = torch.stack([upper, upper + width], -1)
            is_read = torch.zeros_like(self.sources[:, 0], dtype=torch.bool).index_fill_(
                0, lefts.flatten().long(), True
            )
            is_read = is_read | is_read.roll(1)
            rows = (is_read.cumsum(0) - 1).int().index_select(0, lefts.flatten()).view_as(lefts)
            sources = self.sources[is_read]
            is_real, sources = sources[:, 0] >= 0, sources.clamp(min=0)
        cells = F.embedding(sources[:, 0], self.features, sparse=True)
        return cells.add_(F.embedding(sources[:, 1:], self.halves).flatten(1)), is_real, rows, points - corners
