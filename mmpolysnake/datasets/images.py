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

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..errors import InputError

SUFFIXES = {'.bmp', '.jpeg', '.jpg', '.png', '.tif', '.tiff', '.webp'}
MAX_PIXELS = 150_000_000


def visible_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """The files under a folder, sorted, without the hidden ones that operating systems and editors leave."""
    return sorted(
        path
        for path in folder.rglob('*')
        if path.suffix.lower() in suffixes and not any(part[0] == '.' for part in path.relative_to(folder).parts)
    )


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image, or the one embedded in a LabelMe file. Whatever fails inside is reported with its name."""
    try:
        source = (
            io.BytesIO(base64.b64decode(json.loads(path.read_bytes())['imageData'])) if path.suffix == '.json' else path
        )
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', Image.DecompressionBombWarning)
            image = Image.open(source)
        with image:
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

    def _frame(self, image: Image.Image) -> tuple[tuple[int, int], bool]:
        """The labels' (width, height), and whether they were drawn with the EXIF rotation applied."""
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        views = {False: image.size}
        if orientation in range(2, 9):
            views[True] = image.size[::-1] if orientation > 4 else image.size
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
        """The (width, height) of :meth:`read`'s result, from the header alone."""
        with open_image(self.path) as image:
            return self._frame(image)[0]

    def verify(self) -> tuple[int, int]:
        """Raise what :meth:`read` would, at less cost. Returns the size of the pixels as stored."""
        with open_image(self.path) as image:
            self._frame(image)
            stored = image.size
            image.draft(None, (1, 1))
            image.load()
        return stored

    def is_plain(self) -> bool:
        """Whether any other program would see this file in the labels' frame."""
        with open_image(self.path) as image:
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            return upright and self.path.suffix != '.json' and self._frame(image)[0] == image.size

    def read(self) -> np.ndarray:
        """(h, w, 3) uint8 BGR, as OpenMMLab's pipelines expect."""
        with open_image(self.path) as image:
            size, turn = self._frame(image)
            pixels = _to_bgr(ImageOps.exif_transpose(image) if turn else image)
        return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _to_bgr(image: Image.Image) -> np.ndarray:
    if image.mode[0] not in 'IF':
        return cv2.cvtColor(np.asarray(image if image.mode == 'RGB' else image.convert('RGB')), cv2.COLOR_RGB2BGR)
    # Pillow would clip deep grey at 255. Cameras often fill only 12 of the 16 bits.
    grey = np.nan_to_num(np.asarray(image, np.float32))
    peak = float(grey.max())
    white = next((level for level in (1, 255, 4095, 65535) if peak <= level), peak)
    return cv2.cvtColor((grey * (255 / white)).clip(0, 255).round().astype(np.uint8), cv2.COLOR_GRAY2BGR)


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
