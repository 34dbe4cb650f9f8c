import mmap
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import torch
from helpers import TINY_BOXES, build, det_batch, load, losses_of, without_gradient
from mmcv.ops import MultiScaleDeformableAttention
from mmdet.models.layers import SinePositionalEncoding
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from pycocotools import mask as coco_mask

from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import TrainedModel
from mmpolysnake.geometry import inscribed_ellipse, valid_outline
from mmpolysnake.models.boxsnake import InitialPolygon
from mmpolysnake.models.boxsnake.cell_table import CellTable
from mmpolysnake.models.boxsnake.deformable_attention import VertexAttention
from mmpolysnake.models.boxsnake.snake_head import space_evenly
from mmpolysnake.models.boxsnake.views import cut_views

PUBLISHED = 'boxsnake/boxsnake_r18_fpn_small.py'
BOX, TRIANGLE = [20, 10, 90, 80], [20, 10, 90, 10, 50, 80]


@pytest.fixture(params=[PUBLISHED, TINY_BOXES])
def model(request):
    return build(request.param)


@pytest.mark.parametrize(
    'boxes', [([BOX], [BOX, BOX]), ([], [BOX]), ([], [])], ids=['objects', 'one empty', 'all empty']
)
def test_every_parameter_gets_a_finite_gradient(model, boxes):
    terms = losses_of(model, det_batch(*boxes, masks=[[TRIANGLE] * len(each) for each in boxes]))
    assert np.isfinite(list(terms.values())).all()
    assert without_gradient(model) == []
    assert all(each.grad.isfinite().all() for each in model.parameters() if each.requires_grad)
    assert any(boxes) or not any(terms[name] for name in model.roi_head.polygon_losses)


def test_a_batch_with_no_positive_proposal():
    options = {'model.train_cfg.rcnn.jittered_boxes': None, 'model.train_cfg.rcnn.sampler.add_gt_as_proposals': False}
    model = build(PUBLISHED, **options)
    assert losses_of(model, det_batch([[5, 5, 6, 6]]))['loss_unary'] == 0
    assert without_gradient(model) == []


def test_mixed_precision_keeps_the_geometry(model):
    batch = det_batch([BOX], masks=[[TRIANGLE]], shape=(96, 96))
    with torch.autocast('cpu', torch.bfloat16):
        data = model.data_preprocessor(batch, True)
        polygons = model.roi_head.outline(model.pyramid(*data.values()), [torch.tensor([BOX])])[0]
        terms = model(**data, mode='loss')
    assert polygons.dtype == torch.float32
    assert all(terms[name].dtype == torch.float32 and terms[name].isfinite() for name in model.roi_head.polygon_losses)


@torch.no_grad()
def test_mixed_precision_does_not_round_the_rois(model):
    levels, seen = [torch.zeros(1, 64, 8, 8, dtype=torch.bfloat16)] * 4, []
    for layer in model.roi_head.bbox_roi_extractor.roi_layers:
        layer.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[1].tolist()))
    with torch.autocast('cpu', torch.bfloat16):
        model.roi_head._bbox_forward(levels, torch.tensor([[0, 1001.5, 3, 1030.5, 40]]))
    assert seen == [[0, 1001.5, 3, 1030.5, 40]]


@torch.no_grad()
def test_predictions_are_valid_polygons_in_the_original_image(model):
    for parameter in model.roi_head.polygon_head.parameters():
        parameter.normal_(0, 0.05)  # tangles the outlines
    model.eval().roi_head.test_cfg.update(score_thr=0, max_per_img=12)
    batch = det_batch([])
    batch['data_samples'][0].set_metainfo(dict(ori_shape=(192, 384), scale_factor=(1 / 3, 1 / 2)))
    found = model.test_step(batch)[0].pred_instances
    assert found.polygons.shape == (12, 64, 2) and found.masks.shape == (12, 192, 384)
    for polygon, mask in zip(found.polygons.numpy(), found.masks.numpy()):
        assert shapely.Polygon(polygon).is_valid and shapely.box(0, 0, 384, 192).covers(shapely.Polygon(polygon))
        expected = coco_mask.decode(coco_mask.frPyObjects([polygon.ravel().tolist()], 192, 384))[..., 0]
        assert (mask != expected).sum() <= 2


@pytest.mark.skipif(sys.platform != 'linux', reason='reads /proc')
@torch.no_grad()
def test_the_blank_parts_of_a_large_images_masks_take_no_memory():
    def resident():
        return int(Path('/proc/self/statm').read_text().split()[1]) * mmap.PAGESIZE

    model, batch = build(TINY_BOXES).eval(), det_batch([])
    model.roi_head.test_cfg.update(score_thr=0, max_per_img=20)
    batch['data_samples'][0].set_metainfo(dict(ori_shape=(10_000, 10_000)))
    before, masks = resident(), model.test_step(batch)[0].pred_instances.masks
    assert masks.shape == (20, 10_000, 10_000) and resident() - before < masks.nbytes / 4


@torch.no_grad()
def test_a_score_can_count_the_polygons_quality():
    model, batch = build(TINY_BOXES).eval(), det_batch([])

    def detect(**settings):
        model.roi_head.test_cfg.update(max_per_img=8, **settings)
        return model.test_step(batch)[0].pred_instances

    plain = detect(rank_by_quality=False, score_thr=0)
    expected, order = (plain.scores.sqrt() * plain.qualities).sort(descending=True)
    ranked = detect(rank_by_quality=True)
    torch.testing.assert_close((ranked.scores, ranked.polygons), (expected, plain.polygons[order]))


@torch.no_grad()
def test_a_box_can_be_its_polygons_extent():
    model, batch = build(TINY_BOXES).eval(), det_batch([], [])
    model.roi_head.test_cfg.update(score_thr=0, max_per_img=8)
    batch['data_samples'][0].set_metainfo(dict(ori_shape=(192, 384), scale_factor=(1 / 3, 1 / 2)))
    found = model.test_step(batch)[0].pred_instances
    assert found.bboxes.tolist() == shapely.bounds(shapely.polygons(found.polygons.numpy())).tolist() != []
    model.roi_head.test_cfg.score_thr = 1
    assert model.test_step(batch)[0].pred_instances.bboxes.shape == (0, 4)


@pytest.mark.parametrize(
    'settings, sides, windows',
    [
        ({}, [96, 128, 128, 128], [128, 192, 192, 192]),
        (dict(enlargement=0.5), [16 * 8**0.5, 80, 128, 128], [64, 128, 192, 192]),
        (dict(enlargement=0), [64 / 1.44, 50, 128, 128], [64, 64, 192, 192]),
    ],
)
def test_only_boxes_under_the_close_ups_side_are_enlarged_less(settings, sides, windows):
    model, image = build(TINY_BOXES), np.zeros((800, 800, 3), np.uint8)
    boxes = np.array([[120, 120, 120 + side, 120 + side] for side in (16, 50, 128, 512)], float)
    model.test_cfg.update(object_side=128, **settings)
    views = [view for box in boxes[:, None] for view in cut_views(image, box, model.close_ups(image, box))]
    # A window is its box and 0.22 of that on each side, rounded to 32 px, and at least 64.
    assert [view.boxes[0, 2] - view.boxes[0, 0] for view in views] == pytest.approx(sides, abs=16 / 1.44)
    assert [view.pixels.shape[:2] for view in views] == [(window, window) for window in windows]
    assert [view.boxes[0, 2] - view.boxes[0, 0] for view in views] == pytest.approx(np.divide(windows, 1.44))


@torch.no_grad()
def test_confident_detections_are_outlined_on_a_close_up_of_the_original(scenes):
    model, path = build(TINY_BOXES).eval(), scenes / 'images/000.png'
    for parameter in model.roi_head.polygon_head.parameters():
        parameter.normal_(0, 0.05)  # so that an outline depends on what the head sees
    model.roi_head.test_cfg.update(score_thr=0, max_per_img=6, rank_by_quality=False, boxes_from_polygons=False)
    steps = load(TINY_BOXES).test_dataloader.dataset.pipeline
    steps[2].scale = (256, 256)  # doubling does not round the boxes, which a random head would amplify
    pipeline = Compose(steps)

    def detect(close_up_score):
        model.test_cfg.close_up_score = close_up_score
        [sample] = model.test_step(pseudo_collate([pipeline(dict(img_path=str(path), img_id=0))]))
        assert 'ori_img' not in sample
        return sample.pred_instances

    plain = detect(None)
    outlined = []
    model.roi_head.polygon_head.register_forward_hook(lambda head, args, _: outlined.append(sum(map(len, args[1]))))
    found, boxes = detect(plain.scores[2].item()), plain.bboxes[:3].double().numpy()
    assert sum(outlined) == len(plain)  # each once
    assert len(detect(0)) == len(plain) and sum(outlined) == 2 * len(plain)
    assert torch.equal(found.bboxes, plain.bboxes) and torch.equal(found.polygons[3:], plain.polygons[3:])
    assert (found.polygons[:3] - plain.polygons[:3]).abs().amax((1, 2)).min() > 0.01
    image = cv2.imread(str(path))
    views = cut_views(image, boxes, model.close_ups(image, boxes))
    for polygon, quality, (_, expected, expected_quality, _) in zip(
        found.polygons[:3], found.qualities[:3], sorted(model.outline_views(views)), strict=True
    ):
        np.testing.assert_allclose(polygon, valid_outline(expected.astype('f4'), (0, 0, 128, 128)), atol=0.01)
        assert quality == pytest.approx(expected_quality, abs=1e-3)


@torch.no_grad()
def test_one_image_of_a_batch_has_no_detections(model, monkeypatch):
    model.eval().roi_head.test_cfg.update(score_thr=0, max_per_img=3)
    proposals = [InstanceData(bboxes=boxes) for boxes in (torch.zeros(0, 4), torch.tensor([BOX]).float())]
    monkeypatch.setattr(model.rpn_head, 'predict', lambda *_: proposals)
    none, some = (sample.pred_instances for sample in model.test_step(det_batch([], [])))
    assert (none.polygons.shape, none.masks.shape, some.polygons.shape) == ((0, 64, 2), (0, 96, 128), (3, 64, 2))


@torch.no_grad()
def test_the_published_head_starts_at_the_ellipse():
    model = build(PUBLISHED)
    pyramid = model.pyramid(*model.data_preprocessor(det_batch([])).values())
    angles = np.arange(64) * 2 * np.pi / 64
    expected = (55, 45) + 0.49 * 70 * np.stack([np.cos(angles), np.sin(angles)], 1)
    np.testing.assert_allclose(model.roi_head.outline(pyramid, [torch.tensor([BOX])])[0][0], expected, atol=1e-3)


def test_the_square_is_evenly_spaced():
    square = InitialPolygon(16, 'square', 0.5).unit_polygon
    assert shapely.Polygon(square).equals(shapely.box(0, 0, 1, 1))
    assert (square.roll(1, 0) - square).norm(dim=1).tolist() == [0.25] * 16


def test_even_spacing_equals_shapely():
    polygon = np.random.default_rng(0).random((9, 2))
    expected = shapely.line_interpolate_point(shapely.LinearRing(polygon), np.arange(20) / 20, normalized=True)
    np.testing.assert_allclose(
        space_evenly(torch.from_numpy(polygon)[None], 20)[0], shapely.get_coordinates(expected), atol=1e-6
    )


def test_vertex_attention_equals_mmcv():
    torch.manual_seed(0)
    ours, theirs = VertexAttention(16, 2, 2, 3), MultiScaleDeformableAttention(16, 2, 2, 3, dropout=0, batch_first=True)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.5)  # many samples fall beyond the levels
    theirs.load_state_dict(ours.state_dict())
    shapes, encoding, images = [(9, 14), (2, 3)], SinePositionalEncoding(8, normalize=True), torch.tensor([0, 2, 2])
    levels = [torch.randn(3, 16, *shape, requires_grad=True) for shape in shapes]
    queries, vertices, embedding = (
        torch.rand(*shape, requires_grad=True) for shape in [(3, 5, 16), (3, 5, 2), (2, 16)]
    )
    cells = [each + encoding(None, each) + own[:, None, None] for each, own in zip(levels, embedding)]
    expected = theirs(
        queries,
        value=torch.cat([each.flatten(2).mT for each in cells], 1)[images],
        identity=torch.zeros(()),
        reference_points=vertices[:, :, None].expand(-1, -1, 2, -1),
        spatial_shapes=torch.tensor(shapes),
    )
    found, upstream = ours(queries, vertices, images, CellTable(levels, encoding, embedding, 3)), torch.randn(3, 5, 16)
    results = (
        [value, *torch.autograd.grad(value, [queries, vertices, embedding, *levels, *module.parameters()], upstream)]
        for value, module in [(found, ours), (expected, theirs)]
    )
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
    with torch.no_grad():  # it then samples before it projects
        found = ours(queries, vertices, images, CellTable(levels, encoding, embedding, 3))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize('options', [{}, dict(norm_eval=False), dict(avg_down=True)], ids=str)
def test_the_quicker_backbone_and_neck_equal_mmdetections(options):
    settings = {f'model.backbone.{key}': value for key, value in options.items()}
    ours = build('boxsnake/boxsnake_r50_fpn_1x_coco.py', **settings).train()
    config = load('boxsnake/boxsnake_r50_fpn_1x_coco.py', **settings).model
    stock = torch.nn.Sequential(MODELS.build(config.backbone), MODELS.build(config.neck)).train()
    for name, value in ours.backbone.state_dict().items():
        if 'bn' in name and value.ndim:
            value.uniform_(*((0.5, 1) if name.endswith(('var', 'weight')) else (-0.2, 0.2)))
    ours, images = torch.nn.Sequential(ours.backbone, ours.neck), torch.randn(1, 3, 160, 128)
    stock.load_state_dict(ours.state_dict())
    results = []
    for model in (ours, stock):
        finest = model(images)[0]
        learning = list(model[0].layer2.parameters())
        results.append([finest, *torch.autograd.grad(finest.square().sum(), learning)])
    output_error, *gradient_errors = ((found - expected).norm() / expected.norm() for found, expected in zip(*results))
    # Rounding flips some ReLUs. With batch statistics, that alone puts MMDetection's gradients 2% from float64's.
    assert output_error < 1e-4 and max(gradient_errors) < (0.06 if 'norm_eval' in options else 0.02)


def test_a_model_trained_on_whole_images_outlines_boxes_of_any_size():
    model = TrainedModel(
        build('boxsnake/boxsnake_r18_fpn_small_masks.py').eval(), 'mmdet', ['a'], [1], dict(scale=(128, 128))
    )
    boxes = np.array([[0, 0, 900, 600], [880, 580, 900, 600], [10, 20, 40, 36], [300, 100, 700, 500]], float)
    found = outline_boxes(model, [(np.zeros((600, 900, 3), np.uint8), boxes, [0] * 4)])
    for polygon, box in zip(found.polygons, boxes, strict=True):  # untrained, it gives each box's ellipse
        ellipse = shapely.Polygon(inscribed_ellipse(box))
        assert (shapely.Polygon(polygon) ^ ellipse).area < 0.06 * ellipse.area
