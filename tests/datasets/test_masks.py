import cv2
import numpy as np
import pytest
import tifffile
from helpers import write_image
from PIL import Image

from mmpolysnake.datasets.mask_folder import code_of, read_mask_split, read_mask_splits
from mmpolysnake.datasets.mask_transforms import RandomWindow
from mmpolysnake.errors import InputError

MASK = np.zeros((48, 64), np.uint8)
MASK[8:32, 16:40] = 1
TWO = MASK + 2 * np.roll(MASK, 24, 1)
COLOURS = np.array([(0, 0, 0), (0, 128, 0), (128, 0, 0)], np.uint8)


def palette(indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette(np.array(colours, np.uint8).tobytes())
    return picture


SPELLINGS = {
    '0/1': Image.fromarray(MASK),
    '0/255': Image.fromarray(MASK * 255),
    'one bit': Image.fromarray(MASK > 0),
    '16 bits': Image.fromarray(MASK.astype(np.uint16) * 65535),
    'palette': palette(MASK, COLOURS),
    'white first': palette(1 - MASK, [(255, 255, 255), (0, 0, 0)]),
    'white': Image.fromarray(MASK * 255).convert('RGB'),
    'green': Image.fromarray(COLOURS[MASK]),
    'alpha': Image.fromarray(np.dstack([MASK * 0] * 3 + [MASK * 255])),
}


def read_back(root, *masks, suffix='.png', names=None):
    (root / 'masks').mkdir()
    for index, mask in enumerate(masks):
        write_image(root / f'images/{index}.jpg')
        path = root / f'masks/{index}{suffix}'
        if suffix == '.tif':
            tifffile.imwrite(path, mask, photometric='rgb' if mask.ndim == 3 else 'minisblack')
        else:
            (mask if isinstance(mask, Image.Image) else Image.fromarray(mask)).save(path)
    if names:
        (root / 'classes.json').write_text(names)
    code = code_of(folder := read_mask_split(root, 'train'))
    return code.classes, np.stack([code.read(mask) for _, mask in folder.pairs])


@pytest.mark.parametrize('spelling', SPELLINGS)
def test_every_spelling_of_a_binary_mask(tmp_path, spelling):
    classes, masks = read_back(tmp_path, SPELLINGS[spelling], MASK * 0)
    assert classes == ['background', 'foreground'] and (masks == [MASK, MASK * 0]).all()


def test_spellings_may_be_mixed(tmp_path):
    assert (read_back(tmp_path, *(each for name, each in SPELLINGS.items() if name != '16 bits'))[1] == MASK).all()


@pytest.mark.parametrize(
    'mask',
    [TWO.astype(np.int64), TWO.astype(np.float64), *(COLOURS[TWO].astype(np.uint16) * gain for gain in (1, 257))],
    ids=['int64', 'float64', 'colours in the lower 8 of 16 bits', '16-bit colours'],
)
def test_an_array_saved_as_tiff(tmp_path, mask):
    assert (read_back(tmp_path, mask, suffix='.tif')[1] == TWO).all()


def test_colours_in_floats_are_refused(tmp_path):
    with pytest.raises(InputError, match='0.tif holds colours in floats'):
        read_back(tmp_path, COLOURS[TWO] / 255, suffix='.tif')


@pytest.mark.parametrize('suffix', ['.gif', '.pgm', '.tga', '.jp2'])
def test_other_lossless_formats(tmp_path, suffix):
    masks = [TWO, MASK * 2, np.where(np.arange(48)[:, None] == 7, 255, TWO).astype(np.uint8)]
    assert (read_back(tmp_path, *masks, suffix=suffix)[1] == masks).all()


IGNORING = np.where(np.arange(48)[:, None] == 7, 255, MASK).astype(np.uint8)


@pytest.mark.parametrize(
    'masks, names, expected',
    [
        ([palette(np.minimum(IGNORING, 2), [[0] * 3, [1] * 3, [255] * 3])], None, [IGNORING]),
        ([palette((3 - TWO) % 3, [[0] * 3, [2] * 3, [1] * 3])], '["a", "b", "c"]', [TWO]),
        ([palette(MASK, [[0] * 3, [2] * 3]), TWO], None, [MASK * 2, TWO]),
        ([palette(MASK, [[0] * 3, [200] * 3]), TWO * 100], None, [MASK * 2, TWO]),
    ],
    ids=['ignored pixels', 'reordered', 'beside numbers', 'beside wide steps'],
)
def test_grey_values_that_an_optimiser_has_put_in_a_palette(tmp_path, masks, names, expected):
    assert (read_back(tmp_path, *masks, names=names)[1] == expected).all()


def test_a_grey_palette_for_the_eye_leaves_the_indices(tmp_path):
    assert (read_back(tmp_path, palette(TWO, [[0] * 3, [200] * 3, [100] * 3]))[1] == TWO).all()


def test_a_clean_jpeg(tmp_path):
    assert (read_back(tmp_path, np.roll(MASK, 3, (0, 1)) * 255, suffix='.jpg')[1] == np.roll(MASK, 3, (0, 1))).all()


@pytest.mark.parametrize(
    'masks',
    [
        [TWO],
        [TWO * 127 + (TWO > 1).view(np.uint8)],
        [palette(TWO, COLOURS)],
        [COLOURS[TWO]],
        [palette(TWO, COLOURS), palette(2 - TWO, COLOURS[::-1])],
    ],
    ids=['numbers', 'grey', 'palette', 'colours', 'own palettes'],
)
def test_several_classes(tmp_path, masks):
    classes, read = read_back(tmp_path, *masks)
    assert len(classes) == 3 and (read == TWO).all()


def test_255_beside_class_numbers_is_ignored(tmp_path):
    mask = MASK.copy()
    mask[7] = 255
    assert (read_back(tmp_path, mask)[1] == mask).all()


THREE = np.where(np.arange(48)[:, None] > 40, 3, TWO).astype(np.uint8)


@pytest.mark.parametrize(
    'masks, suffix, message',
    [
        ([cv2.GaussianBlur(MASK * 255, (3, 3), 0)], '.png', 'smoothed'),
        ([cv2.GaussianBlur(MASK * 255, (9, 9), 0)], '.jpg', 'JPEG'),
        ([MASK], '.jpg', 'JPEG'),
        ([MASK * 255, MASK * 255, np.where(TWO == 2, 255, TWO)], '.png', 'whether 255 marks'),
        ([MASK, TWO, THREE], '.png', 'number objects'),
        ([COLOURS[MASK + 1]], '.png', 'which colour is the background'),
        ([MASK * 0], '.png', 'every mask is empty'),
    ],
)
def test_an_ambiguous_mask_is_named_with_the_cause(tmp_path, masks, suffix, message):
    with pytest.raises(InputError, match=message) as caught:
        read_back(tmp_path, *masks, suffix=suffix)
    assert str(tmp_path / 'masks') in str(caught.value)


@pytest.mark.parametrize('names, expected', [('["field", "sheep"]', THREE > 0), ('["a", "b", "c", "d"]', THREE)])
def test_a_list_of_classes_settles_it(tmp_path, names, expected):
    assert (read_back(tmp_path, MASK, TWO, THREE, names=names)[1][2] == expected).all()


@pytest.mark.parametrize('layout', ['{split}/{kind}', '{kind}/{split}'])
def test_splits_partners_and_sizes(tmp_path, layout):
    for split, kind, name in [
        ('train', 'images', 'a.jpg'),
        ('train', 'masks', 'a_mask.png'),
        ('valid', 'images', 'b.jpg'),
        ('valid', 'masks', 'c.png'),
    ]:
        write_image(tmp_path / layout.format(split=split, kind=kind) / name, (64, 48) if kind == 'images' else (50, 50))
    train, val = read_mask_splits(tmp_path).values()
    assert 'labels say 50x50' in train.errors(None)[0]
    assert [error.split('/')[-1] for error in val.errors(None)] == [
        'b.jpg has no mask of its own',
        'c.png has no image',
    ]


@pytest.mark.parametrize('zoom', [None, 0.6, 2.0])
def test_a_window_keeps_image_and_mask_together(zoom):
    np.random.seed(0)
    for _ in range(10):
        window = RandomWindow(64, zoom, degrees=180, on_foreground=1)(
            dict(img=np.dstack([MASK * 255] * 3), gt_seg_map=MASK)
        )
        labels, bright = window['gt_seg_map'], window['img'][..., 0] > 127
        assert labels.shape == (64, 64) and (bright != labels)[labels != 255].sum() < 0.1 * (labels == 1).sum()
        assert np.argwhere(bright & (labels != 255)).mean(0) == pytest.approx(np.argwhere(labels == 1).mean(0), abs=0.6)


@pytest.mark.parametrize('names, chosen', [(['trainval', 'test'], 'trainval'), (['train', 'trainval', 'val'], 'train')])
def test_trainval_is_the_training_split_unless_there_is_a_train(tmp_path, names, chosen):
    for name in names:
        for kind in ('images', 'masks'):
            write_image(tmp_path / name / kind / 'a.png')
    assert read_mask_split(tmp_path, 'train').source == tmp_path / chosen / 'masks'
