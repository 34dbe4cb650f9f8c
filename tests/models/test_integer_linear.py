"""Products in bytes, against those in float64."""

import copy
import os
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn

from mmpolysnake import precision
from mmpolysnake.models.integer_linear import use_integers
from mmpolysnake.ops.integer_product import IntegerWeights

CPU = torch.device('cpu')


@pytest.fixture(autouse=True)
def bits(monkeypatch):
    monkeypatch.delenv(precision.FLOAT32_SWITCH)
    torch.manual_seed(0)
    return precision.integer_bits(CPU) or pytest.skip('needs AVX2')


def frozen_layer():
    layer = nn.Linear(48, 20).requires_grad_(False)
    use_integers(layer)
    return layer


def plain(layer, inputs):
    return nn.functional.linear(inputs, layer.weight, layer.bias)


@pytest.mark.parametrize('shape', [(1, 1, 1), (7, 33, 5), (261, 384, 96), (40, 1536, 384)])
@pytest.mark.parametrize('offset', [0, 5, -5])
def test_the_error_is_what_rounding_each_factor_explains(bits, shape, offset):
    count, inputs, outputs = shape
    rows = (torch.randn(count, inputs) + offset) * 10 ** (3 * torch.randn(count, 1))
    weight, bias = torch.randn(outputs, inputs) * 10 ** torch.randn(outputs, 1), torch.randn(outputs)
    expected = rows.double() @ weight.double().T + bias
    row_error = (rows.amax(1).clamp(min=0) - rows.amin(1).clamp(max=0))[:, None] / 254 / 2
    weight_error = weight.abs().amax(1) / (2**bits - 2)
    # The errors are independent, so their sum stays within five times the root of their squares.
    bound = 5 * (row_error * weight.norm(dim=1) + weight_error * rows.norm(dim=1, keepdim=True)) + 1e-6
    assert ((IntegerWeights(weight, bits).apply(rows, bias) - expected).abs() <= bound).all()


@pytest.mark.parametrize('instructions', ['AVX2', 'AVX512_CORE', 'ALL'])
def test_the_largest_products_do_not_overflow(instructions):
    script = """
import torch
from mmpolysnake.ops.integer_product import IntegerWeights, safe_bits
weight = torch.tensor([1.0, -1.0]).repeat(192)[:, None].repeat(1, 1536)
for count in (1, 261):
    found = IntegerWeights(weight, safe_bits()).apply(torch.ones(count, 1536), torch.zeros(384))
    torch.testing.assert_close(found, weight.sum(1).expand(count, -1))
"""
    subprocess.run([sys.executable, '-c', script], env=os.environ | {'ONEDNN_MAX_CPU_ISA': instructions}, check=True)


def test_a_row_does_not_depend_on_the_others():
    layer, inputs = frozen_layer(), torch.randn(2, 5, 48)
    inputs[1, 0] *= 1e6
    inputs[1, 1], inputs[1, 2, 7], inputs[1, 3, 7] = 0, torch.nan, -torch.inf
    found = layer(inputs)
    assert torch.equal(found[0], layer(inputs[0])) and torch.equal(found[1, 1], layer.bias)
    assert not found[1, 2:4].isfinite().any()


def test_new_weights_are_rounded_anew():
    layer, other, inputs = frozen_layer(), frozen_layer(), torch.randn(5, 48)
    before = layer(inputs)
    layer.load_state_dict(other.state_dict())
    assert torch.equal(layer(inputs), other(inputs)) and not torch.equal(layer(inputs), before)


def test_a_used_layer_is_stored_in_full_precision():
    layer, inputs = frozen_layer(), torch.randn(5, 48)
    weight, found = layer.weight.clone(), layer(inputs)
    assert 0 < (found - plain(layer, inputs)).abs().max() < 0.05
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert list(twin.state_dict()) == ['weight', 'bias'] and torch.equal(twin.weight, weight)
        assert torch.equal(twin(inputs), found)


@pytest.mark.parametrize('reason', ['weight', 'bias', 'inputs', 'switch'])
def test_nothing_is_rounded_for_a_gradient_or_in_float32(monkeypatch, reason):
    layer, inputs = frozen_layer(), torch.randn(5, 48)
    if reason == 'switch':
        monkeypatch.setenv(precision.FLOAT32_SWITCH, '1')
    else:
        getattr(layer, reason, inputs).requires_grad_()
    assert torch.equal(layer(inputs), plain(layer, inputs))


def test_a_gpu_is_not_switched():
    assert precision.describe_precision(torch.device('cuda')) == 'float32' != precision.describe_precision(CPU)
