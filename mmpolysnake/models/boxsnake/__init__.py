"""BoxSnake: Mask R-CNN with a polygon head (Yang et al., ICCV 2023)."""

from .detector import BoxSnake
from .initial_polygon import InitialPolygon
from .level_sets import BoxLevelSet, ImageLevelSet
from .polygon_head import PolygonHead
from .preprocessor import ContrastPreprocessor
from .roi_head import PolygonRoIHead
from .snake_head import SnakeHead

__all__ = [
    'BoxLevelSet',
    'BoxSnake',
    'ContrastPreprocessor',
    'ImageLevelSet',
    'InitialPolygon',
    'PolygonHead',
    'PolygonRoIHead',
    'SnakeHead',
]
