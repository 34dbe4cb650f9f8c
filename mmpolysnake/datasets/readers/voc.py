"""Pascal VOC: an XML file for each image. Coordinates are taken as written, as today's tools write them."""

import math
from pathlib import Path
from xml.etree import ElementTree

from ...errors import InputError
from ..images import ImageFile
from .common import Sketch, boxed, image_beside, number, outlined, read_text, stated_size


def _parse(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f'{path} is not valid XML: {error}') from None


def recognises(path: Path) -> bool:
    return _parse(path).tag == 'annotation'


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()] if path.is_file() else []


def listed_splits(folder: Path) -> dict[str, str]:
    """Each image's split, by name, where the folder has VOC's lists."""
    lists = folder / 'ImageSets' / 'Main'
    return {name: split for split in ('test', 'val', 'train') for name in _lines(lists / f'{split}.txt')}


def listed_classes(folder: Path) -> list[str]:
    """The classes in the order that LabelMe's converters wrote them, if they did."""
    return _lines(folder / 'class_names.txt')


def _read_box(element: ElementTree.Element, where: str) -> tuple[list[float], str | None]:
    """Its x1, y1, x2, y2, and the degrees by which it is then turned clockwise."""

    def numbers(parent: str, tags: str) -> list[float]:
        return [number(element.findtext(f'{parent}/{tag}'), f'{where}, {tag}') for tag in tags.split()]

    if element.find('bndbox') is not None:
        degrees = element.findtext("attributes/attribute[name='rotation']/value")  # CVAT's
        return numbers('bndbox', 'xmin ymin xmax ymax'), degrees
    x, y, width, height, angle = numbers('robndbox', 'cx cy w h angle')  # roLabelImg's
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2], str(math.degrees(angle))


def _read_object(element: ElementTree.Element, where: str) -> tuple[str, dict]:
    name = (element.findtext('name') or '').strip()
    if not name or element.find('bndbox') is element.find('robndbox') is None:
        raise InputError(f'{where} lacks its <name> or its <bndbox>')
    box, degrees = _read_box(element, where)
    polygon = [number(value.text, where) for value in element.findall('polygon/*') if value.tag[0] in 'xy']
    fields = outlined([list(zip(polygon[::2], polygon[1::2]))]) if len(polygon) >= 6 else {}
    flags = {tag: text for tag in ('difficult', 'truncated', 'occluded', 'pose') if (text := element.findtext(tag))}
    if degrees:
        flags['rotation'] = degrees
    return name, fields | boxed([box[:2], box[2:]]) | (dict(attributes=flags) if flags else {})


def read(path: Path, images: Path | None) -> Sketch:
    root = _parse(path)
    if root.tag != 'annotation':
        raise InputError(f'{path} is not a Pascal VOC file: its root is <{root.tag}>, not <annotation>')
    name = (root.findtext('filename') or '').strip() or f'{path.stem}.jpg'
    size = stated_size(root.findtext('size/width'), root.findtext('size/height'), str(path))
    objects = [_read_object(each, f'{path}, object {count}') for count, each in enumerate(root.findall('object'), 1)]
    return Sketch(ImageFile(image_beside(path, name, images) or (images or path.parent) / name, size), objects)
