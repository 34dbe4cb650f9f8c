"""DINOv2, which was trained without labels of any kind, as a source of frozen features."""

# timm takes seconds to import, which other models need not wait for.
__lazy_modules__ = ['timm', 'timm.models.vision_transformer', 'mmpolysnake.models.integer_blocks']

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import timm
import torch
import torch.nn.functional as F
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor

from ..engine.checkpoint import load_weights
from ..errors import InputError
from ..precision import native_precision
from .hub_weights import read_weights
from .integer_blocks import run_on_each, use_integers

MODEL = 'vit_small_patch14_reg4_dinov2'
WEIGHTS = f'hf://timm/{MODEL}.lvd142m'
PATCH = 14
PATCHES_PER_PASS = 1024  # up to so many, small batches of different sizes go through the blocks together


def build(model: str, cells: int) -> Any:
    """A network for ``cells`` patches a side that takes other sizes too. Its weights are random."""
    # timm would also take an address or a folder for a name.
    if model not in timm.list_models('vit_*_patch14_*dinov2'):
        raise InputError(f"{model!r} is not one of timm's DINOv2 models, such as {MODEL!r}")
    network = timm.create_model(model, img_size=cells * PATCH, dynamic_img_size=True).requires_grad_(False)
    use_integers(network)
    return network


def load(network: Any, weights: str) -> None:
    load_weights(network, checkpoint_filter_fn(read_weights(weights), network), weights)


def _outputs(network: Any, batches: list[Tensor], blocks: Sequence[int]) -> list[tuple[Tensor, ...]]:
    """For each batch, its patches' (N, patches, C) tokens after each of these blocks."""
    states, taken = [network._pos_embed(network.patch_embed(each)) for each in batches], []
    for number, block in enumerate(network.blocks[: blocks[-1] + 1]):
        states = run_on_each(block, states)
        if number in blocks:
            taken.append([each[:, network.num_prefix_tokens :] for each in states])
    return list(zip(*taken))


def _passes(batches: Iterable[Tensor]) -> Iterator[list[Tensor]]:
    held: list[Tensor] = []
    for batch in batches:
        if held and sum(each[:, 0].numel() for each in [*held, batch]) > PATCHES_PER_PASS * PATCH**2:
            yield held
            held = []
        held.append(batch)
    yield held


def tokens(network: Any, batches: Iterable[Tensor], blocks: Sequence[int] | None = None) -> Iterator[Tensor]:
    """(N, C, h / 14, w / 14) from each (N, 3, h, w): the last block's output, or those of ``blocks`` joined."""
    for some in _passes(batches):
        with native_precision(some[0].device):
            # The network's own norm has gains that suit only its late blocks.
            joined = [
                torch.cat([*(F.layer_norm(each, each.shape[-1:]) for each in early), network.norm(last)], -1)
                for *early, last in _outputs(network, some, blocks or [len(network.blocks) - 1])
            ]
        yield from map(_as_maps, joined, some)


def keys(network: Any, normalised: Tensor) -> Tensor:
    """Like :func:`tokens`, but the keys of the last block's attention, each standardised."""
    last = network.blocks[-1]
    with native_precision(normalised.device):
        [[before]] = _outputs(network, [normalised], [len(network.blocks) - 2])
        rows = F.linear(last.norm1(before), last.attn.qkv.weight.chunk(3)[1], last.attn.qkv.bias.chunk(3)[1]).float()
    return _as_maps(F.layer_norm(rows, rows.shape[-1:]), normalised)


def _as_maps(rows: Tensor, images: Tensor) -> Tensor:
    return rows.mT.unflatten(2, (images.shape[2] // PATCH, -1)).float()
