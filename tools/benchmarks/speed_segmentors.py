"""The published patch-polygon model beside the FCN baseline on the same HarDNet-85."""

from argparse import Namespace
from functools import partial

import torch
from mmengine.optim import build_optim_wrapper
from timing import compare
from workloads import build, mask_batch

from mmpolysnake.compat.cpu_training import adapt_config

CONFIGS = {'ours': 'patch_polygon/patch-polygon_hardnet85_cub.py', 'FCN': 'patch_polygon/fcn_hardnet85_cub.py'}


def _multiplications(config: str, options: dict) -> float:
    """Billions of them, in the convolutions for one 256x256 image."""
    model, counts = build(config, options)[0].eval(), []
    for conv in model.modules():
        if isinstance(conv, torch.nn.Conv2d):
            conv.register_forward_hook(lambda conv, _, maps: counts.append(maps.numel() * conv.weight[0].numel()))
    model.test_step(mask_batch(1, (256, 256)))
    return sum(counts) / 1e9


def run(args: Namespace) -> None:
    options = {'model.decode_head.decoder': args.decoder}
    print('\nGMAC at 256x256:', *(f'{name} {_multiplications(each, options):.1f}' for name, each in CONFIGS.items()))
    for count, shape in [(4, (256, 256)), (1, (1024, 2048))]:
        steps, predictions = {}, {}
        for name, config in CONFIGS.items():
            model, cfg = build(config, options)
            adapt_config(cfg)
            steps[name] = partial(
                model.train_step, mask_batch(count, shape), build_optim_wrapper(model, cfg.optim_wrapper)
            )
            predictions[name] = partial(
                torch.no_grad()(build(config, options)[0].eval().test_step), mask_batch(1, shape)
            )
        compare(f'Segmentor, training step: {count} of {shape[0]}x{shape[1]}', steps, args.repeats)
        compare(f'Segmentor, inference: {shape[0]}x{shape[1]}', predictions, args.repeats)
