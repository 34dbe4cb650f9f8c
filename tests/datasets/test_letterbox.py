import cv2
import numpy as np
import pytest

from mmpolysnake.datasets.letterbox import between_bars, picture_around


@pytest.mark.parametrize('fill', [0, 114, 255])
@pytest.mark.parametrize('suffix', ['.png', '.jpg'])
def test_bars_are_found_to_the_pixel(fill, suffix):
    rng = np.random.default_rng(fill)
    for _ in range(10):
        picture = cv2.resize(rng.integers(150, 220, (6, 8, 3), dtype='u1'), (120, 90))
        sides = rng.permutation([[0, 0], rng.integers(20, 60, 2) * [rng.random() < 0.7, 1]])
        padded = np.pad(picture, [*sides, (0, 0)], constant_values=fill)
        saved = cv2.imdecode(cv2.imencode(suffix, padded)[1], cv2.IMREAD_COLOR)
        (top, _), (left, _) = sides
        assert between_bars(saved).tolist() == [left, top, left + 120, top + 90]


@pytest.mark.parametrize(
    'image',
    [
        pytest.param(np.zeros((50, 70, 3), 'u1'), id='blank'),
        pytest.param(np.zeros((1, 1, 3), 'u1'), id='one pixel'),
        pytest.param(np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype='u1'), id='noise'),
        pytest.param(cv2.circle(np.zeros((300, 300, 3), 'u1'), (150, 150), 120, (200, 90, 90), -1), id='plain ground'),
    ],
)
def test_an_image_without_bars_stays_whole(image):
    assert between_bars(image).tolist() == [0, 0, *image.shape[1::-1]]


@pytest.mark.parametrize(
    ('box', 'expected'),
    [
        pytest.param([33, 0, 70, 80], [30, 0, 70, 80], id='inside'),
        pytest.param([25, 5, 60, 75], [0, 0, 70, 80], id='reaches into one'),
        pytest.param([30, 5, 70, 75], [0, 0, 100, 80], id='is itself the picture'),
    ],
)
def test_a_box_can_belie_the_bars(box, expected):
    assert picture_around(np.array(box), np.array([30, 0, 70, 80]), (80, 100, 3)).tolist() == expected
