"""``mmpolysnake demo``: both methods on generated scenes, with no data and no download."""

import json
from pathlib import Path

import numpy as np

from ..datasets.annotations import corners
from ..datasets.readers import read_split
from ..datasets.scenes import write_scenes
from ..evaluation.given_boxes import mask_iou
from ..files import write_text
from ..geometry import inscribed_ellipse
from ..paths import config_path
from ..segmentations import to_parts
from ..visualization.overlays import Shape, contact_sheet, overlay, save
from .annotation import annotate
from .fitting import fit
from .outputs import require_free
from .prediction import predict

TRAINING_SCENES, UNSEEN_SCENES, PICTURED = 100, 24, 4


def demo(out: str | Path, iters: int | None = None, seed: int = 0, overwrite: bool = False) -> dict[str, float]:
    """Train BoxSnake from boxes and patch polygons from masks, and score both on unseen scenes.

    Args:
        out: The folder for the scenes, models, polygons, overlays, ``demo.png`` and ``metrics.json``.
        iters: The length of each of the two runs.
        seed: For the scenes and the training.
        overwrite: Write even if ``out`` holds something.

    Returns:
        The mean IoU of the polygons for given boxes, of those boxes' ellipses, and of the patch polygons.
    """
    out = Path(out)
    require_free(out, overwrite)
    train, unseen = out / 'scenes' / 'train', out / 'scenes' / 'unseen'
    write_scenes(train, TRAINING_SCENES, [seed % 2**31, 0])
    write_scenes(unseen, UNSEEN_SCENES, [seed % 2**31, 1])

    def run(data: Path, name: str, recipe: str, default_iters: int, val: Path | None = None) -> dict[str, float]:
        length = default_iters if iters is None else iters
        return fit(data, out / name, val, length, seed=seed, overwrite=True, recipe=config_path(recipe))

    run(train / 'boxes.json', 'boxsnake', 'guided/guided_tiny_demo.py', 200)
    [found] = annotate(
        out / 'boxsnake/model.pth', unseen / 'boxes.json', out / 'polygons.json', overwrite=True
    ).values()
    scores = run(train, 'patch_polygon', 'patch_polygon/patch-polygon_tiny_demo.py', 300, val=unseen)
    regions = predict(out / 'patch_polygon/model.pth', unseen / 'images', out / 'regions', 'svg', overwrite=True)

    truth = read_split(unseen / 'objects.json', 'val').coco['annotations']
    ious = [
        [
            mask_iou(each, true['segmentation'], true['segmentation']['size'])
            for each in (ours['segmentation'], [inscribed_ellipse(corners(true))])
        ]
        for ours, true in zip(found.coco['annotations'], truth)
    ]
    metrics = dict(
        zip(('polygon_IoU', 'ellipse_IoU'), np.mean(ious, 0).tolist()), patch_polygon_IoU=scores['foreground/IoU']
    )
    write_text(out / 'metrics.json', json.dumps(metrics, indent=2))

    rows: list[list] = [[], []]
    for image_id, file in list(found.files.items())[:PICTURED]:
        rings = [
            np.array(ring) for each in regions.by_image[image_id] for region in each['outlines'] for ring in region
        ]
        for row, shapes in zip(
            rows, [[Shape(to_parts(each['segmentation'])) for each in found.by_image[image_id]], [Shape(rings)]]
        ):
            row.append(overlay(file.read(), shapes, 256))
    save(contact_sheet(rows[0] + rows[1], PICTURED), out / 'demo.png')
    print(
        f'On {UNSEEN_SCENES} unseen scenes (see {out / "demo.png"}):\n'
        f'  from boxes: polygon IoU {metrics["polygon_IoU"]:.3f}, ellipse IoU {metrics["ellipse_IoU"]:.3f}\n'
        f'  from masks: patch-polygon IoU {metrics["patch_polygon_IoU"]:.3f}'
    )
    return metrics
