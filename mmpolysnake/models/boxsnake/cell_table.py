"""The pyramid as a table of cells, for attention that reads few of them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Each level is framed by this many empty cells, so that a sample beyond it needs no case of its own.
FRAME = 2


class _Rows(torch.autograd.Function):
    """The levels' cells and their encodings, as one (cells, C) table.

    Its readers' gradients stay sparse until they are summed here.
    """

    @staticmethod
    def forward(ctx: Any, encoding: nn.Module, embeddings: Tensor, *levels: Tensor) -> Tensor:
        ctx.shapes = [level.permute(0, 2, 3, 1).shape for level in levels]
        ctx.counts, half = [shape[:3].numel() for shape in ctx.shapes], embeddings.shape[1] // 2
        table = levels[0].new_empty(sum(ctx.counts), 2 * half)
        for level, embedding, rows in zip(levels, embeddings, table.split(ctx.counts)):
            level = level.permute(0, 2, 3, 1)
            by_row, by_column = (_encoding_of_lines(encoding, level.shape[axis], axis, level.device) for axis in (1, 2))
            cells = rows.view(level.shape)
            torch.add(level[..., :half], by_row[:, None] + embedding[:half], out=cells[..., :half])
            torch.add(level[..., half:], by_column + embedding[half:], out=cells[..., half:])
        return table

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        rows = upstream.to_dense().split(ctx.counts)
        levels = (each.view(shape).permute(0, 3, 1, 2) for each, shape in zip(rows, ctx.shapes))
        return None, torch.stack([each.sum(0, dtype=torch.float32) for each in rows]), *levels


def _encoding_of_lines(encoding: nn.Module, count: int, axis: int, device: torch.device) -> Tensor:
    """(count, C / 2): the half of the channels that depends on the row (axis 1) or on the column (axis 2)."""
    line = torch.empty((1, 1, count, 1) if axis == 1 else (1, 1, 1, count), device=device)
    return encoding(None, line)[0].flatten(1).T.chunk(2, 1)[axis - 1]


class CellTable:
    """Args:
    levels: (images, C, h, w) each.
    encoding: MMDetection's sine encoding: half its channels depend on the row, and half on the column.
    level_embedding: (levels, C). Both are added to the cells.
    points: How many samples a head takes of each level.
    """

    def __init__(self, levels: Sequence[Tensor], encoding: nn.Module, level_embedding: Tensor, points: int) -> None:
        self.features = _Rows.apply(encoding, level_embedding, *levels)
        rows = torch.arange(len(self.features), device=self.features.device)
        framed = [
            F.pad(cells.view_as(level[:, 0]), [FRAME] * 4, value=-1).flatten()
            for cells, level in zip(rows.split([level[:, 0].numel() for level in levels]), levels)
        ]
        self.sources = torch.cat(framed)  # for each framed cell, its row in `features`
        # One for each point: torch is slow to broadcast over axes as short as these.
        self.sizes = self.sources.new_tensor([[level.shape[:1:-1]] * points for level in levels], dtype=torch.int32)
        self.starts = self.sizes.new_tensor([[start] * points for start in (0, *accumulate(map(len, framed[:-1])))])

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
            x, y = torch.minimum(corners.nan_to_num().clamp_(min=-FRAME), self.sizes.float()).int().unbind(-1)
            width, height = (self.sizes + 2 * FRAME).unbind(-1)
            origins = self.starts + images.int().view(-1, 1, 1, 1, 1) * width * height + FRAME * (width + 1)
            upper = origins + y * width + x
            lefts = torch.stack([upper, upper + width], -1)
            is_read = torch.zeros_like(self.sources, dtype=torch.bool).index_fill_(0, lefts.flatten().long(), True)
            is_read = is_read | is_read.roll(1)
            rows = (is_read.cumsum(0) - 1).int().index_select(0, lefts.flatten()).view_as(lefts)
            sources = self.sources[is_read]
        return F.embedding(sources.clamp(min=0), self.features, sparse=True), sources >= 0, rows, points - corners
