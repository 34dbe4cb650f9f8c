import copy

import pytest
import torch
from torch import nn

from mmpolysnake.models.winograd import WinogradConv2d, use_winograd


@pytest.mark.parametrize('pulled_share', [1, 0.01, 0])
@pytest.mark.parametrize('shape, bias', [((2, 23, 14), True), ((1, 1, 300), False), ((3, 44, 36), True)])
def test_it_equals_torchs_convolution(shape, bias, pulled_share):
    torch.manual_seed(0)
    ours = nn.Conv2d(128, 136, 3, padding=1, bias=bias)
    plain = copy.deepcopy(ours).double()
    use_winograd(ours)
    maps = torch.randn(shape[0], 128, *shape[1:], requires_grad=True)
    upstream = torch.randn(shape[0], 136, *shape[1:]) * (torch.rand(shape[0], 1, *shape[1:]) < pulled_share)
    found, expected = ours(maps), plain(maps.double()).float()
    assert 'Convolution' in found.grad_fn.name() and found.grad_fn.name() != 'ConvolutionBackward0'
    found, expected = (
        [value, *torch.autograd.grad(value.mul_(2), [maps, *conv.parameters()], upstream)]
        for value, conv in [(found, ours), (expected, plain)]
    )
    for each, wanted in zip(found, expected):
        torch.testing.assert_close(each, wanted.float(), rtol=0, atol=2e-5 * wanted.abs().max().item())


@pytest.mark.parametrize('options', [dict(stride=2), dict(dilation=2), dict(groups=2), dict(padding_mode='reflect')])
def test_other_convolutions_are_left_alone(options):
    conv = nn.Conv2d(256, 256, 3, padding=1, **options)
    use_winograd(conv)
    assert not isinstance(conv, WinogradConv2d)
