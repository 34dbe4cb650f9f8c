"""``mmpolysnake annotate``: a polygon for every box."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..datasets import audit
from ..datasets.annotations import corners, segmentation_of
from ..datasets.images import ImageFile
from ..datasets.labels import Labels
from ..datasets.readers import read_splits
from ..datasets.readers.common import boxed
from ..datasets.rotated_boxes import UprightFrame
from ..errors import InputError
from ..files import write_text
from ..geometry import box_corners, simplify, valid_outline, visible_box
from ..segmentations import to_parts
from ..visualization.overlays import Shape, overlay, save
from . import writers
from .inference import outline_boxes
from .model_file import TrainedModel, load_model
from .outputs import progress, require_free

QUALITY = 'polygon_quality'
DOUBTFUL_BELOW = 0.75


def annotate(
    model: str | Path,
    data: str | Path,
    out: str | Path,
    format: str = 'coco',
    images: str | Path | None = None,
    exif: str | None = None,
    tolerance: float = 0.0,
    overlays: int = 100,
    replace_polygons: bool = False,
    overwrite: bool = False,
    keep_overlaps: bool = False,
    loose_boxes: bool | None = None,
    detailed: bool = False,
) -> dict[str, Labels]:
    """Write the labels back with a polygon on every box, and list and draw the doubtful ones.

    Args:
        model: A ``model.pth``, or any checkpoint of one of our detectors.
        data: A label file or a data set's folder.
        out: A folder; for COCO also a ``.json`` file.
        format: One of ``writers.FORMATS``.
        images: The folder of the images, if they cannot be found from ``data``.
        exif: 'apply' or 'ignore', for images whose size does not tell whether the labels follow their rotation.
        tolerance: Simplify the new polygons, by up to this many pixels.
        overlays: How many images to draw, the most doubtful first.
        replace_polygons: Also outline the objects that have a polygon or mask already, other than their box.
        overwrite: Write even if ``out`` holds something.
        keep_overlaps: Let objects of a class share pixels, as transparent ones do.
        loose_boxes: Whether the boxes leave room around their objects, so that a polygon need not reach their sides.
            By default the polygons tell.
        detailed: Give a small box as large a close-up as any other, which takes up to four times as long.

    Returns:
        The labels as written, by split.
    """
    out, splits = Path(out), read_splits(data, images, exif)
    audit.refuse([error for labels in splits.values() for error in audit.label_errors(labels)])
    is_file = writers.check_target(splits, out, format)
    review = out.with_name(f'{out.stem}_review') if is_file else out / 'review'
    require_free(out, overwrite, is_folder=not is_file)
    require_free(review, overwrite)
    trained = load_model(model)
    if not trained.is_detector:
        raise InputError(f'{model} was trained on masks and takes no boxes; use it with `mmpolysnake predict`')
    if detailed:
        trained.network.test_cfg.update(enlargement=1.0, zoom_slack=1.0)
    audit.refuse([error for labels in splits.values() for error in audit.image_errors(labels)])

    jobs, outlined = [], []
    for labels in splits.values():
        print(audit.summary(labels), file=sys.stderr)
        wanted = {
            image_id: [each for each in labels.by_image[image_id] if replace_polygons or not labels.outline_of(each)]
            for image_id in labels.files
        }
        jobs += [
            (labels, labels.files[image_id], annotations) for image_id, annotations in wanted.items() if annotations
        ]
        outlined += [(labels, annotation) for annotations in wanted.values() for annotation in annotations]
    _outline(trained, progress(jobs, 'annotate'), tolerance, keep_overlaps, loose_boxes)
    writers.write(splits, out, format)
    doubtful = _write_review(outlined, review, overlays)
    kept = sum(len(labels.coco['annotations']) for labels in splits.values()) - len(outlined)
    print(
        f'{out}: {len(outlined)} new polygons, {kept} kept as they were; {doubtful} doubtful, see {review}',
        file=sys.stderr,
    )
    return splits


def _outline(
    model: TrainedModel,
    jobs: Iterable[tuple[Labels, ImageFile, list[dict]]],
    tolerance: float,
    keep_overlaps: bool,
    loose_boxes: bool | None,
) -> None:
    finishers: list[Callable[[np.ndarray, float], None]] = []

    def images() -> Iterator[tuple[np.ndarray, np.ndarray, list | None]]:
        for labels, file, annotations in jobs:
            image, upright = file.read(), []
            for annotation in annotations:
                if annotation.get('iscrowd') or not audit.has_area(corners(annotation), image.shape[1::-1]):
                    box = visible_box(corners(annotation), image.shape)
                    _set_polygon(annotation, tolerance, box_corners(box.tolist()), 0.0)  # it has no one outline
                elif (rotated := labels.rotated_box_of(annotation)) is not None:
                    frame = UprightFrame(rotated)
                    finishers.append(partial(_set_rotated, annotation, tolerance, frame, image.shape))
                    yield frame.cut(image), frame.box[None], None
                else:
                    upright.append(annotation)
            finishers.extend(partial(_set_polygon, each, tolerance) for each in upright)
            boxes = np.reshape([visible_box(corners(each), image.shape) for each in upright], (-1, 4))
            yield image, boxes, None if keep_overlaps else [each['category_id'] for each in upright]

    found = outline_boxes(model, images(), loose_boxes)
    if found.are_loose and not loose_boxes:
        print('The boxes are loose, so no polygon was pulled out to their sides (see --tight-boxes)', file=sys.stderr)
    for finish, polygon, quality in zip(finishers, found.polygons, found.qualities):
        finish(polygon, quality)


def _set_rotated(
    annotation: dict, tolerance: float, frame: UprightFrame, shape: Sequence[int], polygon: np.ndarray, quality: float
) -> None:
    """COCO's ``bbox`` is upright and tight, so the rotated box gets a field of its own."""
    polygon = valid_outline(frame.to_image(polygon), (0, 0, shape[1], shape[0]))
    annotation.update(boxed(polygon), rotated_box=frame.corners.ravel().tolist())
    _set_polygon(annotation, tolerance, polygon, quality)


def _set_polygon(annotation: dict, tolerance: float, polygon: np.ndarray, quality: float) -> None:
    polygon = simplify(polygon, tolerance)
    annotation.update({'segmentation': [polygon.ravel().tolist()], QUALITY: round(quality, 3)})
    annotation.setdefault('area', shapely.Polygon(polygon).area)
    annotation.setdefault('iscrowd', 0)


def _write_review(outlined: list[tuple[Labels, dict]], folder: Path, overlays: int) -> int:
    outlined = sorted(outlined, key=lambda pair: pair[1][QUALITY])
    doubtful = [
        dict(
            quality=each[QUALITY],
            id=each.get('id'),
            category=labels.names[each['category_id']],
            image=str(labels.files[each['image_id']].path),
            bbox=each['bbox'],
        )
        for labels, each in outlined
        if each[QUALITY] < DOUBTFUL_BELOW
    ]
    write_text(
        folder / 'doubtful.json', '[\n' + ',\n'.join(json.dumps(row, ensure_ascii=False) for row in doubtful) + '\n]\n'
    )
    worst_first: dict[Any, tuple[Labels, Any]] = {}
    for labels, each in outlined:
        worst_first.setdefault((id(labels), each['image_id']), (labels, each['image_id']))
    for rank, (labels, image_id) in enumerate(progress(list(worst_first.values())[:overlays], 'overlays'), 1):
        shapes = [
            Shape(to_parts(segmentation_of(each)), f'{labels.names[each["category_id"]]} {each.get(QUALITY, "")}')
            for each in labels.by_image[image_id]
        ]
        file = labels.files[image_id]
        save(overlay(file.read(), shapes), folder / f'{rank:04}_{file.path.stem}.jpg')
    return len(doubtful)
