"""Colour conversion on any device."""

import torch
from torch import Tensor

# sRGB to XYZ, each row divided by the D65 white point.
_TO_XYZ = torch.tensor(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
) / torch.tensor([[0.95047], [1.0], [1.08883]])


def rgb_to_lab(rgb: Tensor) -> Tensor:
    """(N, 3, h, w) sRGB in 0..1 to CIE Lab, with L in 0..100."""
    linear = torch.where(rgb > 0.04045, ((rgb.clamp(min=0) + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = (_TO_XYZ.to(rgb)[:, :, None, None] * linear[:, None]).sum(2)
    x, y, z = torch.where(xyz > 0.008856, xyz.clamp(min=0.008856) ** (1 / 3), 7.787 * xyz + 4 / 29).unbind(1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], 1)
