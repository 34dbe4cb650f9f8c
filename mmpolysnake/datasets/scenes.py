"""Generated scenes for the demo and the tests: textured, non-convex objects on clutter."""

import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..files import write_text
from ..segmentations import draw_parts, mask_fields
from ..visualization.overlays import save

CLASSES = ('star', 'crescent', 'cross')


def _unit_outline(kind: str, rng: np.random.Generator) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    if kind == 'crescent':
        along = rng.uniform(1.5, 2.0) * np.sin(angles)
        radii, angles = 0.72 + 0.3 * np.cos(angles), along
    elif kind == 'star':
        radii = 0.7 + 0.3 * np.cos(rng.choice([3, 5]) * angles)
    else:
        narrow, wide = np.sort(np.abs([np.cos(angles), np.sin(angles)]), 0)
        radii = np.minimum(1 / wide, rng.uniform(0.28, 0.4) / np.maximum(narrow, 1e-6))
    angles = angles + rng.uniform(0, 2 * np.pi)
    return radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.8, 1, 2)


def _noise(rng: np.random.Generator, cells: int, side: int) -> np.ndarray:
    return cv2.resize(rng.normal(size=(cells, cells, 3)), (side, side), interpolation=cv2.INTER_CUBIC)


def _colour(rng: np.random.Generator, saturation: tuple[int, int]) -> np.ndarray:
    hsv = np.array([[[rng.integers(180), rng.integers(*saturation), rng.integers(110, 230)]]], np.uint8)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0].astype(float)


def scene(rng: np.random.Generator, side: int) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    """An RGB image, and each object's class number and mask."""
    image = _colour(rng, (0, 50)) + 9 * _noise(rng, 5, side) + 5 * _noise(rng, 32, side)
    for _ in range(14):
        start, end = rng.integers(side, size=(2, 2)).tolist()
        cv2.line(image, start, end, _colour(rng, (0, 70)).tolist(), int(rng.integers(1, 4)))
        cv2.circle(image, start, int(rng.integers(2, side // 12 + 3)), _colour(rng, (0, 70)).tolist(), -1)
    objects, taken = list[tuple[int, np.ndarray]](), np.zeros((side, side), bool)
    for _ in range(8):
        label, radius, mask = int(rng.integers(len(CLASSES))), rng.uniform(0.15, 0.27) * side, np.zeros_like(taken)
        draw_parts(mask, [_unit_outline(CLASSES[label], rng) * radius + rng.uniform(radius, side - radius, 2)])
        if len(objects) < 3 and not (mask & taken).any():
            stripes = np.sin(np.mgrid[:side, :side].T @ rng.uniform(-0.7, 0.7, 2))[..., None]
            image[mask] = (_colour(rng, (140, 240)) * (1 + 0.12 * stripes) + 6 * _noise(rng, 48, side))[mask]
            taken |= cv2.dilate(mask.view(np.uint8), np.ones((5, 5))) > 0
            objects.append((label, mask))
    image = cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 3, image.shape)
    return image.clip(0, 255).astype(np.uint8), objects


def write_scenes(folder: Path, count: int, seed: int | list[int], side: int = 128) -> None:
    """Write ``images/``, ``masks/``, ``boxes.json``, and ``objects.json`` with both boxes and masks."""
    rng, images, annotations = np.random.default_rng(seed), [], list[dict]()
    for index in range(count):
        (image, objects), name = scene(rng, side), f'{index:03}.png'
        save(Image.fromarray(image), folder / 'images' / name)
        save(Image.fromarray(np.any([mask for _, mask in objects], 0)), folder / 'masks' / name)
        images.append(dict(id=index + 1, file_name=f'images/{name}', width=side, height=side))
        for label, mask in objects:
            fields = mask_fields(mask) | dict(iscrowd=0)
            annotations.append(dict(id=len(annotations) + 1, image_id=index + 1, category_id=label + 1, **fields))
    coco = dict(info={}, images=images, categories=[dict(id=key, name=name) for key, name in enumerate(CLASSES, 1)])
    boxes = [{key: value for key, value in each.items() if key != 'segmentation'} for each in annotations]
    write_text(folder / 'objects.json', json.dumps(coco | dict(annotations=annotations)))
    write_text(folder / 'boxes.json', json.dumps(coco | dict(annotations=boxes)))
