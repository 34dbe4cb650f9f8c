"""Quick drawings for the commands, without Matplotlib's figures."""

import colorsys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..files import atomic

MIN_SIDE, MAX_SIDE = 512, 1600


class Shape(NamedTuple):
    parts: Sequence[np.ndarray]  # (K, 2) outlines in the image's pixels
    caption: str = ''


@cache
def _font() -> Any:
    """Matplotlib's DejaVu Sans, which has the accents and alphabets that Pillow's own font lacks."""
    matplotlib: Any = find_spec('matplotlib')
    return ImageFont.truetype(Path(matplotlib.origin).parent / 'mpl-data/fonts/ttf/DejaVuSans.ttf', 12)


def distinct_colour(index: int) -> tuple[int, int, int]:
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb((0.14 + index * 0.618) % 1, 0.85, 1))
    return red, green, blue


def draw_outline(image: np.ndarray, vertices: np.ndarray, colour: Sequence[int]) -> None:
    """Draw an outline and, where they lie far enough apart to be told from it, its vertices."""
    points = np.round((np.clip(vertices, -1e5, 1e5) - 0.5) * 16).astype(np.int32)  # OpenCV's 4 fractional bits
    cv2.polylines(image, [points], True, colour, 2, cv2.LINE_AA, 4)
    if cv2.arcLength(points, True) > 16 * 5 * len(points):
        for x, y in points.tolist():
            cv2.circle(image, (x, y), 24, (255, 255, 255), -1, cv2.LINE_AA, 4)


def overlay(bgr: np.ndarray, shapes: Sequence[Shape], side: int | None = None) -> Image.Image:
    """The image with the shapes on it, its longer side made ``side`` or else brought to a size fit for a screen."""
    longer = max(bgr.shape[:2])
    zoom = (side or min(max(longer, MIN_SIDE), MAX_SIDE)) / longer
    size = [max(round(length * zoom), 1) for length in bgr.shape[1::-1]]
    rgb = cv2.cvtColor(
        cv2.resize(bgr, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR), cv2.COLOR_BGR2RGB
    )
    for index, shape in enumerate(shapes):
        for part in shape.parts:
            draw_outline(rgb, part * zoom, distinct_colour(index))
    picture = Image.fromarray(rgb)
    pen = ImageDraw.Draw(picture)
    for shape in shapes:
        if shape.caption and len(shape.parts):
            corner = np.clip(shape.parts[0].min(0) * zoom - (0, 15), 0, size).tolist()
            pen.text(corner, shape.caption, 'white', _font(), stroke_width=2, stroke_fill='black')
    return picture


def contact_sheet(pictures: Sequence[Image.Image], columns: int = 4) -> Image.Image:
    width, height = max(picture.width for picture in pictures) + 4, max(picture.height for picture in pictures) + 4
    columns = min(columns, len(pictures))
    sheet = Image.new('RGB', (width * columns, height * -(-len(pictures) // columns)), 'white')
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % columns * width + 2, index // columns * height + 2))
    return sheet


def save(picture: Image.Image, path: Path) -> None:
    with atomic(path) as partial:
        picture.save(partial, Image.registered_extensions()[path.suffix.lower()], quality=90)
