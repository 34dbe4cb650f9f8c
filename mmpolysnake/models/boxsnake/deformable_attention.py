"""Cross-attention from vertices to the feature pyramid."""

import torch
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttention, multi_scale_deformable_attn_pytorch
from torch import Tensor


class VertexAttention(MultiScaleDeformableAttention):
    """mmcv's deformable attention for images with different numbers of queries.

    Nothing is padded to the fullest image, and no compiled op is needed on any device.
    """

    def forward(
        self, queries: Tensor, vertices: Tensor, pyramid: Tensor, shapes: list[tuple[int, int]], counts: list[int]
    ) -> Tensor:
        """Args:
        queries: (N, K, C).
        vertices: (N, K, 2), in 0..1 across the padded image.
        pyramid: (images, cells of all levels, C).
        shapes: Each level's (h, w).
        counts: How many of the N polygons belong to each image.
        """
        layout = (self.num_heads, self.num_levels, self.num_points)
        flat = queries.flatten(0, 1)
        offsets = self.sampling_offsets(flat).float().view(-1, *layout, 2)
        weights = self.attention_weights(flat).float().view(len(flat), self.num_heads, -1).softmax(-1).view(-1, *layout)
        locations = vertices.reshape(-1, 1, 1, 1, 2) + offsets / vertices.new_tensor(shapes).flip(1)[:, None]
        sizes = [count * queries.shape[1] for count in counts]
        attended = [
            multi_scale_deformable_attn_pytorch(
                self.value_proj(cells).float().view(1, len(cells), self.num_heads, -1), shapes, where[None], what[None]
            )[0]
            for cells, where, what in zip(pyramid, locations.split(sizes), weights.split(sizes))
            if len(where)
        ]
        return self.output_proj(torch.cat(attended)).view_as(queries)
