"""YOLO: a ``data.yaml``, and a text file of box or polygon rows for each image."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...errors import InputError, name_some
from ...files import visible_files
from ..formats import pictures_in
from ..images import ImageFile
from ..labels import Labels
from .common import Sketch, assemble, boxed, locate, number, outlined, read_text

SUFFIXES = {'.yaml', '.yml'}


def _load(path: Path) -> Any:
    try:
        # BaseLoader leaves every value as text, so that a class named "no" or "007" keeps its name.
        return yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f'{path} is not valid YAML: {" ".join(str(error).split())}') from None


def find_description(folder: Path) -> Path | None:
    candidates = [path for path in sorted(folder.glob('[!.]*')) if path.suffix.lower() in SUFFIXES]
    found = [path for path in candidates if isinstance(content := _load(path), dict) and 'names' in content]
    if len(found) > 1:
        raise InputError(f'{folder} has several YOLO files ({name_some([path.name for path in found])}); name one')
    return found[0] if found else None


def _class_names(path: Path, description: Any) -> list[str]:
    names = description.get('names') if isinstance(description, dict) else None
    if isinstance(names, dict):
        by_index = {int(number(index, f'{path}, names')): name for index, name in names.items()}
        if sorted(by_index) != list(range(len(names))):
            raise InputError(f'{path}: the keys of "names" must be 0 to {len(names) - 1}')
        names = [by_index[index] for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{path} has no list of class "names"')
    return names


def _label_path(image: Path) -> Path:
    """The last ``images`` folder in the path becomes ``labels``; with no such folder, labels lie beside images."""
    for folder in image.parents:
        if folder.name == 'images' and (folder.parent / 'labels').is_dir():
            return folder.parent / 'labels' / image.relative_to(folder).with_suffix('.txt')
    return image.with_suffix('.txt')


def _list_images(entry: str, roots: list[Path], path: Path) -> list[Path]:
    found = locate(entry, roots, os.path.exists)
    if found is None:
        raise InputError(f'{path} names {entry}, which is not under {path.parent}')
    if found.is_file():
        lines = filter(None, map(str.strip, read_text(found).splitlines()))
        return [locate(line, [found.parent, *roots]) or found.parent / line for line in lines]
    folder = found / 'images' if (found / 'images').is_dir() else found
    listed = pictures_in(folder)
    # Labels without an image are listed too, so that the image is reported as missing.
    label_folder, labelled = _label_path(folder / 'any').parent, {_label_path(image) for image in listed}
    orphans = [file for file in visible_files(label_folder, {'.txt'}) if file not in labelled]
    return listed + [
        folder / file.relative_to(label_folder).with_suffix('.*') for file in orphans if file.stem != 'classes'
    ]


def _read_row(words: list[str], where: str, names: list[str], size: tuple[int, int]) -> tuple[str, dict]:
    index, *values = (number(word, where) for word in words)
    if index not in range(len(names)):
        raise InputError(f'{where}: class {words[0]} is not among the {len(names)} names')
    if len(values) < 4:
        raise InputError(f'{where}: expected a class and then a box or a polygon, got {len(words)} values')
    if max(map(abs, values)) > 2:
        raise InputError(f'{where}: coordinates must be shares of the image size, got {max(map(abs, values)):g}')
    fields = dict(score=values.pop()) if len(values) % 2 else {}
    points = np.reshape(values, (-1, 2)) * size
    shape = boxed([points[0] - points[1] / 2, points[0] + points[1] / 2]) if len(points) == 2 else outlined([points])
    return names[int(index)], shape | fields


def _read_image(image: Path, names: list[str], has_keypoints: bool, exif: str) -> Sketch:
    try:
        size = ImageFile(image, exif=exif).frame_size()
    except InputError:
        return Sketch(ImageFile(image), [])  # the audit names all such images at once
    path = _label_path(image)
    rows = [line.split() for line in read_text(path).splitlines()] if path.is_file() else []
    objects = [
        _read_row(words[:5] if has_keypoints else words, f'{path}, line {line}', names, size)
        for line, words in enumerate(rows, 1)
        if words
    ]
    return Sketch(ImageFile(image, size, exif), objects)


def read(path: Path, images: Path | None, exif: str | None) -> dict[str, Labels]:
    description = _load(path)
    names, here = _class_names(path, description), path.absolute().parent
    stated_root = locate(str(description.get('path', '.')), [here], os.path.isdir)
    # The copy beside the file wins over an original that the file may still point to.
    roots = [root for root in (images, here, stated_root) if root]
    splits = {}
    for split, key in [('train', 'train'), ('val', 'val'), ('val', 'valid'), ('test', 'test')]:
        entries = description.get(key) or []
        entries = [
            entry for entry in (entries if isinstance(entries, list) else [entries]) if entry not in ('null', '~')
        ]
        if split != 'train':  # exports name these splits even when they are empty and left out
            entries = [entry for entry in entries if locate(str(entry), roots, os.path.exists)]
        if found := [image for entry in entries for image in _list_images(str(entry), roots, path)]:
            splits[split] = [_read_image(image, names, 'kpt_shape' in description, exif or 'apply') for image in found]
    if not splits:
        raise InputError(f'{path} leads to no images')
    return assemble(path, splits, names, first_id=0)
