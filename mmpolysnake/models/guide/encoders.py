"""Frozen features for the guide. Each maps (N, 3, side, side) RGB in 0..1 to (N, C, cells, cells).

Its ``side_for`` gives the side at which to show it a crop that spans so many of the image's pixels.
"""

import hashlib
import threading
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.device import get_device
from torch import Tensor, nn

from ...precision import describe_precision
from .. import dino
from ..colour import rgb_to_lab
from ..hub_weights import HUB

_BUILDING = threading.Lock()  # the guide looks at several objects at once
# A tiny object gains nothing from patches finer than this, and they take most of the time.
MIN_PIXELS_PER_PATCH, MIN_PATCHES = 2, 8


@MODELS.register_module()
class DinoEncoder(nn.Module):
    """The keys of the attention in DINOv2's last block. They tell better than its output which cells belong together.

    Args:
        model: The architecture's name in timm.
        weights: ``hf://OWNER/MODEL`` or a file.
        cells: Patches along a crop's side. A tiny crop gets fewer, and its keys are interpolated.
    """

    mean_and_std: Tensor

    def __init__(self, model: str = dino.MODEL, weights: str = dino.WEIGHTS, cells: int = 24) -> None:
        super().__init__()
        self.model_name, self.weights, self.cells = model, weights, cells
        imagenet = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
        self.register_buffer('mean_and_std', imagenet[..., None, None], persistent=False)

    def extra_repr(self) -> str:
        is_file = not self.weights.startswith(HUB) and Path(self.weights).is_file()
        weights = hashlib.sha256(Path(self.weights).read_bytes()).hexdigest() if is_file else self.weights
        return f'{self.model_name}, {weights}, {self.cells}, {describe_precision(torch.device(get_device()))}'

    @cached_property
    def _network(self) -> nn.Module:
        """Built at first use: a run whose outlines are cached needs no download."""
        # Building draws random numbers; a cached run must get the same ones afterwards as a fresh run.
        with torch.random.fork_rng(devices=[]):
            network = dino.build(self.model_name, self.cells)
        dino.load(network, self.weights)
        return network.eval().to(self.mean_and_std.device)

    def side_for(self, pixels: float) -> int:
        return dino.PATCH * min(max(round(pixels / MIN_PIXELS_PER_PATCH), MIN_PATCHES), self.cells)

    def forward(self, crops: Tensor) -> Tensor:
        mean, std = self.mean_and_std
        with _BUILDING:
            network = self._network
        keys = dino.keys(network, (crops - mean) / std)
        return keys if keys.shape[2] == self.cells else F.interpolate(keys, self.cells, mode='bicubic')


@MODELS.register_module()
class ColourEncoder(nn.Module):
    """A soft Lab histogram for each cell. It needs no weights, and suits objects that their colours give away."""

    def __init__(self, cells: int = 24) -> None:
        super().__init__()
        self.side = 4 * cells

    def extra_repr(self) -> str:
        return str(self.side)

    def side_for(self, pixels: float) -> int:
        return self.side

    def forward(self, crops: Tensor) -> Tensor:
        lab = rgb_to_lab(crops) - crops.new_tensor([50, 0, 0])[:, None, None]
        centres = torch.linspace(-1, 1, 7, device=crops.device)[:, None, None]
        lightness, a, b = (-((lab[:, :, None] / 60 - centres) / 0.2).square()).softmax(2).unbind(1)
        joint = lightness[:, :, None, None] * a[:, None, :, None] * b[:, None, None]
        return F.avg_pool2d(joint.flatten(1, 3), 4).sqrt()
