"""Working out from a data set's masks what their values mean."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, name_some
from .images import open_image
from .masks import COLOUR, IGNORE, MaskCode, colour_keys, describe_key, keys_of, runs_of

BINARY = ['background', 'foreground']
VOC_VOID = COLOUR + 0xE0E0C0
# Grey levels below this are too dark to have been chosen for the eye, and so are class numbers.
DARK = 64
_HINT = 'To say what the values mean, put a list of class names in classes.json, the background first'


class _Survey(NamedTuple):
    counts: dict[int, int]  # pixels by key
    solid: set[int]  # the keys that somewhere fill 3x3 pixels
    palette: dict[int, int] | None  # each used index's colour key


def _survey(path: Path) -> _Survey:
    with open_image(path) as image:
        keys, palette = keys_of(image, path, by_index=True), None
        values, lengths = runs_of(keys)
        used, which = np.unique(values, return_inverse=True)
        counts = np.bincount(which, lengths).astype(int)
        if image.mode == 'P':
            swatch = image.crop((0, 0, 256, 1))
            swatch.putdata(range(256))
            colours = np.asarray(swatch.convert('RGB').convert('RGBA'))[0, used]
            palette = dict(zip(used.tolist(), colour_keys(colours).tolist()))
    flat = (keys[:, :-2] == keys[:, 1:-1]) & (keys[:, 2:] == keys[:, 1:-1])
    middle = keys[1:-1, 1:-1]
    flat = flat[:-2] & flat[1:-1] & flat[2:] & (keys[:-2, 1:-1] == middle) & (keys[2:, 1:-1] == middle)
    return _Survey(dict(zip(used.tolist(), counts.tolist())), set(runs_of(middle[flat])[0].tolist()), palette)


def _are_packed_values(colours: set[int], surveys: Sequence[_Survey]) -> bool:
    """Whether a palette's colours are the values of grey masks, which a GIF writer or PNG optimiser has renumbered."""
    greys, plain = colours - {0, IGNORE}, (each.counts for each in surveys if not each.palette)
    return bool(greys) and max(greys) < COLOUR and (max(greys) < DARK or any(map(greys.intersection, plain)))


def _indices_are_classes(surveys: Sequence[_Survey]) -> bool:
    """Not so where each file has its own palette, where black comes second, or beside true-colour files."""
    pairs = {pair for each in surveys for pair in (each.palette or {}).items()}
    return (
        len(pairs) == len(dict(pairs))
        and (dict(pairs).get(0, 0) == 0 or 0 not in dict(pairs).values())
        and all(max(each.counts) < COLOUR for each in surveys)
        and not _are_packed_values({colour for _, colour in pairs}, surveys)
    )


def infer_code(paths: Sequence[Path], names: list[str] | None = None) -> MaskCode:
    """Work out the classes from all masks together, or refuse if there is more than one way to.

    Args:
        paths: The masks.
        names: The classes of the values 0, 1, 2..., if the user has listed them. With two, all but 0 are the second.
    """
    with ThreadPoolExecutor(4) as pool:
        surveys = list(pool.map(_survey, paths))
    by_index = _indices_are_classes(surveys)
    files, totals, solid = {}, Counter[int](), set[int]()
    for path, each in zip(paths, surveys):
        rename = {} if by_index else each.palette or {}
        files[path] = {rename.get(key, key) for key in each.counts} - {0}
        solid |= {rename.get(key, key) for key in each.solid}
        for key, count in each.counts.items():
            totals[rename.get(key, key)] += count

    def holders(*keys: int) -> str:
        return name_some([str(path) for path, held in files.items() if held >= set(keys)], 2)

    keys = sorted(set(totals) - {0})
    if not keys:
        raise InputError(f'every mask is empty, such as {paths[0]}')
    if 0 not in totals and keys[-1] >= COLOUR:
        raise InputError(f'no mask has any black, so it is unclear which colour is the background, as in {paths[0]}')
    # 1, 255 and a single colour are spellings of one foreground, as long as no file has two of them.
    unusual = [key for key in keys if key not in (1, 255)]
    is_one_class = len(keys) == 1 or not unusual or (len(unusual) == 1 and unusual[0] >= COLOUR)
    if 0 in totals and is_one_class and max(map(len, files.values())) == 1 and (not names or len(names) == 2):
        return MaskCode(names or BINARY, [(0, 0), *((key, 1) for key in sorted({*keys, 1, 255}))], by_index)

    # 255 is the ignore label beside small class numbers, and a class like any other beside colours or wide steps.
    others = [key for key in keys if key != IGNORE]
    is_numbered = max(others, default=0) < max(DARK, len(names or ()), 2 * len(others))
    ignored = [key for key in keys if key == VOC_VOID or (key == IGNORE and is_numbered)]
    keys = [key for key in keys if key not in ignored]
    if names and len(names) == 2:
        numbers = dict.fromkeys(keys, 1)
    elif names and is_numbered:
        numbers = {key: key for key in keys}
        if beyond := [key for key in keys if key >= len(names)]:
            raise InputError(
                f'{holders(beyond[0])} holds {beyond[0]}, but classes.json lists only {len(names)} classes'
            )
    else:
        if not names:
            _refuse_if_ambiguous(keys, files, totals, solid, holders)
        present = sorted(set(totals) - set(ignored))
        if names and len(names) != len(present):
            raise InputError(f'the masks hold {len(present)} values, but classes.json lists {len(names)} classes')
        numbers = {key: number for number, key in enumerate(present)}
        names = names or (BINARY if len(present) == 2 else [*map(describe_key, present)])
    if not 2 <= len(names) < IGNORE:
        raise InputError(f'the masks have {len(names)} classes, background included; 2 to {IGNORE - 1} are possible')
    return MaskCode(names, list(({0: 0} | numbers | dict.fromkeys(ignored, IGNORE)).items()), by_index)


def _refuse_if_ambiguous(
    keys: list[int], files: dict[Path, set[int]], totals: Counter, solid: set[int], holders: Any
) -> None:
    if len(keys) > 1 and (thin := [key for key in keys if key not in solid]):
        raise InputError(
            f'{holders(thin[0])}: the value {describe_key(thin[0])} occurs only in thin lines, as when a mask is '
            f'smoothed, resized or compressed. Save the masks with hard edges. {_HINT}'
        )
    if IGNORE not in keys and totals[IGNORE] > sum(totals[key] for key in keys):
        raise InputError(
            f'{holders(IGNORE)}: it is unclear whether 255 marks an object or pixels to ignore, since the masks '
            f'also hold {name_some([*map(describe_key, keys)])}. {_HINT}'
        )
    counts = [len(held - {IGNORE}) for held in files.values() if held - {IGNORE}]
    if (
        len(keys) > 2
        and len(set(counts)) > 1
        and all(held - {IGNORE} == set(keys[: len(held - {IGNORE})]) for held in files.values())
    ):
        raise InputError(
            f'{holders(keys[-1])}: the values count up from 1 in every mask, so they may number objects, not classes. '
            f'{_HINT}; two names make all objects one class'
        )
