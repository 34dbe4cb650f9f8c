"""``mmpolysnake check``: what is in a data set, and what is wrong with it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from PIL.Image import Image

from ..datasets import audit
from ..datasets.annotations import corners, segmentation_of
from ..datasets.labels import Labels
from ..datasets.mask_folder import MaskFolder, code_of, is_mask_folder, read_mask_splits
from ..datasets.masks import describe
from ..datasets.readers import read_splits
from ..errors import InputError
from ..geometry import box_corners
from ..segmentations import to_parts, trace
from ..visualization.overlays import Shape, contact_sheet, overlay, save
from .outputs import require_free

SHEET_IMAGES, SHEET_SIDE = 16, 384


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        verdict = [f'problem: {problem}' for problem in self.problems] or ['no problems found']
        return '\n'.join(self.lines + verdict)


def check(
    data: str | Path,
    out: str | Path | None = None,
    images: str | Path | None = None,
    exif: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Count classes and box sizes, find every problem, and draw a contact sheet.

    Args:
        data: A label file or a data set's folder.
        out: The sheet's file. The default is the first free ``contact_sheet[_N].jpg`` in the current folder.
        images: The folder of the images, if they cannot be found from ``data``.
        exif: 'apply' or 'ignore', for images whose size does not tell whether the labels follow their rotation.
        overwrite: Write even if ``out`` exists.
    """
    candidates = (Path(f'contact_sheet{f"_{number}" if number > 1 else ""}.jpg') for number in count(1))
    sheet = Path(out) if out else next(path for path in candidates if not path.exists())
    if sheet.suffix.lower() not in ('.jpg', '.jpeg', '.png'):
        raise InputError(f'the contact sheet {sheet} must be a .jpg or a .png')
    require_free(sheet, overwrite, is_folder=False)
    report = Report()
    drawings = _check_masks(data, exif, report) if is_mask_folder(data) else _check_labels(data, images, exif, report)
    if drawings:
        chosen = np.unique(np.linspace(0, len(drawings) - 1, SHEET_IMAGES).astype(int))
        save(contact_sheet([drawings[index]() for index in chosen]), sheet)
        report.lines.append(f'contact sheet: {sheet}')
    return report


def _check_masks(data: str | Path, exif: str | None, report: Report) -> list[Callable[[], Image]]:
    splits = read_mask_splits(data).values()
    report.lines += [f'{each.source}: {len(each.pairs)} masks' for each in splits]
    report.problems += [error for each in splits for error in each.errors(exif)]
    if report.problems:
        return []
    code = code_of(*splits)
    report.lines.append(describe(code))

    def draw(folder: MaskFolder, image: Path, mask: Path) -> Image:
        labels = code.read(mask)
        shapes = [Shape(trace(labels == label), name) for label, name in enumerate(code.classes) if label]
        return overlay(folder.image_file(image, mask, exif).read(), shapes, SHEET_SIDE)

    return [partial(draw, each, *pair) for each in splits for pair in each.pairs]


def _check_labels(
    data: str | Path, images: str | Path | None, exif: str | None, report: Report
) -> list[Callable[[], Image]]:
    splits, drawings = read_splits(data, images, exif), list[Callable[[], Image]]()
    for split, labels in splits.items():
        label_errors = audit.label_errors(labels)
        report.problems += label_errors
        labels = audit.without_faulty_objects(labels) if label_errors else labels
        bad_images = audit.bad_images(labels)
        report.problems += bad_images.values()
        if split != 'train' and 'train' in splits:
            report.problems += audit.class_errors(splits['train'].classes, labels)
        report.lines += [
            (f'{split}: ' if len(splits) > 1 else '') + audit.summary(labels, bad_images),
            *_statistics(labels),
        ]
        drawings += [partial(_draw, labels, image_id) for image_id in labels.files if image_id not in bad_images]
    return drawings


def _statistics(labels: Labels) -> list[str]:
    annotations = labels.coco['annotations']
    counts = Counter(labels.names[each['category_id']] for each in annotations)
    lines = [f'  class {name!r} (id {key}): {counts[name]}' for name, key in labels.classes.items()]
    if annotations:
        boxes = np.array([corners(each) for each in annotations])
        sides = np.percentile((boxes[:, 2:] - boxes[:, :2]).max(1), [0, 10, 50, 90, 100])
        lines.append(
            '  longer box side in px: least {:.0f}, 10% {:.0f}, median {:.0f}, 90% {:.0f}, most {:.0f}'.format(*sides)
        )
    return lines


def _draw(labels: Labels, image_id: object) -> Image:
    def lines(annotation: dict) -> list[np.ndarray]:
        if (rotated := labels.rotated_box_of(annotation)) is not None:
            return [rotated]
        return [box_corners(corners(annotation)), *to_parts(segmentation_of(annotation) or [])]

    shapes = [Shape(lines(each), labels.names[each['category_id']]) for each in labels.by_image[image_id]]
    return overlay(labels.files[image_id].read(), shapes, SHEET_SIDE)
