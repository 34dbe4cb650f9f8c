"""The TIFFs of scientific tools, which Pillow reads in part or not at all: deep colours, floats, and 64 bits."""

__lazy_modules__ = ['tifffile']

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image

from ..errors import InputError


def read_tiff(source: Path | BinaryIO, max_pixels: int) -> tuple[np.ndarray, int]:
    """The first page as stored, either (h, w) or (h, w, 3) RGB, and its orientation."""
    try:
        with tifffile.TiffFile(source) as file:
            page = file.pages.first
            if page.size > max_pixels * min(page.samplesperpixel, 4):
                raise Image.DecompressionBombError
            colours = _colours_of(page, source)
            planes = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1)  # channels may be planes, or interleaved
            values = planes.reshape(page.imagelength, page.imagewidth, -1)
            return values[..., :3] if colours == 3 else values[..., 0], int(page.tags.valueof('Orientation', 1))
    except (InputError, Image.DecompressionBombError):
        raise
    except Exception as error:  # each codec has its own kinds
        raise ValueError(error) from None


def _colours_of(page: Any, source: object) -> int:
    kinds, extra = tifffile.PHOTOMETRIC, tifffile.EXTRASAMPLE
    if page.photometric == kinds.RGB:
        return 3
    colours = page.samplesperpixel - (page.extrasamples in ((extra.ASSOCALPHA,), (extra.UNASSALPHA,)))
    if colours not in (1, 3) or page.photometric not in (kinds.MINISBLACK, kinds.MINISWHITE, kinds.PALETTE):
        raise InputError(f'{source} has {page.samplesperpixel} channels; save it as grey or RGB')
    return colours
