"""The published polygon head, forward and backward, beside the same on mmcv's deformable attention."""

from argparse import Namespace
from functools import partial
from typing import Any

import torch
from mmcv.ops import multi_scale_deform_attn
from timing import DEVICE, compare
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from workloads import PADDED_SHAPE, PUBLISHED, SHAPE, build, objects, positives

from mmpolysnake.models.boxsnake.pyramid import Images, Pyramid


def on_mmcv(head: Any, pyramid: Pyramid, boxes: list[Tensor]) -> Tensor:
    """The same weights on mmcv's module, which needs every image padded to the fullest."""
    counts = [len(each) for each in boxes]
    levels = [
        level + head.cell_encoding(None, level[:1]) + embedding[:, None, None]
        for level, embedding in zip(pyramid.levels, head.level_embedding)
    ]
    cells = torch.cat([level.flatten(2).permute(2, 0, 1) for level in levels])
    shapes = torch.tensor([level.shape[2:] for level in levels], device=DEVICE)
    layout = dict(spatial_shapes=shapes, level_start_index=shapes.prod(1).cumsum(0) - shapes.prod(1))
    vertices = head.initial(pyramid, list(pad_sequence(boxes, batch_first=True))).polygons[0] / pyramid.size
    position, content = head.vertex_encoding.expand(len(vertices), -1, -1).chunk(2, -1)
    polygons = []
    for layer in head.layers:
        query = content + position
        content = layer.norms[0](content + layer.self_attention(query, query, content, need_weights=False)[0])
        attended = multi_scale_deform_attn.MultiScaleDeformableAttention.forward(
            layer.cross_attention,
            (content + position).view(len(boxes), -1, content.shape[2]).transpose(0, 1),
            value=cells,
            identity=0,
            reference_points=vertices.view(len(boxes), -1, 1, 2),
            **layout,
        )
        content = layer.norms[1](content + attended.transpose(0, 1).reshape_as(content))
        content = layer.norms[2](content + layer.feedforward(content))
        vertices = (vertices.logit(eps=1e-5) + layer.move(content)).sigmoid()
        polygons.append(torch.cat([each[:count] for each, count in zip(vertices.split(max(counts)), counts)]))
    return torch.stack(polygons) * pyramid.size


def _both_ways(outline: Any, pyramid: Pyramid, boxes: list[Tensor]) -> None:
    outline(pyramid, boxes).square().mean().backward()
    for level in pyramid.levels:
        level.grad = None


def run(args: Namespace) -> None:
    if multi_scale_deform_attn.ext_module.__file__.endswith('.py'):  # mmcv-lite has only the plain torch form
        multi_scale_deform_attn.IS_CUDA_AVAILABLE = False
    model = build(PUBLISHED)[0]
    head, preprocessor = model.roi_head.polygon_head, model.data_preprocessor
    for layer in head.layers:  # untrained, these are zero, and every vertex would read the same pattern
        torch.nn.init.normal_(layer.move.layers[-1].weight, std=0.005)
        torch.nn.init.normal_(layer.cross_attention.sampling_offsets.weight, std=0.05)
    images = Images(torch.zeros(2, 3, *PADDED_SHAPE, device=DEVICE), [SHAPE] * 2, preprocessor.mean, preprocessor.std)
    levels = [
        torch.randn(2, *(side // stride for side in PADDED_SHAPE), 256, device=DEVICE) for stride in (4, 8, 16, 32)
    ]
    pyramid = Pyramid(tuple(level.permute(0, 3, 1, 2).requires_grad_() for level in levels), levels[2], images)
    forms: dict[str, Any] = {'ours': lambda *inputs: head(*inputs).polygons, "mmcv's attention": partial(on_mmcv, head)}
    with torch.no_grad():
        boxes = [objects(3), objects(1)]
        torch.testing.assert_close(*(form(pyramid, boxes) for form in forms.values()), rtol=0, atol=0.05)
    for counts in [(128, 128), (96, 32)]:
        boxes = [positives(objects(7), count)[0] for count in counts]
        jobs = {name: partial(_both_ways, form, pyramid, boxes) for name, form in forms.items()}
        compare(f'Published head: 2 images of 800x1333, with {counts[0]} and {counts[1]} boxes', jobs, args.repeats)
