"""LabelMe: a JSON file for each image."""

import base64
import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError
from ...geometry import box_corners, extent_of, inscribed_ellipse
from ...segmentations import trace
from ..images import ImageFile
from .common import Sketch, boxed, image_beside, outlined, stated_size


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and 'shapes' in document


def _rotated(points: np.ndarray) -> dict:
    """In CVAT's form, which no polygon can be mistaken for."""
    (x, y), (width, height), degrees = cv2.minAreaRect(points.astype(np.float32))
    return dict(bbox=[x - width / 2, y - height / 2, width, height], attributes=dict(rotation=degrees))


_BOXES = dict(rectangle=boxed, oriented_rectangle=_rotated, rotation=_rotated)  # the last is X-AnyLabeling's


def _outlines(kind: str, points: np.ndarray, shape: dict) -> list[np.ndarray]:
    if kind == 'circle':
        radius = np.linalg.norm(points[1] - points[0])
        return [inscribed_ellipse([*(points[0] - radius), *(points[0] + radius)])]
    if kind == 'mask':
        mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape['mask']))).convert('L'))
        return [part + points.min(0).astype(int) for part in trace(mask > 0)]
    if kind == 'rectangle':
        return [box_corners(extent_of(points))]
    if kind in _BOXES:
        np.asarray_chkfinite(points)  # OpenCV would fit a box to the other corners
    if kind == 'polygon' or kind in _BOXES:
        return [points] if len(points) >= 3 else []
    if kind not in ('line', 'linestrip', 'point', 'points'):
        raise ValueError(f'unknown shape_type {kind!r}')
    return []


def read(path: Path, document: dict, images: Path | None) -> Sketch:
    if not isinstance(document['shapes'] or [], list):
        raise InputError(f'{path}: "shapes" is not a list')
    # Polygons of one label and group are the parts of one object.
    groups: dict[tuple, tuple[dict, list[np.ndarray]]] = {}
    others = []
    for count, shape in enumerate(document['shapes'] or [], 1):
        try:
            kind, group = shape.get('shape_type') or 'polygon', shape.get('group_id')
            if shape['label'] is None:
                raise KeyError('label')
            outlines = _outlines(kind, np.array(shape['points'], dtype=float).reshape(-1, 2), shape)
            fields_of = _BOXES.get(kind)
            key = (str(shape['label']), fields_of, group, count if group is None or fields_of else 0)
            if outlines:
                groups.setdefault(key, (shape, []))[1].extend(outlines)
            else:
                others.append(shape)
        except (AttributeError, IndexError, KeyError, OSError, TypeError, ValueError) as error:
            raise InputError(f'{path}: shape {count} is malformed ({error!r})') from None
    objects = []
    for (name, fields_of, *_), (shape, outlines) in groups.items():
        kept = {key: value for key, value in shape.items() if key not in ('label', 'points', 'shape_type', 'mask')}
        objects.append((name, (fields_of(outlines[0]) if fields_of else outlined(outlines)) | dict(labelme=kept)))

    name = str(document.get('imagePath') or f'{path.stem}.jpg')
    image = image_beside(path, name, images) or (path if document.get('imageData') else path.parent / name)
    size = stated_size(document.get('imageWidth'), document.get('imageHeight'), str(path))
    extras = dict(labelme=dict(flags=document.get('flags') or {}, shapes=others))
    return Sketch(ImageFile(image, size, exif='apply'), objects, extras)
