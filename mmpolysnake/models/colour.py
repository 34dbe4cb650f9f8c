"""Colour conversion and contrast, on any device."""

import torch
from torch import Tensor

# sRGB to XYZ, each row divided by the D65 white point.
_TO_XYZ = (
    torch.tensor([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
    / torch.tensor([[0.95047], [1.0], [1.08883]])
).tolist()
_RGB_KNEE, _XYZ_KNEE = 0.04045, 0.008856
MIN_CONTRAST = 0.21  # the standard deviation of an ordinary photograph, or a little less
MAX_GAIN = 6.0  # past this, 8 bits hold little but noise
MID_GREY = 0.47


def _power(values: Tensor, exponent: float) -> Tensor:
    """In place, for positive values. On a CPU it is several times quicker than ``pow``."""
    return values.log_().mul_(exponent).exp_()


def raise_contrast(rgb: Tensor, deviation: float) -> Tensor:
    """Stretch (N, 3, h, w) images in 0..1 toward this standard deviation, if theirs is less, and toward mid grey.

    Nothing is clipped, so a small object on a plain background keeps its colours apart.
    """
    rgb = rgb.contiguous()  # on a CPU, interleaved channels are slow to reduce, and so is torch's own variance
    means = rgb.mean((2, 3), keepdim=True)
    variance = (rgb - means).square_().mean((1, 2, 3), keepdim=True)
    low, high = rgb.amin((2, 3), keepdim=True), rgb.amax((2, 3), keepdim=True)
    wanted = deviation / variance.sqrt().clamp(min=1e-6)
    gain = torch.minimum(wanted, 1 / (high - low).amax(1, keepdim=True)).clamp(1, MAX_GAIN)
    offsets = means * (1 - gain) + (MID_GREY - means.mean(1, keepdim=True)) * (1 - 1 / gain)
    return (rgb * gain).add_(offsets.clamp(-low * gain, 1 - high * gain))


@torch.no_grad()
def rgb_to_lab(rgb: Tensor) -> Tensor:
    """(N, 3, h, w) sRGB in 0..1 to CIE Lab, with L in 0..100."""
    # Each curve is a line up to its knee and a power beyond it: the sum of the two, each held to its own side.
    linear = _power(rgb.clamp(min=_RGB_KNEE).add_(0.055).div_(1.055), 2.4).sub_(((_RGB_KNEE + 0.055) / 1.055) ** 2.4)
    red, green, blue = linear.add_(rgb.clamp(max=_RGB_KNEE), alpha=1 / 12.92).unbind(1)
    x, y, z = (
        _power(each.clamp(min=_XYZ_KNEE), 1 / 3).add_(each.clamp_(max=_XYZ_KNEE).sub_(_XYZ_KNEE), alpha=7.787)
        for each in ((r * red).add_(green, alpha=g).add_(blue, alpha=b) for r, g, b in _TO_XYZ)
    )
    return torch.stack([116 * y - 16, x.sub_(y).mul_(500), z.sub_(y).mul_(-200)], 1)
