"""Whether a set of boxes leaves room around its objects, judged by the outlines that the head finds in them."""

from collections.abc import Sequence

import numpy as np

from .overlaps import Claim

# The gap that most sides of loose boxes exceed, as a share of the box's mean side. Tight ones' median is up to 0.021.
LOOSE_GAP = 0.025
# Blur leaves a gap even in the tight box of a tiny object.
MIN_GAP_PIXELS = 0.5
# A doubtful outline may fall short of any box. Where most are doubtful, the model does not know these objects.
SURE_QUALITY, MIN_SURE_SHARE = 0.85, 1 / 3


def are_loose(claims: Sequence[Claim], image_sizes: Sequence[np.ndarray]) -> bool:
    """True if clearly more than half of the sides have a gap. A box or two can never show that.

    Args:
        claims: With outlines that were not pulled out to their boxes.
        image_sizes: The (width, height) of each one's image.
    """
    boxes = np.reshape([claim.box for claim in claims], (-1, 4))
    extents = np.reshape([[claim.outline.min(0), claim.outline.max(0)] for claim in claims], (-1, 4))
    is_sure = np.array([claim.quality for claim in claims]) >= SURE_QUALITY
    mean_sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1, keepdims=True))
    gaps = (extents - boxes) * [1, 1, -1, -1]
    # At the image's edge, a loose box has no room to leave.
    is_free = np.hstack([boxes[:, :2], np.reshape(image_sizes, (-1, 2)) - boxes[:, 2:]]) >= 1
    votes = np.sign(gaps - np.maximum(LOOSE_GAP * mean_sides, MIN_GAP_PIXELS))[is_free & is_sure[:, None]]
    # Three standard deviations of a fair coin's votes.
    return bool(is_sure.sum() >= MIN_SURE_SHARE * len(boxes) and votes.sum() > 3 * np.sqrt(len(votes)))
