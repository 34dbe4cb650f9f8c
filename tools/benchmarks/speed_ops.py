"""The ops, forward and backward, beside dense torch."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import torch
import twins
from timing import DEVICE, compare
from torch import Tensor

from mmpolysnake import ops


def flowers(count: int, vertices: int) -> Tensor:
    """Wavy outlines that fill most of the unit square."""
    angles = torch.arange(vertices) * 2 * torch.pi / vertices
    radii = 0.4 + 0.08 * (torch.randint(2, 8, (count, 1)) * angles + 7 * torch.rand(count, 1)).cos()
    return (0.5 + radii[..., None] * torch.stack([angles.cos(), angles.sin()], 1)).to(DEVICE)


def _both_ways(op: Callable, polygons: Tensor, upstream: Tensor) -> None:
    torch.autograd.grad(op(polygons, upstream.shape[1:]), polygons, upstream)


def run(args: Namespace) -> None:
    torch.manual_seed(0)
    many = 8 if DEVICE == 'cuda' else 1
    for name, count, vertices, side in [
        ('soft_rasterize', 128 * many, 64, 64),
        ('soft_rasterize', 4, 64, 64),
        ('signed_distance', 64 * many, 64, 64),
        ('polygon_coverage', 32 * many, 64, 64),
        ('polygon_coverage', 16384 * many, 5, 8),
    ]:
        forms = {'ours': getattr(ops, name), 'dense torch': getattr(twins, name)}
        if DEVICE == 'cuda':
            forms['dense torch, compiled'] = torch.compile(forms['dense torch'], dynamic=False)
        inputs = (flowers(count, vertices) * side).requires_grad_(), torch.randn(count, side, side, device=DEVICE)
        jobs = {label: partial(_both_ways, op, *inputs) for label, op in forms.items()}
        compare(f'{name}: {count} polygons of {vertices} vertices, {side}x{side}', jobs, args.repeats)
