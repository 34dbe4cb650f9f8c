"""Polygon segmentation for MMDetection and MMSegmentation.

Importing this package is instant, and is all that a config or a program needs to use our modules: they
are loaded when an OpenMMLab registry is first asked for a module.
"""

from . import compat
from .paths import config_path
from .version import __version__

compat.install()

__all__ = ['__version__', 'config_path']
