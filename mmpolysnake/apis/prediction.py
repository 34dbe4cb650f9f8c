"""``mmpolysnake predict``: polygons for images that have no labels."""

import sys
from pathlib import Path

import numpy as np
import shapely

from ..datasets import audit
from ..datasets.formats import pictures_in
from ..datasets.images import ImageFile
from ..datasets.labels import Labels
from ..datasets.readers.common import outlined
from ..errors import InputError
from ..geometry import simplify
from ..visualization.overlays import Shape, overlay, save
from . import writers
from .detection import detect, without_repeats
from .model_file import TrainedModel, load_model
from .new_sizes import models_for
from .outputs import progress, require_free
from .segmentation import segment


def predict(
    model: str | Path,
    images: str | Path,
    out: str | Path,
    format: str = 'coco',
    min_score: float = 0.3,
    tolerance: float = 0.0,
    overwrite: bool = False,
    scale: str | None = None,
    keep_overlaps: bool = False,
) -> Labels:
    """Write ``predictions.json`` in COCO's form, overlays, and the same polygons in ``format``.

    Args:
        model: A ``model.pth``, or any of our checkpoints.
        images: An image, or a folder with images at any depth. EXIF rotation is applied.
        out: The folder for the results.
        format: One of ``writers.FORMATS``.
        min_score: A detector's least confidence.
        tolerance: Simplify the polygons, by up to this many pixels.
        overwrite: Write even if ``out`` holds something.
        scale: How images of another size than in training relate to those: 'zoom' if they have the same resolution,
            'size' if they show as much. By default the model tries both on a few of them.
        keep_overlaps: Keep a detection that lies mostly within better ones of its class.

    Returns:
        The predictions.
    """
    images, out = Path(images), Path(out)
    writers.check_format(format)
    require_free(out, overwrite)
    paths = [images]
    if images.is_dir():
        earlier = {out.resolve() / name for name in ('overlays', 'images', 'masks', 'instances')} - {images.resolve()}
        paths = [path for path in pictures_in(images) if earlier.isdisjoint(path.resolve().parents)]
    if not paths:
        raise InputError(f'found no images in {images}')
    trained = load_model(model)
    categories = [dict(id=key, name=name) for key, name in zip(trained.category_ids, trained.classes)]
    categories = categories if trained.is_detector else categories[1:]  # the first is the background
    files = {image_id: ImageFile(path, exif='apply') for image_id, path in enumerate(paths, 1)}
    coco: dict = dict(info={}, images=[], annotations=[], categories=categories)
    audit.refuse(audit.image_errors(Labels(images, coco, files)))

    models = models_for(trained, files.values(), scale)
    labels, names = Labels(images, coco, files), writers.output_names(files.values())
    for image_id, file in progress(files.items(), 'predict', len(files)):
        image = file.read()
        name = file.path.relative_to(images if images.is_dir() else images.parent).as_posix()
        coco['images'].append(dict(id=image_id, file_name=name, width=image.shape[1], height=image.shape[0]))
        shapes = []
        found = (
            _detect(models[file], image, min_score, tolerance, keep_overlaps)
            if trained.is_detector
            else segment(models[file], image, tolerance)
        )
        for label, outlines, fields in found:
            identity = dict(id=len(coco['annotations']) + 1, image_id=image_id, category_id=trained.category_ids[label])
            coco['annotations'].append(identity | fields | dict(iscrowd=0))
            shapes.append(
                Shape(outlines, f'{trained.classes[label]} {fields["score"]:.2f}' if trained.is_detector else '')
            )
        save(overlay(image, shapes), out / 'overlays' / f'{names[file]}.jpg')
    writers.write({'': labels}, out / 'predictions.json', 'coco')
    if format != 'coco':
        writers.write({'': labels}, out, format)
    print(f'{out}: {len(coco["annotations"])} objects in {len(files)} images', file=sys.stderr)
    return labels


def _detect(
    model: TrainedModel, image: np.ndarray, min_score: float, tolerance: float, keep_overlaps: bool
) -> list[tuple[int, list, dict]]:
    found, results = detect(model, image, min_score), []
    found = found if keep_overlaps else without_repeats(found)
    for label, vertices, score, quality in zip(
        *(found[key].tolist() for key in ('labels', 'polygons', 'scores', 'qualities'))
    ):
        outline = simplify(np.array(vertices), tolerance)
        scores = dict(area=shapely.Polygon(outline).area, score=round(score, 4), polygon_quality=round(quality, 3))
        results.append((label, [outline], outlined([outline]) | scores))
    return results
