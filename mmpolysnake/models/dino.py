"""DINOv2, which was trained without labels of any kind, as a source of frozen features."""

from functools import partial
from typing import Any

from torch import Tensor

from ..engine.checkpoint import load_weights
from ..errors import InputError
from ..precision import native_precision, uses_bfloat16
from .hub_weights import read_weights
from .integer_linear import use_integers

MODEL = 'vit_small_patch14_reg4_dinov2'
WEIGHTS = f'hf://timm/{MODEL}.lvd142m'
PATCH = 14


def build(model: str, cells: int) -> Any:
    """A network for ``cells`` patches a side that takes other sizes too. Its weights are random."""
    import timm  # takes seconds, which other models need not wait for

    # timm would also take an address or a folder for a name.
    if model not in timm.list_models('vit_*_patch14_*dinov2'):
        raise InputError(f"{model!r} is not one of timm's DINOv2 models, such as {MODEL!r}")
    network = timm.create_model(model, img_size=cells * PATCH, dynamic_img_size=True).requires_grad_(False)
    use_integers(network)
    for block in network.blocks:
        block.attn.qkv.register_forward_hook(partial(_prepare_attention, block.attn))
    return network


def _prepare_attention(attention: Any, layer: Any, inputs: Any, qkv: Tensor) -> Tensor:
    """In a CPU's bfloat16 the fused attention is the slower, and one cast is quicker than autocast's three."""
    is_narrow = uses_bfloat16(qkv.device)
    attention.fused_attn = not is_narrow
    return qkv.bfloat16() if is_narrow else qkv


def load(network: Any, weights: str) -> None:
    from timm.models.vision_transformer import checkpoint_filter_fn

    load_weights(network, checkpoint_filter_fn(read_weights(weights), network), weights)


def tokens(network: Any, normalised: Tensor) -> Tensor:
    """(N, C, h / 14, w / 14) from (N, 3, h, w)."""
    with native_precision(normalised.device):
        return network.forward_intermediates(normalised, 1, norm=True, intermediates_only=True)[0].float()
