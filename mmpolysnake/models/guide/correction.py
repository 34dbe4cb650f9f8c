"""What a few true masks teach the guide about the other objects of their class."""

import torch
import torch.nn.functional as F
from torch import Tensor

# A cell's features also tell where in it an edge lies, so each cell predicts this many values along a side.
PARTS = 4
RIDGE = 2.0
GAIN = 0.45  # from a missing share of foreground to a score


def correction(features: Tensor, scores: Tensor, errors: Tensor, known: Tensor, in_box: Tensor) -> Tensor:
    """(N, R, R) amounts to add to the scores, from a ridge regression of the errors on the cells' features.

    Args:
        features: (N, C, r, r).
        scores: (N, 1, r, r).
        errors: (M, R, R), the true masks less the foreground's probability.
        known: (M,), the objects that they belong to.
        in_box: (r * r,), whether each cell is in the box.
    """
    inputs = torch.cat([F.normalize(features, dim=1), scores, torch.ones_like(scores)], 1).flatten(2).mT
    parts = F.pixel_unshuffle(F.adaptive_avg_pool2d(errors[:, None], PARTS * scores.shape[2]), PARTS).flatten(2).mT
    seen, targets = inputs[known][:, in_box].flatten(0, 1), parts[:, in_box].flatten(0, 1)
    gram = seen.T @ seen + RIDGE * torch.eye(seen.shape[1], device=seen.device)
    predicted = (inputs @ torch.linalg.solve(gram, seen.T @ targets)).mT.unflatten(2, scores.shape[2:])
    return GAIN * F.interpolate(F.pixel_shuffle(predicted, PARTS), errors.shape[1:], mode='bicubic')[:, 0]
