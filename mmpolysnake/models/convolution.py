"""3x3 convolutions that take, on a CPU, the quickest way for the size of their maps and weights."""

from statistics import harmonic_mean

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .winograd import WinogradConvolution

# Below any of these, Winograd's transforms cost what they save: those of the cells, of the weights, and being called.
MIN_CHANNELS = 60  # the harmonic mean of inputs and outputs
MIN_CELLS = 384
MIN_PRODUCTS = 2**23  # cells x inputs x outputs
# oneDNN rearranges the weights at every call. From this many on, a small map is the cheaper to rearrange.
MANY_WEIGHTS = 2**21


def _as_one_product(maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Each cell's neighbourhood as a row, in the order in which channels-last weights lie."""
    framed, (height, width) = F.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)), maps.shape[2:]
    rows = torch.cat([framed[:, y : y + height, x : x + width] for y in range(3) for x in range(3)], 3)
    return F.linear(rows, weight.permute(0, 2, 3, 1).flatten(1), bias).permute(0, 3, 1, 2)


class QuickConv2d(nn.Conv2d):
    """A 3x3 convolution that keeps the map's size. It is ``nn.Conv2d`` itself on a GPU and in mixed precision."""

    def _conv_forward(self, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        is_plain = maps.is_cpu and maps.dtype == torch.float32 and not torch.is_autocast_enabled('cpu')
        if is_plain and not torch.jit.is_tracing():
            if maps.numel() >= max(MIN_CELLS * self.in_channels, MIN_PRODUCTS / self.out_channels):
                return WinogradConvolution.apply(maps, weight, bias)
            if weight.numel() >= MANY_WEIGHTS:
                return _as_one_product(maps, weight, bias)
        return super()._conv_forward(maps, weight, bias)


def use_quick_convolutions(model: nn.Module) -> None:
    """Switch each convolution that gains. Its parameters and their names stay."""
    for conv in model.modules():
        if type(conv) is nn.Conv2d and harmonic_mean([conv.in_channels, conv.out_channels]) >= MIN_CHANNELS:
            form = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode)
            if form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, 'zeros'):
                conv.__class__ = QuickConv2d
