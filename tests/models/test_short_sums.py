"""Products that add up in 16 bits, against those in float64."""

import os

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import python
from torch import nn

from mmpolysnake.ops import short_sums
from mmpolysnake.ops.integer_product import IntegerConvolution, IntegerLinear, to_bytes
from mmpolysnake.ops.onednn_product import Form, OneDnnProduct
from mmpolysnake.ops.short_sums import MAX_WIDENING, ShortSums


@pytest.fixture(autouse=True)
def on_any_cpu_with_avx2(monkeypatch):
    if 'avx2' not in short_sums.load_kernels('product', torch.device('cpu')).features():
        pytest.skip('needs AVX2')
    monkeypatch.setattr(short_sums, 'suit_this_cpu', lambda: True)
    monkeypatch.setattr(short_sums, 'MAX_WIDENING', 100)
    torch.manual_seed(0)


@pytest.mark.parametrize('cores', [1, 3])
@pytest.mark.parametrize('shape', [(0, 64, 16), (1, 64, 16), (7, 192, 48), (97, 384, 32), (203, 1536, 80)])
def test_a_product_is_exact(with_cores, cores, shape):
    count, inputs, outputs = shape
    weights, steps = torch.randint(-22, 23, (outputs, inputs)), 2.0 ** torch.randint(-5, 5, (outputs,))
    zeros = torch.randint(45, 211, (count,))
    centred = torch.randint(-45, 46, (count, inputs))
    with_cores(cores)
    found = ShortSums(weights, steps, None)((centred + zeros[:, None]).byte(), zeros.numpy())
    assert torch.equal(found, centred @ weights.T * steps)


@pytest.mark.parametrize('size', [(3, 2), (5, 9), (13, 8)])
@pytest.mark.parametrize(
    'kernel, form',
    [
        ((3, 3), ((1, 1), (1, 1), (1, 1))),
        ((3, 3), ((2, 2), (1, 1), (1, 1))),
        ((1, 1), ((2, 2), (0, 0), (1, 1))),
        ((2, 3), ((1, 3), (0, 4), (2, 3))),
    ],
)
def test_a_convolution_is_exact(size, kernel, form):
    weights, images = torch.randint(-22, 23, (32, 128, *kernel)), torch.randint(46, (3, 128, *size))
    layer = ShortSums(weights.movedim(1, -1), torch.ones(32), Form(*form, groups=1))
    found = layer(images.movedim(1, -1).byte(), np.zeros(3))
    assert torch.equal(found.movedim(-1, 1).double(), F.conv2d(images.double(), weights.double(), None, *form))


@pytest.mark.parametrize('share', [1, 0.5, 0.1, 0.02])
@pytest.mark.parametrize('signs', [[1], [-1], [1, -1]])
def test_inputs_that_equal_their_weights_do_not_overflow(share, signs):
    """These reach the bound of Cauchy and Schwarz. An overflow would be an error of at least twice a block's sum."""
    rows = torch.tensor(np.random.default_rng(0).choice(signs, (48, 128))) * (torch.rand(48, 128) < share).float()
    rows[:, 0] = signs[0]
    rows[24:] *= 1 + torch.rand(24, 128) * 0.2
    layer = IntegerLinear(rows, torch.zeros(48), bits=7)
    assert isinstance(layer.product, ShortSums)
    torch.testing.assert_close(layer(to_bytes(rows)).diagonal(), rows.square().sum(1), rtol=0.03, atol=0)


def test_one_strong_cell_of_an_image_does_not_overflow():
    images, conv = torch.rand(2, 5, 5, 64) / 10, nn.Conv2d(64, 16, 3, padding=1)
    images[1, 3, 2] = 1
    layer = IntegerConvolution(torch.ones(16, 64, 3, 3), torch.zeros(16), 7, like=conv)
    expected = F.conv2d(images.movedim(-1, 1), torch.ones(16, 64, 3, 3), padding=1).movedim(1, -1)
    assert isinstance(layer.product, ShortSums)
    torch.testing.assert_close(layer(to_bytes(images)), expected, rtol=0.04, atol=0)


def test_a_step_is_only_as_wide_as_its_bound_asks():
    rows = (torch.randn(200, 384) + torch.randn(200, 1)) * 10 ** (10 * torch.rand(200, 1) - 5)
    rows[:100, 7] *= 30  # these need no wider step
    rounded, scales = to_bytes(rows)
    halves = (rounded - torch.from_numpy(scales[:, 1:])).view(200, 6, 16, 2, 2).square().sum((2, 4)).sqrt()
    norms, spans = halves.amax((1, 2)), rounded.amax(1) - rounded.amin(1)
    assert norms.max() <= short_sums.INPUT_NORM and ((norms >= short_sums.INPUT_NORM - 6) | (spans >= 253)).all()


def test_weights_that_would_lose_much_are_left_to_onednn(monkeypatch):
    monkeypatch.setattr(short_sums, 'MAX_WIDENING', MAX_WIDENING)
    normal, flat = (IntegerLinear(make(16, 384), torch.zeros(16), 7) for make in (torch.randn, torch.rand))
    assert isinstance(normal.product, ShortSums) and isinstance(flat.product, OneDnnProduct)


def test_inputs_of_another_width_are_refused():
    with pytest.raises(ValueError, match='expected 128 channels, got 64'):
        IntegerLinear(torch.ones(16, 128), torch.zeros(16), 7)(to_bytes(torch.ones(2, 64)))


def test_numba_without_avx2_is_not_asked_for_it():
    script = 'from mmpolysnake.ops import short_sums; print(short_sums.suit_this_cpu())'
    assert python('-c', script, env=os.environ | {'NUMBA_CPU_NAME': 'generic'}).stdout == 'False\n'
