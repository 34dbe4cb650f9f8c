"""Two objects of a class seldom share a pixel. Where their outlines do, one gives way."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from ...geometry import BoxIndex, polygons_in, simplify, valid_outline
from ...segmentations import trace

CELLS = 64  # along each side of the box of the object that may give way
# A small outline is the likelier owner: its logit gains this much for each factor of e in area, up to a limit.
SIZE_WEIGHT, MAX_SIZE_BONUS = 1.5, 3.0
LEAD = 1.0  # by which a rival's logit has to win
# Boxes with a higher IoU than this are taken for one object that was labelled twice, and are no rivals.
SAME_OBJECT = 0.8
SMOOTHING = 5  # the side of a median filter on the lost cells
MIN_LOSS = 0.02  # a smaller share of the area is not worth a notch
# The box is trusted more than a cut that would part the outline from one of its sides by this share of its size.
MAX_GAP = 0.25
# A cut is a guess, so the quality falls by this power of the share that is left.
DOUBT = 0.3
MAX_RIVALS = 8  # bounds the work in a heap of boxes


class Claim(NamedTuple):
    """What the head found in one box, in the image's pixels."""

    box: np.ndarray
    outline: np.ndarray
    quality: float
    evidence: Any  # (r, r) foreground logits over the box; None if the head gives none


def share_out(claims: Sequence[Claim]) -> Iterator[Claim]:
    """Each outline of one class, less what the others have a better claim to. It stays one valid piece."""
    boxes = np.array([claim.box for claim in claims])
    index, areas = BoxIndex(boxes), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    for claim, area in zip(claims, areas):
        near, shared = index.overlapping(claim.box)
        is_other = shared < SAME_OBJECT * (areas[near] + area - shared)
        rivals = [claims[each] for each in near[is_other][np.argsort(-shared[is_other], kind='stable')[:MAX_RIVALS]]]
        yield _give_way(claim, rivals) if rivals and claim.evidence is not None else claim


def _evidence_at(claim: Claim, centres: np.ndarray) -> np.ndarray:
    """The claim's logits on a grid, from the (CELLS, 2) x of its columns and y of its rows."""
    points = (centres - claim.box[:2]) / (claim.box[2:] - claim.box[:2]) * len(claim.evidence) - 0.5
    x, y = np.meshgrid(*points.T.astype(np.float32))
    return cv2.remap(claim.evidence, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _lost_cells(claim: Claim, rivals: list[Claim], cell: np.ndarray) -> np.ndarray:
    centres = claim.box[:2] + (np.arange(CELLS)[:, None] + 0.5) * cell
    area, to_beat = shapely.Polygon(claim.outline).area, _evidence_at(claim, centres) + LEAD
    lost = np.zeros((CELLS, CELLS), bool)
    for rival in rivals:
        outline = shapely.Polygon(rival.outline)
        bonus = np.clip(SIZE_WEIGHT * np.log(area / outline.area), -MAX_SIZE_BONUS, MAX_SIZE_BONUS)
        rows, columns = np.nonzero(_evidence_at(rival, centres) + bonus > to_beat)
        lost[rows, columns] |= shapely.contains_xy(outline, centres[columns, 0], centres[rows, 1])
    return cv2.medianBlur(lost.view(np.uint8), SMOOTHING)


def _give_way(claim: Claim, rivals: list[Claim]) -> Claim:
    own, cell = shapely.Polygon(claim.outline), (claim.box[2:] - claim.box[:2]) / CELLS
    cuts = [simplify(part, 1) * cell + claim.box[:2] for part in trace(_lost_cells(claim, rivals, cell))]
    pieces = polygons_in(own - shapely.union_all(shapely.make_valid([shapely.Polygon(cut) for cut in cuts])))
    if not pieces:
        return claim
    kept = shapely.Polygon(pieces[0].exterior)
    gaps = np.abs(np.subtract(kept.bounds, own.bounds)) / np.tile(cell * CELLS, 2)
    if kept.area > (1 - MIN_LOSS) * own.area or gaps.max() > MAX_GAP:
        return claim
    outline = valid_outline(np.array(kept.exterior.coords[:-1]), claim.box)
    return claim._replace(outline=outline, quality=claim.quality * (kept.area / own.area) ** DOUBT)
