"""Polygons for given boxes, from the image file on, beside SAM ViT-B with box prompts. It needs transformers."""

import math
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import torch
from score_model import boxes_and_classes
from timing import DEVICE, compare
from transformers import SamModel, SamProcessor

from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import load_model
from mmpolysnake.datasets.readers import read_split

SAM = 'facebook/sam-vit-base'
MAX_IMAGES = 250


@torch.inference_mode()
def _sam(network: Any, processor: Any, file: Any, boxes: np.ndarray) -> None:
    inputs = processor(file.read()[..., ::-1].copy(), input_boxes=[boxes.tolist()], return_tensors='pt').to(DEVICE)
    masks = network(**inputs, multimask_output=False).pred_masks
    processor.image_processor.post_process_masks(masks, inputs['original_sizes'], inputs['reshaped_input_sizes'])


def _ours(model: Any, examples: list[tuple[Any, np.ndarray, list]]) -> None:
    outline_boxes(model, ((file.read(), boxes, classes) for file, boxes, classes in examples))


def run(args: Namespace) -> None:
    model, processor = load_model(args.model), SamProcessor.from_pretrained(SAM)
    network: Any = SamModel.from_pretrained(SAM)
    for data in args.data:
        labels = read_split(data, 'val')
        examples = [
            (file, *boxes_and_classes(file, labels.by_image[key]))
            for key, file in labels.files.items()
            if labels.by_image[key]
        ]
        # Our time follows the number of boxes and SAM's hardly does, so SAM gets just the image nearest the mean.
        mean = np.mean([len(boxes) for _, boxes, _ in examples])
        typical = min(examples, key=lambda each: abs(len(each[1]) - mean))
        sam = partial(_sam, network.to(DEVICE), processor, *typical[:2])
        for some in (examples[:: math.ceil(len(examples) / MAX_IMAGES)], [typical]):
            count = sum(len(boxes) for _, boxes, _ in some)
            compare(
                f'annotate, per image: {len(some)} of {data.name}, with {count} boxes; its mean is {mean:.1f} an image',
                {'ours': partial(_ours, model, some), 'SAM ViT-B': sam},
                args.repeats,
                first_count=len(some),
            )
