"""From coarse logits to a mask that follows the image's edges."""

import math
from typing import Any

import torch
from torch import Tensor

from .neighbours import neighbour_pairs

# Logits are held to about 10% to 90%, so that colours and edges can overrule them.
MAX_LOGIT = 2.2
LAB_BIN = (10.0, 6.0, 6.0)
LAB_BINS = (11, 44, 44)
# Neighbours pull with exp(-|dLab|**2 / COLOUR_VARIANCE), at each of these distances.
COLOUR_VARIANCE, DILATIONS, PULL, MEAN_FIELD_STEPS = 120.0, (1, 2, 4), 1.17, 6
# A pixel's colour is also compared with a window of this many samples a side, this far apart.
NEARBY_WINDOW, NEARBY_DILATION = 5, 5

Link = tuple[Any, Any, Tensor]  # indices of pixels, those of their neighbours, and how alike the pairs' colours are


def follow_edges(
    logits: Tensor, lab: Tensor, in_box: Tensor, in_image: Tensor, rounds: int, nearby_colours: bool = False
) -> Tensor:
    """Foreground probabilities (N, h, w). Each round fits the object's colours, then smooths within edges.

    Args:
        logits: (N, h, w).
        lab: (N, 3, h, w).
        in_box: (h, w), 1 where the object can be.
        in_image: (N, h, w).
        rounds: How many rounds.
        nearby_colours: Whether to fit the colours around each pixel too. A shoe can be rare in its object as a whole.
    """
    logits = logits.clamp(-MAX_LOGIT, MAX_LOGIT)
    foreground = logits.sigmoid() * in_box
    steps = lab.nan_to_num().movedim(1, -1) + lab.new_tensor([0, 128, 128])
    lightness, a, b = (steps / lab.new_tensor(LAB_BIN)).long().clamp(min=0).unbind(-1)
    bins = ((lightness * LAB_BINS[1] + a) * LAB_BINS[2] + b).flatten(1).clamp(max=math.prod(LAB_BINS) - 1)
    adjacent = [link for dilation in DILATIONS for link in _links(lab, 3, dilation)]
    nearby = _links(lab, NEARBY_WINDOW, NEARBY_DILATION) if nearby_colours else []
    for _ in range(rounds):
        odds = (_frequency(bins, foreground) / _frequency(bins, (1 - foreground) * in_image)).view_as(logits)
        if nearby:
            odds = (odds * _nearby_odds(foreground, nearby)).sqrt()
        field = evidence = logits + odds.log()
        for _ in range(MEAN_FIELD_STEPS):
            spins = ((field / 2).tanh() + 1) * in_box - 1
            field = evidence + PULL * _gather(spins, adjacent)
        foreground = field.sigmoid() * in_box
    return foreground


def _links(lab: Tensor, window: int, dilation: int) -> list[Link]:
    pairs = neighbour_pairs(window, dilation)
    return [(p, q, ((lab[p] - lab[q]).square().sum(1) / -COLOUR_VARIANCE).exp()) for p, q in pairs]


def _gather(values: Tensor, links: list[Link]) -> Tensor:
    """For each pixel, the sum of its neighbours' values, weighted by their links."""
    total = torch.zeros_like(values)
    for p, q, weights in links:
        total[p].addcmul_(weights, values[q])
        total[q].addcmul_(weights, values[p])
    return total


def _nearby_odds(foreground: Tensor, links: list[Link]) -> Tensor:
    """How much more common each pixel's colour is in the foreground near it than in the background near it."""
    sides, one = torch.stack([foreground, 1 - foreground]), foreground.new_ones(())
    counts = _gather(sides, [(p, q, one) for p, q, _ in links])
    frequencies = _gather(sides, links) / (counts + 1) + 0.03  # so that a few samples cannot give extreme odds
    return frequencies[0] / frequencies[1]


def _frequency(bins: Tensor, weights: Tensor) -> Tensor:
    """For each pixel, the share of the weight that falls in its colour's bin."""
    weights = weights.flatten(1) / weights.sum((1, 2))[:, None].clamp(min=1)
    histogram = weights.new_zeros(len(bins), math.prod(LAB_BINS)).scatter_add_(1, bins, weights)
    return histogram.gather(1, bins) + 1e-3
