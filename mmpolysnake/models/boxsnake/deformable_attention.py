"""Cross-attention from vertices to the feature pyramid."""

import torch
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttention
from torch import Tensor

from ...ops.sampling import sum_of_samples
from .cell_table import CellTable


class VertexAttention(MultiScaleDeformableAttention):
    """mmcv's deformable attention for few queries on a large pyramid.

    Only what is read gets projected, nothing is padded to the fullest image, and no compiled op is needed.
    """

    def forward(self, queries: Tensor, vertices: Tensor, images: Tensor, cells: CellTable) -> Tensor:
        """Args:
        queries: (N, K, C), or (1, K, C) if all polygons have the same.
        vertices: (N, K, 2), in 0..1 across the padded image.
        images: (N,), the image of each polygon.
        cells: The pyramid.
        """
        count, corners, heads = *vertices.shape[:2], self.num_heads
        offsets = self.sampling_offsets(queries).float().unflatten(2, (heads, self.num_levels, self.num_points, 2))
        weights = self.attention_weights(queries).float().unflatten(2, (heads, -1)).softmax(-1)
        # Sampling first does less work, but its gradient would be scattered over all channels for every head.
        attend = self._sample_first if vertices.is_cpu and not torch.is_grad_enabled() else self._project_first
        attended = attend(
            cells, *cells.locate(vertices, offsets, images), weights.expand(count, -1, -1, -1).flatten(0, 1)
        )
        return self.output_proj(attended.reshape(count, corners, -1))

    def _project_first(self, cells: CellTable, rows: Tensor, fractions: Tensor, weights: Tensor) -> Tensor:
        features, is_real, rows = cells.read(rows)
        values = self.value_proj(features).float().mul_(is_real).unflatten(1, (self.num_heads, -1))
        return sum_of_samples(values, rows, fractions, weights)

    def _sample_first(self, cells: CellTable, *samples: Tensor) -> Tensor:
        """The same, since both steps are linear. Each head sums whole cells, and projects that one sum."""
        as_one_head = [each.flatten(0, 1)[:, None] for each in samples]
        sums, real_shares = (
            sum_of_samples(table[:, None], *as_one_head).view(-1, self.num_heads, table.shape[1])
            for table in (cells.in_float32, cells.is_real)
        )
        weight, bias = (each.unflatten(0, (self.num_heads, -1)) for each in self.value_proj.parameters())
        return (sums.transpose(0, 1) @ weight.mT).transpose(0, 1) + real_shares * bias
