"""Cross-attention from vertices to the feature pyramid."""

from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttention
from torch import Tensor

from ...ops.sampling import sum_of_samples
from .cell_table import CellTable


class VertexAttention(MultiScaleDeformableAttention):
    """mmcv's deformable attention for few queries on a large pyramid.

    Only the cells that are read get projected, nothing is padded to the fullest image, and no compiled op is needed.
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
        features, is_real, rows, fractions = cells.read(vertices, offsets, images)
        attended = sum_of_samples(
            self.value_proj(features).float().mul_(is_real[:, None]).unflatten(1, (heads, -1)),
            rows.view(count * corners, heads, -1, 2),
            fractions.reshape(count * corners, heads, -1, 2),
            weights.expand(count, -1, -1, -1).flatten(0, 1),
        )
        return self.output_proj(attended.view(count, corners, -1))
