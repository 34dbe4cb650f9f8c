"""A trained model's IoU and time for given boxes, with other test settings if you like. Nothing is trained."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely
import torch
from mmengine.config import Config

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import TrainedModel, load_model
from mmpolysnake.cli import parse_setting
from mmpolysnake.datasets.annotations import corners, segmentation_of
from mmpolysnake.datasets.images import ImageFile
from mmpolysnake.datasets.labels import Labels
from mmpolysnake.datasets.readers import read_split
from mmpolysnake.engine.checkpoint import read_checkpoint
from mmpolysnake.errors import InputError, one_line_errors
from mmpolysnake.evaluation.given_boxes import mask_iou
from mmpolysnake.geometry import valid_outline, visible_box

SIZES = {'under 32 px': (0, 32), '32 to 64 px': (32, 64), 'from 64 px': (64, np.inf)}  # by the box's shorter side


def load_with(path: Path, settings: dict) -> TrainedModel:
    checkpoint = read_checkpoint(path)
    config = Config(checkpoint['meta']['plain_config'])
    config.merge_from_dict(settings)
    checkpoint['meta']['plain_config'] = config.to_dict()
    with tempfile.TemporaryDirectory() as folder:
        torch.save(checkpoint, changed := Path(folder, path.name))
        return load_model(changed)


def boxes_and_classes(file: ImageFile, annotations: list[dict]) -> tuple[np.ndarray, list]:
    shape = file.frame_size()[::-1]
    boxes = np.array([visible_box(corners(each), shape) for each in annotations])
    return boxes, [each['category_id'] for each in annotations]


def score(model: TrainedModel, labels: Labels, every: int, keep_overlaps: bool) -> dict[str, float]:
    images, truths = [], []
    for key, file in list(labels.files.items())[::every]:
        shape = file.frame_size()[::-1]
        if masked := [each for each in labels.by_image[key] if segmentation_of(each) and not each.get('iscrowd')]:
            boxes, classes = boxes_and_classes(file, masked)
            images.append((file, boxes, None if keep_overlaps else classes))
            truths += [(segmentation_of(each), shape) for each in masked]
    if not truths:
        raise InputError('these images have no object with a mask')
    outline_boxes(model, [(images[0][0].read(), *images[0][1:])])  # compiles kernels and rounds weights
    with patch('mmpolysnake.apis.inference.valid_outline', wraps=valid_outline) as repair:
        start = time.perf_counter()
        found = outline_boxes(model, ((file.read(), boxes, classes) for file, boxes, classes in images))
        row = {'objects': len(truths), 'ms a box': 1000 * (time.perf_counter() - start) / len(truths)}
    row['tangled before repair'] = 1 - shapely.is_valid(shapely.polygons([c.args[0] for c in repair.mock_calls])).mean()
    ious = np.array([mask_iou([polygon], *truth) for polygon, truth in zip(found.polygons, truths)])
    sides = np.concatenate([(boxes[:, 2:] - boxes[:, :2]).min(1) for _, boxes, _ in images])
    groups = {name: ious[(low <= sides) & (sides < high)] for name, (low, high) in SIZES.items()}
    return row | {name: group.mean() for name, group in ({'IoU': ious} | groups).items() if len(group)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model', type=Path)
    parser.add_argument('data', type=Path, help='labels with masks; to choose settings, the training ones')
    parser.add_argument('--every', type=int, default=1, help='take one image in so many')
    parser.add_argument('--keep-overlaps', action='store_true', help='as for annotate')
    parser.add_argument('--cfg-options', nargs='+', type=parse_setting, default=[], metavar='KEY=VALUE')
    args = parser.parse_args()
    keep_freed_memory()  # as the command does
    model = load_with(args.model, dict(args.cfg_options))
    row = score(model, read_split(args.data, 'train'), args.every, args.keep_overlaps)
    print(*(f'{name} {value:.4g}' for name, value in row.items()), sep=', ')


if __name__ == '__main__':
    with one_line_errors():
        main()
