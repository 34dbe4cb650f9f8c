"""PNG masks: ``masks/`` holds class numbers, ``instances/`` object numbers, and 0 is the background in both."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from ...datasets.annotations import segmentation_of
from ...files import write_text
from ...segmentations import draw_segmentation
from ...visualization.overlays import distinct_colour, save
from .common import Page, class_names


def write(pages: list[Page], out: Path) -> None:
    names = class_names(pages)
    number_of = {name: number for number, name in enumerate(names, 1)}
    palette = [0, 0, 0, *(value for index in range(min(len(names), 255)) for value in distinct_colour(index))]
    for page in pages:
        annotations = page.annotations
        instances: np.ndarray = np.zeros(page.size[::-1], np.uint16)
        # Large objects first, so that small ones stay visible.
        for index in np.argsort(
            [-abs(float(each['bbox'][2]) * float(each['bbox'][3])) for each in annotations], kind='stable'
        ):
            draw_segmentation(instances, segmentation_of(annotations[index]), index + 1)
        classes = [0, *(number_of[page.labels.names[each['category_id']]] for each in annotations)]
        mask = Image.fromarray(np.array(classes, np.uint8 if len(names) < 255 else np.uint16)[instances])
        if len(names) < 255:
            mask.putpalette(palette)
        save(mask, page.path(out / 'masks', '.png'))
        save(Image.fromarray(instances), page.path(out / 'instances', '.png'))
    write_text(out / 'classes.json', json.dumps(['background', *names], ensure_ascii=False))
