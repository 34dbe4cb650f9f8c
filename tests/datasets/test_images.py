import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from mmpolysnake.datasets import images
from mmpolysnake.datasets.images import ImageFile, cut_out
from mmpolysnake.errors import InputError

GREY = np.tile(np.linspace(0, 255, 40).astype(np.uint8), (30, 1))
RGB = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)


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


def by_opencv(path, rgb):
    assert cv2.imwrite(str(path), rgb[..., ::-1] if rgb.ndim == 3 else rgb)


def as_planes(path, rgb):
    tifffile.imwrite(path, np.moveaxis(rgb, -1, 0), photometric='rgb', planarconfig='separate', compression='lzw')


def as_bands(path, rgb):
    tifffile.imwrite(path, rgb, photometric='minisblack', planarconfig='contig', byteorder='>', tile=(16, 16))


def as_jpeg_2000(path, rgb):
    path.write_bytes(imagecodecs.jpeg2k_encode(rgb, reversible=True, codecformat='jp2'))


def with_alpha(path, rgb):
    assert cv2.imwrite(str(path), np.dstack([rgb[..., ::-1], np.full(rgb.shape[:2], 65535, rgb.dtype)]))


@pytest.mark.parametrize('bits', [8, 10, 12, 14, 16])
@pytest.mark.parametrize(
    'name, write, clean',
    [
        *((name, by_opencv, clean) for name in ('a.png', 'a.tif') for clean in (GREY, RGB)),
        *(('a.tif', write, RGB) for write in (as_planes, as_bands, with_alpha)),
        ('a.png', with_alpha, RGB),
        *((name, by_opencv, clean) for name, clean in [('a.pgm', GREY), ('a.ppm', RGB)]),
        *(('a.jp2', as_jpeg_2000, clean) for clean in (GREY, RGB)),
    ],
)
def test_a_camera_may_fill_only_some_of_16_bits(tmp_path, name, write, clean, bits):
    write(tmp_path / name, (clean / 255 * (2**bits - 1)).round().astype(np.uint16))
    assert (ImageFile(tmp_path / name).read()[..., ::-1] == np.atleast_3d(clean)).all()


@pytest.mark.parametrize('clean', [GREY, RGB], ids=['grey', 'rgb'])
@pytest.mark.parametrize('dtype, white', [('f2', 1), ('f4', 1), ('f4', 255), ('f8', 1), ('i4', 4095), ('i8', 255)])
def test_arrays_saved_as_tiff(tmp_path, clean, dtype, white):
    tifffile.imwrite(tmp_path / 'a.tif', (clean * (white / 255)).astype(dtype), photometric='rgb' * (clean is RGB) or 1)
    assert ImageFile(tmp_path / 'a.tif').verify() == (40, 30)
    assert (ImageFile(tmp_path / 'a.tif').read()[..., ::-1] == np.atleast_3d(clean)).all()


@pytest.mark.parametrize('gain', [1, 257])
def test_a_dark_picture_that_was_widened_stays_as_it_was(tmp_path, gain):
    by_opencv(tmp_path / 'a.png', (RGB // 8).astype(np.uint16) * gain)
    assert (ImageFile(tmp_path / 'a.png').read()[..., ::-1] == RGB // 8).all()


@pytest.mark.parametrize(
    'dtype, low, high, stray',
    [
        pytest.param('f4', -0.01, 1.02, np.nan, id='floats that overshoot'),
        pytest.param('f4', -2.5, 3.5, np.inf, id='standardised'),
        pytest.param('f4', 0, 0.02, 0, id='faint floats'),
        pytest.param('f4', 200, 310, -3.4e38, id='heights, with a mark for no data'),
        pytest.param('i2', -1000, 400, -3024, id='CT'),
        pytest.param('u2', 29000, 30500, 0, id='thermal'),
        pytest.param('u2', 0, 4200, 4200, id='just over 12 bits'),
        pytest.param('u2', 100, 1500, 65535, id='a hot pixel'),
    ],
)
def test_measurements_keep_their_contrast(tmp_path, dtype, low, high, stray):
    shares = np.random.default_rng(0).random((60, 80))
    values = (low + shares * (high - low)).astype(dtype)
    values[0, 0] = stray
    tifffile.imwrite(tmp_path / 'a.tif', values)
    np.testing.assert_allclose(ImageFile(tmp_path / 'a.tif').read()[1:, :, 0], 255 * shares[1:], atol=1.5)


@pytest.mark.parametrize('value, expected', [(0, 0), (np.nan, 0), (-5, 0), (0.2, 51), (1e9, 255)])
def test_a_blank_picture(tmp_path, value, expected):
    tifffile.imwrite(tmp_path / 'a.tif', np.full((30, 40), value, np.float32))
    assert (ImageFile(tmp_path / 'a.tif').read() == expected).all()


def test_a_tiff_that_few_programs_read_is_not_plain(tmp_path):
    for dtype in ('u2', 'f8'):
        tifffile.imwrite(tmp_path / 'a.tif', GREY.astype(dtype))
        assert ImageFile(tmp_path / 'a.tif').is_plain() == (dtype == 'u2')


def test_a_thin_line_in_a_large_drawing_is_kept(tmp_path):
    drawing = np.zeros((1000, 1000), np.float32)
    drawing[1], drawing[3] = 100, 200
    tifffile.imwrite(tmp_path / 'a.tif', drawing)
    assert (ImageFile(tmp_path / 'a.tif').read()[..., 0] == drawing).all()


@pytest.mark.parametrize('channels', [2, 5])
def test_other_channels_are_refused(tmp_path, channels):
    as_bands(tmp_path / 'a.tif', np.ones((30, 40, channels), np.float32))
    with pytest.raises(InputError, match=f'a.tif has {channels} channels'):
        ImageFile(tmp_path / 'a.tif').verify()


@pytest.mark.parametrize('name, dtype', [('a.png', 'u2'), ('a.tif', 'u2'), ('a.tif', 'f4')])
@pytest.mark.parametrize('kept', [0, 6, 100, 3000])
def test_a_truncated_deep_image_is_named(tmp_path, name, dtype, kept):
    by_opencv(tmp_path / name, RGB.astype(dtype) * 16)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    for call in (ImageFile.verify, ImageFile.read):
        with pytest.raises(InputError, match=f'{name} is truncated'):
            call(ImageFile(tmp_path / name))


@pytest.mark.parametrize('orientation', range(1, 9))
@pytest.mark.parametrize('name, dtype', [('a.png', 'u1'), ('a.tif', 'u1'), ('a.tif', 'u2'), ('a.tif', 'f8')])
def test_every_orientation_can_be_followed_or_ignored(tmp_path, name, dtype, orientation):
    picture, path = Image.fromarray(RGB), tmp_path / name
    picture.getexif()[0x0112] = orientation
    if name == 'a.png':
        picture.save(path, exif=picture.getexif())
    else:
        tifffile.imwrite(path, RGB.astype(dtype), photometric='rgb', extratags=[(0x0112, 'H', 1, orientation)])
    for exif, expected in [('apply', np.asarray(ImageOps.exif_transpose(picture))), ('ignore', RGB)]:
        for size in (None, expected.shape[1::-1]):
            assert ImageFile(path, size, exif).frame_size() == expected.shape[1::-1]
            assert (ImageFile(path, size, exif).read()[..., ::-1] == expected).all()


@pytest.mark.parametrize('kind', ['eXIf', 'raw profile', 'XMP'])
def test_a_tag_may_follow_the_pixels_of_a_png(tmp_path, kind):
    exif, info = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112] = 6
    if kind == 'eXIf':
        info.add(b'eXIf', exif.tobytes()[6:])
    elif kind == 'XMP':
        info.add_itxt('XML:com.adobe.xmp', '<x tiff:Orientation="6"/>', zip=True)
    else:
        info.add_text('Raw profile type exif', f'\nexif\n0\n{exif.tobytes().hex()}', zip=True)
    by_opencv(path := tmp_path / 'a.png', GREY)
    content = path.read_bytes()
    with path.open('wb') as file:
        file.write(content[:-12])
        PngImagePlugin.putchunk(file, *info.chunks[0][:2])
        file.write(content[-12:])
    assert (ImageFile(path).read()[..., 0] == np.rot90(GREY, -1)).all()


def test_the_size_of_a_png_needs_no_decoding(tmp_path, monkeypatch):
    by_opencv(tmp_path / 'a.png', GREY)
    monkeypatch.setattr(PngImagePlugin.PngImageFile, 'load', None)
    assert ImageFile(tmp_path / 'a.png').frame_size() == (40, 30)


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
    tifffile.imwrite(tmp_path / 'a.tif', GREY / 255)
    with pytest.raises(InputError, match='over the limit'):
        ImageFile(tmp_path / 'a.tif').frame_size()


@pytest.mark.parametrize('size', [(12, 9), (200, 70)])
def test_a_cut_out_keeps_the_pixel_convention(size):
    y, x = np.mgrid[:100, :120].astype(np.float32) + 0.5
    cut = cut_out(np.dstack([x, y]), [10.3, 20.6, 90.1, 80], size)
    np.testing.assert_allclose(cut[0, :, 0], 10.3 + (np.arange(size[0]) + 0.5) / size[0] * 79.8, atol=0.15)
    np.testing.assert_allclose(cut[:, 0, 1], 20.6 + (np.arange(size[1]) + 0.5) / size[1] * 59.4, atol=0.15)
