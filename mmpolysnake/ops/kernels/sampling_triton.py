"""Sampling kernels for CUDA. A program is all the samples of one query and head."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _samples_of_program(
    rows: tl.tensor,
    fractions: tl.tensor,
    weights: tl.tensor,
    heads: int,
    count: int,
    width: int,
    SAMPLES: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> tuple:
    """On a grid of samples by channels: the offsets of the samples, sums and left cells, the masks, and the factors."""
    task = tl.program_id(0).to(tl.int64)
    point = tl.arange(0, SAMPLES)[:, None]
    channel = tl.arange(0, CHANNELS)[None, :]
    sample = task * count + point
    is_sample = point < count
    top = tl.load(rows + 2 * sample, mask=is_sample, other=0).to(tl.int64)
    bottom = tl.load(rows + 2 * sample + 1, mask=is_sample, other=0).to(tl.int64)
    return (
        sample,
        task * width + channel,
        (top * heads + task % heads) * width + channel,
        (bottom * heads + task % heads) * width + channel,
        is_sample,
        channel < width,
        tl.load(fractions + 2 * sample, mask=is_sample, other=0.0),
        tl.load(fractions + 2 * sample + 1, mask=is_sample, other=0.0),
        tl.load(weights + sample, mask=is_sample, other=0.0),
    )


@triton.jit
def _along_row(left_cell: tl.tensor, step: int, right: tl.tensor, mask: tl.tensor) -> tuple:
    """The value between a cell and the next, and their difference."""
    first = tl.load(left_cell, mask=mask, other=0.0)
    across = tl.load(left_cell + step, mask=mask, other=0.0) - first
    return first + right * across, across


@triton.jit
def forward_kernel(
    values: tl.tensor,
    rows: tl.tensor,
    fractions: tl.tensor,
    weights: tl.tensor,
    sums: tl.tensor,
    heads: int,
    count: int,
    width: int,
    SAMPLES: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    _, total, top, bottom, is_sample, is_channel, right, down, weight = _samples_of_program(
        rows, fractions, weights, heads, count, width, SAMPLES, CHANNELS
    )
    on_top, _ = _along_row(values + top, heads * width, right, is_sample & is_channel)
    on_bottom, _ = _along_row(values + bottom, heads * width, right, is_sample & is_channel)
    tl.store(sums + total, tl.sum(weight * (on_top + down * (on_bottom - on_top)), 0)[None, :], mask=is_channel)


@triton.jit
def backward_kernel(
    values: tl.tensor,
    rows: tl.tensor,
    fractions: tl.tensor,
    weights: tl.tensor,
    upstream: tl.tensor,
    values_grad: tl.tensor,
    fractions_grad: tl.tensor,
    weights_grad: tl.tensor,
    heads: int,
    count: int,
    width: int,
    SAMPLES: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    sample, total, top, bottom, is_sample, is_channel, right, down, weight = _samples_of_program(
        rows, fractions, weights, heads, count, width, SAMPLES, CHANNELS
    )
    mask = is_sample & is_channel
    step = heads * width
    on_top, across_top = _along_row(values + top, step, right, mask)
    on_bottom, across_bottom = _along_row(values + bottom, step, right, mask)
    pull = tl.load(upstream + total, mask=is_channel, other=0.0)
    lower = pull * weight * down
    upper = pull * weight - lower
    tl.atomic_add(values_grad + top, upper * (1.0 - right), mask=mask, sem='relaxed')
    tl.atomic_add(values_grad + top + step, upper * right, mask=mask, sem='relaxed')
    tl.atomic_add(values_grad + bottom, lower * (1.0 - right), mask=mask, sem='relaxed')
    tl.atomic_add(values_grad + bottom + step, lower * right, mask=mask, sem='relaxed')
    fall = on_bottom - on_top
    tl.store(weights_grad + sample, tl.sum(pull * (on_top + down * fall), 1)[:, None], mask=is_sample)
    tl.store(
        fractions_grad + 2 * sample, tl.sum(upper * across_top + lower * across_bottom, 1)[:, None], mask=is_sample
    )
    tl.store(fractions_grad + 2 * sample + 1, weight * tl.sum(pull * fall, 1)[:, None], mask=is_sample)


def _launch(kernel: triton.JITFunction, tensors: tuple[Tensor, ...]) -> None:
    (_, heads, width), (queries, _, count, _) = tensors[0].shape, tensors[1].shape
    blocks = triton.next_power_of_2(count), triton.next_power_of_2(width)
    with torch.cuda.device_of(tensors[0]):
        kernel[(queries * heads,)](*tensors, heads, count, width, *blocks)


def forward(*tensors: Tensor) -> None:
    _launch(forward_kernel, tensors)


def backward(*tensors: Tensor) -> None:
    _launch(backward_kernel, tensors)
