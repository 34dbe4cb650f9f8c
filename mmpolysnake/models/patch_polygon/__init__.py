"""Patch-wise polygons: a decode head for MMSegmentation (Shaharabany and Wolf)."""

from .heads import PatchPolygonHead, PixelHead
from .losses import GateLoss, OutputDiceLoss, ShapeLoss
from .patches import Patches
from .segmentor import PatchSegmentor

__all__ = [
    'GateLoss',
    'OutputDiceLoss',
    'PatchPolygonHead',
    'PatchSegmentor',
    'Patches',
    'PixelHead',
    'ShapeLoss',
]
