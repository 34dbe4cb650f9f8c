import numpy as np
import pytest
from PIL import Image

from mmpolysnake.apis import writers
from mmpolysnake.datasets import audit
from mmpolysnake.datasets.formats import COMMON, READABLE, pictures_in
from mmpolysnake.datasets.images import ImageFile
from mmpolysnake.datasets.readers import read_split
from mmpolysnake.errors import InputError

PICTURE = np.zeros((32, 48), np.uint8)
PICTURE[8:16, 16:] = 255


def yolo_with(root, name):
    (root / 'images').mkdir(parents=True)
    (root / 'labels').mkdir()
    (root / 'data.yaml').write_text('train: images\nnames: [thing]\n')
    (root / 'labels/a.txt').write_text('0 0.25 0.25 0.5 0.25 0.5 0.5\n')
    return root / 'images' / name


@pytest.mark.parametrize('suffix', READABLE)
def test_each_format_is_found_and_read(tmp_path, suffix):
    Image.fromarray(PICTURE).save(yolo_with(tmp_path, f'a{suffix.upper()}'), quality=100)
    labels = read_split(tmp_path, 'train')
    [file] = labels.files.values()
    assert labels.coco['annotations'][0]['bbox'] == [12, 8, 12, 8]
    np.testing.assert_allclose(file.read()[..., 0], PICTURE, atol=4)


@pytest.mark.parametrize('suffix', ['.jfif', '.pgm', '.jpg'])
def test_other_programs_get_a_format_that_they_read(tmp_path, suffix):
    Image.fromarray(PICTURE).save(yolo_with(tmp_path / 'in', f'a{suffix}'))
    writers.write(dict(train=read_split(tmp_path / 'in', 'train')), tmp_path / 'out', 'yolo')
    [copy] = (tmp_path / 'out/images').iterdir()
    assert copy.suffix == (suffix if suffix in COMMON else '.png')
    assert (ImageFile(copy).read() == ImageFile(tmp_path / f'in/images/a{suffix}').read()).all()


def test_an_avif_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PICTURE).save(tmp_path / 'a.avif', exif=exif, quality=100)
    np.testing.assert_allclose(ImageFile(tmp_path / 'a.avif').read()[..., 0], np.rot90(PICTURE, -1), atol=4)


def test_a_picture_that_cannot_be_read_is_reported_and_not_skipped(tmp_path):
    yolo_with(tmp_path, 'b.HEIC').write_bytes(b'\0\0\0\x18ftypheic\0\0\0\0mif1heic')
    Image.fromarray(PICTURE).save(tmp_path / 'images/a.png')
    [error] = audit.image_errors(read_split(tmp_path, 'train'))
    assert 'b.HEIC is in a format that cannot be read' in error


def test_the_thumbnail_of_a_raw_file_is_not_taken_for_it(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / 'a.nef', 'TIFF')
    with pytest.raises(InputError, match='a.nef is in a format that cannot be read'):
        ImageFile(tmp_path / 'a.nef').read()


def test_an_original_may_lie_with_its_converted_copy(tmp_path):
    (tmp_path / 'dicom').mkdir()
    for name in ('a.CR2', 'a.JPG', 'b.heic', 'b.heic.png', 'dicom/c.dcm', 'c.png', 'd.dcm', 'notes.txt'):
        (tmp_path / name).touch()
    assert [path.name for path in pictures_in(tmp_path)] == ['a.JPG', 'b.heic.png', 'c.png', 'd.dcm']
