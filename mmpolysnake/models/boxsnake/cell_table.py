"""The pyramid as a table of cells, for attention that reads few of them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Each level is framed by this many empty cells, so that a sample beyond it needs no case of its own.
FRAME = 2
WITHIN_FRAME = slice(None), slice(FRAME, -FRAME), slice(FRAME, -FRAME)


def _framed_shape(level: Tensor) -> torch.Size:
    return torch.Size([len(level), *(side + 2 * FRAME for side in level.shape[2:])])


def _by_level(table: Tensor, shapes: Sequence[torch.Size]) -> list[Tensor]:
    """Each level's framed (images, h, w, C) part of a (cells, C) table."""
    parts = table.split([shape.numel() for shape in shapes])
    return [part.unflatten(0, shape) for part, shape in zip(parts, shapes)]


class _Rows(torch.autograd.Function):
    """The levels' cells plus their encodings, and the frames' zeros, as one (cells, C) table.

    Its readers' gradients stay sparse until they are summed here.
    """

    @staticmethod
    def forward(ctx: Any, encoding: nn.Module, embeddings: Tensor, *levels: Tensor) -> Tensor:
        ctx.shapes, half = [_framed_shape(level) for level in levels], embeddings.shape[1] // 2
        table = levels[0].new_empty(sum(shape.numel() for shape in ctx.shapes), 2 * half)
        for level, embedding, framed in zip(levels, embeddings, _by_level(table, ctx.shapes)):
            framed[:, :FRAME] = framed[:, -FRAME:] = framed[:, :, :FRAME] = framed[:, :, -FRAME:] = 0
            level, cells = level.permute(0, 2, 3, 1), framed[WITHIN_FRAME]
            by_row, by_column = (_encoding_of_lines(encoding, level.shape[axis], axis, level.device) for axis in (1, 2))
            torch.add(level[..., :half], by_row[:, None] + embedding[:half], out=cells[..., :half])
            torch.add(level[..., half:], by_column + embedding[half:], out=cells[..., half:])
        return table

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        levels = _by_level(upstream.to_dense(), ctx.shapes)
        # Readers mask the frames, so those add nothing, and a whole level is several times quicker to sum.
        embeddings = torch.stack([each.flatten(0, 2).sum(0, dtype=torch.float32) for each in levels])
        return None, embeddings, *(each[WITHIN_FRAME].permute(0, 3, 1, 2) for each in levels)


@lru_cache  # making them would be a quarter of the operations that the head launches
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
        shapes = [_framed_shape(level) for level in levels]
        self.is_real = self.features.new_zeros(len(self.features), 1, dtype=torch.float32)  # 0 in the frames
        for framed in _by_level(self.is_real, shapes):
            framed[WITHIN_FRAME] = 1
        # One for each point: torch is slow to broadcast over axes as short as these.
        self.sizes = self.is_real.new_tensor([[level.shape[:1:-1]] * points for level in levels], dtype=torch.int32)
        starts = accumulate((shape.numel() for shape in shapes[:-1]), initial=0)
        self.starts = self.sizes.new_tensor([[start] * points for start in starts])

    @cached_property
    def in_float32(self) -> Tensor:
        return self.features.float()

    def locate(self, vertices: Tensor, offsets: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """The rows and fractions of bilinear samples, as ``sum_of_samples`` takes them.

        Args:
            vertices: (N, K, 2), in 0..1 across the padded image.
            offsets: (N or 1, K, heads, levels, points, 2), in each level's cells.
            images: (N,), the image of each polygon.
        """
        points = (vertices[:, :, None, None, None] * self.sizes - 0.5) + offsets
        with torch.no_grad():
            corners = points.floor()
            x, y = torch.minimum(corners.nan_to_num().clamp_(min=-FRAME), self.sizes.float()).int().unbind(-1)
            width, height = (self.sizes + 2 * FRAME).unbind(-1)
            origins = self.starts + images.int().view(-1, 1, 1, 1, 1) * width * height + FRAME * (width + 1)
            upper = origins + y * width + x
            rows = torch.stack([upper, upper + width], -1)
        return rows.flatten(3, 4).flatten(0, 1), (points - corners).flatten(3, 4).flatten(0, 1)

    def read(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The (R, C) cells that samples at these rows need, their ``is_real``, and the samples' rows among them."""
        is_read = rows.new_zeros(len(self.features), dtype=torch.bool).index_fill_(0, rows.flatten().long(), True)
        is_read = is_read | is_read.roll(1)
        rows = (is_read.cumsum(0) - 1).int().index_select(0, rows.flatten()).view_as(rows)
        chosen = is_read.nonzero()[:, 0]
        return F.embedding(chosen, self.features, sparse=True), self.is_real[chosen], rows
