"""From coarse logits to a mask that follows the image's edges."""

import math

from torch import Tensor

from .neighbours import neighbour_pairs

# Logits are held to about 10% to 90%, so that colours and edges can overrule them.
MAX_LOGIT = 2.2
LAB_BIN = (10.0, 6.0, 6.0)
LAB_BINS = (11, 44, 44)
# Neighbours pull with exp(-|dLab|**2 / COLOUR_VARIANCE), at each of these distances.
COLOUR_VARIANCE, DILATIONS, PULL, MEAN_FIELD_STEPS = 120.0, (1, 2, 4), 1.17, 6


def follow_edges(logits: Tensor, lab: Tensor, in_box: Tensor, in_image: Tensor, rounds: int) -> Tensor:
    """Foreground probabilities (N, h, w). Each round fits the object's colours, then smooths within edges.

    Args:
        logits: (N, h, w).
        lab: (N, 3, h, w).
        in_box: (h, w), 1 where the object can be.
        in_image: (N, h, w).
        rounds: How many rounds.
    """
    logits = logits.clamp(-MAX_LOGIT, MAX_LOGIT)
    foreground = logits.sigmoid() * in_box
    steps = lab.nan_to_num().movedim(1, -1) + lab.new_tensor([0, 128, 128])
    lightness, a, b = (steps / lab.new_tensor(LAB_BIN)).long().clamp(min=0).unbind(-1)
    bins = ((lightness * LAB_BINS[1] + a) * LAB_BINS[2] + b).flatten(1).clamp(max=math.prod(LAB_BINS) - 1)
    pairs = [pair for dilation in DILATIONS for pair in neighbour_pairs(3, dilation)]
    pulls = [PULL * ((lab[p] - lab[q]).square().sum(1) / -COLOUR_VARIANCE).exp() for p, q in pairs]
    for _ in range(rounds):
        odds = _frequency(bins, foreground) / _frequency(bins, (1 - foreground) * in_image)
        evidence = logits + odds.log().view_as(logits)
        field = evidence
        for _ in range(MEAN_FIELD_STEPS):
            spins = ((field / 2).tanh() + 1) * in_box - 1
            field = evidence.clone()
            for (p, q), pull in zip(pairs, pulls):
                field[p].addcmul_(pull, spins[q])
                field[q].addcmul_(pull, spins[p])
        foreground = field.sigmoid() * in_box
    return foreground


def _frequency(bins: Tensor, weights: Tensor) -> Tensor:
    """For each pixel, the share of the weight that falls in its colour's bin."""
    weights = weights.flatten(1) / weights.sum((1, 2))[:, None].clamp(min=1)
    histogram = weights.new_zeros(len(bins), math.prod(LAB_BINS)).scatter_add_(1, bins, weights)
    return histogram.gather(1, bins) + 1e-3
