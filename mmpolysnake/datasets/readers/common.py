"""What the readers share: text, paths, and the assembly of per-image labels into COCO's form."""

import itertools
import json
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..formats import READABLE
from ..images import ImageFile
from ..labels import Labels

MAX_LABEL_BYTES = 2**31
SPLIT_WORDS = ('trainval', 'training', 'train', 'validation', 'valid', 'val', 'testing', 'test')


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise InputError(f'{path} is over the limit of {MAX_LABEL_BYTES >> 30} GiB for a label file')
    try:
        return path.read_text(encoding='utf-8-sig')
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8') from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f'{path} is not valid JSON: {error}') from None


def number(text: Any, where: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except (TypeError, ValueError):
        pass
    raise InputError(f'{where}: {text!r} is not a number')


def stated_size(width: Any, height: Any, where: str) -> tuple[int, int] | None:
    """Tools that did not know the size write 0 or nothing."""
    size = round(number(width or 0, f'{where}, width')), round(number(height or 0, f'{where}, height'))
    return size if min(size) > 0 else None


def split_of(path: Path) -> str:
    """The split that a relative path's words name, the innermost first."""
    for word in re.findall('[a-z]+', path.as_posix().lower())[::-1]:
        if word in SPLIT_WORDS:
            return {'tr': 'train', 'va': 'val', 'te': 'test'}[word[:2]]
    return 'train'


def locate(name: str, roots: Sequence[Path], exists: Callable[[Path], bool] = os.path.isfile) -> Path | None:
    """Find a path written on any machine: under the roots, first whole, then with ever fewer leading folders."""
    name = name.replace('\\', '/')
    parts = [part for part in name.split('/') if part]
    for tail in [name] + ['/'.join(parts[start:]) for start in range(len(parts))]:
        # macOS stores accents decomposed, and most other systems composed.
        spellings = dict.fromkeys([tail, unicodedata.normalize('NFC', tail), unicodedata.normalize('NFD', tail)])
        for root, spelling in itertools.product(roots, spellings):
            if exists(root / spelling):
                return Path(os.path.normpath(root / spelling))
    return None


def image_beside(label_file: Path, stated_name: str, images: Path | None) -> Path | None:
    """A per-image label file's image. One of the same name wins, since renaming leaves the stated name stale."""
    folder = label_file.parent
    roots = [images] if images else [folder, folder.parent / 'JPEGImages', folder.parent / 'images', folder / 'images']
    roots += [] if images else [folder.parent.parent / name / folder.name for name in ('JPEGImages', 'images')]
    stated = locate(stated_name, roots)
    if stated and stated.stem == label_file.stem:
        return stated
    names = (label_file.stem + spelling for suffix in READABLE for spelling in (suffix, suffix.upper()))
    return next(filter(None, (locate(name, roots) for name in names)), stated)


def outlined(parts: Iterable[Any]) -> dict:
    """The ``bbox`` and ``segmentation`` of an object with these (K, 2) outlines."""
    outlines = [np.asarray(part, dtype=float) for part in parts]
    return boxed(np.concatenate(outlines)) | dict(segmentation=[part.ravel().tolist() for part in outlines])


def boxed(points: Any) -> dict:
    """The ``bbox`` around (K, 2) points."""
    return dict(bbox=[*np.min(points, 0).tolist(), *np.ptp(points, axis=0).tolist()])


@dataclass
class Sketch:
    """One image's labels, before they have ids."""

    file: ImageFile
    objects: list[tuple[str, dict]]  # class name, and the fields of a COCO annotation
    extras: dict = field(default_factory=dict)  # more fields for the COCO image


def assemble(
    source: Path, splits: dict[str, list[Sketch]], classes: Sequence[str] = (), first_id: int = 1
) -> dict[str, Labels]:
    """Number images, objects and classes across all splits. Classes not listed follow in alphabetical order."""
    found = {name for sketches in splits.values() for sketch in sketches for name, _ in sketch.objects}
    names = [*classes, *sorted(found - set(classes))]
    categories = [dict(id=first_id + index, name=name) for index, name in enumerate(names)]
    category_ids = {category['name']: category['id'] for category in reversed(categories)}
    image_ids, object_ids = itertools.count(1), itertools.count(1)
    root, result = source if source.is_dir() else source.parent, {}
    for split, sketches in splits.items():
        labels = Labels(source, dict(info={}, images=[], annotations=[], categories=categories), {})
        for sketch, image_id in zip(sketches, image_ids):
            labels.files[image_id] = sketch.file
            file_name = Path(os.path.relpath(sketch.file.path, root)).as_posix()
            size = dict(zip(('width', 'height'), sketch.file.size or ()))
            labels.coco['images'].append(dict(id=image_id, file_name=file_name, **size, **sketch.extras))
            labels.coco['annotations'] += [
                dict(id=next(object_ids), image_id=image_id, category_id=category_ids[name]) | fields
                for name, fields in sketch.objects
            ]
        result[split] = labels
    return result
