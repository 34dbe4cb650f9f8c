"""Untrained models, and made-up inputs of COCO's size that give them a trained model's load."""

from typing import Any

import torch
from mmengine.config import Config
from mmengine.hub import get_config
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, init_default_scope
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from timing import DEVICE
from torch import Tensor

from mmpolysnake import config_path

PUBLISHED = 'boxsnake/boxsnake_r50_fpn_1x_coco.py'
SHAPE, PADDED_SHAPE = (800, 1333), (800, 1344)


def build(name: str, options: dict | None = None) -> tuple[Any, Config]:
    """One of our configs or of ``mmdet::``'s, and its model. Nothing is downloaded."""
    cfg = get_config(name) if '::' in name else Config.fromfile(config_path(name))
    cfg.merge_from_dict(options or {})
    cfg.model.backbone.init_cfg = None
    init_default_scope(cfg.default_scope)
    MMLogger.get_instance('mmengine').setLevel('ERROR')  # it would list every parameter
    torch.manual_seed(0)
    model = revert_sync_batchnorm(MODELS.build(cfg.model))
    model.init_weights()
    return model.to(DEVICE), cfg


def mask_batch(count: int, shape: tuple[int, int]) -> dict:
    metainfo = dict(img_shape=shape, ori_shape=shape)
    truths = [PixelData(data=torch.randint(2, (1, *shape))) for _ in range(count)]
    return dict(
        inputs=[torch.randint(256, (3, *shape), dtype=torch.uint8) for _ in truths],
        data_samples=[SegDataSample(metainfo=metainfo, gt_sem_seg=truth) for truth in truths],
    )


def objects(count: int) -> Tensor:
    """Boxes with sides from 24 to 600 px, as many small as large."""
    sides = 36 * 11 ** torch.rand(count, 1) * 1.5 ** (2 * torch.rand(count, 2) - 1)
    corners = torch.rand(count, 2) * (torch.tensor(SHAPE[::-1]) - sides)
    return torch.cat([corners, corners + sides], 1).to(DEVICE)


def positives(boxes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Proposals that overlap the boxes well, and the index of each one's box."""
    index = torch.arange(count, device=DEVICE) % len(boxes)
    sizes = (boxes[index, 2:] - boxes[index, :2]).repeat(1, 2)
    return boxes[index] + 0.2 * sizes * (torch.rand_like(sizes) - 0.5), index
