"""Blocks that multiply in bytes, against timm's and MMDetection's own."""

import copy
import pickle
from unittest.mock import patch

import pytest
import torch
from mmcv.cnn import fuse_conv_bn
from mmdet.models.backbones import ResNet
from mmengine.runner import load_state_dict
from timm.layers import SwiGLUPacked
from timm.models.vision_transformer import Block
from torch import nn

from mmpolysnake import precision
from mmpolysnake.models.integer_blocks import run_on_each, use_integers

CPU = torch.device('cpu')
KINDS = ['vit', 'basic', 'strided']


@pytest.fixture(autouse=True)
def in_bytes(monkeypatch):
    monkeypatch.delenv(precision.FLOAT32_SWITCH)
    monkeypatch.setattr(precision, '_cpu_has_quick_bfloat16', lambda: False)
    torch.manual_seed(0)
    if not precision.integer_bits(CPU):
        pytest.skip('needs AVX2')


def resnet(**settings):
    return ResNet(18, base_channels=16, num_stages=2, strides=(1, 2), dilations=(1, 1), out_indices=(1,), **settings)


def twins(stock):
    """The block with no parameter or statistic at its default, and a switched copy."""
    for values in stock.state_dict().values():
        if values.ndim == 1:
            values.uniform_(0.3, 1.5)
    switched = copy.deepcopy(stock.eval().requires_grad_(False))
    use_integers(switched)
    return stock, switched


def example(kind):
    if kind == 'vit':
        return *twins(Block(48, 3, qkv_bias=True, init_values=1.0)), torch.randn(3, 11, 48)
    return *twins(resnet().layer2[0] if kind == 'strided' else resnet().layer1[0]), torch.randn(3, 16, 9, 12).relu()


@pytest.mark.parametrize('kind, in_bfloat16', [*((kind, False) for kind in KINDS), ('vit', True)])
def test_the_result_is_the_stock_blocks_but_for_rounding(monkeypatch, kind, in_bfloat16):
    monkeypatch.setattr(precision, '_cpu_has_quick_bfloat16', lambda: in_bfloat16)
    stock, block, inputs = example(kind)
    before = inputs.clone()
    with precision.native_precision(CPU):
        found = block(inputs)
    assert 0 < (found - stock(inputs)).abs().max() < 0.04 and torch.equal(inputs, before)


@pytest.mark.parametrize('kind', KINDS)
def test_an_image_does_not_depend_on_the_others(kind):
    _, block, inputs = example(kind)
    inputs[1] *= 1e4
    assert torch.equal(block(inputs)[:1], block(inputs[:1]))


def test_sequences_that_share_a_pass_attend_only_to_themselves():
    stock, block, _ = example('vit')
    batches = [torch.randn(*shape, 48) for shape in [(2, 7), (1, 14), (3, 2)]]
    for found, batch in zip(run_on_each(block, batches), batches, strict=True):
        assert 0 < (found - stock(batch)).abs().max() < 0.04 and torch.equal(found, block(batch))


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('way', ['torch', 'mmengine', 'averaged', 'learned'])
def test_new_weights_are_rounded_anew(kind, way):
    (_, block, inputs), (_, other, _) = example(kind), example(kind)
    before = block(inputs)
    if way == 'torch':
        block.load_state_dict(other.state_dict())
    elif way == 'mmengine':
        load_state_dict(block, other.state_dict())
    else:
        # As EMAHook swaps them in before a validation, or as an optimiser follows a gradient.
        block.requires_grad_().eval() if way == 'averaged' else block.requires_grad_()(inputs)
        block.requires_grad_(False)
        for old, new in zip(block.state_dict().values(), other.state_dict().values()):
            old.data.copy_(new)
    assert torch.equal(block(inputs), other(inputs)) and not torch.equal(block(inputs), before)


@pytest.mark.parametrize('kind', KINDS)
def test_a_frozen_block_is_rounded_once_in_a_run(kind):
    _, block, inputs = example(kind)
    with patch.object(block, '_round_layers', wraps=block._round_layers) as rounding:
        for _ in range(3):
            block.train().eval()(inputs)
    assert rounding.call_count == 1


@pytest.mark.parametrize('kind', KINDS)
def test_a_used_block_is_stored_in_full_precision(kind):
    stock, block, inputs = example(kind)
    found = block(inputs)
    for twin in (copy.deepcopy(block), pickle.loads(pickle.dumps(block))):
        torch.testing.assert_close(twin.state_dict(), stock.state_dict(), atol=0, rtol=0)
        assert torch.equal(twin(inputs), found)


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('reason', ['first', 'last', 'inputs', 'switch'])
def test_nothing_is_rounded_for_a_gradient_or_in_float32(monkeypatch, kind, reason):
    stock, block, inputs = example(kind)
    first, *_, last = block.parameters()
    if reason == 'switch':
        monkeypatch.setenv(precision.FLOAT32_SWITCH, '1')
    else:
        dict(first=first, last=last, inputs=inputs)[reason].requires_grad_()
    assert torch.equal(block(inputs), stock(inputs))


def test_norms_in_training_keep_their_statistics():
    stock, block, inputs = example('strided')
    assert torch.equal(block.train()(inputs), stock.train()(inputs))
    assert torch.equal(block.norm2.running_mean, stock.norm2.running_mean)


@pytest.mark.parametrize(
    'settings', [dict(norm_cfg=dict(type='GN', num_groups=2)), dict(conv_cfg=dict(type='ConvWS')), dict(avg_down=True)]
)
def test_an_unusual_resnet_block_stays_as_it_is(settings):
    (stock, block), inputs = twins(resnet(**settings).layer2[0]), torch.rand(2, 16, 8, 8)
    assert torch.equal(block(inputs), stock(inputs))


def test_a_block_whose_norms_mmcv_has_fused_is_not_rounded():
    stock, block, inputs = example('strided')
    assert torch.equal(fuse_conv_bn(block)(inputs), fuse_conv_bn(stock)(inputs))


def test_the_giant_dinos_block_stays_as_it_is():
    stock, block = twins(Block(48, 3, qkv_bias=True, init_values=1.0, mlp_layer=SwiGLUPacked, act_layer=nn.SiLU))
    inputs = torch.randn(2, 5, 48)
    assert torch.equal(block(inputs), stock(inputs))


def test_a_gpu_is_not_switched():
    assert precision.describe_precision(torch.device('cuda')) == 'float32' != precision.describe_precision(CPU)
