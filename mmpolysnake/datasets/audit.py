"""What is wrong with a data set, and what is merely unusual."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..errors import InputError
from .annotations import corners, segmentation_of
from .box_conventions import other_convention
from .images import MAX_PIXELS
from .labels import Labels

MAX_OBJECTS_PER_IMAGE = 20_000
MAX_COORDINATE = 10**6  # pycocotools takes memory in proportion to an outline's length


def _are_numbers(values: Any) -> bool:
    try:
        return isinstance(values, list) and all(abs(float(value)) <= MAX_COORDINATE for value in values)
    except (OverflowError, TypeError, ValueError):
        return False


def _is_run_length_code(size: Any, counts: Any) -> bool:
    """pycocotools trusts the runs to add up to the size."""
    if not (isinstance(size, list) and len(size) == 2 and all(isinstance(side, int) and side > 0 for side in size)):
        return False
    if isinstance(counts, list):
        return all(isinstance(run, int) and run >= 0 for run in counts) and sum(counts) == size[0] * size[1]
    return isinstance(counts, str) and counts.isascii() and size[0] * size[1] <= MAX_PIXELS


def is_segmentation(value: Any) -> bool:
    if isinstance(value, dict):
        return not value.get('counts') or _is_run_length_code(value.get('size'), value['counts'])
    if not value or not isinstance(value, list):
        return not value
    parts = value if isinstance(value[0], list) else [value]
    return all(_are_numbers(part) and len(part) % 2 == 0 for part in parts)


def _faults(labels: Labels, annotation: dict) -> Iterator[str]:
    if annotation['image_id'] not in labels.files:
        yield f'names image {annotation["image_id"]!r}, which is not listed'
    if annotation['category_id'] not in labels.names:
        yield f'names category {annotation["category_id"]!r}, which is not listed'
    if not _are_numbers(annotation.get('bbox')) or len(annotation['bbox']) != 4:
        yield f'has bbox {annotation.get("bbox")!r}, which is not four numbers of pixels'
    if not is_segmentation(annotation.get('segmentation')):
        yield 'has a segmentation that is neither polygons nor a run-length code'
    elif isinstance(code := segmentation_of(annotation), dict):
        file = labels.files.get(annotation['image_id'])
        if file and file.size and tuple(code['size'][::-1]) != file.size:
            yield 'has a mask of {1}x{0}, but its image is {2}x{3}'.format(*code['size'], *file.size)


def _convention_errors(labels: Labels) -> list[str]:
    annotations = labels.coco['annotations']
    boxes = np.array([each['bbox'] for each in annotations], float).reshape(-1, 4)
    sizes = np.reshape([labels.files[each['image_id']].size or (np.inf, np.inf) for each in annotations], (-1, 2))
    if not (seeming := other_convention(boxes, sizes)):
        return []
    return [f'its boxes seem to be {seeming}; each has to be x, y, width, height in pixels, within its image']


def label_errors(labels: Labels) -> list[str]:
    """Faults in the labels themselves. The other checks assume that there are none."""
    errors = []
    for kind in ('images', 'categories', 'annotations'):
        counts = Counter(record['id'] for record in labels.coco[kind] if record.get('id') is not None)
        errors += [f'duplicate id {key!r}: {count} {kind} have it' for key, count in counts.items() if count > 1]
    for position, annotation in enumerate(labels.coco['annotations'], 1):
        name = f'annotation {annotation["id"]!r}' if 'id' in annotation else f'annotation number {position}'
        errors += [f'{name} {fault}' for fault in _faults(labels, annotation)]
    for image_id, annotations in labels.by_image.items():
        if len(annotations) > MAX_OBJECTS_PER_IMAGE:
            errors.append(f'image {image_id!r} has {len(annotations)} objects; the limit is {MAX_OBJECTS_PER_IMAGE}')
    return [f'{labels.source}: {error}' for error in errors or _convention_errors(labels)]


def without_faulty_objects(labels: Labels) -> Labels:
    sound = [each for each in labels.coco['annotations'] if not any(_faults(labels, each))]
    return Labels(labels.source, labels.coco | dict(annotations=sound), labels.files)


def errors_from[T](check: Callable[[T], object], items: Iterable[T]) -> dict[T, str]:
    """What ``check`` refuses, by item. Decoders release the interpreter, so it runs on a few threads."""

    def error_of(item: T) -> tuple[T, str | None]:
        try:
            check(item)
        except InputError as error:
            return item, str(error)
        return item, None

    with ThreadPoolExecutor(4) as pool:
        return {item: error for item, error in pool.map(error_of, items) if error}


def bad_images(labels: Labels) -> dict[Any, str]:
    """Decode every image. By id, what is wrong with each that is missing, damaged, or at odds with its labels."""

    def check(image_id: Any) -> None:
        file = labels.files[image_id]
        width, height = file.verify()
        if file.size and sorted(file.size) != sorted((width, height)):
            # Either the image was resized after labelling, or the stated size is wrong. Only the first is safe.
            for annotation in labels.by_image[image_id]:
                if any(far > 1.1 * side for far, side in zip(corners(annotation)[2:], file.size)):
                    stated = f'{file.size[0]}x{file.size[1]}'
                    raise InputError(
                        f'{file.path} is {width}x{height}, but its labels say {stated} and yet reach beyond that'
                    )

    return errors_from(check, labels.files)


def image_errors(labels: Labels) -> list[str]:
    return list(bad_images(labels).values())


def class_errors(training_classes: Iterable[str], labels: Labels) -> list[str]:
    strangers = {labels.names[each['category_id']] for each in labels.coco['annotations']} - set(training_classes)
    return [f'{labels.source}: class {name!r} is not in the training set' for name in sorted(strangers)]


def refuse(errors: list[str]) -> None:
    """Raise one error that names them all."""
    if errors:
        raise InputError(errors[0] if len(errors) == 1 else f'{len(errors)} problems: ' + '; '.join(errors))


def has_area(box: Sequence[float], size: Sequence[int]) -> bool:
    """Whether at least a pixel's width and height of a box is inside an image of this (width, height)."""
    return all(min(box[axis + 2], size[axis]) - max(box[axis], 0) >= 1 for axis in (0, 1))


def summary(labels: Labels, unreadable: Container = ()) -> str:
    """The totals, and counts of the things that are handled but worth knowing."""
    counts: Counter = Counter()
    for image_id, file in labels.files.items():
        if image_id in unreadable and not file.size:
            continue
        size = file.frame_size()
        counts['images with no objects'] += not labels.by_image[image_id]
        counts['images under 32 px a side'] += min(size) < 32
        for annotation in labels.by_image[image_id]:
            box = corners(annotation)
            if labels.outline_of(annotation):
                counts['objects with a mask or polygon'] += 1
            elif labels.rotated_box_of(annotation) is not None:
                counts['rotated boxes'] += 1
            elif segmentation_of(annotation):
                counts['segmentations that only repeat their box (taken as boxes)'] += 1
            counts['crowds (not trained on)'] += bool(annotation.get('iscrowd'))
            if not has_area(box, size):
                counts['boxes of zero size or outside their image (not trained on)'] += 1
            elif min(box) < -0.01 or box[2] > size[0] + 0.01 or box[3] > size[1] + 0.01:
                counts['boxes partly outside their image (clipped)'] += 1
    others = (record.get('labelme', {}).get('shapes', ()) for record in labels.coco['images'])
    counts['points and lines (not objects)'] = sum(map(len, others))
    head = f'{len(labels.files)} images, {len(labels.coco["annotations"])} objects, {len(labels.classes)} classes'
    return '\n'.join([f'{labels.source}: {head}', *(f'  {what}: {count}' for what, count in (+counts).items())])
