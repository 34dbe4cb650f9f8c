"""Polygons for given boxes, from the image file on, beside SAM ViT-B with box prompts. It needs transformers."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from score_model import boxes_and_classes
from timing import DEVICE, InOwnProcess, Job, compare
from transformers import SamModel, SamProcessor

from mmpolysnake.allocator import keep_freed_memory
from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import load_model
from mmpolysnake.datasets.readers import read_split

SAM = 'facebook/sam-vit-base'
MAX_IMAGES = 250


def _examples(data: Path, is_single: bool) -> list[tuple[Any, np.ndarray, list]]:
    """Images with their boxes and classes: a sample of the set, or the one whose count of boxes is nearest the mean."""
    labels = read_split(data, 'val')
    examples = [
        (file, *boxes_and_classes(file, labels.by_image[key]))
        for key, file in labels.files.items()
        if labels.by_image[key]
    ]
    mean = np.mean([len(boxes) for _, boxes, _ in examples])
    typical = min(examples, key=lambda each: abs(len(each[1]) - mean))
    return [typical] if is_single else examples[:: math.ceil(len(examples) / MAX_IMAGES)]


def _sam(data: Path, is_tuned: bool) -> Job:
    """Its time hardly follows the number of boxes, so it gets a single image."""
    if is_tuned:
        keep_freed_memory()
    network: Any = SamModel.from_pretrained(SAM)
    network.to(DEVICE)
    processor = SamProcessor.from_pretrained(SAM)
    [(file, boxes, _)] = _examples(data, True)

    @torch.inference_mode()
    def segment() -> None:
        inputs = processor(file.read()[..., ::-1].copy(), input_boxes=[boxes.tolist()], return_tensors='pt').to(DEVICE)
        masks = network(**inputs, multimask_output=False).pred_masks
        processor.image_processor.post_process_masks(masks, inputs['original_sizes'], inputs['reshaped_input_sizes'])

    return segment


def _ours(path: Path, data: Path, is_single: bool) -> Job:
    keep_freed_memory()  # as the command does
    model, examples = load_model(path), _examples(data, is_single)
    return lambda: outline_boxes(model, ((file.read(), boxes, classes) for file, boxes, classes in examples))


def run(args: Namespace) -> None:
    for data in args.data:
        peers = {
            'SAM ViT-B': InOwnProcess(_sam, data, False),
            'SAM ViT-B, reusing freed memory': InOwnProcess(_sam, data, True),
        }
        for is_single in (False, True):
            counts = [len(boxes) for _, boxes, _ in _examples(data, is_single)]
            compare(
                f'annotate, per image: {len(counts)} of {data.name}, with {sum(counts)} boxes',
                {'ours': InOwnProcess(_ours, args.model, data, is_single), **peers},
                args.repeats,
                first_count=len(counts),
            )
