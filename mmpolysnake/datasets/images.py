"""Images, read into the frame that their labels were drawn in."""

import base64
import io
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ..errors import InputError
from .depth import to_8_bits
from .formats import CAMERA_RAW, COMMON, UNREADABLE
from .orientation import comes_upright, orientation_of, stored_size, turned
from .tiffs import read_tiff

MAX_PIXELS = 150_000_000


def _open(path: Path) -> Image.Image:
    suffix = path.suffix.lower()
    source = (
        io.BytesIO(base64.b64decode(json.loads(path.read_bytes())['imageData'])) if path.suffix == '.json' else path
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', Image.DecompressionBombWarning)
            return Image.open(source, formats=['JPEG'] if suffix in CAMERA_RAW else None)
    except UnidentifiedImageError:
        if suffix in UNREADABLE:
            raise InputError(f'{path} is in a format that cannot be read; save it as JPEG, PNG or TIFF') from None
        if suffix not in ('.tif', '.tiff'):
            raise
    values, orientation = read_tiff(path, MAX_PIXELS)
    image = Image.fromarray(to_8_bits(values) if values.ndim == 3 else values.astype(np.float32))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return image


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image, or the one embedded in a LabelMe file. Whatever fails inside is reported with its name."""
    try:
        with _open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f'{path} is missing') from None
    except Image.DecompressionBombError:
        raise InputError(f'{path} is over the limit of {MAX_PIXELS // 10**6} megapixels') from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f'{path} is truncated or not an image ({error})') from None


@dataclass(frozen=True)
class ImageFile:
    """Attributes:
    size: The (width, height) that the labels state, if they do.
    exif: 'apply' or 'ignore' if it is known whether the labelling tool followed EXIF rotation.
    """

    path: Path
    size: tuple[int, int] | None = None
    exif: str | None = None

    def _frame(self, image: Image.Image, orientation: int) -> tuple[tuple[int, int], bool]:
        """The labels' (width, height), and whether they were drawn with the EXIF rotation applied."""
        stored = stored_size(image)
        views = {False: stored}
        if orientation > 1:
            views[True] = stored[::-1] if orientation > 4 else stored
        if self.size is None:
            return views[turn := len(views) == 2 and self.exif != 'ignore'], turn
        # A resized copy keeps the aspect, give or take a pixel of rounding.
        (width, height), slack = self.size, max(self.size) + max(image.size)
        fits = [turn for turn, view in views.items() if view == self.size]
        fits = fits or [turn for turn, (w, h) in views.items() if abs(w * height - h * width) <= slack]
        if not fits:
            raise InputError(f'{self.path} is {image.width}x{image.height}, but its labels say {width}x{height}')
        if len(fits) == 2 and self.exif is None:
            raise InputError(
                f'{self.path} has an EXIF rotation, and its size does not tell whether the labels follow it '
                '(say which with --exif apply or --exif ignore)'
            )
        return self.size, fits[0] if len(fits) == 1 else self.exif == 'apply'

    def frame_size(self) -> tuple[int, int]:
        """The (width, height) of :meth:`read`'s result: as the labels state it, or else from the header."""
        if self.size:
            return self.size
        with open_image(self.path) as image:
            return self._frame(image, orientation_of(image))[0]

    def verify(self) -> tuple[int, int]:
        """Raise what :meth:`read` would, at less cost. Returns the size of the pixels as stored."""
        with open_image(self.path) as image:
            self._frame(image, orientation_of(image))
            stored = stored_size(image)
            image.draft(None, (1, 1))
            image.load()
        return stored

    def is_plain(self) -> bool:
        """Whether any other program would see this file in the labels' frame."""
        with open_image(self.path) as image:
            is_common = image.format is not None and self.path.suffix.lower() in COMMON
            return is_common and orientation_of(image) == 1 and self._frame(image, 1)[0] == image.size

    def read(self, reduction: int = 1) -> np.ndarray:
        """(h, w, 3) uint8 BGR, as OpenMMLab's pipelines expect. Each side is divided by ``reduction``, rounding up."""
        with open_image(self.path) as image:
            colours, orientation = deep_colours(image), orientation_of(image)
            (width, height), turn = self._frame(image, orientation)
            size = math.ceil(width / reduction), math.ceil(height / reduction)
            _decode_smaller(image, max(image.size) // max(size))
            pixels = _to_bgr(image) if colours is None else cv2.cvtColor(to_8_bits(colours), cv2.COLOR_RGB2BGR)
            if turn != (colours is None and comes_upright(image)):
                pixels = turned(pixels, orientation, back=not turn)
        return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _decode_smaller(image: Image.Image, most: int) -> None:
    """A JPEG decodes quicker at a half to an eighth of its size. Only a factor of both sides keeps its edges."""
    factor = math.gcd(*image.size, 2 ** int(math.log2(max(most, 1))))
    image.draft(None, (image.width // factor, image.height // factor))


def deep_colours(image: Any) -> np.ndarray | None:
    """(h, w, 3) RGB as stored, if each has 16 bits: Pillow keeps only the upper 8. Ask before anything loads it."""
    if image.mode not in ('RGB', 'RGBA'):
        return None
    if image.format == 'TIFF' and 16 in image.tag_v2.get(ExifTags.Base.BitsPerSample, ()):
        image.fp.seek(0)
        return read_tiff(image.fp, MAX_PIXELS)[0]
    if (
        (image.format == 'PNG' and image.tile[0].args.endswith(';16B'))
        or (image.format == 'PPM' and image.tile[0].args[-1] == 65535)
        or image.format == 'JPEG2000'  # Pillow does not tell its depth
    ):
        image.fp.seek(0)
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        colours = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), flags)
        if colours is not None and colours.dtype == np.uint16:  # None if damaged; Pillow then says why
            return colours
    return None


def _to_bgr(image: Image.Image) -> np.ndarray:
    if image.mode[0] in 'IF':
        return cv2.cvtColor(to_8_bits(np.asarray(image)), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(np.asarray(image if image.mode == 'RGB' else image.convert('RGB')), cv2.COLOR_RGB2BGR)


def cut_out(image: np.ndarray, region: Sequence[float] | np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The region (x1, y1, x2, y2) resampled to (width, height), without aliasing. The border repeats outside."""
    x1, y1, x2, y2 = region
    step = np.array([x2 - x1, y2 - y1]) / size
    left, top = (min(max(math.floor(low) - 1, 0), side - 1) for low, side in zip((x1, y1), image.shape[1::-1]))
    part = image[top : max(math.ceil(y2), top) + 1, left : max(math.ceil(x2), left) + 1]
    extent = np.array(part.shape[1::-1])
    reduced = np.ceil(extent / np.maximum(step, 1)).astype(int)
    part, shrink = cv2.resize(part, reduced.tolist(), interpolation=cv2.INTER_AREA), reduced / extent
    origin = (np.array([x1 - left, y1 - top]) + step / 2) * shrink - 0.5
    to_source = np.column_stack([np.diag(step * shrink), origin])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(part, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
