"""As many proposals as an image needs, made block by block."""

import math
from itertools import product
from typing import Any

from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor

from ..datasets.audit import MAX_OBJECTS_PER_IMAGE
from ..tiles import tiles

# Suppression takes the square of the boxes' number, so each block of at most this many pixels a side has its own.
BLOCK = 768
# The blocks share the configured number of proposals, down to this many each.
MIN_PROPOSALS = 200


def propose_enough(rpn_head: Any, levels: tuple[Tensor, ...], samples: SampleList) -> list[InstanceData]:
    """For a batch of one image."""
    [sample], (scores, offsets) = samples, rpn_head(levels)
    sizes, strides = [each.shape[2:] for each in scores], [each[0] for each in rpn_head.prior_generator.strides]
    anchors = rpn_head.prior_generator.grid_priors(sizes, device=scores[0].device)
    blocks, found = list(product(*(tiles(side, math.ceil(BLOCK / strides[-1]), 0) for side in sizes[-1]))), []
    share = max(1 / len(blocks), min(MIN_PROPOSALS / rpn_head.test_cfg.max_per_img, 1))
    for y, x in blocks:
        parts = []
        for stride, size, level_scores, level_offsets, level_anchors in zip(strides, sizes, scores, offsets, anchors):
            rows, columns = (each.times(strides[-1] // stride).seen for each in (y, x))
            block_anchors = level_anchors.view(*size, -1)[rows, columns].reshape(-1, 4)
            parts.append((level_scores[0, :, rows, columns], level_offsets[0, :, rows, columns], block_anchors))
        found.append(_propose_in_block(rpn_head, parts, sample.metainfo, share))
    return [InstanceData.cat(found)]


def _propose_in_block(
    rpn_head: Any, parts: list[tuple[Tensor, Tensor, Tensor]], metainfo: dict, share: float
) -> InstanceData:
    """That share of the configured number suits ordinary images. It is doubled while many look like objects."""
    (scores, offsets, anchors), settings = zip(*parts), rpn_head.test_cfg.copy()
    while True:
        settings.update({key: math.ceil(share * rpn_head.test_cfg[key]) for key in ('nms_pre', 'max_per_img')})
        found = rpn_head._predict_by_feat_single(scores, offsets, None, anchors, metainfo, settings)
        likely = int((found.scores > 0.7).sum())
        if likely < min(settings.max_per_img, settings.nms_pre) / 3 or settings.max_per_img > 5 * MAX_OBJECTS_PER_IMAGE:
            return found
        share *= 2
