"""Running a detector on an image of any size."""

import math
from functools import partial
from itertools import product

import numpy as np
import shapely
import torch
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torchvision.ops import batched_nms

from ..datasets.box_scale import MAX_IMAGE_SIDE
from ..models.boxsnake.pyramid import Pyramid
from ..precision import native_precision
from ..tiles import tiles
from .model_file import TrainedModel
from .proposals import propose_enough

# In the network's pixels. An object of up to twice the overlap is whole in the tile that holds its centre.
TILE, OVERLAP = MAX_IMAGE_SIDE, 256
# Two tiles never quite agree on a centre. So both keep what lies this near their seam, and the better one stays.
SEAM, SAME_OBJECT = 32, 0.5
# A polygon with more of its area within better ones is a part of an object, or two objects as one.
MAX_SHARED = 0.5


def detect(model: TrainedModel, image: np.ndarray, min_score: float) -> InstanceData:
    """Every detection that scores above ``min_score``, with polygons but no masks."""
    extent = np.array(image.shape[1::-1])
    zooms = np.broadcast_to(model.zoom_for(extent), 2)
    if np.round(extent * zooms).max() <= TILE:
        return _detect_at_once(model, image, min_score)
    overlap = min(OVERLAP / min([1, *model.network.test_cfg.get('coarse_zooms', ())]), TILE / 4)
    columns, rows = (tiles(side, int(TILE / zoom), math.ceil(overlap / zoom)) for side, zoom in zip(extent, zooms))
    clear, at_seams = [], []
    for x, y in product(columns, rows):
        found = _detect_at_once(model.at_zoom(zooms), image[y.seen, x.seen], min_score)
        centres = (found.bboxes[:, :2] + found.bboxes[:, 2:]).numpy() / 2
        beyond = np.maximum([x.own.start, y.own.start] - centres, centres - [x.own.stop, y.own.stop])
        in_seams = torch.from_numpy((beyond * zooms).max(1) / SEAM)
        corner = torch.tensor([x.seen.start, y.seen.start])
        found.bboxes, found.polygons = found.bboxes + corner.repeat(2), found.polygons + corner
        clear.append(found[in_seams < -2])
        at_seams.append(found[(in_seams >= -2) & (in_seams <= 1)])
    found = InstanceData.cat(at_seams)
    return InstanceData.cat([*clear, found[batched_nms(found.bboxes, found.scores, found.labels, SAME_OBJECT)]])


@torch.inference_mode()
def _detect_at_once(model: TrainedModel, image: np.ndarray, min_score: float) -> InstanceData:
    network = model.network
    with native_precision(network.data_preprocessor.device):
        features, [found], [sample] = _find_boxes(model, image, min_score)
        return network.with_polygons(features, found, sample, rescale=True).cpu()


@torch.inference_mode()
def box_confidence(model: TrainedModel, image: np.ndarray) -> np.ndarray:
    """Over the image as the model sees it: the confidence of the surest box at each pixel. No polygon is made."""
    with native_precision(model.network.data_preprocessor.device):
        _, [found], [sample] = _find_boxes(model, image, 0.3)
    confidence = np.zeros(sample.img_shape, np.float32)
    for score, (x1, y1, x2, y2) in sorted(zip(found.scores.tolist(), found.bboxes.round().int().tolist())):
        confidence[y1:y2, x1:x2] = score
    return confidence


def _find_boxes(
    model: TrainedModel, image: np.ndarray, min_score: float
) -> tuple[Pyramid, list[InstanceData], SampleList]:
    pixels, network = model.sees(image), model.network
    scale_factor = tuple(np.divide(pixels.shape[1::-1], image.shape[1::-1]).tolist())
    inputs, samples = network.batch_of([pixels], ori_shape=image.shape[:2], ori_img=image, scale_factor=scale_factor)
    network.roi_head.test_cfg.update(score_thr=min_score, max_per_img=-1, with_masks=False)
    features = network.pyramid(inputs, samples)
    return features, network.find_boxes(features, samples, partial(propose_enough, network.rpn_head)), samples


def without_repeats(found: InstanceData) -> InstanceData:
    """The best first, and none that lies mostly within better ones of its class."""
    found = found[found.scores.argsort(descending=True, stable=True)]
    polygons, labels = shapely.polygons(found.polygons.numpy()), found.labels.numpy()
    index, is_kept = shapely.STRtree(polygons), np.zeros(len(found), bool)
    for number, polygon in enumerate(polygons):
        near = index.query(polygon)
        better = polygons[near[is_kept[near] & (labels[near] == labels[number])]]
        is_kept[number] = (polygon & shapely.union_all(better)).area <= MAX_SHARED * polygon.area
    return found[torch.from_numpy(is_kept)]
