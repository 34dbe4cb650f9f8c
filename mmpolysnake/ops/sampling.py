"""Weighted sums of bilinear samples: the core of deformable attention."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .dispatch import load_kernels


class _SumOfSamples(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Tensor, fractions: Tensor, weights: Tensor) -> Tensor:
        ctx.kernels = load_kernels('sampling', values.device)
        sums = values.new_empty(len(rows), *values.shape[1:])
        ctx.kernels.forward(values, rows, fractions, weights, sums)
        ctx.save_for_backward(values, rows, fractions, weights)
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        values, _, fractions, weights = inputs = ctx.saved_tensors
        grads = torch.zeros_like(values), torch.empty_like(fractions), torch.empty_like(weights)
        ctx.kernels.backward(*inputs, upstream.contiguous(), *grads)
        return grads[0], None, grads[1], grads[2]


def sum_of_samples(values: Tensor, rows: Tensor, fractions: Tensor, weights: Tensor) -> Tensor:
    """For each query and head, the weighted sum of S bilinear samples. The rows are trusted, so this op is not public.

    Args:
        values: (R, heads, D), the cells that are read.
        rows: (Q, heads, S, 2) int32: each sample's upper left and lower left cell. The right ones follow them.
        fractions: (Q, heads, S, 2): how far right and how far down it lies between those.
        weights: (Q, heads, S).

    Returns:
        (Q, heads, D).
    """
    return _SumOfSamples.apply(*(each.contiguous() for each in (values, rows, fractions, weights)))
