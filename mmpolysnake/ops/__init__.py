"""Differentiable polygon ops. They need torch, Numba and Triton, and nothing of OpenMMLab.

Pixel (row i, column j) spans x in [j, j + 1] and y in [i, i + 1], as in COCO.
"""

from .coverage import PolygonCoverage, polygon_coverage
from .distance import SignedDistance, SoftRasterize, signed_distance, soft_rasterize

__all__ = [
    'PolygonCoverage',
    'SignedDistance',
    'SoftRasterize',
    'polygon_coverage',
    'signed_distance',
    'soft_rasterize',
]
