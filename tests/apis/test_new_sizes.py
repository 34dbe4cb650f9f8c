import re

import cv2
import numpy as np
import pytest
from helpers import DATA, write_image

from mmpolysnake.apis import predict
from mmpolysnake.apis.model_file import TrainedModel, load_model
from mmpolysnake.apis.new_sizes import models_for
from mmpolysnake.cli import main
from mmpolysnake.datasets.images import ImageFile
from mmpolysnake.errors import InputError

ONE_SIZE, ONE_ZOOM = dict(scale=(200, 200), keep_ratio=True), dict(scale_factor=0.5)


def squares(path, side, square):
    stripes = np.arange(side) % (2 * square) >= square
    cv2.imwrite(str(path), 255 * np.outer(stripes, stripes).astype(np.uint8))
    return ImageFile(path)


def sure_of_squares_of_10_px(model, view):
    _, blobs, stats, _ = cv2.connectedComponentsWithStats((view[..., 0] > 127).view(np.uint8))
    return np.where(abs(stats[:, cv2.CC_STAT_WIDTH] - 10) < 3, 0.95, 0.6)[blobs] * (blobs > 0)


@pytest.mark.parametrize('resize', [ONE_SIZE, ONE_ZOOM])
@pytest.mark.parametrize(
    'side, square, seen, words',
    [
        (3200, 20, 1600, 'larger.*zoom'),
        (1600, 80, 200, 'larger.*size'),
        (120, 20, 60, 'smaller.*zoom'),
        (100, 5, 200, 'smaller.*size'),
    ],
)
def test_objects_are_seen_as_large_as_in_training(tmp_path, monkeypatch, capsys, resize, side, square, seen, words):
    monkeypatch.setattr('mmpolysnake.apis.new_sizes.box_confidence', sure_of_squares_of_10_px)
    new, usual = squares(tmp_path / 'new.png', side, square), squares(tmp_path / 'usual.png', 500, 90)
    model = TrainedModel(None, 'mmdet', [], [], resize, (400, 400, 400))
    models = models_for(model, [new, usual], None)
    assert models[usual] is model and len(models[new].sees(new.read())) == seen
    assert re.fullmatch(f'1 of 2 images are much {words}.\n', capsys.readouterr().err)


@pytest.mark.parametrize('run', ['box_run', 'mask_run'])
@pytest.mark.parametrize('size, word', [((200, 33), 'larger'), ((900, 1), 'larger'), ((1, 1), 'smaller')])
def test_predict_tries_a_new_size_with_either_kind_of_model(request, tmp_path, capsys, run, size, word):
    model = request.getfixturevalue(run) / 'model.pth'
    assert load_model(model).image_sides == (128, 128, 128)
    predict(model, write_image(tmp_path / 'a.png', size), tmp_path / 'out')
    assert f'1 of 1 images are much {word}' in capsys.readouterr().err


@pytest.mark.parametrize('run', ['box_run', 'mask_run'])
def test_the_command_shows_the_network_the_given_scale(request, tmp_path, monkeypatch, run):
    path, seen, sees = request.getfixturevalue(run) / 'model.pth', [], TrainedModel.sees
    usual = load_model(path).sees(np.zeros((128, 128, 3), np.uint8)).shape[1]
    monkeypatch.setattr(TrainedModel, 'sees', lambda *args: seen.append(sees(*args)) or seen[-1])
    image = write_image(tmp_path / 'a.png', (384, 32))
    for scale in ('size', 'zoom'):
        main(['predict', str(path), str(image), '--out', str(tmp_path / scale), '--scale', scale])
    assert [each.shape[1] for each in seen] == pytest.approx([usual, 3 * usual], abs=1)


@pytest.mark.parametrize('resize', [ONE_SIZE, ONE_ZOOM])
@pytest.mark.parametrize('scale, seen', [('zoom', [50, 1000]), ('size', [200, 200])])
def test_the_scale_can_be_given(tmp_path, resize, scale, seen):
    files = [ImageFile(write_image(tmp_path / f'{side}.png', (side, 40))) for side in (100, 2000)]
    models = models_for(TrainedModel(None, 'mmdet', [], [], resize, (300, 400, 900)), files, scale)
    assert [models[file].sees(file.read()).shape[1] for file in files] == seen


@pytest.mark.parametrize('resize', [ONE_SIZE, ONE_ZOOM])
@pytest.mark.parametrize('size', [(1, 1), (3000, 2), (1500, 1100)])
def test_a_model_that_finds_nothing_keeps_its_own_scale(tmp_path, monkeypatch, resize, size):
    monkeypatch.setattr('mmpolysnake.apis.new_sizes.box_confidence', lambda model, view: np.zeros(view.shape[:2]))
    file, model = (
        ImageFile(write_image(tmp_path / 'a.png', size)),
        TrainedModel(None, 'mmdet', [], [], resize, (400,) * 3),
    )
    assert models_for(model, [file], None)[file] is model


@pytest.mark.parametrize('resize', [dict(scale=(200, 100)), dict(scale_factor=(0.5, 0.25))])
def test_a_model_that_stretches_keeps_its_own_scale(tmp_path, resize):
    file = ImageFile(write_image(tmp_path / 'a.png'))
    model = TrainedModel(None, 'mmdet', [], [], resize, (400, 400, 400))
    assert models_for(model, [file], None)[file] is model


def test_an_earlier_checkpoint_keeps_its_scale():
    model, file = load_model(DATA / 'version1_boxsnake.pth'), ImageFile(DATA / 'scene.png')
    assert models_for(model, [file], None)[file] is model
    for scale, message in [('zoom', 'size of its training images'), ('big', "'zoom' or 'size'")]:
        with pytest.raises(InputError, match=message):
            models_for(model, [file], scale)
