import numpy as np
import pytest
import shapely
import torch
import torch.nn.functional as F
from helpers import TINY_MASKS, build, losses_of, seg_batch, without_gradient
from mmseg.registry import MODELS

from mmpolysnake.apis.model_file import TrainedModel
from mmpolysnake.apis.segmentation import class_margins, close_cracks, regions
from mmpolysnake.errors import InputError
from mmpolysnake.models.backbones import HarDNet
from mmpolysnake.models.patch_polygon import Patches, PatchPolygonHead, segmentor
from mmpolysnake.models.patch_polygon import patches as patches_module


def tiny(segmentor='EncoderDecoder', test_cfg=None, **head):
    options = {f'model.decode_head.{key}': value for key, value in head.items()}
    return build(TINY_MASKS, **options, **{'model.type': segmentor, 'model.test_cfg': test_cfg or dict(mode='whole')})


def labels(shape=(45, 70), classes=2):
    return torch.randint(classes, shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize('decoder', ['UNetDecoder', 'SumDecoder'])
@pytest.mark.parametrize('k, s, classes', [(5, 8, 2), (3, 1, 2), (4, 2, 3), (24, 32, 2), (5, 6, 4), (5, 64, 2)])
def test_any_k_s_and_classes_in_a_stock_segmentor(decoder, k, s, classes):
    model = tiny(num_vertices=k, patch_size=s, num_classes=classes, decoder=decoder)
    assert np.isfinite(losses_of(model, seg_batch(labels(classes=classes), labels((50, 41), classes)))['loss'])
    assert without_gradient(model) == []
    [sample] = model.eval().test_step(seg_batch(labels((213, 320))))
    assert sample.pred_sem_seg.shape == (213, 320) and len(sample.seg_logits.data) == (1 if classes == 2 else classes)


@pytest.mark.parametrize('decoder', ['UNetDecoder', 'WideUNetDecoder', 'SumDecoder'])
@pytest.mark.parametrize('strides', [(4, 8, 8, 8), (16, 16), (32,), (4, 32)])
def test_any_backbone(decoder, strides):
    head = PatchPolygonHead(in_channels=[6] * len(strides), in_strides=strides, channels=8, decoder=decoder)
    assert head([torch.randn(2, 6, 64 // each, 96 // each) for each in strides]).shape == (2, 1, 64, 96)


def test_the_wide_decoders_blocks_are_as_wide_as_their_skips():
    head = PatchPolygonHead(in_channels=[3, 5, 7, 9], patch_size=4, decoder='WideUNetDecoder')
    assert [(block[0].in_channels, block[0].out_channels) for block in head.decoder.blocks] == [
        (16, 7),
        (12, 5),
        (8, 3),
    ]


def test_wrong_strides_and_labels_are_named():
    with pytest.raises(ValueError, match='in_strides'):
        tiny(in_strides=[4, 8, 16, 32, 64]).eval().test_step(seg_batch(labels((256, 256))))
    with pytest.raises(ValueError, match='label 2'):
        losses_of(tiny(), seg_batch(labels(classes=3)))


def test_the_published_loss_equals_its_formula():
    torch.manual_seed(0)
    head, truth = PatchPolygonHead(in_channels=[6], in_strides=[8], channels=8), torch.stack([labels((20, 30))] * 2)
    truth[1, :7] = 255
    levels = [torch.randn(2, 6, 3, 4)]
    terms, patches, valid = (
        head.loss(levels, seg_batch(*truth)['data_samples'], None),
        head.patches(levels, (20, 30)),
        truth != 255,
    )
    gates = F.interpolate(patches.gates.sigmoid(), scale_factor=8)[:, 0, :20, :30][valid]
    output, truth = gates * patches.draw_polygons()[:, 0][valid], truth[valid].float()
    hits, missed, false = (output * truth).sum(), ((1 - output) * truth).sum(), (output * (1 - truth)).sum()
    torch.testing.assert_close(terms['loss_gate'], F.binary_cross_entropy(gates, truth))
    torch.testing.assert_close(terms['loss_dice'], 1 - (2 * hits + 1) / (2 * hits + missed + false + 1))


def test_ignored_pixels_teach_nothing():
    model = tiny()
    assert losses_of(model, seg_batch(torch.full((64, 64), 255)))['loss'] == 0
    assert not any(each.grad.any() for each in model.parameters())


@pytest.mark.parametrize('size', [(7, 12), (28, 48), (35, 24)])
def test_drawing_at_any_scale_equals_shapely(size):
    torch.manual_seed(0)
    patches = Patches(torch.randn(1, 1, 2, 3), torch.rand(1, 1, 2, 3, 3, 2), 4, (7, 12))
    rows, columns = np.mgrid[: size[0], : size[1]]
    pixels, expected = shapely.box(columns, rows, columns + 1, rows + 1), np.zeros(size)
    for row, column in np.ndindex(2, 3):
        polygon = shapely.Polygon(
            (patches.polygons[0, 0, row, column].numpy() + (column, row)) * 4 * (size[1] / 12, size[0] / 7)
        )
        expected += patches.gates[0, 0, row, column].sigmoid().item() * shapely.area(pixels & polygon)
    np.testing.assert_allclose(patches.draw(size)[0, 0], expected, atol=1e-5)


def test_drawing_at_an_uneven_scale_keeps_edges_in_place():
    gates = torch.full((1, 1, 4, 40), -20.0)
    gates[..., 30:] = 20
    square = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]]).expand(1, 1, 4, 40, 4, 2)
    drawn = Patches(gates, square, 4, (15, 157)).draw((50, 500))[0, 0]
    assert drawn.shape == (50, 500) and (1 - drawn).sum(1).tolist() == pytest.approx([120 * 500 / 157] * 50, abs=0.3)


@torch.no_grad()
def test_our_segmentor_agrees_with_the_stock_one_also_in_tiles(monkeypatch):
    batch = seg_batch(labels((70, 1700)))
    expected = tiny().eval().test_step(batch)[0].seg_logits.data.clone()
    monkeypatch.setattr(segmentor, 'TILE', 512)
    monkeypatch.setattr(segmentor, 'OVERLAP', 448)
    [sample] = tiny('PatchSegmentor').eval().test_step(batch)
    torch.testing.assert_close(sample.seg_logits.data, expected, atol=2e-4, rtol=0)
    assert sample.patches.draw((140, 3400)).shape == (1, 1, 140, 3400)


@torch.no_grad()
def test_sliding_equals_each_window_alone():
    batch = seg_batch(labels((50, 128)))
    left = seg_batch(labels((50, 64))) | dict(inputs=[batch['inputs'][0][..., :64]])
    slid = tiny('PatchSegmentor', dict(mode='slide', crop_size=(64, 64), stride=(64, 64))).eval().test_step(batch)[0]
    torch.testing.assert_close(
        slid.seg_logits.data[..., :64], tiny().eval().test_step(left)[0].seg_logits.data, atol=1e-4, rtol=0
    )


@torch.no_grad()
def test_augmented_views_are_averaged_as_probabilities():
    model, batch = tiny('PatchSegmentor').eval(), seg_batch(labels())
    expected = model.test_step(batch)[0].pred_sem_seg.data.clone()
    merged = MODELS.build(dict(type='BinarySafeTTAModel', module=model)).merge_preds([model.test_step(batch)])[0]
    assert not expected.all() and torch.equal(merged.pred_sem_seg.data.long(), expected)


def test_regions_have_holes_and_reach_the_border():
    y, x = np.mgrid[:60, :80] + 0.5
    ring = 5 - abs(np.hypot(x - 30, y - 30) - 15)
    band, round_one = sorted(regions(np.maximum(ring, x - 70.25)), key=lambda region: len(region.interiors))
    assert band.equals(shapely.box(70.25, 0, 80, 60))
    assert len(round_one.interiors) == 1 and round_one.area == pytest.approx(np.pi * (20**2 - 10**2), rel=0.01)


@pytest.mark.parametrize(
    'arch, parameters, key',
    [
        ('39ds', 2_463_228, 'base.3.layers.0.layer2.dwconv.weight'),
        ('68ds', 3_155_602, 'base.2.dwconv.weight'),
        ('68', 16_540_348, 'base.3.layers.7.conv.weight'),
        ('85', 35_389_212, 'base.18.norm.running_var'),
    ],
)
def test_hardnet(arch, parameters, key):
    net = HarDNet(arch).eval()
    assert sum(each.numel() for each in net.parameters()) == parameters and key in net.state_dict()
    assert [level.shape[2] for level in net(torch.zeros(1, 3, 53, 32))] == [27, 14, 7, 4, 2]


def test_hardnet_takes_the_named_weights_and_never_starts_without(tmp_path):
    with pytest.raises(InputError, match='init_cfg.checkpoint=FILE'):
        HarDNet('39ds', dict(type='StrictPretrained', checkpoint=None)).init_weights()
    weights = HarDNet('39ds').state_dict()
    torch.save(weights | {'base.14.3.weight': torch.zeros(1000, 1024)}, tmp_path / 'weights.pth')
    init_cfg = dict(type='StrictPretrained', checkpoint=str(tmp_path / 'weights.pth'))
    (net := HarDNet('39ds', init_cfg)).init_weights()
    torch.testing.assert_close(net.state_dict(), weights)
    with pytest.raises(InputError, match='does not fit'):
        HarDNet('68ds', init_cfg).init_weights()


@pytest.mark.parametrize('zoom, pieces', [(1.0, 3), (0.1, 2)])
def test_only_gaps_under_a_pixel_of_the_network_are_closed(zoom, pieces):
    scores = np.full((80, 200), -1, np.float32)
    scores[20:60, 20:60] = scores[20:60, 63:100] = scores[20:60, 115:160] = 1
    found = regions(close_cracks(scores, zoom))
    assert len(found) == pieces and shapely.union_all(found).bounds == (20, 20, 160, 60)


@pytest.mark.parametrize('drawing', [Patches.draw, Patches.draw_polygons, Patches.draw_gates])
def test_classes_that_are_drawn_in_turns_look_the_same(monkeypatch, drawing):
    torch.manual_seed(0)
    patches = Patches(torch.randn(2, 5, 3, 4), torch.rand(2, 5, 3, 4, 5, 2), 4, (11, 15))
    at_once = drawing(patches, (30, 41))
    monkeypatch.setattr(patches_module, 'PIXELS_PER_PASS', 4 * 30 * 41)
    torch.testing.assert_close(drawing(patches, (30, 41)), at_once)


@pytest.mark.parametrize('kind', ['PatchSegmentor', 'EncoderDecoder'])
@pytest.mark.parametrize('classes', [2, 6])
@torch.no_grad()
def test_predict_finds_the_classes_that_validation_does(kind, classes):
    image = np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype='u1')
    model = TrainedModel(tiny(kind, num_classes=classes).eval(), 'mmseg', [], [], dict(scale_factor=0.8))
    batch = seg_batch(labels((72, 96))) | dict(inputs=[torch.from_numpy(model.sees(image)).permute(2, 0, 1)])
    batch['data_samples'][0].set_metainfo(dict(ori_shape=(90, 120)))
    expected = model.network.test_step(batch)[0].pred_sem_seg.data[0].numpy()
    found = sum(label * (margin > 0) for label, margin in class_margins(model, image))
    assert len(np.unique(expected)) > 1 and (found == expected).mean() > 0.995


def test_the_memory_of_predict_does_not_follow_the_classes():
    def peak(classes):
        model = TrainedModel(tiny('PatchSegmentor', num_classes=classes).eval(), 'mmseg', [], [], dict(scale=(64, 64)))
        with torch.profiler.profile(profile_memory=True) as profile:
            next(class_margins(model, np.zeros((512, 512, 3), np.uint8)), None)
        return max(event.cpu_memory_usage for event in profile.events())

    assert peak(30) < 2 * peak(3)
