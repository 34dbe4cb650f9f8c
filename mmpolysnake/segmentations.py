"""Between masks, COCO's two kinds of segmentation, outlines and Shapely's shapes. Drawing follows COCO's rule."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely
from pycocotools import mask as coco_mask

from .geometry import GRID, polygons_in, valid_outline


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


def draw_crop(parts: Sequence[np.ndarray], shape: Sequence[int]) -> tuple[tuple[slice, slice], np.ndarray]:
    """The part of an image of this (h, w) that lies around some outlines, and there their mask, as pycocotools'."""
    points = np.concatenate(parts)
    left, top = np.maximum(np.floor(points.min(0)), 0).astype(int)
    right, bottom = np.minimum(np.ceil(points.max(0)) + 1, shape[1::-1]).astype(int)
    if right <= left or bottom <= top:
        return np.s_[:0, :0], np.zeros((0, 0), bool)
    mask = coco_mask.decode(to_rle([part - (left, top) for part in parts], bottom - top, right - left))
    return np.s_[top:bottom, left:right], mask.view(bool)


def draw_parts(canvas: np.ndarray, parts: Sequence[np.ndarray], value: Any = True) -> None:
    """Fill outlines, touching only the pixels around them."""
    where, mask = draw_crop(parts, canvas.shape)
    canvas[where][mask] = value


def draw_segmentation(canvas: np.ndarray, segmentation: Any, value: Any = True) -> None:
    if isinstance(segmentation, dict):
        mask = coco_mask.decode(to_rle(segmentation, *segmentation['size']))
        canvas[cv2.resize(mask, canvas.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0] = value
    else:
        draw_parts(canvas, to_parts(segmentation), value)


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
