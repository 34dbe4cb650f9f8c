"""Polygons as arrays: repair, tracing, and drawing by COCO's rule."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely
from pycocotools import mask as coco_mask

# Output vertices lie on this grid of pixels. float32 and short decimals hold it exactly, so valid stays valid.
GRID = 1 / 8


def valid_outline(vertices: np.ndarray, bounds: Sequence[float]) -> np.ndarray:
    """The (K, 2) outline inside ``bounds`` (x1, y1, x2, y2) and free of self-crossings, again with K vertices."""
    low = np.ceil(np.asarray(bounds[:2]) / GRID) * GRID
    high = np.floor(np.asarray(bounds[2:]) / GRID) * GRID
    outline = np.clip(np.round(np.nan_to_num(vertices.astype(np.float64)) / GRID) * GRID, low, high)
    polygon = shapely.Polygon(outline)
    if polygon.is_valid:
        return outline
    # Growing a little joins the lobes on both sides of a crossing, and gives a collapsed outline an area.
    grown = shapely.make_valid(polygon).buffer(2 * GRID, cap_style='square', join_style='mitre', mitre_limit=1)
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


def outline_in_box(vertices: np.ndarray, box: Sequence[float] | np.ndarray, image_shape: Sequence[int]) -> np.ndarray:
    """The outline cut to the visible part of its box, pulled out to each side that it misses, and valid."""
    box = visible_box(box, image_shape)
    vertices = np.clip(np.nan_to_num(vertices), box[:2], box[2:])
    for axis in (0, 1):
        # Only the nearest vertices move. Stretching all would shift a good outline for the sake of one missed tip.
        values, reach = vertices[:, axis], (box[axis + 2] - box[axis]) / 50
        low, high = (
            np.clip(1 - (values - values.min()) / reach, 0, 1),
            np.clip(1 - (values.max() - values) / reach, 0, 1),
        )
        values += low**4 * (box[axis] - values.min()) + high**4 * (box[axis + 2] - values.max())
    outline = valid_outline(vertices, box.tolist())
    # A repair may have dropped the lobe that touched a side.
    unit = (outline - outline.min(0)) / np.ptp(outline, axis=0)
    return valid_outline(box[:2] + unit * (box[2:] - box[:2]), box.tolist())


def box_corners(box: Sequence[float]) -> np.ndarray:
    x1, y1, x2, y2 = box
    return np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], dtype=np.float64)


def inscribed_ellipse(box: Sequence[float]) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    low, high = np.asarray(box[:2]), np.asarray(box[2:])
    return low + (high - low) * (1 + np.stack([np.cos(angles), np.sin(angles)], 1)) / 2


def trace(mask: np.ndarray) -> list[np.ndarray]:
    """The outer outline of each piece of a mask, along its pixels' borders, largest first."""
    # OpenCV walks through pixel centres. At twice the size, those round to the original's pixel borders.
    doubled = mask.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [((contour[:, 0] + 1) // 2).astype(np.float64) for contour in sorted(contours, key=cv2.contourArea)[::-1]]


def to_rle(segmentation: Any, height: int, width: int) -> dict:
    """COCO's compressed run-length code, from a list of polygons or from either form of the code."""
    if isinstance(segmentation, dict):
        is_plain = isinstance(segmentation['counts'], list)
        return coco_mask.frPyObjects(segmentation, *segmentation['size']) if is_plain else segmentation
    return coco_mask.merge(coco_mask.frPyObjects([np.ravel(part).tolist() for part in segmentation], height, width))


def mask_fields(mask: np.ndarray) -> dict:
    """A boolean mask as the ``bbox``, ``area`` and ``segmentation`` of an annotation, ready for JSON."""
    code = coco_mask.encode(np.asfortranarray(mask).view(np.uint8))
    segmentation = dict(size=code['size'], counts=code['counts'].decode())
    return dict(bbox=coco_mask.toBbox(code).tolist(), area=int(coco_mask.area(code)), segmentation=segmentation)


def to_parts(segmentation: Any) -> list[np.ndarray]:
    """A COCO segmentation as (K, 2) outlines. A run-length code loses its holes."""
    if not isinstance(segmentation, dict):
        return [np.array(part, dtype=np.float64).reshape(-1, 2) for part in segmentation]
    code = to_rle(segmentation, *segmentation['size'])
    x, y, width, height = coco_mask.toBbox(code).astype(int)
    return [part + (x, y) for part in trace(coco_mask.decode(code)[y : y + height, x : x + width])] if width else []


def draw_parts(canvas: np.ndarray, parts: Sequence[np.ndarray], value: Any = True) -> None:
    """Fill outlines as pycocotools does, touching only the pixels around them."""
    points = np.concatenate(parts)
    left, top = np.maximum(np.floor(points.min(0)), 0).astype(int)
    right, bottom = np.minimum(np.ceil(points.max(0)) + 1, canvas.shape[1::-1]).astype(int)
    if right > left and bottom > top:
        mask = coco_mask.decode(to_rle([part - (left, top) for part in parts], bottom - top, right - left))
        canvas[top:bottom, left:right][mask.view(bool)] = value


def draw_segmentation(canvas: np.ndarray, segmentation: Any, value: Any = True) -> None:
    if isinstance(segmentation, dict):
        mask = coco_mask.decode(to_rle(segmentation, *segmentation['size']))
        canvas[cv2.resize(mask, canvas.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0] = value
    else:
        draw_parts(canvas, to_parts(segmentation), value)


def polygons_in(shape: shapely.Geometry) -> list[shapely.Polygon]:
    """The pieces that have an area, largest first."""
    pieces = shapely.get_parts(shapely.get_parts(shape))
    return sorted((piece for piece in pieces if piece.area > 0), key=lambda piece: -piece.area)


def mask_to_polygons(mask: np.ndarray) -> list[shapely.Polygon]:
    """A mask's pieces with their holes, along its pixels' borders."""
    rows, columns = np.nonzero(np.diff(mask.astype(bool), axis=1, prepend=False, append=False))
    runs = shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)
    return polygons_in(shapely.union_all(runs).simplify(0))


def to_shape(segmentation: Any, size: Sequence[int]) -> list[shapely.Polygon]:
    """Any COCO segmentation as valid pieces inside an image of this (width, height); always at least one."""
    if isinstance(segmentation, dict):
        mask = coco_mask.decode(to_rle(segmentation, *segmentation['size']))
        return mask_to_polygons(mask) or [shapely.box(0, 0, GRID, GRID)]
    parts = to_parts(segmentation)
    pieces, frame = [shapely.Polygon(part) for part in parts], shapely.box(0, 0, *size)
    if (whole := shapely.MultiPolygon(pieces)).is_valid and frame.covers(whole):
        return pieces
    repaired = polygons_in(shapely.union_all(shapely.make_valid(pieces)).intersection(frame))
    return repaired or [shapely.Polygon(valid_outline(np.repeat(parts[0], 2, 0), frame.bounds))]
