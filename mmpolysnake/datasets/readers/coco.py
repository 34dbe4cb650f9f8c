"""COCO JSON."""

from pathlib import Path
from typing import Any

from ...errors import InputError
from ...segmentations import to_parts
from ..annotations import segmentation_of
from ..audit import is_segmentation
from ..images import ImageFile
from ..labels import Labels
from .common import locate, outlined, stated_size

_REQUIRED = dict(images=('id', 'file_name'), categories=('id', 'name'), annotations=('image_id', 'category_id'))


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and 'images' in document and 'categories' in document


def _check_structure(path: Path, document: Any) -> None:
    if not recognises(document):
        raise InputError(f'{path} is neither a COCO file (with "images" and "categories") nor a LabelMe file')
    document['annotations'] = document.get('annotations') or []
    for kind, keys in _REQUIRED.items():
        if not isinstance(document[kind], list):
            raise InputError(f'{path}: "{kind}" is not a list')
        for position, record in enumerate(document[kind]):
            for key in keys:
                if not isinstance(record, dict) or not isinstance(record.get(key), str | int | float):
                    raise InputError(f'{path}: entry {position + 1} of "{kind}" has no "{key}"')
            if isinstance(record.get('id'), list | dict):
                raise InputError(f'{path}: the "id" of entry {position + 1} of "{kind}" is neither a number nor text')


def _as_integers(values: Any) -> Any:
    """A table or an array may have saved whole numbers with a decimal point."""
    are_whole = isinstance(values, list) and all(isinstance(each, float) and each.is_integer() for each in values)
    return list(map(int, values)) if are_whole else values


def read(path: Path, document: Any, images: Path | None) -> Labels:
    _check_structure(path, document)
    for annotation in document['annotations']:
        if isinstance(code := annotation.get('segmentation'), dict):
            code.update({key: _as_integers(value) for key, value in code.items()})
        needs_box = not annotation.get('bbox') and is_segmentation(annotation.get('segmentation'))
        if needs_box and (parts := to_parts(segmentation_of(annotation) or [])):
            annotation['bbox'] = outlined(parts)['bbox']

    split, here = path.stem.removeprefix('instances_'), path.absolute().parent
    folders = (split, f'images/{split}', '.', 'images', 'JPEGImages', 'data')
    roots = [images / split, images] if images else [base / name for base in (here, here.parent) for name in folders]
    roots = [root for root in roots if root.is_dir()]
    files, names = {}, dict[Path, str]()
    for image in document['images']:
        name = str(image['file_name']).replace('\\', '/')
        found = locate(name, roots) or (images or path.parent) / name
        if names.setdefault(found, name) != name:
            raise InputError(
                f'{path}: both {names[found]!r} and {name!r} lead to {found}; name the folder with --images'
            )
        size = stated_size(image.get('width'), image.get('height'), f'{path}, image {image["id"]!r}')
        files[image['id']] = ImageFile(found, size)
    return Labels(path, document, files)
