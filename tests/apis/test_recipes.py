import numpy as np
import pytest
from mmengine.registry import init_default_scope
from mmseg.registry import DATASETS
from PIL import Image

from mmpolysnake import registry  # noqa: F401
from mmpolysnake.apis.recipes import mask_recipe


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
