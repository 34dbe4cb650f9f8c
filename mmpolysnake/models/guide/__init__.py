"""The guide: dense masks learned from boxes, as targets for the polygon head. It serves training only."""

from .encoders import ColourEncoder, DinoEncoder
from .guide import BoxGuide

__all__ = ['BoxGuide', 'ColourEncoder', 'DinoEncoder']
