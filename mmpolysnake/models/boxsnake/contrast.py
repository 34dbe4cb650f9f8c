"""Cues that compare each cell of a box with its surroundings.

They need no training, and so carry over to classes and scenes that the few training images lack.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cells import ROUNDS, THRESHOLD, likeness_of, per_cell, score_cells

COLOUR_BINS = 16  # for each channel
MAX_CUE = 3.0
SCORE_GAIN = 6.0


def _sides(members: Tensor) -> Tensor:
    """(N, 2, r, r) weights for the object and for the rest, which each sum to 1."""
    sides = torch.cat([members, 1 - members], 1).float()
    return sides / sides.sum((2, 3), keepdim=True).clamp(min=1e-3)


def _odds(log_votes: Tensor) -> Tensor:
    return ((log_votes[:, :1] - log_votes[:, 1:]) / 2).clamp(-MAX_CUE, MAX_CUE)


class Contrast:
    """Asks of every cell whether the cells that look like it belong to the object.

    Args:
        semantic: (N, C, cells, cells) features.
        pixels: (N, 3, r, r), normalised.
        lab: The same pixels in Lab, if cells have to be alike in colour too.
    """

    def __init__(self, semantic: Tensor, pixels: Tensor, lab: Tensor | None = None) -> None:
        self.cells, self.size = semantic.shape[-1], pixels.shape[-1]
        self.likeness = likeness_of(semantic.flatten(2).mT, None if lab is None else per_cell(lab, self.cells).mT)
        # Normalised values span about -2.2 to 2.7.
        first, second, third = (
            ((pixels.flatten(2) + 2.2) / 4.9 * COLOUR_BINS).long().clamp(0, COLOUR_BINS - 1).unbind(1)
        )
        self.bins = (first * COLOUR_BINS + second) * COLOUR_BINS + third

    def __call__(self, members: Tensor) -> Tensor:
        """From (N, 1, r, r) memberships to (N, 2, r, r) scaled log odds, by features and by colour."""
        sides = _sides(members)
        return torch.cat([self._by_features(sides), self._by_colour(sides)], 1)

    def _by_features(self, sides: Tensor) -> Tensor:
        votes = (per_cell(sides, self.cells) @ self.likeness).float().clamp(min=1e-30).log()
        return _odds(F.interpolate(votes.unflatten(2, (self.cells, -1)), self.size, mode='bilinear'))

    def _by_colour(self, sides: Tensor) -> Tensor:
        bins = self.bins[:, None].expand(-1, 2, -1)
        histograms = sides.new_zeros(len(sides), 2, COLOUR_BINS**3).scatter_add_(2, bins, sides.flatten(2))
        return _odds((histograms.gather(2, bins) + 1e-3).log().view_as(sides))

    def settle(self, members: Tensor, in_box: Tensor) -> Tensor:
        """Like a call, but the features vote several times, starting from the (cells * cells,) of a tight box."""
        nowhere = in_box.new_zeros(self.likeness.shape[:2])
        with torch.autocast(in_box.device.type, enabled=False):
            scores = score_cells(self.likeness, in_box, nowhere, 1 - nowhere, ROUNDS, is_tight=True)
        cues = ((scores - THRESHOLD) * SCORE_GAIN).clamp(-MAX_CUE, MAX_CUE)
        by_features = F.interpolate(cues.view(-1, 1, self.cells, self.cells), self.size, mode='bicubic')
        return torch.cat([by_features, self._by_colour(_sides(members))], 1)
