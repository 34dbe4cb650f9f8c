"""What :class:`SnakeHead` knows of each box: its features on a grid, and how they contrast with the surroundings."""

from itertools import chain
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from ..edges import MAX_LOGIT, follow_edges
from .contrast import Contrast
from .outlines import cell_centres, from_unit, sample
from .pyramid import Pyramid

# The grid covers the box and this share of its size on each side.
MARGIN = 0.2
SUMMARY_CHANNELS = 8
SHARP_SIZE = 96
# Semantic features are compared on a coarser grid, on whose lines the box lies.
CELLS = 14


def _crop(maps: list[Tensor], unit_regions: Tensor, counts: list[int], size: int) -> Tensor:
    """(N, C, size, size) from batches of (images, C, h, w), for regions in 0..1 of which each image has so many."""
    points = from_unit(cell_centres(size, unit_regions.device), unit_regions).split(counts)
    crops = [sample(image[None], where.view(1, -1, 2))[0] for image, where in zip(chain(*maps), points) if len(where)]
    return torch.cat(crops, 1).view(-1, len(unit_regions), size, size).transpose(0, 1)


def _in_box(size: int, device: torch.device) -> Tensor:
    """(size * size,), 1 for each of a grid's cells whose centre is in the box."""
    return ((cell_centres(size, device) * 2 - 1).abs().amax(1) < 1 / (1 + 2 * MARGIN)).float()


class Context(NamedTuple):
    summary: Tensor  # (N, C, r, r) features for the vertices to read
    sharp: Tensor  # (N, 1, R, R) from -1 outside the object to 1 inside
    evidence: Tensor  # (N, 2, r, r) first and final foreground logits


class BoxContext(nn.Module):
    """A small U-Net over each box, which tells its own object from the neighbours.

    Args:
        in_channels: The width of the FPN. Only its finest level is read.
        channels: The U-Net's width.
        size: The grid's side.
        contrast: False withholds the contrast, for ablation.
        edges: Whether the sharp map is snapped to the image's edges. That helps where the features are weak.
        compared_channels: The contrast compares only the backbone's last so many channels. None takes all.
        settled: Whether, at test time, the first guess starts from several rounds of votes and not from one. Cells
            then have to be alike in colour too. A head that also trains on these cues gains less from them.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int = 32,
        size: int = 56,
        contrast: bool = True,
        edges: bool = True,
        compared_channels: int | None = None,
        settled: bool = False,
    ) -> None:
        super().__init__()
        self.size, self.contrast, self.edges, self.settled = size, contrast, edges, settled
        self.compared = slice(-compared_channels if compared_channels else None, None)

        def conv(inputs: int, kernel: int = 3, dilation: int = 1, stride: int = 1) -> nn.Module:
            norm = dict(type='GN', num_groups=4)
            return ConvModule(inputs, channels, kernel, stride, kernel // 2 * dilation, dilation, norm_cfg=norm)

        self.narrow = nn.Conv2d(in_channels, channels - 8, 1)
        self.fine = conv(channels - 8 + 4, 1)
        self.coarse = nn.Sequential(conv(channels, stride=2), conv(channels, dilation=2), conv(channels, dilation=4))
        self.first_guess = nn.Conv2d(channels + 2, 1, 1)
        self.merge = conv(channels + 2)
        self.summary = nn.Conv2d(channels + 2, SUMMARY_CHANNELS, 1)
        with torch.no_grad():  # both guesses start out as the contrast
            self.first_guess.weight[0, -2:] = self.summary.weight[0, -2:] = 1

    def forward(self, pyramids: list[Pyramid], regions: Tensor, counts: list[int]) -> Context:
        images, to_lab = [pyramid.images.pixels for pyramid in pyramids], pyramids[0].images.to_lab
        extents = [image.shape[:0:-1] * 2 for image, count in zip(chain(*images), counts) for _ in range(count)]
        regions, size = regions / regions.new_tensor(extents), self.size
        settles = self.settled and not self.training
        with torch.no_grad():
            pixels = _crop(images, regions, counts, size).contiguous()
            contrast = Contrast(
                _crop([pyramid.semantic[:, self.compared] for pyramid in pyramids], regions, counts, CELLS),
                pixels,
                to_lab(pixels) if settles else None,
            )
            position = (
                (cell_centres(size, regions.device) * 2 - 1)
                .T.reshape(1, 2, size, size)
                .expand(len(regions), -1, -1, -1)
            )
            in_box = _in_box(size, regions.device).view(size, size).expand(len(regions), 1, -1, -1)
            cues = contrast.settle(in_box, _in_box(CELLS, regions.device)) if settles else contrast(in_box)
            cues = cues * self.contrast
        features = _crop([self.narrow(pyramid.levels[0]) for pyramid in pyramids], regions, counts, size)
        fine = self.fine(_join(features, position, cues))
        both = fine + F.interpolate(self.coarse(fine), size, mode='bilinear')
        first_guess = self.first_guess(_join(both, cues))
        with torch.no_grad():
            cues = contrast(first_guess.sigmoid()) * self.contrast
        summary = self.summary(_join(self.merge(_join(both, cues)), cues))
        with torch.no_grad(), torch.autocast(regions.device.type, enabled=False):
            logits = F.interpolate(summary[:, :1].float(), SHARP_SIZE, mode='bilinear')[:, 0]
            if self.edges:
                lab = to_lab(_crop(images, regions, counts, SHARP_SIZE).contiguous())
                everywhere = torch.ones_like(logits)
                sharp = follow_edges(logits, lab, everywhere[0], everywhere, rounds=2)
            else:
                sharp = logits.clamp(-MAX_LOGIT, MAX_LOGIT).sigmoid()
        return Context(summary.tanh(), sharp[:, None] * 2 - 1, torch.cat([first_guess, summary[:, :1]], 1))


def _join(*maps: Tensor) -> Tensor:
    return torch.cat([each.contiguous(memory_format=torch.channels_last) for each in maps], 1)
