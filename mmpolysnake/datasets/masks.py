"""Mask images, however they were saved, as class numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError
from .images import deep_colours, open_image

IGNORE = 255
# A pixel's key is its grey level or palette index or, for a colour that is not grey, 0xRRGGBB plus this.
COLOUR = 1 << 24


def colour_keys(rgba: np.ndarray) -> np.ndarray:
    red, green, blue = (rgba[..., channel].astype(np.int32) for channel in range(3))
    keys = np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)
    opaque = rgba[..., 3] >= 128
    # On a transparent background, an object may be painted black.
    return keys if opaque.all() else np.where(keys, keys, 255) * opaque


def keys_of(image: Image.Image, path: Path, by_index: bool) -> np.ndarray:
    if image.format == 'JPEG':
        grey = np.asarray(image.convert('L'))
        if 0 < grey.max() < 192 or ((grey > 96) & (grey < 160)).mean() > 0.002:
            raise InputError(f'{path} is a JPEG that is not plainly black and white, so its values are lost; use PNG')
        return (grey >= 128).astype(np.uint8) * 255
    if (image.mode == 'P' and by_index) or image.mode in ('L', 'I', 'I;16', 'I;16B', 'F'):
        values = np.asarray(image)
        if values.min() < 0 or (values.dtype.kind == 'f' and (values != values.round()).any()):
            raise InputError(f'{path} holds negative or fractional values, which are no class numbers')
        return values if values.dtype == np.uint8 else values.astype(np.int32)
    if image.format is None:  # open_image has scaled it by its own range, so its colours differ from other masks'
        raise InputError(f'{path} holds colours in floats or in more than 16 bits; save it as grey, or with 8 bits')
    if (colours := deep_colours(image)) is not None and 0 < colours.max() <= 255:  # Pillow would see only black
        return colour_keys(cv2.cvtColor(colours.astype(np.uint8), cv2.COLOR_RGB2RGBA))
    return colour_keys(np.asarray(image.convert('RGBA')))


def runs_of(values: np.ndarray) -> np.ndarray:
    """(2, runs): the value and length of each run of equal pixels, row by row. They are far fewer than the pixels."""
    flat = values.ravel()
    starts = np.flatnonzero(np.append(np.ones_like(flat[:1], bool), flat[1:] != flat[:-1]))
    return np.array([flat[starts], np.diff(starts, append=len(flat))], np.int32)


def describe_key(key: int) -> str:
    return str(key) if key < COLOUR else f'#{key - COLOUR:06x}'


@dataclass
class MaskCode:
    """What a data set's mask values mean.

    Attributes:
        classes: The names, the background first.
        labels: (key, class number or 255) pairs.
        by_index: Whether a palette image is read by its indices, not its colours.
    """

    classes: list[str]
    labels: list[tuple[int, int]]
    by_index: bool

    def read(self, path: Path) -> np.ndarray:
        """(h, w) uint8 class numbers."""
        with open_image(path) as image:
            keys = keys_of(image, path, self.by_index)
        known, labels = np.array(sorted(map(tuple, self.labels))).T
        table = np.arange(256) if keys.dtype == np.uint8 else keys
        at = np.searchsorted(known, table).clip(max=len(known) - 1)
        numbers, is_known = labels.astype(np.uint8)[at], known[at] == table
        if keys.dtype == np.uint8:
            numbers, is_known = cv2.LUT(keys, numbers), cv2.LUT(keys, is_known.view(np.uint8))
        if not is_known.all():
            raise InputError(f'{path} holds {describe_key(int(keys[is_known == 0][0]))}, which no training mask does')
        return numbers

    def metainfo(self) -> dict[str, Any]:
        return dict(classes=tuple(self.classes), mask_labels=self.labels, mask_by_index=self.by_index)

    @classmethod
    def from_metainfo(cls, metainfo: dict) -> 'MaskCode':
        return cls(list(metainfo['classes']), metainfo['mask_labels'], metainfo['mask_by_index'])


def describe(code: MaskCode) -> str:
    names = dict(enumerate(map(repr, code.classes))) | {IGNORE: 'ignored'}
    return '  mask values: ' + ', '.join(f'{describe_key(key)} is {names[label]}' for key, label in code.labels)
