"""The published patch-polygon model beside the FCN baseline on the same HarDNet-85."""

from argparse import Namespace
from functools import partial
from typing import Any

import torch
from mmengine.optim import build_optim_wrapper
from timing import Job, compare_apart
from workloads import build, mask_batch

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.compat.cpu_training import adapt_config

PATCHES, FCN = 'patch_polygon/patch-polygon_hardnet85_cub.py', 'patch_polygon/fcn_hardnet85_cub.py'
# By name: the config, and whether it runs as in our segmentor and commands or as in MMSegmentation's.
MODELS = {'ours': (PATCHES, True), 'FCN': (FCN, False), 'FCN, tuned alike': (FCN, True)}


def _build(config: str, is_tuned: bool, decoder: str) -> tuple[Any, Any]:
    if is_tuned:
        keep_freed_memory()
    segmentor = 'PatchSegmentor' if is_tuned else 'EncoderDecoder'
    return build(config, {'model.type': segmentor, 'model.decode_head.decoder': decoder})


def _multiplications(config: str, decoder: str) -> float:
    """Billions of them, in the convolutions for one 256x256 image."""
    model, counts = _build(config, False, decoder)[0].eval(), []
    for conv in model.modules():
        if isinstance(conv, torch.nn.Conv2d):
            conv.register_forward_hook(lambda conv, _, maps: counts.append(maps.numel() * conv.weight[0].numel()))
    model.test_step(mask_batch(1, (256, 256)))
    return sum(counts) / 1e9


def training_step(config: str, is_tuned: bool, decoder: str, count: int, shape: tuple[int, int]) -> Job:
    model, cfg = _build(config, is_tuned, decoder)
    adapt_config(cfg)
    return partial(model.train_step, mask_batch(count, shape), build_optim_wrapper(model, cfg.optim_wrapper))


def inference(config: str, is_tuned: bool, decoder: str, count: int, shape: tuple[int, int]) -> Job:
    return partial(torch.no_grad()(_build(config, is_tuned, decoder)[0].eval().test_step), mask_batch(count, shape))


def run(args: Namespace) -> None:
    ours, fcn = (_multiplications(config, args.decoder) for config in (PATCHES, FCN))
    print(f'\nGMAC at 256x256: ours {ours:.1f}, FCN {fcn:.1f}')
    for make, count, shape in [
        (training_step, 4, (256, 256)),
        (training_step, 1, (1024, 2048)),
        (inference, 1, (256, 256)),
        (inference, 1, (1024, 2048)),
    ]:
        recipes = {name: (make, *model, args.decoder, count, shape) for name, model in MODELS.items()}
        compare_apart(f'Segmentor, {make.__name__}: {count} of {shape[0]}x{shape[1]}', recipes, args.repeats)
