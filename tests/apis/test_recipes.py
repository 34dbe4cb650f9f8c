import json

import numpy as np
import pytest
from mmengine.registry import DATASETS, init_default_scope
from PIL import Image

from mmpolysnake import registry  # noqa: F401
from mmpolysnake.apis.recipes import box_recipe, mask_recipe


def square(side, share=0.4):
    mask = np.zeros((side, side), np.uint8)
    mask[20 : 20 + round(share * side), 20 : 20 + round(share * side)] = 1
    return mask


def with_lines(mask, label):
    mask[::200], mask[1::200], mask[:, :2] = label, label, label
    return mask


def recipe_for(folder, masks):
    for kind in ('images', 'masks'):
        (folder / kind).mkdir()
        for index, mask in enumerate(masks):
            Image.fromarray(mask).save(folder / kind / f'{index}.png', compress_level=1)
    (folder / 'classes.json').write_text('["a", "b", "c"]')
    return mask_recipe(folder, None, None, None)


@pytest.mark.parametrize(
    'masks, zoom',
    [
        pytest.param(lambda: [square(280)], 56 / 112, id='a region fills 56 px'),
        pytest.param(lambda: [square(1000)], 0.25, id='the usual floor'),
        pytest.param(lambda: [square(2000)], 0.13, id='a large photograph keeps 256 px'),
        pytest.param(lambda: [square(2800, 0.15)], 0.13, id='a region in it fills 56 px'),
        pytest.param(
            lambda: [square(2000, 0.15), square(2000, 0.15), square(600, 0.5)], 0.25, id='some images are small'
        ),
        pytest.param(lambda: [with_lines(square(side, 0), 1) for side in (800, 3200)], 0.25, id='cuts of a road map'),
        pytest.param(lambda: [square(280), square(900, 0)], 56 / 112, id='an empty mask'),
        pytest.param(lambda: [with_lines(square(2000, 0.15), 1)], 0.25, id='thin lines'),
        pytest.param(lambda: [with_lines(square(2000), 2)], 0.25, id='one class is thin'),
    ],
)
def test_the_scale_suits_the_regions(tmp_path, masks, zoom):
    cfg = recipe_for(tmp_path, masks())
    assert cfg.train_dataloader.dataset.pipeline[2].zoom == cfg.test_dataloader.dataset.pipeline[1].scale_factor == zoom


def test_pictures_in_several_resolutions_are_seen_at_one_size(tmp_path):
    cfg = recipe_for(tmp_path, [square(side) for side in (100, 280, 2000)])
    init_default_scope('mmseg')
    cfg.train_dataloader.dataset.pipeline[2].update(size=320, zoom_range=(1, 1), degrees=0)
    train, test = (DATASETS.build(loader.dataset) for loader in (cfg.train_dataloader, cfg.test_dataloader))
    for index in range(3):
        assert test[index]['inputs'].shape == (3, 140, 140)  # where the region fills 56 px
        assert (train[index]['data_samples'].gt_sem_seg.data == 1).sum() == pytest.approx(56**2, rel=0.04)


def write_boxes(path, sides, box_side):
    images = [dict(id=side, file_name=f'{side}.png', width=side, height=side // 4) for side in sides]
    for each in images:
        Image.new('L', (each['width'], each['height'])).save(path.with_name(each['file_name']))
    boxes = [dict(id=side, image_id=side, category_id=1, bbox=[0, 0, box_side(side), 20]) for side in sides]
    path.write_text(json.dumps(dict(images=images, annotations=boxes, categories=[dict(id=1, name='a')])))
    return path


@pytest.mark.parametrize(
    'box_side, seen',
    [
        pytest.param(lambda side: side * 0.8, [416] * 3, id='photographs'),
        pytest.param(lambda side: 40, [400, 600, 3000], id='cuts of a map'),
    ],
)
def test_a_detector_sees_objects_at_one_size(tmp_path, box_side, seen):
    cfg = box_recipe(write_boxes(tmp_path / 'a.json', (200, 300, 1500), box_side), None, None, None, None)
    init_default_scope('mmdet')
    test = DATASETS.build(cfg.test_dataloader.dataset)
    assert [test[index]['inputs'].shape[2] for index in range(3)] == seen
    train = DATASETS.build(dict(cfg.train_dataloader.dataset.dataset, pipeline=cfg.train_dataloader.dataset.pipeline))
    window = train.pipeline.transforms[3]
    np.random.seed(0)
    for side, at_test in zip((200, 300, 1500), seen):
        zooms = [window._choose(np.array([side, side // 4]), np.zeros((0, 4)))[2] for _ in range(200)]
        assert 0.73 < np.median(zooms) * side / at_test < 1.05


def test_a_fixed_zoom_never_makes_a_validation_image_huge(tmp_path):
    train, val = (
        write_boxes(tmp_path / name, sides, lambda side: 40)
        for name, sides in (('train.json', (200, 300, 1500)), ('val.json', [8192]))
    )
    assert box_recipe(train, val, None, None, None).val_dataloader.dataset.pipeline[2].scale_factor == 0.5


@pytest.mark.parametrize('largest, zooms', [(30, []), (200, []), (300, [0.4]), (1000, [0.4, 0.16])])
def test_objects_beyond_the_windows_get_coarse_views(tmp_path, largest, zooms):
    """The images are doubled, and a window spans 333 px."""
    path = write_boxes(tmp_path / 'a.json', range(1020, 1040), lambda side: largest if side == 1030 else 30)
    assert box_recipe(path, None, None, None, None).model.test_cfg.coarse_zooms == zooms
