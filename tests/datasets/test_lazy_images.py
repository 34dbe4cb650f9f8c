import json

import cv2
import numpy as np
import pytest
from mmengine.config import Config
from mmengine.registry import DATASETS, init_default_scope
from PIL import Image

import mmpolysnake.registry  # noqa: F401
from mmpolysnake import config_path
from mmpolysnake.datasets import lazy_images
from mmpolysnake.datasets.images import ImageFile, cut_out
from mmpolysnake.datasets.lazy_images import ArrayCache, LazyImage


def photograph(path, size, orientation=1):
    coarse = np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.parent.mkdir(exist_ok=True)
    pixels = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
    Image.fromarray(pixels).save(path, exif=exif, quality=95, compress_level=1)
    return path


@pytest.fixture
def reads(monkeypatch):
    """The shape of each image that is decoded. Small ones are reduced too."""
    shapes, read = [], ImageFile.read

    def noting(*args):
        shapes.append((pixels := read(*args)).shape[:2])
        return pixels

    monkeypatch.setattr(ImageFile, 'read', noting)
    monkeypatch.setattr(lazy_images, 'MIN_REDUCED_PIXELS', 2**10)
    return shapes


@pytest.mark.parametrize('name', ['a.jpg', 'a.png'])
@pytest.mark.parametrize('size', [(800, 600), (802, 598), (801, 599)])
@pytest.mark.parametrize('orientation, labelled_zoom', [(1, 1), (3, 1), (6, 1), (1, 0.5), (1, 2)])
def test_a_window_is_that_of_the_whole_image(tmp_path, reads, name, size, orientation, labelled_zoom):
    upright = ImageFile(photograph(tmp_path / name, size, orientation)).frame_size()
    file = ImageFile(tmp_path / name, tuple(round(side * labelled_zoom) for side in upright), 'apply')
    whole, lazy = file.read(), LazyImage(file, file.size[::-1], ArrayCache())
    region = np.array([0.31, 0.27, 0.97, 0.99]) * np.tile(file.size, 2)
    for side in (200, 80, 40):
        ours = lazy.cut_out(region, (side, side)).astype(int)
        errors = [
            np.abs(ours - cut_out(whole, region + np.tile(shift, 2) * file.size[0] / side, (side, side))).mean()
            for shift in [(0, 0), (0.1, 0), (-0.1, 0), (0, 0.1), (0, -0.1)]
        ]
        assert np.argmin(errors) == 0 and errors[0] < 200 / side
    assert reads[-1][0] <= -(-whole.shape[0] // 2)


def test_a_small_image_is_not_reduced(tmp_path):
    file, region = ImageFile(photograph(tmp_path / 'a.jpg', (800, 600))), [0, 0, 800, 600]
    lazy = LazyImage(file, (600, 800), ArrayCache())
    assert (lazy.cut_out(region, (64, 64)) == cut_out(file.read(), region, (64, 64))).all()


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(lazy_images, 'CACHE_BYTES', 100)
    cache, made = ArrayCache(), []
    for size in [60, 50, 40, 1] * 2:
        assert len(cache.get(size, lambda size=size: made.append(size) or np.zeros(size, np.uint8))) == size
    assert made == [60, 50, 40, 1, 50, 1]


@pytest.mark.parametrize('step', [None, dict(type='RandomFlip', prob=1.0)], ids=['window first', 'flip first'])
@pytest.mark.parametrize('kind', ['boxes', 'masks'])
def test_training_reads_a_reduced_copy_if_it_only_cuts_windows(tmp_path, reads, kind, step):
    photograph(tmp_path / 'images/a.jpg', (800, 600))
    if kind == 'boxes':
        annotations = [dict(image_id=1, category_id=1, bbox=[100, 50, 600, 500])]
        coco = dict(images=[dict(id=1, file_name='a.jpg')], categories=[dict(id=1, name='a')], annotations=annotations)
        (tmp_path / 'a.json').write_text(json.dumps(coco))
    else:
        (tmp_path / 'masks').mkdir()
        Image.fromarray(np.tri(600, 800, dtype=np.uint8)).save(tmp_path / 'masks/a.png')
    name = '_base_/own_data.py' if kind == 'boxes' else 'patch_polygon/patch-polygon_r18_small.py'
    config = Config.fromfile(config_path(name)).train_dataloader.dataset
    at = next(index for index, each in enumerate(config.pipeline) if 'Window' in each.type)
    config.pipeline[at].update(
        dict(size=64, image_side=64, object_side=(40, 50)) if kind == 'boxes' else dict(zoom=0.1)
    )
    config.pipeline[at:at] = [step] if step else []
    init_default_scope('mmdet' if kind == 'boxes' else 'mmseg')
    dataset = DATASETS.build(config | dict(data=str(tmp_path)))
    np.random.seed(0)
    assert all(dataset[0]['inputs'].float().std() > 20 for _ in range(10))
    if step:
        assert set(reads) == {(600, 800)}
    else:
        assert len(set(reads)) == len(reads) and max(reads) <= (150, 200)
