"""The whole published loss, from the image to the vertices' gradients, beside its plain form on our rasteriser."""

from argparse import Namespace
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models.losses.iou_loss import ciou_loss
from speed_ops import flowers
from timing import DEVICE, compare
from torch import Tensor
from torchvision.ops import roi_align
from workloads import PADDED_SHAPE, PUBLISHED, SHAPE, build, objects, positives

from mmpolysnake.models.boxsnake.outlines import Outlines, from_unit, grow, to_unit
from mmpolysnake.models.boxsnake.pyramid import Images
from mmpolysnake.models.boxsnake.supervision import Supervision
from mmpolysnake.ops import soft_rasterize


def _neighbours(maps: Tensor) -> Tensor:
    return F.unfold(maps, 3, 2, 2).view(*maps.shape[:2], 9, 72, 72)[:, :, [0, 1, 2, 3, 5, 6, 7, 8]]


def plain_loss(polygons: Tensor, boxes: Tensor, image_of_box: Tensor, images: Images) -> Tensor:
    """A crop for each proposal, and ``unfold``. The crops and weights still serve all layers."""
    maps = torch.cat([images.pixels, images.to_lab(images.pixels), torch.ones_like(images.pixels[:, :1])], 1)
    maps = F.pad(maps[:, :, : SHAPE[0], : SHAPE[1]], (1, 1, 1, 1))
    rois = torch.cat([image_of_box[:, None], grow(boxes, 4 / 64) + 1], 1)
    colours, lab, validity = roi_align(maps, rois, 72, aligned=True).split(3, 1)
    weights = (-(_neighbours(lab) - lab[:, :, None]).norm(dim=1, keepdim=True) / 2).exp() * _neighbours(validity)
    colours, weights, total = colours * validity, F.pad(weights[..., 4:69, 4:69], (4, 3, 4, 3)), boxes.new_zeros(())
    for layer in polygons:
        inside = F.pad(soft_rasterize(to_unit(layer, boxes) * 64, (64, 64)), (4, 4, 4, 4))[:, None]
        total = total + ciou_loss(torch.cat([layer.amin(1), layer.amax(1)], 1), boxes)
        total = total + 0.5 * (weights * (_neighbours(inside) - inside[:, :, None]).abs()).sum() / weights.sum()
        for side in (inside, 1 - inside):
            mean = (colours * side).sum((2, 3), keepdim=True) / side.sum((2, 3), keepdim=True)
            total = total + 0.03 * ((colours - mean).square() * side).mean()
    return total / len(polygons)


def _compare(model: Any, count: int, repeats: int) -> None:
    head, preprocessor = model.roi_head, model.data_preprocessor
    pixels = F.interpolate(torch.randn(2, 3, 8, 12, device=DEVICE) / 2, PADDED_SHAPE, mode='bicubic')
    images = Images(pixels, [SHAPE] * 2, preprocessor.mean, preprocessor.std)
    boxes, image_of_box = objects(count), (torch.arange(count, device=DEVICE) % 2).float()
    starts, index = positives(boxes, 256)
    polygons = from_unit(flowers(4 * 256, 64).view(4, 256, 64, 2), starts).requires_grad_()

    def ours() -> Tensor:
        seen = Supervision(
            Outlines(polygons, starts), index, boxes, image_of_box, [None] * count, images, head.level_set
        )
        return torch.autograd.grad([loss(seen) for loss in head.polygon_losses.values()], polygons)[0]

    def plain() -> Tensor:
        return torch.autograd.grad(plain_loss(polygons, boxes[index], image_of_box[index], images), polygons)[0]

    expected = plain()
    torch.testing.assert_close(ours(), expected, rtol=0, atol=1e-2 * expected.abs().max().item())
    compare(
        f'BoxSnake loss: 2 images, {count} objects, 256 positives, 4 layers',
        {'ours': ours, 'plain form': plain},
        repeats,
    )


def run(args: Namespace) -> None:
    model = build(PUBLISHED)[0]
    for count in (14, 128):  # COCO has 7 objects in an image
        _compare(model, count, args.repeats)
