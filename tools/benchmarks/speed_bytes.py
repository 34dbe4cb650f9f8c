"""The products in bytes of one DINOv2 block, by short sums and by oneDNN. Only on a CPU that short sums suit."""

from argparse import Namespace
from functools import partial

import numpy as np
import torch
from timing import DEVICE, compare
from torch import Tensor

from mmpolysnake.ops.onednn_product import OneDnnProduct
from mmpolysnake.ops.short_sums import ShortSums, suit_this_cpu

LAYERS = [(1152, 384), (384, 384), (1536, 384), (384, 1536)]


def _multiply(products: list, inputs: list[Tensor]) -> None:
    for product, rounded in zip(products, inputs):
        product(rounded, np.zeros(len(rounded)))


def run(args: Namespace) -> None:
    if DEVICE != 'cpu' or not suit_this_cpu():
        return
    torch.manual_seed(0)
    weights = [(torch.randint(-22, 23, shape), torch.ones(shape[0])) for shape in LAYERS]
    for count in (21, 1050):
        inputs = [torch.randint(46, (count, width), dtype=torch.uint8) for _, width in LAYERS]
        jobs = {
            name: partial(_multiply, [kind(*each, None) for each in weights], inputs)
            for name, kind in {'ours': ShortSums, 'oneDNN': OneDnnProduct}.items()
        }
        compare(f"A DINOv2 block's products in bytes: {count} tokens", jobs, args.repeats)
