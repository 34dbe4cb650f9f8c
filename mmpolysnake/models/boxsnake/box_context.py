"""What :class:`SnakeHead` knows of each box: its features on a grid, and how they contrast with the surroundings."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from ..edges import MAX_LOGIT, follow_edges
from .outlines import cell_centres, from_unit, sample
from .pyramid import Pyramid

# The grid covers the box and this share of its size on each side.
MARGIN = 0.2
SUMMARY_CHANNELS = 8
SHARP_SIZE = 96
# Semantic features are compared on a coarser grid, at this temperature; colours, in this many bins a channel.
CELLS, TEMPERATURE, COLOUR_BINS = 14, 0.1, 16


def _crop(maps: Tensor, unit_regions: Tensor, counts: list[int], size: int) -> Tensor:
    """(N, C, size, size) from (images, C, h, w), for regions in 0..1 of which each image has so many."""
    points = from_unit(cell_centres(size, maps.device), unit_regions).split(counts)
    crops = [sample(image[None], where.view(1, -1, 2))[0] for image, where in zip(maps, points) if len(where)]
    return torch.cat(crops, 1).view(-1, len(unit_regions), size, size).transpose(0, 1)


class _Contrast:
    """Attention that asks of every cell: do the cells that look like this one belong to the object?

    It needs no training, and so carries over to classes and scenes that the few training images lack.
    """

    def __init__(self, semantic: Tensor, pixels: Tensor) -> None:
        tokens = semantic.flatten(2)
        tokens = F.normalize(tokens - tokens.mean(2, keepdim=True), dim=1)
        self.likeness = (tokens.mT @ tokens).float().sub_(1).div_(TEMPERATURE).exp_()
        self.likeness.diagonal(dim1=1, dim2=2).zero_()
        # Normalised values span about -2.2 to 2.7.
        first, second, third = (
            ((pixels.flatten(2) + 2.2) / 4.9 * COLOUR_BINS).long().clamp(0, COLOUR_BINS - 1).unbind(1)
        )
        self.bins = (first * COLOUR_BINS + second) * COLOUR_BINS + third

    def __call__(self, members: Tensor) -> Tensor:
        """From (N, 1, r, r) memberships to (N, 2, r, r) scaled log odds, by features and by colour."""
        sides = torch.cat([members, 1 - members], 1).float()
        sides = sides / sides.sum((2, 3), keepdim=True).clamp(min=1e-3)
        by_features = F.adaptive_avg_pool2d(sides, CELLS).flatten(2) @ self.likeness
        by_features = by_features.float().clamp(min=1e-30).log().view(-1, 2, CELLS, CELLS)
        bins = self.bins[:, None].expand(-1, 2, -1)
        histograms = sides.new_zeros(len(sides), 2, COLOUR_BINS**3).scatter_add_(2, bins, sides.flatten(2))
        by_colour = (histograms.gather(2, bins) + 1e-3).log().view_as(sides)
        votes = torch.stack([F.interpolate(by_features, sides.shape[2:], mode='bilinear'), by_colour], 1)
        return (votes[:, :, 0] - votes[:, :, 1]).clamp(-6, 6) / 2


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
    """

    def __init__(
        self,
        in_channels: int,
        channels: int = 32,
        size: int = 56,
        contrast: bool = True,
        edges: bool = True,
        compared_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.size, self.contrast, self.edges = size, contrast, edges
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

    def forward(self, pyramid: Pyramid, regions: Tensor, counts: list[int]) -> Context:
        regions, size = regions / pyramid.size.repeat(2), self.size
        with torch.no_grad():
            contrast = _Contrast(
                _crop(pyramid.semantic[:, self.compared], regions, counts, CELLS),
                _crop(pyramid.images.pixels, regions, counts, size),
            )
            position = (
                (cell_centres(size, regions.device) * 2 - 1)
                .T.reshape(1, 2, size, size)
                .expand(len(regions), -1, -1, -1)
            )
            in_box = position.abs().amax(1, keepdim=True) < 1 / (1 + 2 * MARGIN)
            cues = contrast(in_box.float()) * self.contrast
        features = _crop(self.narrow(pyramid.levels[0]), regions, counts, size)
        fine = self.fine(_join(features, position, cues))
        both = fine + F.interpolate(self.coarse(fine), size, mode='bilinear')
        first_guess = self.first_guess(_join(both, cues))
        with torch.no_grad():
            cues = contrast(first_guess.sigmoid()) * self.contrast
        summary = self.summary(_join(self.merge(_join(both, cues)), cues))
        with torch.no_grad(), torch.autocast(regions.device.type, enabled=False):
            logits = F.interpolate(summary[:, :1].float(), SHARP_SIZE, mode='bilinear')[:, 0]
            if self.edges:
                lab = pyramid.images.to_lab(_crop(pyramid.images.pixels, regions, counts, SHARP_SIZE).contiguous())
                everywhere = torch.ones_like(logits)
                sharp = follow_edges(logits, lab, everywhere[0], everywhere, rounds=2)
            else:
                sharp = logits.clamp(-MAX_LOGIT, MAX_LOGIT).sigmoid()
        return Context(summary.tanh(), sharp[:, None] * 2 - 1, torch.cat([first_guess, summary[:, :1]], 1))


def _join(*maps: Tensor) -> Tensor:
    return torch.cat([each.contiguous(memory_format=torch.channels_last) for each in maps], 1)
