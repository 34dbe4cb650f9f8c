import copy

import pytest
import torch
from torch import nn

from mmpolysnake.models.convolution import QuickConv2d, use_quick_convolutions
from mmpolysnake.ops.kernels import tiles_numba


@pytest.mark.parametrize('pulled_share', [1, 0.01, 0])
@pytest.mark.parametrize(
    'shape, inputs, outputs, bias',
    [
        ((2, 23, 14), 128, 136, True),
        ((1, 1, 500), 136, 128, False),
        ((3, 44, 36), 64, 64, True),
        ((1, 33, 31), 203, 41, False),
        ((600, 2, 3), 50, 77, True),
        ((2, 7, 5), 600, 400, True),  # few cells and many weights
        ((1, 1, 3), 400, 600, False),
    ],
)
def test_it_equals_torchs_convolution(shape, inputs, outputs, bias, pulled_share):
    torch.manual_seed(0)
    ours = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
    plain = copy.deepcopy(ours).double()
    use_quick_convolutions(ours)
    maps = torch.randn(shape[0], inputs, *shape[1:], requires_grad=True)
    upstream = torch.randn(shape[0], outputs, *shape[1:]) * (torch.rand(shape[0], 1, *shape[1:]) < pulled_share)
    found, expected = ours(maps), plain(maps.double()).float()
    has_many_cells = maps[:, 0].numel() > 100
    assert found.grad_fn.name() == ('WinogradConvolutionBackward' if has_many_cells else 'PermuteBackward0')
    found, expected = (
        [value, *torch.autograd.grad(value.mul_(2), [maps, *conv.parameters()], upstream)]
        for value, conv in [(found, ours), (expected, plain)]
    )
    for each, wanted in zip(found, expected):
        torch.testing.assert_close(each, wanted.float(), rtol=0, atol=2e-5 * wanted.abs().max().item())


def test_overlapping_tiles_give_the_same_gradient_on_any_number_of_threads(with_cores):
    torch.manual_seed(0)
    values, matrix = torch.randn(36, 400, 64), torch.randn(6, 6)
    tiles = torch.ones(1, 20, 20).nonzero().contiguous()[torch.randperm(400)] * 4 - torch.tensor([0, 1, 1])
    found = torch.zeros(4, 1, 80, 80, 64)
    for threads, maps in zip((1, 2, 2, 2), found):
        with_cores(threads)
        tiles_numba.add(values, tiles, matrix, maps)
    assert found[0].all() and all(torch.equal(found[0], each) for each in found)


@pytest.mark.parametrize('options', [dict(stride=2), dict(dilation=2), dict(groups=2), dict(padding_mode='reflect')])
def test_other_convolutions_are_left_alone(options):
    conv = nn.Conv2d(256, 256, 3, padding=1, **options)
    use_quick_convolutions(conv)
    assert not isinstance(conv, QuickConv2d)
