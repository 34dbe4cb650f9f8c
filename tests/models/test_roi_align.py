import pytest
import torch
from torchvision.ops import roi_align

from mmpolysnake.models.roi_align import ChannelsLastRoIAlign


@pytest.mark.parametrize('ratio', [0, 2])
@pytest.mark.parametrize('shape', [(2, 5, 23, 31), (1, 16, 1, 40)])
def test_it_equals_torchvisions(shape, ratio):
    torch.manual_seed(0)
    maps = torch.randn(shape).contiguous(memory_format=torch.channels_last).requires_grad_()
    # Some are empty, some are smaller than a cell, and many reach beyond the map.
    corners, sides = torch.rand(200, 2) * 140 - 30, (torch.rand(200, 2) * 1.1 - 0.1).clamp(min=0) ** 3 * 200
    rois = torch.cat([torch.randint(len(maps), (200, 1)), corners, corners + sides], 1)
    upstream = torch.randn(200, shape[1], 7, 3)
    found, expected = (
        [pooled, torch.autograd.grad(pooled, maps, upstream)[0]]
        for pooled in (
            ChannelsLastRoIAlign((7, 3), 0.25, ratio)(maps, rois),
            roi_align(maps, rois, (7, 3), 0.25, ratio, aligned=True),
        )
    )
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize('corner', [float('nan'), float('inf'), 1e30])
def test_a_diverged_roi_reads_nothing(corner):
    pooled = ChannelsLastRoIAlign(7)(torch.ones(1, 4, 9, 9), torch.tensor([[0, 1, 1, corner, corner]]))
    assert not pooled.any()
