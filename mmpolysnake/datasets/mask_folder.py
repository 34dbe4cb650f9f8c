"""A folder with ``images/`` and ``masks/``."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, name_some
from . import audit
from .formats import pictures_in
from .images import ImageFile, open_image
from .mask_survey import infer_code
from .masks import MaskCode
from .readers import choose_split
from .readers.common import SPLIT_WORDS, read_json, split_of


@dataclass
class MaskFolder:
    """One split. ``problems`` names the images and masks that have no partner."""

    source: Path
    pairs: list[tuple[Path, Path]]
    problems: list[str]
    names: list[str] | None  # from classes.json

    def image_file(self, image: Path, mask: Path, exif: str | None) -> ImageFile:
        """The image in its mask's frame."""
        with open_image(mask) as opened:
            return ImageFile(image, opened.size, exif)

    def errors(self, exif: str | None) -> list[str]:
        """Decode every image, and name each that is damaged or at odds with its mask."""
        errors = audit.errors_from(lambda pair: self.image_file(*pair, exif).verify(), self.pairs)
        return [*self.problems, *errors.values()]


def _folders(root: Path) -> dict[str, tuple[Path, Path]]:
    """Each split's folders: images/SPLIT, SPLIT/images, or just images."""
    if not root.is_dir():
        return {}
    whole = (root / 'masks').is_dir()
    names = [path.name for path in sorted((root / 'masks' if whole else root).iterdir())]
    # Of two names for one split the later wins, so trainval never takes the place of train.
    named = [name for word in SPLIT_WORDS for name in names if name.lower() == word]
    found = {
        split_of(Path(name)): (root / 'images' / name, root / 'masks' / name)
        if whole
        else (root / name / 'images', root / name / 'masks')
        for name in named
    } or dict(train=(root / 'images', root / 'masks'))
    return {split: pair for split, pair in found.items() if all(folder.is_dir() for folder in pair)}


def is_mask_folder(data: str | Path) -> bool:
    return bool(_folders(Path(data)))


def _by_name(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in pictures_in(folder):
        found[unicodedata.normalize('NFC', path.relative_to(folder).with_suffix('').as_posix())].append(path)
    return found


def _pair(images: Path, masks: Path) -> tuple[list[tuple[Path, Path]], list[str]]:
    unclaimed, pairs, problems = _by_name(masks), [], []
    for name, paths in _by_name(images).items():
        for image in paths:
            spellings = [name + image.suffix, *([name, f'{name}_mask'] if len(paths) == 1 else [])]
            found = next((unclaimed.pop(spelling) for spelling in spellings if spelling in unclaimed), [])
            if len(found) == 1:
                pairs.append((image, found[0]))
            else:
                problems.append(
                    f'{image} has {name_some([*map(str, found)]) + " as masks" if found else "no mask of its own"}'
                )
    return pairs, problems + [f'{mask} has no image' for paths in unclaimed.values() for mask in paths]


def _class_names(root: Path) -> list[str] | None:
    path = next(
        (path for path in (root / 'classes.json', root.absolute().parent / 'classes.json') if path.is_file()), None
    )
    names = read_json(path) if path else None
    if path and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f'{path} must be a list of class names, the background first')
    return names


def read_mask_splits(data: str | Path) -> dict[str, MaskFolder]:
    root = Path(data)
    splits = {split: MaskFolder(pair[1], *_pair(*pair), _class_names(root)) for split, pair in _folders(root).items()}
    if not any(each.pairs or each.problems for each in splits.values()):
        raise InputError(f'found no images/ and masks/ with pictures in {root}')
    return {split: each for split, each in splits.items() if each.pairs or each.problems}


def read_mask_split(data: str | Path, split: str) -> MaskFolder:
    return choose_split(read_mask_splits(data), split, data)


def code_of(train: MaskFolder, *others: MaskFolder) -> MaskCode:
    """The meaning of the masks' values, which is the same in every split."""
    audit.refuse([problem for each in (train, *others) for problem in each.problems])
    return infer_code(list(dict.fromkeys(mask for each in (train, *others) for _, mask in each.pairs)), train.names)
