import numpy as np
import pytest
from PIL import Image

from mmpolysnake.datasets import images
from mmpolysnake.datasets.images import ImageFile, cut_out
from mmpolysnake.errors import InputError

GREY = np.tile(np.linspace(0, 255, 40).astype(np.uint8), (30, 1))


@pytest.mark.parametrize(
    'name, picture',
    [
        *((f'{mode}.tif', Image.fromarray(GREY).convert(mode)) for mode in ('L', 'LA', 'P', 'RGBA', 'CMYK')),
        ('16.png', Image.fromarray(GREY.astype(np.uint16) * 257)),
        ('12.tif', Image.fromarray((GREY / 255 * 4095).astype(np.uint16))),
        ('float.tif', Image.fromarray(GREY.astype(np.float32) / 255)),
    ],
)
def test_every_mode_gives_the_same_pixels(tmp_path, name, picture):
    picture.save(tmp_path / name)
    np.testing.assert_allclose(ImageFile(tmp_path / name).read(), np.dstack([GREY] * 3), atol=1)


def rotated(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(GREY).save(path, exif=exif)
    return path


def test_the_labels_size_decides_on_exif_rotation(tmp_path):
    path = rotated(tmp_path / 'a.png', 6)
    assert (ImageFile(path, (40, 30)).read()[..., 0] == GREY).all()
    assert (ImageFile(path, (30, 40)).read()[..., 0] == np.rot90(GREY, -1)).all()


def test_a_half_turn_is_ambiguous(tmp_path):
    path = rotated(tmp_path / 'a.png', 3)
    with pytest.raises(InputError, match='--exif'):
        ImageFile(path, (40, 30)).read()
    assert (ImageFile(path, (40, 30), 'apply').read()[..., 0] == GREY[:, ::-1]).all()


def test_a_size_that_disagrees(tmp_path):
    path = rotated(tmp_path / 'a.png', 1)
    assert ImageFile(path, (80, 60)).read().shape == (60, 80, 3)
    with pytest.raises(InputError, match='40x30, but its labels say 50x50'):
        ImageFile(path, (50, 50)).read()


def test_the_pixel_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(images, 'MAX_PIXELS', 1000)
    with pytest.raises(InputError, match='over the limit'):
        ImageFile(rotated(tmp_path / 'a.png', 1)).frame_size()


@pytest.mark.parametrize('size', [(12, 9), (200, 70)])
def test_a_cut_out_keeps_the_pixel_convention(size):
    y, x = np.mgrid[:100, :120].astype(np.float32) + 0.5
    cut = cut_out(np.dstack([x, y]), [10.3, 20.6, 90.1, 80], size)
    np.testing.assert_allclose(cut[0, :, 0], 10.3 + (np.arange(size[0]) + 0.5) / size[0] * 79.8, atol=0.15)
    np.testing.assert_allclose(cut[:, 0, 1], 20.6 + (np.arange(size[1]) + 0.5) / size[1] * 59.4, atol=0.15)
