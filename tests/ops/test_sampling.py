import pytest
import torch
import torch.nn.functional as F

from mmpolysnake.ops.sampling import sum_of_samples


@pytest.mark.parametrize('heads, count, channels', [(2, 16, 32), (3, 5, 7), (1, 1, 1)])
def test_it_equals_grid_sample(device, heads, count, channels):
    torch.manual_seed(0)
    size = torch.tensor([6, 4])
    maps, weights = torch.randn(4, 6, heads, channels), torch.randn(5, heads, count)
    points, upstream = torch.rand(5, heads, count, 2) * (size - 1), torch.randn(5, heads, channels)
    inputs = [each.requires_grad_() for each in (maps, points, weights)]
    samples = F.grid_sample(maps.permute(2, 3, 0, 1), points.transpose(0, 1) / (size - 1) * 2 - 1, align_corners=True)
    expected = torch.einsum('hdqs,qhs->qhd', samples, weights)

    x, y = points.int().unbind(-1)
    rows = torch.stack([6 * y + x, 6 * (y + 1) + x], -1)
    found = sum_of_samples(*(each.to(device) for each in (maps.flatten(0, 1), rows, points.frac(), weights))).cpu()
    results = ([value, *torch.autograd.grad(value, inputs, upstream)] for value in (found, expected))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
