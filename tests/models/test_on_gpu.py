"""A GPU gives what a CPU gives."""

import cv2
import numpy as np
import pytest
import shapely
import torch
from helpers import DATA, build
from mmengine.structures import InstanceData

from mmpolysnake.apis.inference import outline_boxes
from mmpolysnake.apis.model_file import load_model

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU, and -m gpu')]
BOXES = np.array([[10, 15, 70, 90], [50, 8, 110, 60], [0, 70, 45, 120]], np.float32)


@pytest.fixture(autouse=True)
def whole_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)


@pytest.mark.parametrize('settled', [False, True])
def test_a_stored_model_draws_the_same_polygons(settled):
    model, images = load_model(DATA / 'version1_boxsnake.pth'), [(cv2.imread(str(DATA / 'scene.png')), BOXES, None)]
    model.network.roi_head.polygon_head.context.settled = settled
    found = []
    for device in ('cpu', 'cuda'):
        model.network.to(device)
        found.append([shapely.Polygon(polygon) for polygon in outline_boxes(model, images).polygons])
    assert shapely.hausdorff_distance(*found).max() < 1


def test_the_published_head_and_losses_give_the_same_values_and_gradients():
    model, scene = build('boxsnake/boxsnake_r18_fpn_small.py'), cv2.imread(str(DATA / 'scene.png'))
    head = model.roi_head.polygon_head
    for layer in head.layers:
        torch.nn.init.normal_(layer.move.layers[-1].weight, std=0.01)

    def learn(device, count):
        model.to(device).zero_grad()
        boxes, objects = torch.tensor(BOXES[:count], device=device), torch.arange(2 * count, device=device) % count
        features = model.pyramid(*model.batch_of([scene]))
        terms = model.roi_head.polygon_loss(features, [(boxes[objects] + 2, objects)], [InstanceData(bboxes=boxes)])
        sum(terms.values()).backward()
        return [each.item() for each in terms.values()], torch.cat([each.grad.flatten() for each in head.parameters()])

    for count in (3, 2):
        (expected, expected_gradient), (terms, gradient) = learn('cpu', count), learn('cuda', count)
        assert terms == pytest.approx(expected, rel=1e-3)
        assert (gradient.cpu() - expected_gradient).norm() < 0.02 * expected_gradient.norm()
