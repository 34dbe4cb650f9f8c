"""Polygon losses. Each takes a ``Supervision`` and returns a scalar, averaged over the head's layers."""

from .base import PolygonLoss
from .bending import BendingLoss
from .masks import ContourLoss, EvidenceLoss, PolygonDiceLoss
from .pairwise import GlobalPairwiseLoss, LocalPairwiseLoss
from .unary import ProjectionLoss, UnaryBoxLoss

__all__ = [
    'BendingLoss',
    'ContourLoss',
    'EvidenceLoss',
    'GlobalPairwiseLoss',
    'LocalPairwiseLoss',
    'PolygonDiceLoss',
    'PolygonLoss',
    'ProjectionLoss',
    'UnaryBoxLoss',
]
