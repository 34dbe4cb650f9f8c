"""Backbones."""

from .dino_resnet import DinoResNet
from .hardnet import HarDNet
from .stem_resnet import StemResNet

__all__ = ['DinoResNet', 'HarDNet', 'StemResNet']
