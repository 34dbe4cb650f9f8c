"""BoxSnake's polygon head: a transformer decoder whose queries are the vertices."""

import torch
from mmdet.models.layers import MLP, SinePositionalEncoding
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from .cell_table import CellTable
from .deformable_attention import VertexAttention
from .initial_polygon import InitialPolygon
from .outlines import Outlines
from .pyramid import Pyramid


def _index_encoding(count: int, width: int) -> Tensor:
    angles = torch.arange(count)[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class _DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, levels: int, points: int, feedforward: int) -> None:
        super().__init__()
        self.self_attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.cross_attention = VertexAttention(width, heads, levels, points, dropout=0.0)
        self.feedforward = MLP(width, feedforward, width, 2)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.move = MLP(width, width, 2, 3)
        for weight in (self.self_attention.out_proj.weight, *(layer.weight for layer in self.feedforward.layers)):
            nn.init.xavier_uniform_(weight)
        nn.init.zeros_(self.move.layers[-1].weight)
        nn.init.zeros_(self.move.layers[-1].bias)

    def forward(self, content: Tensor, position: Tensor, *where_to_look: object) -> tuple[Tensor, Tensor]:
        query = content + position
        content = self.norms[0](content + self.self_attention(query, query, content, need_weights=False)[0])
        content = self.norms[1](content + self.cross_attention(content + position, *where_to_look))
        content = self.norms[2](content + self.feedforward(content))
        return content, self.move(content).float()


@MODELS.register_module()
class PolygonHead(BaseModule):
    """Moves the vertices of an initial polygon, once per decoder layer. The defaults are the published ones.

    Args:
        in_channels: The width of the FPN, and of the decoder.
        num_levels: How many FPN levels to read, from the finest.
        initial: Arguments of :class:`InitialPolygon`.
        box_step: None moves a vertex by ``sigmoid(logit(v) + delta)`` across the padded image, as published.
            A number moves it by ``box_step * delta`` box sizes, which learns sooner.
    """

    vertex_encoding: Tensor

    def __init__(
        self,
        in_channels: int = 256,
        num_levels: int = 4,
        num_layers: int = 4,
        num_heads: int = 8,
        num_points: int = 4,
        feedforward_channels: int = 1024,
        initial: dict | None = None,
        box_step: float | None = None,
    ) -> None:
        super().__init__()
        self.box_step, self.num_points = box_step, num_points
        self.initial = InitialPolygon(**(initial or {}))
        self.cell_encoding = SinePositionalEncoding(in_channels // 2, normalize=True)
        self.level_embedding = nn.Parameter(torch.randn(num_levels, in_channels))
        encoding = _index_encoding(len(self.initial.unit_polygon), 2 * in_channels)
        self.register_buffer('vertex_encoding', encoding, persistent=False)
        self.layers = nn.ModuleList(
            _DecoderLayer(in_channels, num_heads, num_levels, num_points, feedforward_channels)
            for _ in range(num_layers)
        )

    def forward(self, pyramid: Pyramid, boxes: list[Tensor]) -> Outlines:
        """Outline each image's (n, 4) boxes, of which there is at least one in all."""
        levels = pyramid.levels[: len(self.level_embedding)]
        cells = CellTable(levels, self.cell_encoding, self.level_embedding, self.num_points)
        images = torch.cat([each.new_full((len(each),), image) for image, each in enumerate(boxes)])
        start, all_boxes = self.initial(pyramid, boxes), torch.cat(boxes)
        input_size = pyramid.size
        box_size = (all_boxes[:, None, 2:] - all_boxes[:, None, :2]) / input_size
        vertices = start.polygons[0] / input_size
        # All polygons are alike until they first read the image, so one stands for them that far.
        position, content = self.vertex_encoding[None].chunk(2, -1)
        polygons = []
        for layer in self.layers:
            content, delta = layer(content, position, vertices, images, cells)
            if self.box_step is None:
                vertices = (vertices.logit(eps=1e-5) + delta).sigmoid()
            else:
                vertices = vertices + self.box_step * delta * box_size
            polygons.append(vertices * input_size)
        return Outlines(torch.stack(polygons), start.regions)
