"""Folded norms, against MMDetection's own blocks."""

import copy

import pytest
import torch
from mmdet.models.backbones import ResNet

from mmpolysnake.models.folded_norms import fold_norms


@pytest.mark.parametrize(
    'options, is_folded',
    [({}, True), (dict(style='caffe'), True), (dict(norm_eval=False), False), (dict(avg_down=True), False)],
)
def test_values_gradients_and_statistics_are_the_stock_blocks(options, is_folded):
    torch.manual_seed(0)
    stock = ResNet(
        50, base_channels=4, num_stages=1, strides=(2,), dilations=(1,), out_indices=(0,), **options
    ).double()
    for tensor in stock.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(*(0.5, 1.5) if tensor.ndim == 1 else (-0.5, 0.5))
    ours, images, results, calls = copy.deepcopy(stock), torch.randn(2, 3, 32, 40).double(), [], []
    fold_norms(ours)
    ours.layer1[0].norm3.register_forward_hook(lambda *args: calls.append(1))
    for model in (ours, stock):
        model.train()
        [maps] = model(images)
        results.append([maps, torch.autograd.grad(maps.square().sum(), list(model.parameters())), model.state_dict()])
    torch.testing.assert_close(*results)
    assert bool(calls) != is_folded


@pytest.mark.parametrize('options', [{}, dict(deep_stem=True), dict(conv_cfg=dict(type='ConvWS'))])
@torch.no_grad()
def test_a_stem_with_gains_of_both_signs_gives_the_stock_levels(options):
    torch.manual_seed(0)
    stock = ResNet(18, base_channels=4, out_indices=(3, 1), **options).double()
    for parameter in stock.parameters():
        parameter.uniform_(-0.5, 0.5)
    stock.eval()
    ours, images = copy.deepcopy(stock), torch.randn(2, 3, 33, 40).double()
    fold_norms(ours)
    assert (type(ours) is ResNet) == bool(options)
    torch.testing.assert_close(ours(images), stock(images))
