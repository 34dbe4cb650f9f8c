"""A polygon head that learns from few images: every vertex runs the same search across the outline."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from .box_context import MARGIN, SUMMARY_CHANNELS, BoxContext, Context
from .initial_polygon import InitialPolygon
from .outlines import Outlines, from_unit, grow, sample
from .pyramid import Pyramid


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
        for parameter in self.move.parameters():
            nn.init.zeros_(parameter)

    def forward(self, vertices: Tensor, context: Context) -> Tensor:
        count, corners = vertices.shape[:2]
        tangents = F.normalize(vertices.roll(-1, 1) - vertices.roll(1, 1), dim=-1)
        normals = torch.stack([tangents[..., 1], -tangents[..., 0]], -1)
        points = vertices[:, None] + self.probes[:, None, None] * normals[:, None]
        summary, sharp = (sample(maps, points.flatten(1, 2)).reshape(count, -1, corners) for maps in context[:2])
        profiles = torch.cat([summary, sharp], 1)
        state = self.embed(torch.cat([profiles, torch.cat([vertices * 2 - 1, normals], -1).transpose(1, 2)], 1)).relu()
        for conv in self.ring:
            state = state + conv(state).relu()
        across, along = (self.move(state).float() * self.reach)[..., None].unbind(1)
        # Where the probes cross one edge, their mean is its offset. The layers learn only to correct that.
        across = across + self.reach * sharp.mean(1)[..., None]
        return vertices + across * normals + along * tangents


@MODELS.register_module()
class SnakeHead(BaseModule):
    """Deforms an initial polygon in steps of shrinking reach, spacing its vertices evenly before each.

    It works in the box's own frame and each vertex's own directions, so what it learns at one vertex of one
    object serves all others. :class:`PolygonHead` has to learn that from data.

    Args:
        in_channels: The width of the FPN. Only its finest level is read.
        context: Arguments of :class:`BoxContext`.
        width: The width of a vertex's state.
        reaches: For each step, how far a vertex looks to either side, as a share of the grid.
        initial: Arguments of :class:`InitialPolygon`.
    """

    def __init__(
        self,
        in_channels: int,
        context: dict | None = None,
        width: int = 64,
        reaches: Sequence[float] = (0.16, 0.12, 0.08, 0.05, 0.025),
        initial: dict | None = None,
    ) -> None:
        super().__init__()
        self.initial = InitialPolygon(**(initial or {}))
        self.context = BoxContext(in_channels, **(context or {}))
        self.steps = nn.ModuleList(_Step(SUMMARY_CHANNELS + 1, width, reach) for reach in reaches)

    def forward(self, x: Pyramid | list[Pyramid], boxes: list[Tensor]) -> Outlines:
        """Outline each image's (n, 4) boxes, of which there is at least one in all.

        Images of different sizes come in several pyramids, whose order the boxes follow.
        """
        regions = grow(torch.cat(boxes), MARGIN)
        context = self.context(x if isinstance(x, list) else [x], regions, [len(each) for each in boxes])
        vertices = ((self.initial.unit_polygon + MARGIN) / (1 + 2 * MARGIN)).expand(len(regions), -1, -1)
        polygons = []
        for step in self.steps:
            vertices = step(space_evenly(vertices.detach(), vertices.shape[1]), context)
            polygons.append(from_unit(vertices, regions))
        return Outlines(torch.stack(polygons), regions, context.evidence)
