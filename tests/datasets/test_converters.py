"""On small generated trees in each data set's own layout."""

import numpy as np
import pytest
from helpers import ROOT, python, write_image
from PIL import Image

from mmpolysnake.datasets import converters
from mmpolysnake.datasets.mask_folder import code_of, read_mask_splits
from mmpolysnake.errors import InputError

MASK = np.zeros((48, 64), np.uint8)
MASK[10:30, 20:60] = 255


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def converted(samples, out):
    converters.write_samples(samples, out)
    splits = read_mask_splits(out)
    code = code_of(*splits.values())
    assert not any(each.errors(None) for each in splits.values())
    return {mask.relative_to(out).as_posix(): code.read(mask) for each in splits.values() for _, mask in each.pairs}


@pytest.mark.parametrize('context, shape', [(0, (20, 40)), (0.15, (24, 46))])
def test_cityscapes_objects(tmp_path, context, shape):
    ids = np.where(MASK, 26001, 7).astype(np.uint16)
    ids[15:20, 30:34], ids[:5, :5], ids[40:, :5] = 24000, 26, 29000  # a person, a crowd and a caravan
    save(ids, tmp_path / 'gtFine/val/ulm/ulm_1_gtFine_instanceIds.png')
    write_image(tmp_path / 'leftImg8bit/val/ulm/ulm_1_leftImg8bit.png')
    masks = converted(converters.cityscapes_objects(tmp_path, context), tmp_path / 'out')
    assert list(masks) == ['val/masks/car/ulm_1_26001.png', 'val/masks/person/ulm_1_24000.png']
    assert masks['val/masks/car/ulm_1_26001.png'].shape == shape and masks['val/masks/car/ulm_1_26001.png'].sum() == 780


def test_vaihingen(tmp_path):
    for number in range(1, 103):
        write_image(tmp_path / f'buildings/building_{number:03}.tif')
        save(np.dstack([MASK] * 3), tmp_path / f'buildings/building_mask_{number:03}.tif')
    masks = converted(converters.vaihingen(tmp_path), tmp_path / 'out')
    assert [name for name in masks if name.startswith('test')] == [
        'test/masks/building_101.png',
        'test/masks/building_102.png',
    ]
    assert len(masks) == 102 and all((each == MASK // 255).all() for each in masks.values())


def test_monuseg_xml_and_masks(tmp_path):
    vertices = ''.join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in [(20, 10), (60, 10), (60, 30), (20, 30)])
    regions = (
        f'<Region><Vertices>{vertices}</Vertices></Region><Region><Vertices><Vertex X="1" Y="1"/></Vertices></Region>'
    )
    write_image(tmp_path / 'in/MoNuSeg 2018 Training Data/Tissue Images/a.tif')
    (folder := tmp_path / 'in/MoNuSeg 2018 Training Data/Annotations').mkdir()
    (folder / 'a.xml').write_text(f'<Annotations><Annotation><Regions>{regions}</Regions></Annotation></Annotations>')
    write_image(tmp_path / 'in/MoNuSegTestData/b.tif')
    save(MASK, tmp_path / 'in/MoNuSegTestData/masks/b.png')
    masks = converted(converters.monuseg(tmp_path / 'in'), tmp_path / 'out')
    assert sorted(masks) == ['test/masks/b.png', 'train/masks/a.png'] and all(
        (each == MASK // 255).all() for each in masks.values()
    )


def test_cub_through_the_script(tmp_path):
    for name in 'ab':
        write_image(tmp_path / f'CUB/images/001.Gull/{name}.jpg')
        save(np.where(MASK, 204, 51).astype(np.uint8), tmp_path / f'segmentations/001.Gull/{name}.png')
    (tmp_path / 'CUB/images.txt').write_text('1 001.Gull/a.jpg\n2 001.Gull/b.jpg\n')
    (tmp_path / 'CUB/train_test_split.txt').write_text('1 0\n2 1\n')
    assert (
        python(ROOT / 'tools/dataset_converters/convert.py', 'cub', tmp_path / 'CUB', tmp_path / 'out').returncode == 0
    )
    assert all(
        (np.asarray(Image.open(tmp_path / 'out' / name)) == (MASK > 0)).all()
        for name in ('test/masks/a.png', 'train/masks/b.png')
    )
    with pytest.raises(InputError, match='already holds'):
        converters.write_samples(converters.cub(tmp_path / 'CUB'), tmp_path / 'out')
