"""Patch polygons beside a U-Net decoder: the same backbone, data and training time."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, init_default_scope
from timing import seconds
from workloads import mask_batch

from mmpolysnake import config_path
from mmpolysnake.apis import fit, writers
from mmpolysnake.apis.writers.common import pages
from mmpolysnake.compat.cpu_training import adapt_config
from mmpolysnake.datasets.readers import read_splits
from mmpolysnake.errors import one_line_errors

RECIPES = dict(default='patch-polygon_r18_small', published='ablations/small_published', unet='ablations/small_unet')


def as_mask_folder(data: Path, folder: Path) -> Path:
    """A mask folder as it is; a COCO file drawn into a new one."""
    if data.is_file():
        writers.write(splits := read_splits(data), folder, 'png')
        for page in pages(splits):
            page.copy_image(folder / 'images')
    return folder if data.is_file() else data


def time_recipes(paths: list[str]) -> np.ndarray:
    """For each recipe, the seconds of a training step and of the head's inference on a 512x512 image."""
    init_default_scope('mmseg')
    steps, heads = [], []
    for cfg in map(Config.fromfile, paths):
        adapt_config(cfg)
        model, size = MODELS.build(cfg.model).to(get_device()), cfg.train_pipeline[2].size
        batch = mask_batch(cfg.train_dataloader.batch_size, (size, size))
        steps.append(partial(model.train_step, batch, build_optim_wrapper(model, cfg.optim_wrapper)))
        model = MODELS.build(cfg.model).to(get_device()).eval().requires_grad_(False)
        heads.append(partial(model.decode_head, model.extract_feat(torch.randn(1, 3, 512, 512).to(get_device()))))
    return np.median([seconds(*jobs, repeats=8)[:, 1:] for jobs in (steps, heads)], 2).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('train', type=Path, help='a folder with images/ and masks/, or a COCO file')
    parser.add_argument('val', type=Path, help='the same')
    parser.add_argument('--out', type=Path, required=True, help='a folder; runs that are there are replaced')
    parser.add_argument('--iters', type=int, required=True, help="the first recipe's; the others get as much time")
    parser.add_argument('--recipes', nargs='+', choices=RECIPES, default=list(RECIPES))
    parser.add_argument('--seeds', type=int, nargs='+', default=[0])
    parser.add_argument('--zoom', type=float, help='the scale at which the networks see the images')
    args = parser.parse_args()
    train, val = as_mask_folder(args.train, args.out / 'train'), as_mask_folder(args.val, args.out / 'val')
    keys = 'train_dataloader.dataset.pipeline.2.zoom', 'val_dataloader.dataset.pipeline.1.scale_factor'
    options = dict.fromkeys(keys, args.zoom) if args.zoom else {}
    paths = [config_path(f'patch_polygon/{RECIPES[name]}.py') for name in args.recipes]
    times = time_recipes(paths)
    for seed in args.seeds:
        for name, path, (step, head) in zip(args.recipes, paths, times):
            iters, out = round(args.iters * times[0, 0] / step), args.out / name
            metrics = fit(train, out, val, iters, seed=seed, overwrite=True, recipe=path, cfg_options=options)
            scores = (f'{key.split("/")[1]} {value:.4f}' for key, value in metrics.items())
            print(
                f'seed {seed}', name, f'{iters} iterations', f'head {1000 * head:.0f} ms', *scores, sep=', ', flush=True
            )


if __name__ == '__main__':
    with one_line_errors():
        main()
