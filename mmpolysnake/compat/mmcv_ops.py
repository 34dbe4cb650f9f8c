"""The stand-in for ``mmcv._ext``: the ops that Mask R-CNN needs, from torchvision. See ``mmcv_ext``."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = torch.cat([boxes[:, :2], boxes[:, 2:] + offset], 1)
    return torchvision.ops.nms(boxes.float(), scores.float(), iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    if pool_mode == 0:
        _refuse('roi_align with max pooling')
    # In float32: half precision cannot hold a large image's coordinates.
    pooled = torch.ops.torchvision.roi_align(
        features.to(_precision(features)), rois.to(_precision(features)), spatial_scale,
        aligned_height, aligned_width, sampling_ratio, aligned,
    )  # fmt: skip
    output.copy_(pooled)


def roi_align_backward(
    upstream: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    spread = torch.ops.torchvision._roi_align_backward(
        upstream.to(_precision(upstream)), rois.to(_precision(upstream)), spatial_scale,
        aligned_height, aligned_width, *grad.shape, sampling_ratio, aligned,
    )  # fmt: skip
    grad.copy_(spread)


def _precision(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)


def _refuse(op: str) -> NoReturn:
    raise NotImplementedError(
        f'{op} needs compiled mmcv, and only mmcv-lite is installed; mmpolysnake supplies NMS and RoIAlign alone. '
        'mmcv 2.1.0 compiles against an older torch, such as 2.1.2, in an environment of its own.'
    )


def __getattr__(name: str) -> Callable[..., NoReturn]:
    """mmcv asserts at import that every op exists, so the error has to wait for the call."""
    if name.startswith('__'):
        raise AttributeError(name)

    def missing(*args: Any, **kwargs: Any) -> NoReturn:
        _refuse(name)

    return missing
