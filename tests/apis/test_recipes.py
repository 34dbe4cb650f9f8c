import numpy as np
import pytest
from PIL import Image

from mmpolysnake.apis.recipes import mask_recipe


def square(side, share=0.4):
    mask = np.zeros((side, side), np.uint8)
    mask[20 : 20 + round(share * side), 20 : 20 + round(share * side)] = 1
    return mask


def with_lines(mask, label):
    mask[::200], mask[1::200], mask[:, :2] = label, label, label
    return mask


@pytest.mark.parametrize(
    'masks, zoom',
    [
        pytest.param(lambda: [square(280)], 56 / 112, id='a region fills 56 px'),
        pytest.param(lambda: [square(1000)], 0.25, id='the usual floor'),
        pytest.param(lambda: [square(2000)], 0.13, id='a large photograph keeps 256 px'),
        pytest.param(lambda: [square(2800, 0.15)], 0.13, id='a region in it fills 56 px'),
        pytest.param(lambda: [square(2000), square(2000), square(600)], 0.25, id='some images are small'),
        pytest.param(lambda: [with_lines(square(2000, 0.15), 1)], 0.25, id='thin lines'),
        pytest.param(lambda: [with_lines(square(2000), 2)], 0.25, id='one class is thin'),
    ],
)
def test_the_scale_suits_the_regions(tmp_path, masks, zoom):
    for kind in ('images', 'masks'):
        (tmp_path / kind).mkdir()
        for index, mask in enumerate(masks()):
            Image.fromarray(mask).save(tmp_path / kind / f'{index}.png', compress_level=1)
    (tmp_path / 'classes.json').write_text('["a", "b", "c"]')
    cfg = mask_recipe(tmp_path, None, None, None)
    assert cfg.train_dataloader.dataset.pipeline[2].zoom == cfg.test_dataloader.dataset.pipeline[1].scale_factor == zoom
