"""EXIF orientation, which labelling tools may or may not follow."""

from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image

# How OpenCV flips the pixels, which from 5 on are transposed first.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_INVERSES = {6: 8, 8: 6}  # each other one undoes itself


def _is_untagged_png(image: Any) -> bool:
    """Pillow would decode a whole PNG in case a tag follows the pixels. A search is many times quicker."""
    if image.format != 'PNG' or image.fp is None:
        return False
    image.fp.seek(0)
    content = image.fp.read()
    return not any(name in content for name in (b'eXIf', b'exif', b'adobe.xmp'))


def orientation_of(image: Image.Image) -> int:
    """From 1 to 8. Loading a TIFF removes it."""
    if _is_untagged_png(image):
        return 1
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def comes_upright(image: Image.Image) -> bool:
    """Pillow turns a TIFF by itself, and cannot be told not to."""
    return image.format == 'TIFF'


def stored_size(image: Image.Image) -> tuple[int, int]:
    """The (width, height) before any turn."""
    return image.size[::-1] if comes_upright(image) and orientation_of(image) > 4 else image.size


def turned(pixels: np.ndarray, orientation: int, back: bool = False) -> np.ndarray:
    """From the pixels as stored to upright ones, or ``back``."""
    orientation = _INVERSES.get(orientation, orientation) if back else orientation
    pixels = cv2.transpose(pixels) if orientation > 4 else pixels
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels
