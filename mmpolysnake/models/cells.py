"""Which cells of a box are its object: the guide's coarse stage, and a cue for the polygon head."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

ROUNDS = 3  # of votes
# The temperature on cosine similarity, and the steepness with which scores become memberships.
TEMPERATURE, STEEPNESS = 0.1, 8.0
# Cells are less alike by a factor of e for each such distance between their Lab colours.
COLOUR_SCALE = 25.0
# How far a cell in another box of the class is discounted as background, and marked down as foreground.
NEIGHBOUR_DISCOUNT, NEIGHBOUR_PENALTY = 0.25, 0.1
RIDGE = 3.0
# The share of a box that is surely its object: this times the square of the share that its members fill, within limits.
# A fixed share would be mostly background in the box of a thin object.
SURE_GAIN, MIN_SURE, MAX_SURE = 0.4, 0.03, 0.2
# In a tight box, the best cell of each row and column counts as a member with at least this score.
SURE_SCORE = 0.8
# A class that is seen with less than this share of its surroundings, as in cropped images, has too little background.
ENOUGH_SURROUNDINGS = 0.35
# The final score that parts object from background.
THRESHOLD = 0.62
# Bounds the memory of the steps that need no more than one object at a time.
OBJECTS_PER_PASS = 16


def per_cell(maps: Tensor, cells: int) -> Tensor:
    """The (..., cells * cells) means of (..., h, w) maps."""
    return F.adaptive_avg_pool2d(maps, cells).flatten(-2)


def reach_every_line(scores: Tensor, level: float, width: int = 1) -> Tensor:
    """Raise each row and column of (N, h, w) boxes until ``width`` of its scores reach ``level``.

    A tight box's object crosses them all. So a head or a shoe is kept, though it is unlike the rest.
    """
    columns, rows = (scores.topk(width, axis).values.amin(axis, keepdim=True) for axis in (1, 2))
    return scores + (level - torch.minimum(columns, rows)).clamp(min=0)


def likeness_of(features: Tensor, colours: Tensor | None = None) -> Tensor:
    """(N, cells, cells) in 0..1 and 0 on the diagonal, from (N, cells, C) features and (N, cells, 3) Lab colours."""
    centred = F.normalize(features - features.mean(1, keepdim=True), dim=2)
    exponents = (centred @ centred.mT).float().sub_(1).div_(TEMPERATURE)
    if colours is not None:
        for pairs, lab in zip(exponents.split(OBJECTS_PER_PASS), colours.split(OBJECTS_PER_PASS)):
            pairs.sub_(torch.cdist(lab, lab), alpha=1 / COLOUR_SCALE)
    exponents.diagonal(dim1=1, dim2=2).fill_(-math.inf)
    return exponents.exp_()


def _first_members(in_box: Tensor, inside: Tensor, in_image: Tensor) -> Tensor:
    """(N, cells): the box, less its outermost cells where those have to stand in for the surroundings.

    One object that fills its image often fills its box too, so this happens only if the others lack them as well.
    """
    seen = (in_image * (1 - in_box)).sum(1, keepdim=True) / (1 - in_box).sum()
    lack = (1 - seen.maximum(seen.mean()) / ENOUGH_SURROUNDINGS).clamp(min=0)
    core = in_box.new_ones([math.isqrt(len(inside)) - 2] * 2)
    rim = in_box.index_put((inside,), 1 - F.pad(core, (1, 1, 1, 1)).flatten())
    return in_box * (1 - lack * rim)


def _surest(scores: Tensor, members: Tensor) -> Tensor:
    """(N, 1): the mean of each box's best scores, from (N, cells) of its cells alone."""
    share = (SURE_GAIN * members.mean(1, keepdim=True).square()).clamp(MIN_SURE, MAX_SURE)
    count = (share * scores.shape[1]).long().clamp(min=1)
    return scores.sort(1, descending=True).values.cumsum(1).gather(1, count - 1) / count


def score_cells(
    likeness: Tensor,
    in_box: Tensor,
    in_neighbour: Tensor,
    in_image: Tensor,
    rounds: int,
    is_tight: bool,
    class_features: Tensor | None = None,
    class_weight: float = 0.0,
) -> Tensor:
    """Score cells from 0 (as typical of the surroundings) to 1 (as the surest in the box).

    Each round asks of every cell whether the cells like it are members of the object or not, starting from the
    box. The last can also consult a ridge regression over all N objects, which learns what their class looks like.

    Args:
        likeness: From :func:`likeness_of`.
        in_box: (cells,), the share of each cell that is in the object's box.
        in_neighbour: (N, cells), likewise for other boxes of the class.
        in_image: (N, cells), likewise for the image.
        rounds: How many rounds.
        is_tight: Whether the objects reach every row and column of their boxes.
        class_features: (N, cells, C) for the regression, where the objects are of one class.
        class_weight: The regression's share of the final score.
    """
    trust = (1 - NEIGHBOUR_DISCOUNT * in_neighbour * (1 - in_box)) * (in_image + 0.1)
    inside = in_box.nonzero()[:, 0]  # each use of a mask would wait for a GPU
    members = _first_members(in_box, inside, in_image)
    outside = trust * (1 - members)

    def rescale(scores: Tensor, members: Tensor) -> Tensor:
        low = (scores * outside).sum(1, keepdim=True) / outside.sum(1, keepdim=True)
        high = _surest(scores[:, inside], members[:, inside])
        return (scores - low) / (high - low).clamp(min=1e-3)

    def vote(members: Tensor) -> Tensor:
        votes = (torch.stack([members, (1 - members) * trust], 1) @ likeness).clamp(min=1e-30).log()
        return rescale(votes[:, 0] - votes[:, 1], members)

    penalty = NEIGHBOUR_PENALTY * in_neighbour
    for _ in range(rounds - 1):
        sureness = vote(members) - penalty
        if is_tight:
            rows = sureness[:, inside].unflatten(1, (math.isqrt(len(inside)), -1))
            sureness[:, inside] = reach_every_line(rows, SURE_SCORE).flatten(1)
        members = (STEEPNESS * (sureness - 0.5)).sigmoid() * in_box
    scores = vote(members)
    if class_features is not None and class_weight:
        weights = in_box + (1 - in_box) * (1 - in_neighbour) * in_image
        by_class = _regress(F.normalize(class_features, dim=2), members, weights)
        scores = scores.lerp(rescale(by_class, members), class_weight)
    return scores - penalty


def _regress(features: Tensor, members: Tensor, weights: Tensor) -> Tensor:
    flat = features.flatten(0, 1)
    weighted = flat * weights.reshape(-1, 1)
    gram = weighted.T @ flat + RIDGE * torch.eye(flat.shape[1], device=flat.device)
    # There is no intercept, so the targets are shifted by about their mean.
    return features @ torch.linalg.solve(gram, weighted.T @ (members.flatten() - 0.3))
