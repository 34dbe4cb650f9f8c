"""YOLO segmentation: ``data.yaml``, ``images/`` and ``labels/``, ready to train on."""

from pathlib import Path

import numpy as np
import shapely
import yaml
from scipy.spatial import KDTree

from ...files import write_text
from .common import Page, class_names


def _one_ring(pieces: list[shapely.Polygon]) -> np.ndarray:
    """YOLO has one outline for an object. Further pieces and holes hang on it by bridges of no width."""
    rings = [
        np.array(ring.coords[:-1]) for ring in shapely.get_rings([shapely.geometry.polygon.orient(p) for p in pieces])
    ]
    outline = rings[0]
    for ring in rings[1:]:
        gaps, nearest = KDTree(outline).query(ring)
        start, at = gaps.argmin(), nearest[gaps.argmin()]
        outline = np.concatenate([outline[: at + 1], ring[start:], ring[: start + 1], outline[at:]])
    return outline


def write(pages: list[Page], out: Path) -> None:
    names = class_names(pages)
    index_of = {name: index for index, name in enumerate(names)}
    for page in pages:
        page.copy_image(out / 'images')
        rows = [
            ' '.join(
                [
                    str(index_of[name]),
                    *(f'{value:.10f}'.rstrip('0').rstrip('.') for value in (_one_ring(pieces) / page.size).ravel()),
                ]
            )
            for _, name, pieces in page.objects()
        ]
        write_text(page.path(out / 'labels', '.txt'), ''.join(f'{row}\n' for row in rows))
    folders = {page.split or 'train': Path('images', page.split).as_posix() for page in pages}
    first = next(iter(folders.values()), 'images')
    description = dict(train=first, val=first) | folders | dict(nc=len(names), names=names)  # trainers need both keys
    write_text(out / 'data.yaml', yaml.safe_dump(description, allow_unicode=True, sort_keys=False))
