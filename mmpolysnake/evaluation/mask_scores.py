"""Scores of one binary mask against another."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

BOUNDARY_TOLERANCES = (1, 2, 3, 4, 5)


def iou(prediction: np.ndarray, truth: np.ndarray) -> float:
    """1 if both are empty."""
    union = np.count_nonzero(prediction | truth)
    return np.count_nonzero(prediction & truth) / union if union else 1.0


def weighted_coverage(prediction: np.ndarray, truth: np.ndarray) -> float:
    """WCov: each true object's best IoU with a predicted one, weighted by its area. Objects are connected pieces."""
    if not truth.any():
        return float(not prediction.any())
    (count, objects), (found_count, found) = (
        cv2.connectedComponents(each.astype(np.uint8)) for each in (truth, prediction)
    )
    areas, found_areas, both = np.bincount(objects.ravel()), np.bincount(found.ravel()), prediction & truth
    pairs, shared = np.unique(objects[both].astype(np.int64) * found_count + found[both], return_counts=True)
    true_ids, found_ids = np.divmod(pairs, found_count)
    best = np.zeros(count)
    np.maximum.at(best, true_ids, shared / (areas[true_ids] + found_areas[found_ids] - shared))
    return float(best[1:] @ areas[1:] / areas[1:].sum())


def _boundary(mask: np.ndarray) -> np.ndarray:
    """As in DAVIS: the pixels that differ from the neighbour to the right, below, or both."""
    padded = np.pad(mask, ((0, 1), (0, 1)), mode='edge')
    return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])


def boundary_f(prediction: np.ndarray, truth: np.ndarray) -> float:
    """BoundF: the boundaries' F-score, averaged over tolerances. One empty boundary scores 0, and two score 1."""
    found, true = _boundary(prediction), _boundary(truth)
    if not (found.any() and true.any()):
        return float(found.any() == true.any())

    def matched(points: np.ndarray, others: np.ndarray) -> np.ndarray:
        distances = cv2.distanceTransform((~others).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[points]
        return (distances[:, None] <= np.add(BOUNDARY_TOLERANCES, 1e-3)).mean(0)

    precision, recall = matched(found, true), matched(true, found)
    return float(np.mean(2 * precision * recall / np.maximum(precision + recall, 1e-12)))


def occlusion_distance(mask: np.ndarray) -> float:
    """Over all pairs of an object's pieces, the largest of their smallest gaps; 0 for one piece."""
    pieces = cv2.connectedComponents(mask.astype(np.uint8))[1] * (mask & ~ndimage.binary_erosion(mask))
    contours = [np.column_stack(where) for where in ndimage.value_indices(pieces, ignore_value=0).values()]
    gaps = (KDTree(first).query(second)[0].min() for at, first in enumerate(contours) for second in contours[:at])
    return float(max(gaps, default=0))
