"""Running a segmentor on one image: each class's regions as merged outlines with holes."""

import contourpy
import cv2
import numpy as np
import shapely
import torch
from mmseg.structures import SegDataSample

from ..geometry import GRID, polygons_in
from ..segmentations import mask_fields
from .model_file import TrainedModel


def close_cracks(scores: np.ndarray, zoom: float) -> None:
    """Fill, in (classes, h, w), the gaps between neighbouring polygons that are too thin for the network to see."""
    if reach := int(0.5 / zoom):
        for plane in scores:
            cv2.morphologyEx(plane, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8), dst=plane)


@torch.inference_mode()
def class_margins(model: TrainedModel, image: np.ndarray) -> np.ndarray:
    """(classes - 1, h, w): for each class but the first, by how much it leads. Positive where it is predicted."""
    pixels = model.sees(image)
    sample = SegDataSample(metainfo=dict(img_shape=pixels.shape[:2], ori_shape=image.shape[:2]))
    batch = dict(inputs=[torch.from_numpy(pixels).permute(2, 0, 1)], data_samples=[sample])
    scores = model.network.test_step(batch)[0].seg_logits.data.cpu().contiguous()
    close_cracks(scores.numpy(), len(pixels) / len(image))
    if len(scores) == 1:
        return (scores - model.network.decode_head.threshold).numpy()
    best, second = scores.sigmoid_().topk(2, 0).values
    return (scores[1:] - torch.where(scores[1:] == best, second, best)).numpy()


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
    for label, margin in enumerate(class_margins(model, image), 1):
        fields = mask_fields(margin > 0)
        if fields['area']:
            rings = [
                [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(each)]
                for each in regions(margin, tolerance)
            ]
            fields['outlines'] = [[ring.tolist() for ring in region] for region in rings]
            results.append((label, [ring for region in rings for ring in region], fields))
    return results
