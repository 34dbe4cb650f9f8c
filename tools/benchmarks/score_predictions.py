"""What `predict` writes, beside the true masks: a detector's precision and recall, and any model's foreground IoU."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.apis import predict
from mmpolysnake.datasets.annotations import segmentation_of
from mmpolysnake.datasets.readers import read_split
from mmpolysnake.errors import one_line_errors
from mmpolysnake.segmentations import to_rle

MIN_IOU = 0.5


def count_matches(found: list[dict], truths: list[dict]) -> Counter:
    """For one image. As in COCO's AP, the better score chooses first, and what lies on a crowd does not count."""
    is_crowd = np.array([bool(each.get('iscrowd')) for each in truths], bool)
    counts, is_free = Counter(objects=int((~is_crowd).sum())), ~is_crowd
    for each in sorted(found, key=lambda each: -each['score']):
        ious = np.ravel(coco_mask.iou([each['code']], [true['code'] for true in truths], is_crowd.astype(np.uint8)))
        ious = ious * [true['category_id'] == each['category_id'] for true in truths]
        if (ious * is_free).max(initial=0) >= MIN_IOU:
            is_free[(ious * is_free).argmax()] = False
            counts['right'] += 1
        elif (ious * is_crowd).max(initial=0) < MIN_IOU:
            counts['wrong'] += 1
    return counts


def foreground_iou(found: list[dict], truths: list[dict]) -> float:
    if not (found and truths):
        return float(not (found or truths))
    ours, true = (coco_mask.merge([each['code'] for each in group]) for group in (found, truths))
    return float(coco_mask.iou([ours], [true], [0])[0, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model', type=Path)
    parser.add_argument('data', type=Path, help='labels with masks')
    parser.add_argument('--min-score', type=float, default=argparse.SUPPRESS, help='as for predict')
    parser.add_argument('--scale', help='as for predict')
    parser.add_argument('--keep-overlaps', action='store_true', help='as for predict')
    options = vars(parser.parse_args())
    keep_freed_memory()  # as the command does
    truth = read_split(options.pop('data'), 'val')
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'in').mkdir()
        for number, file in enumerate(truth.files.values()):
            Path(folder, 'in', f'{number:06}{file.path.suffix}').symlink_to(file.path.absolute())
        ours = predict(images=Path(folder, 'in'), out=Path(folder, 'out'), **options)
    counts, ious = Counter[str](), []
    for record, image_id in zip(ours.coco['images'], truth.files, strict=True):
        found, truths = (
            [
                each | dict(code=to_rle(segmentation_of(each), record['height'], record['width']))
                for each in group
                if segmentation_of(each)
            ]
            for group in (ours.by_image[record['id']], truth.by_image[image_id])
        )
        ious.append(foreground_iou(found, truths))
        counts += count_matches([each for each in found if 'score' in each], truths)
    row = {'foreground IoU': float(np.mean(ious))}
    if written := counts['right'] + counts['wrong']:
        row |= dict(precision=counts['right'] / written, recall=counts['right'] / counts['objects'])
    print(*(f'{name} {value:.3f}' for name, value in row.items()), sep=', ')


if __name__ == '__main__':
    with one_line_errors():
        main()
