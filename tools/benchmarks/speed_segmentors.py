"""The published patch-polygon model beside the FCN baseline on the same HarDNet-85."""

from argparse import Namespace
from functools import partial
from typing import Any

import torch
from mmengine.optim import build_optim_wrapper
from timing import InOwnProcess, Job, compare
from workloads import build, mask_batch

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.compat.cpu_training import adapt_config

CONFIGS = {'ours': 'patch_polygon/patch-polygon_hardnet85_cub.py', 'FCN': 'patch_polygon/fcn_hardnet85_cub.py'}


def _build(config: str, decoder: str) -> tuple[Any, Any]:
    return build(config, {'model.decode_head.decoder': decoder})


def _multiplications(config: str, decoder: str) -> float:
    """Billions of them, in the convolutions for one 256x256 image."""
    model, counts = _build(config, decoder)[0].eval(), []
    for conv in model.modules():
        if isinstance(conv, torch.nn.Conv2d):
            conv.register_forward_hook(lambda conv, _, maps: counts.append(maps.numel() * conv.weight[0].numel()))
    model.test_step(mask_batch(1, (256, 256)))
    return sum(counts) / 1e9


def training_step(config: str, decoder: str, count: int, shape: tuple[int, int]) -> Job:
    keep_freed_memory()  # as the commands that run either model do
    model, cfg = _build(config, decoder)
    adapt_config(cfg)
    return partial(model.train_step, mask_batch(count, shape), build_optim_wrapper(model, cfg.optim_wrapper))


def inference(config: str, decoder: str, count: int, shape: tuple[int, int]) -> Job:
    keep_freed_memory()
    return partial(torch.no_grad()(_build(config, decoder)[0].eval().test_step), mask_batch(count, shape))


def run(args: Namespace) -> None:
    counts = (f'{name} {_multiplications(config, args.decoder):.1f}' for name, config in CONFIGS.items())
    print('\nGMAC at 256x256:', *counts)
    for make, count, shape in [
        (training_step, 4, (256, 256)),
        (training_step, 1, (1024, 2048)),
        (inference, 1, (256, 256)),
        (inference, 1, (1024, 2048)),
    ]:
        jobs = {name: InOwnProcess(make, config, args.decoder, count, shape) for name, config in CONFIGS.items()}
        compare(f'Segmentor, {make.__name__}: {count} of {shape[0]}x{shape[1]}', jobs, args.repeats)
