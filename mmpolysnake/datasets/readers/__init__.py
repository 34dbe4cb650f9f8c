"""Readers of COCO, YOLO, Pascal VOC and LabelMe labels."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...errors import InputError, name_some
from ...files import visible_files
from ..labels import Labels
from . import coco, labelme, voc, yolo
from .common import Sketch, assemble, read_json, split_of


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Parsed labels have no cycles, yet their many small lists would set off one full search after another."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_garbage_collection()
def read_splits(data: str | Path, images: str | Path | None = None, exif: str | None = None) -> dict[str, Labels]:
    """Read a label file or a data set's folder.

    Args:
        data: The file or folder.
        images: The folder of the images, if they cannot be found from ``data``.
        exif: 'apply' or 'ignore': whether the labels follow EXIF rotation, where sizes do not tell.

    Returns:
        The splits by name: 'train', 'val' and 'test'. Labels that name no split are under 'train'.
    """
    data, images = Path(data), Path(images) if images else None
    for path in (data, images):
        if path and not path.exists():
            raise InputError(f'{path} does not exist')
    splits = _read_folder(data, images, exif) if data.is_dir() else _read_file(data, images, exif)
    if exif:
        for labels in splits.values():
            labels.files = {key: replace(file, exif=exif) for key, file in labels.files.items()}
    return {name: splits[name] for name in ('train', 'val', 'test') if name in splits}


def read_split(data: str | Path, split: str, images: str | Path | None = None, exif: str | None = None) -> Labels:
    return choose_split(read_splits(data, images, exif), split, data)


def choose_split[T](splits: dict[str, T], split: str, data: str | Path) -> T:
    """The named split, or the only one that there is."""
    if split not in splits and len(splits) > 1:
        raise InputError(f'{data} has no {split} split, only {" and ".join(splits)}')
    return splits.get(split) or next(iter(splits.values()))


def _read_file(path: Path, images: Path | None, exif: str | None) -> dict[str, Labels]:
    suffix = path.suffix.lower()
    if suffix in yolo.SUFFIXES:
        return yolo.read(path, images, exif)
    if suffix == '.xml':
        return assemble(path, {'train': [voc.read(path, images)]})
    if suffix != '.json':
        raise InputError(f'{path} is not a label file: expected .json, .yaml or .xml, or a folder')
    document = read_json(path)
    if labelme.recognises(document):
        return assemble(path, {'train': [labelme.read(path, document, images)]})
    return {'train': coco.read(path, document, images)}


def _read_folder(folder: Path, images: Path | None, exif: str | None) -> dict[str, Labels]:
    if description := yolo.find_description(folder):
        return yolo.read(description, images, exif)
    documents: dict[str, dict[Path, dict]] = defaultdict(dict)
    sketches: dict[str, list[Sketch]] = defaultdict(list)
    listed = voc.listed_splits(folder)
    for path in visible_files(folder, {'.json', '.xml'}):
        split = split_of(path.relative_to(folder))
        if path.suffix.lower() == '.xml':
            if voc.recognises(path):
                sketches[listed.get(path.stem) or split_of(path.parent.relative_to(folder))].append(
                    voc.read(path, images)
                )
        elif labelme.recognises(document := read_json(path)):
            sketches[split_of(path.parent.relative_to(folder))].append(labelme.read(path, document, images))
        elif coco.recognises(document):
            documents[split][path] = document
    if documents and sketches:
        raise InputError(f'{folder} holds both COCO and per-image labels; name the file or sub-folder to use')
    if sketches:
        classes = voc.listed_classes(folder)
        return assemble(folder, sketches, classes, first_id=int(classes[:1] != ['_background_']))
    if not documents:
        raise InputError(f'found no COCO, YOLO, Pascal VOC or LabelMe labels in {folder}')
    splits = {}
    for split, found in documents.items():
        paths = [path for path in found if path.name.startswith('instances_')] or list(found)
        if len(paths) > 1:
            raise InputError(
                f'{folder} has several {split} files ({name_some([path.name for path in paths])}); name one'
            )
        splits[split] = coco.read(paths[0], found[paths[0]], images)
    return splits
