"""Products in bytes, against those in float64."""

import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mmpolysnake import precision
from mmpolysnake.ops import short_sums
from mmpolysnake.ops.integer_product import IntegerConvolution, IntegerLinear, normalise_to_bytes, to_bytes


@pytest.fixture(autouse=True)
def bits(monkeypatch):
    monkeypatch.delenv(precision.FLOAT32_SWITCH)
    monkeypatch.setattr(short_sums, 'suit_this_cpu', lambda: False)  # these are oneDNN's tests
    torch.manual_seed(0)
    return precision.integer_bits(torch.device('cpu')) or pytest.skip('needs AVX2')


def half_step(rows):
    return (rows.amax(1).clamp(min=0) - rows.amin(1).clamp(max=0))[:, None] / 254 / 2


def values_of(rounded):
    steps, zeros = torch.from_numpy(rounded.scales).double().split(1, 1)
    return (rounded.rounded - zeros) * steps


@pytest.mark.parametrize('shape', [(1, 1, 1), (7, 33, 5), (261, 384, 96), (40, 1536, 384)])
@pytest.mark.parametrize('offset', [0, 5, -5])
def test_the_error_is_what_rounding_each_factor_explains(bits, shape, offset):
    count, inputs, outputs = shape
    rows = (torch.randn(count, inputs) + offset) * 10 ** (3 * torch.randn(count, 1))
    weight, bias = torch.randn(outputs, inputs) * 10 ** torch.randn(outputs, 1), torch.randn(outputs)
    expected = rows.double() @ weight.double().T + bias
    weight_error = weight.abs().amax(1) / (2**bits - 2)
    # The errors are independent, so their sum stays within five times the root of their squares.
    bound = 5 * (half_step(rows) * weight.norm(dim=1) + weight_error * rows.norm(dim=1, keepdim=True)) + 1e-6
    assert ((IntegerLinear(weight, bias, bits)(to_bytes(rows)) - expected).abs() <= bound).all()


@pytest.mark.parametrize('size', [(1, 1), (2, 9), (13, 8)])
@pytest.mark.parametrize('form', [(3, 1, 1, 1), (3, 2, 1, 1), (3, 1, 2, 2), (1, 2, 0, 1)])
def test_a_convolution_of_whole_steps_is_exact(bits, size, form):
    conv, most = nn.Conv2d(20, 7, *form), 2 ** (bits - 1) - 1
    weight, images = torch.randint(-most, most, conv.weight.shape), torch.randint(255, (3, *size, 20))
    weight[:, 0], images[..., 0] = most, 254
    weight, images = weight * torch.rand(7, 1, 1, 1), images * torch.tensor([1, 1e-3, 50]).view(3, 1, 1, 1)
    expected = F.conv2d(images.permute(0, 3, 1, 2).double(), weight.double(), conv.bias.double(), *form[1:])
    plus = 1000 * torch.randn(expected.shape).permute(0, 2, 3, 1)
    found = IntegerConvolution(weight, conv.bias, bits, like=conv)(to_bytes(images), plus)
    for image, wanted in zip(found, expected.permute(0, 2, 3, 1) + plus, strict=True):
        assert (image - wanted).abs().max() < 1e-5 * wanted.abs().max()


@pytest.mark.parametrize('width', [2, 37, 384])
def test_a_norm_on_the_way_is_torchs_to_half_a_step(width):
    norm, rows = nn.LayerNorm(width, 1e-3), (torch.randn(50, width) + 3) * 10 ** torch.randn(50, 1)
    nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)
    found = values_of(normalise_to_bytes(rows, norm))
    expected = norm.double()(rows.double())
    assert ((found - expected).abs() <= 1.01 * half_step(expected)).all()


def test_gelu_on_the_way_is_torchs_to_half_a_step(bits):
    # With one output, each value has a step of its own.
    rows = torch.cat([torch.linspace(-6, 6, 999), torch.tensor([-1e4, 1e4])])[:, None]
    found = values_of(IntegerLinear(torch.full((1, 1), 2.0), torch.ones(1), bits).gelu_to_bytes(to_bytes(rows)))
    torch.testing.assert_close(found, F.gelu(2 * rows.double() + 1), atol=3e-4, rtol=1e-4)


@pytest.mark.parametrize('instructions', ['AVX2', 'AVX512_CORE', 'ALL'])
def test_the_largest_products_do_not_overflow(instructions):
    script = """
import torch
from mmpolysnake.ops import short_sums
from mmpolysnake.ops.integer_product import IntegerConvolution, IntegerLinear, safe_bits, to_bytes
short_sums.suit_this_cpu = lambda: False
weight = torch.tensor([1.0, -1.0]).repeat(192)[:, None].repeat(1, 1536)
linear = IntegerLinear(weight, torch.zeros(384), safe_bits())
conv = IntegerConvolution(weight.view(384, 384, 2, 2), torch.zeros(384), safe_bits(), torch.nn.Conv2d(384, 384, 2))
for count in (1, 261):
    for found in (linear(to_bytes(torch.ones(count, 1536))), conv(to_bytes(torch.ones(count, 2, 2, 384)))[:, 0, 0]):
        torch.testing.assert_close(found, weight.sum(1).expand(count, -1))
"""
    subprocess.run([sys.executable, '-c', script], env=os.environ | {'ONEDNN_MAX_CPU_ISA': instructions}, check=True)


def test_a_row_does_not_depend_on_the_others(bits):
    bias, rows = torch.randn(20), torch.randn(10, 48)
    layer = IntegerLinear(torch.randn(20, 48), bias, bits)
    rows[5] *= 1e6
    rows[6], rows[7, 7], rows[8, 7] = 0, torch.nan, -torch.inf
    found = layer(to_bytes(rows))
    assert torch.equal(found[:5], layer(to_bytes(rows[:5]))) and torch.equal(found[6], bias)
    assert not found[7:9].isfinite().any()
