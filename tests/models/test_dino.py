"""DINOv2 from a file of random weights, so that nothing is downloaded."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import shapely
import timm
import torch
from mmengine import MODELS, Config

from mmpolysnake import config_path, precision
from mmpolysnake.models import dino
from mmpolysnake.models.backbones import DinoResNet, dino_resnet
from mmpolysnake.models.guide import BoxGuide, DinoEncoder, encoders
from mmpolysnake.side_by_side import side_by_side


@pytest.fixture(scope='module')
def source(tmp_path_factory):
    """timm's own network, and the file of its weights."""
    torch.manual_seed(0)
    network = timm.create_model(dino.MODEL, img_size=3 * dino.PATCH, init_values=0.5).eval()
    path = str(tmp_path_factory.mktemp('dino') / 'model.safetensors')
    safetensors.torch.save_file(network.state_dict(), path)
    return network, path


def standardised(rows):
    return (rows - rows.mean(2, keepdim=True)) / (rows.var(2, keepdim=True, unbiased=False) + 1e-5).sqrt()


def test_the_encoder_gives_the_keys_of_timms_last_attention(source):
    network, path = source
    crops, seen = torch.rand(2, 3, 42, 42), []
    mean, std = (torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ('mean', 'std'))
    with network.blocks[-1].attn.k_norm.register_forward_hook(lambda _, inputs, keys: seen.append(keys)):
        network((crops - mean) / std)
    expected = standardised(seen[0].transpose(1, 2).flatten(2)[:, network.num_prefix_tokens :])
    torch.testing.assert_close(DinoEncoder(weights=path, cells=3)(crops).flatten(2).mT, expected, atol=1e-4, rtol=0)


def test_with_no_block_named_the_tokens_are_timms(source):
    network, images = source[0], torch.randn(2, 3, 42, 42)
    expected = network.forward_features(images)[:, network.num_prefix_tokens :]
    [found] = dino.tokens(network, [images])
    torch.testing.assert_close(found.flatten(2).mT, expected, atol=1e-4, rtol=0)


def test_joined_blocks_are_those_blocks_outputs(source):
    network, images, outputs = source[0], torch.randn(2, 3, 42, 42), []
    with ExitStack() as hooks, torch.no_grad():
        for block in network.blocks:
            hooks.enter_context(block.register_forward_hook(lambda _, inputs, tokens: outputs.append(tokens)))
        network(images)
    early, late = (outputs[block][:, network.num_prefix_tokens :] for block in (2, 7))
    joined = next(dino.tokens(network, [images], (2, 7))).flatten(2).mT
    torch.testing.assert_close(joined, torch.cat([standardised(early), network.norm(late)], 2), atol=1e-3, rtol=0)


@pytest.mark.parametrize('blocks', [(3, 12), (-1,), (7, 3), (3, 3)])
def test_blocks_that_cannot_be_joined_in_their_order_are_refused(blocks):
    with pytest.raises(ValueError, match='blocks must ascend, from 0 to 11'):
        DinoResNet(dict(type='mmdet.ResNet', depth=18), blocks=blocks)


def test_threads_build_the_network_once_and_draw_no_random_numbers(source, with_cores, monkeypatch):
    with_cores(4)
    builds, build, state = [], dino.build, torch.get_rng_state()
    monkeypatch.setattr(dino, 'build', lambda *args: builds.append(1) or build(*args))
    list(side_by_side(DinoEncoder(weights=source[1], cells=3), torch.ones(4, 1, 3, 42, 42), torch.device('cpu')))
    assert builds == [1] and torch.equal(torch.get_rng_state(), state)


def test_narrower_numbers_change_the_tokens_by_rounding_and_the_guides_key(source, monkeypatch):
    monkeypatch.setattr(precision, '_cpu_has_quick_bfloat16', lambda: False)
    if not precision._cpu_integer_bits():
        pytest.skip('needs AVX2')
    monkeypatch.setattr(encoders, 'get_device', lambda: 'cpu')
    encoder, crops = DinoEncoder(weights=source[1], cells=3), torch.rand(2, 3, 42, 42)
    exact, key = encoder(crops), repr(encoder)
    monkeypatch.delenv(precision.FLOAT32_SWITCH)
    assert 0 < (encoder(crops) - exact).norm() < 0.05 * exact.norm() and repr(encoder) != key


@pytest.mark.parametrize('in_bfloat16', [False, True])
def test_every_level_of_the_default_backbone_is_rounded_a_little(source, monkeypatch, in_bfloat16):
    monkeypatch.setattr(precision, '_cpu_has_quick_bfloat16', lambda: in_bfloat16)
    if not precision._cpu_integer_bits():
        pytest.skip('needs AVX2')
    settings = Config.fromfile(config_path('guided/guided_dino-r18_fpn_small.py')).model.backbone
    settings.merge(dict(weights=source[1], resnet=dict(init_cfg=None, zero_init_residual=False)))
    with MODELS.switch_scope_and_registry('mmdet') as registry:
        backbone, images = registry.build(settings), torch.randn(2, 3, 64, 96)
    backbone.init_weights()
    backbone.eval()
    with torch.no_grad():
        exact = backbone(images)
        monkeypatch.delenv(precision.FLOAT32_SWITCH)
        with precision.native_precision(images.device):
            for level, wanted in zip(backbone(images), exact, strict=True):
                assert 1e-3 < (level - wanted).norm() / wanted.norm() < 0.06


@pytest.mark.parametrize('in_bytes', [False, True])
def test_batches_of_several_sizes_get_the_levels_that_each_gets_alone(source, monkeypatch, in_bytes):
    monkeypatch.setattr(precision, '_cpu_has_quick_bfloat16', lambda: False)
    monkeypatch.setenv(precision.FLOAT32_SWITCH, '0' if in_bytes else '1')
    monkeypatch.setattr(dino, 'PATCHES_PER_PASS', 40)
    resnet = dict(type='mmdet.ResNet', depth=18, num_stages=1, strides=[1], dilations=[1], out_indices=[0])
    backbone = DinoResNet(resnet, weights=source[1], blocks=(0, 2))
    backbone.init_weights()
    shapes = [(2, 3, 32, 64), (1, 3, 64, 32), (1, 3, 32, 640), (3, 3, 32, 32), (1, 3, 64, 64)]  # one needs two tiles
    batches, passes, outputs = [torch.randn(shape) for shape in shapes], [], dino._outputs
    with torch.no_grad():
        alone = [backbone.eval()(batch) for batch in batches]
        monkeypatch.setattr(dino, '_outputs', lambda *args: passes.append(len(args[1])) or outputs(*args))
        torch.testing.assert_close(backbone.forward_each(batches), alone, atol=0, rtol=0)
    assert passes == [2, 1, 1, 2]


def test_a_tiny_object_gets_fewer_patches_in_the_same_group(source):
    guide, sides = BoxGuide(dict(type='mmdet.DinoEncoder', weights=source[1], cells=12)), []
    guide.encoder.register_forward_pre_hook(lambda _, crops: sides.append(crops[0].shape[2] / dino.PATCH))
    image = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    boxes = [[10, 10, 12, 13], [10, 10, 20, 28], [10, 10, 90, 90]]
    outlines = guide.outline(dict(image=image, box=box, neighbours=[], mask=None) for box in boxes)
    assert sorted(sides) == [8, 10, 12]
    for box, parts in zip(boxes, outlines, strict=True):
        assert shapely.box(*box).buffer(1e-3).contains(shapely.multipoints(np.concatenate(parts)))


@pytest.mark.parametrize('cells', [(2, 32), (34, 4), (56, 58), (6, 130)])
def test_tiles_overlap_so_that_each_cell_sees_its_surroundings(monkeypatch, cells):
    def pool(maps):
        return torch.nn.functional.max_pool2d(maps, 2 * dino_resnet.OVERLAP + 1, 1, dino_resnet.OVERLAP)

    def tokens_of(tile):
        sides.extend(tile.shape[2:])
        return pool(tile[..., 7::14, 7::14])

    sides = []
    monkeypatch.setattr(dino, 'build', lambda *args, **kwargs: SimpleNamespace(blocks=[]))
    monkeypatch.setattr(dino, 'tokens', lambda _, tiles, blocks: map(tokens_of, tiles))
    backbone = DinoResNet(
        dict(type='mmdet.ResNet', depth=18, num_stages=1, strides=[1], dilations=[1], out_indices=[0])
    )
    maps = torch.rand(1, 3, *cells, generator=torch.Generator().manual_seed(0))
    tokens = backbone(maps.repeat_interleave(16, 2).repeat_interleave(16, 3))[-2]
    torch.testing.assert_close(tokens, pool(maps))
    assert max(sides) <= dino_resnet.TILE * dino.PATCH and (len(sides) == 2) == (max(cells) <= dino_resnet.TILE)
