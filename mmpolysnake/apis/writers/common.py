"""What the writers share: one image's objects, its name in the output, and its copy."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import shapely
from PIL import Image

from ...datasets.annotations import segmentation_of
from ...datasets.images import ImageFile
from ...datasets.labels import Labels
from ...files import atomic
from ...segmentations import to_shape
from ...visualization.overlays import save


def output_names(files: Iterable[ImageFile]) -> dict[ImageFile, str]:
    """A relative name without a suffix for each image: its path below the folder that they all share."""
    paths = {file: Path(os.path.abspath(file.path)) for file in files}
    if not paths:
        return {}
    root = os.path.commonpath([path.parent for path in paths.values()])
    stems = Counter(str(path.with_suffix('')).casefold() for path in set(paths.values()))
    # a.jpg and a.png keep their suffixes, or one's results would replace the other's.
    return {
        file: (path if stems[str(path.with_suffix('')).casefold()] > 1 else path.with_suffix(''))
        .relative_to(root)
        .as_posix()
        for file, path in paths.items()
    }


@dataclass
class Page:
    """One image and its objects."""

    split: str  # empty if there is only one
    name: str
    labels: Labels
    record: dict  # the COCO image
    size: tuple[int, int]

    @property
    def annotations(self) -> list[dict]:
        return self.labels.by_image[self.record['id']]

    def objects(self) -> Iterator[tuple[dict, str, list[shapely.Polygon]]]:
        """Each annotation with its class's name and its valid pieces, which lie inside the image."""
        for annotation in self.annotations:
            is_semantic = 'outlines' in annotation and isinstance(annotation['segmentation'], dict)
            pieces = [shapely.Polygon(shell, holes) for shell, *holes in annotation['outlines']] if is_semantic else []
            yield (
                annotation,
                self.labels.names[annotation['category_id']],
                pieces or to_shape(segmentation_of(annotation), self.size),
            )

    def path(self, folder: Path, suffix: str) -> Path:
        return folder / self.split / f'{self.name}{suffix}'

    def copy_image(self, folder: Path) -> Path:
        """Put the image in the folder such that any program sees it in the labels' frame."""
        file = self.labels.files[self.record['id']]
        target = self.path(folder, file.path.suffix if file.is_plain() else '.png')
        if target.exists() and target.samefile(file.path):
            return target
        if file.is_plain():
            with atomic(target) as partial:
                shutil.copyfile(file.path, partial)
        else:
            save(Image.fromarray(cv2.cvtColor(file.read(), cv2.COLOR_BGR2RGB)), target)
        return target


def pages(splits: dict[str, Labels]) -> list[Page]:
    result = []
    for split, labels in splits.items():
        names, taken = output_names(labels.files.values()), Counter[str]()
        for record in labels.coco['images']:
            file = labels.files[record['id']]
            taken[names[file]] += 1  # more than one where several records name the same file
            name = names[file] + (f'.{taken[names[file]]}' if taken[names[file]] > 1 else '')
            result.append(Page(split if len(splits) > 1 else '', name, labels, record, file.frame_size()))
    return result


def class_names(all_pages: list[Page]) -> list[str]:
    """Every split's classes, each once."""
    splits = {id(page.labels): page.labels for page in all_pages}.values()
    return list(dict.fromkeys(name for labels in splits for name in labels.classes))
