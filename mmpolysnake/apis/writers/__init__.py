"""Writers of COCO, YOLO, LabelMe, GeoJSON, SVG and PNG."""

from pathlib import Path

from ...datasets.labels import Labels
from ...errors import InputError
from . import coco, labelme, png, vector, yolo
from .common import output_names, pages

__all__ = ['FORMATS', 'check_format', 'check_target', 'output_names', 'write']

_PER_IMAGE = dict(
    yolo=yolo.write, labelme=labelme.write, geojson=vector.write_geojson, svg=vector.write_svg, png=png.write
)
FORMATS = ('coco', *_PER_IMAGE)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f'unknown format {format!r}; choose from {", ".join(FORMATS)}')


def check_target(splits: dict[str, Labels], out: Path, format: str) -> bool:
    """Refuse now what :func:`write` would refuse later. Returns whether ``out`` is a file, not a folder."""
    check_format(format)
    is_file = out.suffix.lower() == '.json'
    if is_file and format != 'coco':
        raise InputError(f'{format} is written as a file for each image, so --out must be a folder, not {out}')
    if is_file:
        coco.merge(splits)
    return is_file


def write(splits: dict[str, Labels], out: Path, format: str) -> None:
    """Write labels whose objects all have a segmentation. Every file appears whole or not at all."""
    if format == 'coco':
        coco.write(splits, out)
    else:
        _PER_IMAGE[format](pages(splits), out)
