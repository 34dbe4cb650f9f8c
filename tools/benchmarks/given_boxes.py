"""Accuracy from boxes: `fit` without the training masks, then `annotate` the validation boxes, and score both."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from scipy.stats import spearmanr

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.apis import annotate, fit
from mmpolysnake.cli import parse_setting
from mmpolysnake.datasets.annotations import corners
from mmpolysnake.datasets.readers import read_split
from mmpolysnake.errors import one_line_errors
from mmpolysnake.evaluation.given_boxes import mask_iou
from mmpolysnake.files import write_text
from mmpolysnake.geometry import inscribed_ellipse


def write_copy(source: Path, path: Path, mask_share: float = 0.0, min_side: float | None = None) -> Path:
    """The labels with masks on a random share of the objects. ``min_side`` drops smaller objects, and crowds."""
    labels = read_split(source, 'train')
    images = [each | dict(file_name=str(labels.files[each['id']].path.absolute())) for each in labels.coco['images']]
    objects = labels.coco['annotations']
    if min_side is not None:
        objects = [each for each in objects if not each.get('iscrowd') and min(each['bbox'][2:]) >= min_side]
    for index in np.random.default_rng(0).permutation(len(objects))[round(mask_share * len(objects)) :]:
        objects[index].pop('segmentation', None)
    write_text(path, json.dumps(labels.coco | dict(images=images, annotations=objects)))
    return path


def score(model: Path, val: Path, min_side: float, keep_overlaps: bool) -> dict[str, float]:
    out, truth = model.with_name('polygons.json'), read_split(val, 'val')
    boxes = write_copy(val, model.with_name('val_boxes.json'), 0, min_side)
    [found] = annotate(model, boxes, out, overwrite=True, keep_overlaps=keep_overlaps).values()
    masks, rows = {each['id']: each['segmentation'] for each in truth.coco['annotations']}, []
    for each in found.coco['annotations']:
        shape = truth.files[each['image_id']].frame_size()[::-1]
        ious = [
            mask_iou(ours, masks[each['id']], shape)
            for ours in (each['segmentation'], [inscribed_ellipse(corners(each))])
        ]
        rows.append([*ious, each['polygon_quality']])
    iou, ellipse, quality = np.transpose(rows)
    return dict(
        IoU=iou.mean(), ellipse_IoU=ellipse.mean(), quality_spearman=spearmanr(iou, quality)[0], objects=len(iou)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('train', type=Path, help='a COCO file')
    parser.add_argument('val', type=Path, help='a COCO file with masks')
    parser.add_argument('--out', type=Path, required=True, help='a folder; a run that is there is resumed')
    parser.add_argument('--seeds', type=int, nargs='+', default=[0])
    parser.add_argument('--mask-share', type=float, default=0.0, help='the share of training objects that keep a mask')
    parser.add_argument('--min-side', type=float, default=0.0, help='score only boxes with both sides this long')
    parser.add_argument('--only', choices=['AP', 'IoU'], help='skip the other measure')
    parser.add_argument('--keep-overlaps', action='store_true', help='as for annotate')
    parser.add_argument('--recipe', help="a config in place of fit's default")
    parser.add_argument('--iters', type=int)
    parser.add_argument('--cfg-options', nargs='+', type=parse_setting, default=[], metavar='KEY=VALUE')
    args = parser.parse_args()
    keep_freed_memory()  # as the command does
    for seed in args.seeds:
        out, start = args.out / f'seed{seed}', time.perf_counter()
        train, val = (
            write_copy(args.train, args.out / 'train.json', args.mask_share),
            None if args.only == 'IoU' else args.val,
        )
        metrics = fit(
            train, out, val, args.iters, resume=True, seed=seed, recipe=args.recipe, cfg_options=dict(args.cfg_options)
        )
        row = dict(seed=seed, threads=torch.get_num_threads(), fit_minutes=(time.perf_counter() - start) / 60)
        row |= {
            name: 100 * metrics[key]
            for name, key in [('box_AP', 'coco/bbox_mAP'), ('mask_AP', 'coco/segm_mAP')]
            if key in metrics
        }
        row |= {} if args.only == 'AP' else score(out / 'model.pth', args.val, args.min_side, args.keep_overlaps)
        print(*(f'{name} {value:.4g}' for name, value in row.items()), sep=', ', flush=True)


if __name__ == '__main__':
    with one_line_errors():
        main()
