"""Outlines as arrays: repairing them, simplifying them, and fitting them to a box."""

from collections.abc import Sequence

import numpy as np
import shapely

# Output vertices lie on this grid of pixels. float32 and short decimals hold it exactly, so valid stays valid.
GRID = 1 / 8
# The vertices that are pulled to a missed side lie within this share of the box from the nearest, or this many pixels.
# A tiny object's edge is blurred, and misses its box as a whole.
PULLED_SHARE, PULLED_PIXELS = 0.1, 20
# One with limbs misses only their tips, so the pixels shrink by this power of the share of its hull that it fills.
CONVEXITY_POWER = 10


def valid_outline(vertices: np.ndarray, bounds: Sequence[float] | np.ndarray) -> np.ndarray:
    """The (K, 2) outline inside ``bounds`` (x1, y1, x2, y2) and free of self-crossings, again with K vertices."""
    low = np.ceil(np.asarray(bounds[:2]) / GRID) * GRID
    high = np.floor(np.asarray(bounds[2:]) / GRID) * GRID
    outline = np.clip(np.round(np.nan_to_num(vertices.astype(np.float64)) / GRID) * GRID, low, high)
    polygon = shapely.Polygon(outline)
    if polygon.is_valid:
        return outline
    # Growing a little joins the lobes on both sides of a crossing, and gives a collapsed outline an area.
    grown = polygon.exterior.buffer(2 * GRID, cap_style='square', join_style='mitre', mitre_limit=1)
    grown = shapely.make_valid(grown)  # GEOS may return a hole that has almost closed as a piece within a piece
    pieces = shapely.get_parts(shapely.intersection(grown, shapely.box(*low, *high), grid_size=GRID))
    polygon = shapely.Polygon(max(pieces, key=lambda piece: piece.area).exterior)
    outline, tolerance = np.array(polygon.exterior.coords[:-1]), GRID
    while len(outline) > len(vertices):
        outline, tolerance = simplify(np.array(polygon.exterior.coords[:-1]), tolerance), tolerance * 1.5
        if tolerance > polygon.length:  # no simplification that keeps the topology is small enough
            polygon, tolerance = polygon.convex_hull, GRID
    return np.pad(outline, ((0, len(vertices) - len(outline)), (0, 0)), mode='edge')


def simplify(vertices: np.ndarray, tolerance: float) -> np.ndarray:
    """A valid outline with fewer vertices, and none repeated, that strays by at most ``tolerance``."""
    polygon = shapely.remove_repeated_points(shapely.Polygon(vertices))
    simpler = polygon.simplify(tolerance) if tolerance else polygon
    return np.array((simpler if simpler.is_valid else polygon).exterior.coords[:-1])


def visible_box(box: Sequence[float] | np.ndarray, image_shape: Sequence[int]) -> np.ndarray:
    """The part of a box that is inside the image, widened to one pixel where it is less."""
    limit = np.array(image_shape[1::-1], dtype=np.float64)
    low = np.clip(box[:2], 0, limit - 1)
    return np.concatenate([low, np.clip(box[2:], low + 1, limit)])


def pull_to_box(outline: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A valid outline within a box, made to reach its four sides."""
    vertices, polygon = outline.copy(), shapely.Polygon(outline)
    pixels = PULLED_PIXELS * (polygon.area / polygon.convex_hull.area) ** CONVEXITY_POWER
    for axis in (0, 1):
        # Only the nearest vertices move. Stretching all would shift a good outline for the sake of one missed tip.
        values, reach = vertices[:, axis], max(PULLED_SHARE * (box[axis + 2] - box[axis]), pixels)
        low, high = (
            np.clip(1 - (values - values.min()) / reach, 0, 1),
            np.clip(1 - (values.max() - values) / reach, 0, 1),
        )
        values += low**4 * (box[axis] - values.min()) + high**4 * (box[axis + 2] - values.max())
    outline = valid_outline(vertices, box)
    # A repair may have dropped the lobe that touched a side.
    unit = (outline - outline.min(0)) / np.ptp(outline, axis=0)
    return valid_outline(box[:2] + unit * (box[2:] - box[:2]), box)


class BoxIndex:
    """Finds a box's neighbours among (N, 4) boxes, without a look at all the others."""

    def __init__(self, boxes: np.ndarray) -> None:
        self.boxes, self._tree = boxes, shapely.STRtree(shapely.box(*boxes.T))

    def overlapping(self, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the boxes that share some area with this one, in rising order, and those areas."""
        near = np.sort(self._tree.query(shapely.box(*box)))
        sides = np.minimum(self.boxes[near, 2:], box[2:]) - np.maximum(self.boxes[near, :2], box[:2])
        shared = sides.prod(1)
        return near[shared > 0], shared[shared > 0]


def box_corners(box: Sequence[float]) -> np.ndarray:
    x1, y1, x2, y2 = box
    return np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], dtype=np.float64)


def extent_of(points: np.ndarray) -> list[float]:
    """The x1, y1, x2, y2 around (K, 2) points."""
    return [*points.min(0).tolist(), *points.max(0).tolist()]


def inscribed_ellipse(box: Sequence[float]) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    low, high = np.asarray(box[:2]), np.asarray(box[2:])
    return low + (high - low) * (1 + np.stack([np.cos(angles), np.sin(angles)], 1)) / 2


def polygons_in(shape: shapely.Geometry) -> list[shapely.Polygon]:
    """The pieces that have an area, largest first."""
    pieces = shapely.get_parts(shapely.get_parts(shape))
    return sorted((piece for piece in pieces if piece.area > 0), key=lambda piece: -piece.area)
