"""A polygon head that learns from few images: every vertex runs the same search across the outline."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from .initial_polygon import InitialPolygon
from .outlines import Outlines, cell_centres, from_unit, grow, sample

MARGIN = 0.125


def space_evenly(polygons: Tensor, count: int) -> Tensor:
    """``count`` points at equal steps along each of (N, K, 2) outlines, from the first vertex on."""
    edges = polygons.roll(-1, 1) - polygons
    lengths = edges.norm(dim=-1).clamp(min=1e-8)
    ends = lengths.cumsum(1)
    wanted = ends[:, -1:] * torch.arange(count, device=polygons.device) / count
    edge = torch.searchsorted(ends, wanted, right=True).clamp(max=polygons.shape[1] - 1)
    along = 1 - (ends.gather(1, edge) - wanted) / lengths.gather(1, edge)
    edge = edge[..., None].expand(-1, -1, 2)
    return polygons.gather(1, edge) + along[..., None] * edges.gather(1, edge)


class _BoxContext(nn.Module):
    """A small U-Net over a box's features, which tells its own object from the neighbours."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()

        def conv(inputs: int, outputs: int, size: int = 3, **options: int) -> nn.Module:
            padding = size // 2 * options.get('dilation', 1)
            return ConvModule(inputs, outputs, size, padding=padding, norm_cfg=dict(type='GN', num_groups=4), **options)

        self.fine = conv(in_channels + 2, channels, 1)
        self.coarse = nn.Sequential(
            conv(channels, channels, stride=2), conv(channels, channels, dilation=2), conv(channels, channels, dilation=4)
        )
        self.merge = conv(channels, channels)

    def forward(self, crops: Tensor) -> Tensor:
        fine = self.fine(crops)
        return self.merge(fine + F.interpolate(self.coarse(fine), fine.shape[2:], mode='bilinear'))


class _Step(nn.Module):
    """Reads the context along each vertex's normal, consults its neighbours, and moves it."""

    probes: Tensor

    def __init__(self, channels: int, width: int, reach: float, num_probes: int = 7) -> None:
        super().__init__()
        self.reach = reach
        self.register_buffer('probes', torch.linspace(-reach, reach, num_probes), persistent=False)
        self.embed = nn.Conv1d(channels * num_probes + 4, width, 1)
        self.ring = nn.ModuleList(
            nn.Conv1d(width, width, 5, dilation=dilation, padding=2 * dilation, padding_mode='circular')
            for dilation in (1, 3)
        )
        self.move = nn.Conv1d(width, 2, 1)
        nn.init.zeros_(self.move.weight)
        nn.init.zeros_(self.move.bias)

    def forward(self, vertices: Tensor, context: Tensor) -> Tensor:
        count, corners = vertices.shape[:2]
        tangents = F.normalize(vertices.roll(-1, 1) - vertices.roll(1, 1), dim=-1)
        normals = torch.stack([tangents[..., 1], -tangents[..., 0]], -1)
        points = vertices[:, None] + self.probes[:, None, None] * normals[:, None]
        profiles = sample(context, points.flatten(1, 2)).reshape(count, -1, corners)
        state = self.embed(torch.cat([profiles, torch.cat([vertices * 2 - 1, normals], -1).transpose(1, 2)], 1)).relu()
        for conv in self.ring:
            state = state + conv(state).relu()
        across, along = (self.move(state).float() * self.reach)[..., None].unbind(1)
        return vertices + across * normals + along * tangents


@MODELS.register_module()
class SnakeHead(BaseModule):
    """Deforms an initial polygon in steps of shrinking reach, spacing its vertices evenly before each.

    It works in the box's own frame and each vertex's own directions, so what it learns at one vertex of one
    object serves all others. :class:`PolygonHead` has to learn that from data.

    Args:
        in_channels: The width of the FPN. Only its finest level is read.
        channels: The width of the context computed for each box.
        context_size: The side of that context's grid.
        width: The width of a vertex's state.
        reaches: For each step, how far a vertex looks to either side, as a share of the grid.
        initial: Arguments of :class:`InitialPolygon`.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int = 32,
        context_size: int = 48,
        width: int = 64,
        reaches: Sequence[float] = (0.24, 0.16, 0.1, 0.06),
        initial: dict | None = None,
    ) -> None:
        super().__init__()
        self.context_size = context_size
        self.initial = InitialPolygon(**(initial or {}))
        self.narrow = nn.Conv2d(in_channels, channels, 1)
        self.context = _BoxContext(channels, channels)
        # The first channel is the evidence: the logit that a cell belongs to the box's object.
        self.summary = nn.Conv2d(channels, 8, 1)
        self.steps = nn.ModuleList(_Step(8, width, reach) for reach in reaches)

    def forward(self, features: Sequence[Tensor], boxes: list[Tensor], input_shape: Sequence[int]) -> Outlines:
        regions, size = grow(torch.cat(boxes), MARGIN), self.context_size
        centres = cell_centres(size, regions.device)
        points = from_unit(centres, regions) / regions.new_tensor([input_shape[1], input_shape[0]])
        per_image = zip(self.narrow(features[0]), points.split([len(each) for each in boxes]))
        crops = torch.cat([sample(level[None], where.view(1, -1, 2))[0] for level, where in per_image if len(where)], 1)
        crops = crops.view(-1, len(regions), size * size).permute(1, 2, 0)
        crops = torch.cat([crops, (centres * 2 - 1).expand(len(regions), -1, -1)], -1)
        summary = self.summary(self.context(crops.view(len(regions), size, size, -1).permute(0, 3, 1, 2)))
        context = summary.tanh()

        vertices = ((self.initial.unit_polygon + MARGIN) / (1 + 2 * MARGIN)).expand(len(regions), -1, -1)
        polygons = []
        for step in self.steps:
            vertices = step(space_evenly(vertices.detach(), vertices.shape[1]), context)
            polygons.append(from_unit(vertices, regions))
        return Outlines(torch.stack(polygons), regions, summary[:, :1])
