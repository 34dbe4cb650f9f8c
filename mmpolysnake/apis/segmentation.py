"""Running a segmentor on one image: each class's regions as merged outlines with holes."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice

import contourpy
import cv2
import numpy as np
import shapely
import torch
from mmseg.models.utils import resize
from mmseg.structures import SegDataSample

from ..datasets.masks import runs_of
from ..geometry import GRID, polygons_in
from ..precision import native_precision
from ..segmentations import mask_fields
from .model_file import TrainedModel

MIN_BACKGROUND = 1e-4  # so that a class whose gate is shut does not win where the background's polygon leaves a gap


def close_cracks(scores: np.ndarray, zoom: float) -> np.ndarray:
    """Fill, in an (h, w) map, the gaps between neighbouring polygons that are too thin for the network to see."""
    reach = int(0.5 / zoom)
    return cv2.morphologyEx(scores, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8)) if reach else scores


@torch.inference_mode()
def _class_scores(model: TrainedModel, image: np.ndarray) -> Iterator[np.ndarray]:
    """Each output channel from 0 to 1, at the image's size. All at once would take gigabytes for a photograph."""
    network, pixels, size = model.network, model.sees(image), image.shape[:2]
    sample = SegDataSample(metainfo=dict(img_shape=pixels.shape[:2], ori_shape=pixels.shape[:2]))
    batch = dict(inputs=[torch.from_numpy(pixels).permute(2, 0, 1)], data_samples=[sample])
    if getattr(network, 'predicts_patches', False):
        inputs = network.data_preprocessor(batch)['inputs']
        with native_precision(inputs.device):
            patches = network.patches(inputs).of_image(0, pixels.shape)
        planes = (patches.of_classes(index).draw(size) for index in range(network.out_channels))
    else:
        channels = network.test_step(batch)[0].seg_logits.data
        # As in MMSegmentation, one channel holds probabilities and several hold logits.
        logits = channels.logit(1e-6) if len(channels) == 1 else channels
        planes = (
            resize(each[None, None], size, None, 'bilinear', network.align_corners, False).sigmoid() for each in logits
        )
    for plane in planes:
        yield close_cracks(plane[0, 0].cpu().numpy(), len(pixels) / len(image))


def foreground_confidence(model: TrainedModel, image: np.ndarray) -> np.ndarray:
    """(h, w): at each pixel, the best score of a class other than the background."""
    return reduce(np.maximum, islice(_class_scores(model, image), int(model.network.out_channels > 1), None))


def class_margins(model: TrainedModel, image: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each class but the first that was found, and an (h, w) map that is positive where it is predicted."""
    scores = _class_scores(model, image)
    best = next(scores)
    if model.network.out_channels == 1:
        yield 1, best - model.network.decode_head.threshold
        return
    best = np.maximum(best, MIN_BACKGROUND)
    labels, second = np.zeros(best.shape, np.int16), np.zeros_like(best)
    for label, plane in enumerate(scores, 1):
        labels[plane > best] = label
        np.maximum(second, np.minimum(best, plane), out=second)
        np.maximum(best, plane, out=best)
    # Just outside a region, its class is the runner-up. So two neighbours agree on their border.
    lead = best - second
    for label in sorted(set(runs_of(labels)[0].tolist()) - {0}):
        yield label, np.where(labels == label, lead, -lead)


def regions(margin: np.ndarray, tolerance: float = 0.0) -> list[shapely.Polygon]:
    """Where an (h, w) map is positive, to a fraction of a pixel: valid polygons with holes, inside the image."""
    # The map holds at the pixels' centres. Its border is repeated, so that regions reach the image's edge.
    y, x = (np.concatenate([[0], np.arange(side) + 0.5, [side]]) for side in margin.shape)
    generator = contourpy.contour_generator(x, y, np.pad(margin, 1, mode='edge'), fill_type='OuterOffset')
    found = []
    for points, offsets in zip(*generator.filled(0, np.inf)):
        shell, *holes = np.split(points, offsets[1:-1])
        region = shapely.make_valid(shapely.Polygon(shell, holes)).simplify(max(tolerance, GRID))
        found += polygons_in(shapely.set_precision(shapely.make_valid(region), GRID))
    return found


def segment(model: TrainedModel, image: np.ndarray, tolerance: float) -> list[tuple[int, list[np.ndarray], dict]]:
    """For each class that was found: its number, all its rings, and the fields of its COCO annotation.

    COCO's polygons have no holes, so ``segmentation`` is a run-length code, and ``outlines`` has each region's rings.
    """
    results = []
    for label, margin in class_margins(model, image):
        fields = mask_fields(margin > 0)
        if fields['area']:
            rings = [
                [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(each)]
                for each in regions(margin, tolerance)
            ]
            fields['outlines'] = [[ring.tolist() for ring in region] for region in rings]
            results.append((label, [ring for region in rings for ring in region], fields))
    return results
