"""A small COCO set from a mask folder, for `given_boxes.py`: a square of each image, and each piece of its mask."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mmpolysnake.apis.outputs import require_free
from mmpolysnake.datasets.mask_folder import code_of, read_mask_split
from mmpolysnake.datasets.masks import IGNORE
from mmpolysnake.errors import one_line_errors
from mmpolysnake.files import write_text
from mmpolysnake.segmentations import mask_fields
from mmpolysnake.visualization.overlays import save

MIN_SIDE = 3  # of a piece's box


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a folder with images/ and masks/; all its classes count as one')
    parser.add_argument('--out', type=Path, required=True, help='a folder, for the squares and labels.json')
    parser.add_argument('--start', type=int, default=0, help="the x and y of the square's top left corner")
    parser.add_argument('--side', type=int, required=True)
    parser.add_argument('--overwrite', action='store_true')
    args = parser.parse_args()
    require_free(args.out, args.overwrite)
    folder, square = read_mask_split(args.data, 'train'), (slice(args.start, args.start + args.side),) * 2
    code, images = code_of(folder), []
    objects: list[dict] = []
    for number, (image, mask) in enumerate(folder.pairs):
        pixels = folder.image_file(image, mask, None).read()[square]
        save(Image.fromarray(pixels[..., ::-1]), args.out / f'{number}.png')
        foreground = ~np.isin(code.read(mask)[square], [0, IGNORE])
        images.append(dict(id=number, file_name=f'{number}.png', height=len(foreground), width=foreground.shape[1]))
        count, pieces = cv2.connectedComponents(foreground.view(np.uint8), connectivity=4)
        for fields in (mask_fields(pieces == piece) for piece in range(1, count)):
            if min(fields['bbox'][2:]) >= MIN_SIDE:
                objects.append(dict(id=len(objects) + 1, image_id=number, category_id=1, iscrowd=0, **fields))
    coco = dict(images=images, annotations=objects, categories=[dict(id=1, name='object')])
    write_text(args.out / 'labels.json', json.dumps(coco))


if __name__ == '__main__':
    with one_line_errors():
        main()
