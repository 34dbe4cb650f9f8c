import json
import unicodedata

import numpy as np
import pytest
import torch
from helpers import write_coco, write_image
from mmengine.registry import init_default_scope
from torchvision.ops import box_convert

from mmpolysnake.apis import check
from mmpolysnake.datasets import audit
from mmpolysnake.datasets.annotations import corners, segmentation_of
from mmpolysnake.datasets.label_dataset import LabelDataset
from mmpolysnake.datasets.readers import read_split, read_splits
from mmpolysnake.errors import InputError
from mmpolysnake.segmentations import mask_fields

NAME = 'sub dir/café 1'
VOC = """<?xml version="1.0" encoding="UTF-8"?>
<annotation><filename>C:\\old\\café 1.png</filename><size><width>64</width><height>48</height></size>
<source><annotation/></source>
<object><name>chat é</name><difficult/>
<bndbox><xmin>8.0</xmin><ymin>6</ymin><xmax>40</xmax><ymax>30</ymax></bndbox></object>
</annotation>"""


def write(path, text, saved_as='plain'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(('\ufeff' + text.replace('\n', '\r\n') if saved_as == 'windows' else text).encode())
    return path


def coco(root, saved_as):
    name = f'{NAME}.png'
    path = write_coco(root / 'labels.json', [dict(bbox=[8, 6, 32, 24])], [(7, 'chat é')], name)
    document = json.loads(path.read_text())
    spellings = dict(plain=name, windows='D:\\data\\' + name.replace('/', '\\'), mac=unicodedata.normalize('NFD', name))
    document['images'][0]['file_name'] = spellings[saved_as]
    return write(path, json.dumps(document, indent=1, ensure_ascii=False), saved_as)


def yolo(root, saved_as):
    write_image(root / f'train/images/{NAME}.png')
    write(root / f'train/labels/{NAME}.txt', '0 0.375 0.375 0.5 0.5\n\n', saved_as)
    folder = dict(plain='train/images', windows='C:\\Users\\me\\set\\train\\images', mac='/Users/me/set/train/images')[
        saved_as
    ]
    return write(root / 'data.yaml', f'train: {folder}\nval: ../valid/images\nnames:\n  0: chat é\n', saved_as)


def voc(root, saved_as):
    write_image(root / 'JPEGImages/café 1.png')
    return write(root / 'Annotations/café 1.xml', VOC, saved_as)


def labelme(root, saved_as):
    write_image(root / f'{NAME}.png')
    shapes = [dict(label='chat é', points=[[40, 30], [8, 6]], shape_type='rectangle')]
    document = dict(shapes=shapes, imagePath='..\\sub dir\\café 1.png', imageWidth=64, imageHeight=48)
    return write(root / f'{NAME}.json', json.dumps(document, indent=1, ensure_ascii=False), saved_as)


def dataset(data, **options):
    init_default_scope('mmdet')
    return LabelDataset(str(data), **options)


@pytest.mark.parametrize('saved_as', ['plain', 'windows', 'mac'])
@pytest.mark.parametrize('make', [coco, yolo, voc, labelme])
def test_every_format_as_people_save_it(tmp_path, make, saved_as):
    file = make(tmp_path, saved_as)
    if saved_as == 'mac':
        write(file.with_name(f'._{file.name}'), '\0\5\x16\7')
    for data in (file, tmp_path):
        read = dataset(data)
        assert read.metainfo['classes'] == ('chat é',) and len(read) == 1
        assert read.get_data_info(0)['instances'] == [dict(bbox=[8, 6, 40, 30], bbox_label=0, ignore_flag=0)]


@pytest.mark.parametrize('segmentation', [None, [], [[]], {}, [[8, 6, 38, 6, 38, 26, 8, 26]]])
def test_a_segmentation_that_is_none_or_just_the_box(tmp_path, segmentation):
    [instance] = dataset(write_coco(tmp_path / 'a.json', [dict(segmentation=segmentation)])).get_data_info(0)[
        'instances'
    ]
    assert 'mask' not in instance


RECTANGLE, TRIANGLE = (dict(segmentation=[each]) for each in ([8, 6, 38, 6, 38, 26, 8, 26], [8, 6, 38, 6, 20, 26]))
BLOCK, NOTCHED = np.zeros((2, 48, 64), bool)
BLOCK[6:26, 8:38] = NOTCHED[6:26, 8:37] = NOTCHED[6, 37] = True
FILLED, NEARLY_FILLED = (mask_fields(each) for each in (BLOCK, NOTCHED))
CUT_OFF = dict(bbox=[-5, 0, 90, 47.5], segmentation=dict(size=[48, 64], counts=[0, 48 * 64]))
SPECK = dict(bbox=[8, 6, 2, 3], segmentation=[[8, 6, 10, 6, 10, 9, 8, 9]])


@pytest.mark.parametrize(
    'objects, masks',
    [
        pytest.param([RECTANGLE] * 3 + [TRIANGLE], 1, id='mostly boxes'),
        pytest.param([RECTANGLE] * 10 + [TRIANGLE] * 30, 30, id='many boxes'),
        pytest.param([RECTANGLE] * 10 + [TRIANGLE] + [{}] * 200, 1, id='from two sources'),
        pytest.param([RECTANGLE] + [{}] * 3, 0, id='no other outline'),
        pytest.param([RECTANGLE] * 9 + [TRIANGLE] * 9, 18, id='a few rectangular objects'),
        pytest.param([RECTANGLE] * 12 + [TRIANGLE] * 120, 132, id='a small share of them'),
        pytest.param([SPECK] * 30 + [TRIANGLE], 31, id='specks fill their boxes'),
        pytest.param([FILLED] * 3 + [TRIANGLE], 1, id='as run-length codes'),
        pytest.param([CUT_OFF] * 3 + [TRIANGLE], 1, id='as codes that the image cuts off'),
        pytest.param([NEARLY_FILLED] * 3, 3, id='codes with a notch'),
        pytest.param([FILLED | dict(bbox=[4, 6, 34, 20])] * 3, 3, id='rectangles in loose boxes'),
    ],
)
def test_boxes_saved_as_polygons_are_no_masks(tmp_path, objects, masks):
    instances = dataset(write_coco(tmp_path / 'a.json', objects)).get_data_info(0)['instances']
    assert sum('mask' in each for each in instances) == masks


def test_a_run_length_code_may_have_decimal_points(tmp_path):
    code = dict(size=[48.0, 64.0], counts=[50.0, 3.0, 48.0 * 64 - 53])
    path = write_coco(tmp_path / 'a.json', [dict(bbox=None, segmentation=code), TRIANGLE])
    instance, _ = dataset(path).get_data_info(0)['instances']
    assert instance['bbox'] == [1, 2, 2, 5] and instance['mask'] == code


def test_parents_and_backgrounds_are_not_classes(tmp_path):
    path = write_coco(tmp_path / 'a.json', categories=[(0, '_background_'), (1, 'pets'), (5, 'dog'), (9, 'cat')])
    document = json.loads(path.read_text())
    document['categories'][3]['supercategory'] = 'pets'
    assert read_split(write(path, json.dumps(document)), 'train').classes == dict(dog=5, cat=9)


def test_splits_match_classes_by_name(tmp_path):
    write_coco(tmp_path / 'train.json', categories=[(1, 'dog'), (2, 'cat')])
    write_coco(tmp_path / 'valid.json', categories=[(1, 'cat'), (2, 'dog')])
    val = dataset(tmp_path, split='val', metainfo=dataset(tmp_path).metainfo)
    assert val.metainfo['classes'][val.get_data_info(0)['instances'][0]['bbox_label']] == 'dog'
    write_coco(tmp_path / 'valid.json', categories=[(1, 'fox')])
    with pytest.raises(InputError, match="'fox' is not in the training set"):
        dataset(tmp_path, split='val', metainfo=dataset(tmp_path).metainfo)


@pytest.mark.parametrize(
    'annotations, message',
    [
        ([dict(id=77), dict(id=77)], 'duplicate id 77'),
        ([dict(image_id=404)], 'image 404'),
        ([dict(category_id=12)], 'category 12'),
        ([dict(bbox=[1, 2, 3])], 'not four numbers'),
        ([dict(bbox=[1, 2, float('nan'), 4])], 'not four numbers'),
        ([dict(bbox=None)], 'not four numbers'),
        ([dict(id=[1])], '"id"'),
        ([dict(segmentation=[[1, 2, 3]])], 'segmentation'),
        ([dict(bbox=None, segmentation='round')], 'segmentation'),
        ([dict(segmentation=dict(size=[48, 64], counts=[5, 10**6]))], 'segmentation'),
        ([dict(segmentation=dict(size=[10, 10], counts=[50, 50]))], '10x10'),
        ([dict(segmentation=[[0, 0, 1e12, 0, 5, 5]])], 'segmentation'),
        ([{}] * (audit.MAX_OBJECTS_PER_IMAGE + 1), 'the limit is'),
    ],
)
def test_faulty_labels_are_named(tmp_path, annotations, message):
    with pytest.raises(InputError, match=message):
        dataset(write_coco(tmp_path / 'a.json', annotations))


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('form', ['xywh', 'xyxy', 'cxcywh', 'shares', 'jutting'])
def test_boxes_in_another_convention_are_refused(tmp_path, form, seed):
    rng, size = np.random.default_rng(seed), torch.tensor([64, 48] * 2)
    xyxy = torch.from_numpy(np.sort(rng.random((40, 2, 2)), 1).reshape(-1, 4)) * size
    xywh = box_convert(xyxy, 'xyxy', 'xywh')
    boxes = dict(shares=xywh / size, jutting=xywh * torch.tensor([1, 1, 1.8, 1.8])).get(form)
    boxes = box_convert(xyxy, 'xyxy', form) if boxes is None else boxes
    path = write_coco(tmp_path / 'a.json', [dict(bbox=box) for box in boxes.tolist()])
    if message := dict(xyxy='x1, y1, x2, y2', cxcywh='centre x', shares='shares of').get(form):
        with pytest.raises(InputError, match=f'seem to be {message}'):
            dataset(path)
    else:
        assert dataset(path).get_data_info(0)['instances']


def test_odd_boxes_are_handled_and_counted(tmp_path):
    boxes = [[50, 40, 30, 30], [5, 5, 0, 9], [100, 100, 5, 5], [38, 26, -30, -20]]
    path = write_coco(tmp_path / 'a.json', [*(dict(bbox=box) for box in boxes), dict(iscrowd=1)])
    instances = dataset(path).get_data_info(0)['instances']
    assert [(each['bbox'], each['ignore_flag']) for each in instances] == [
        ([50, 40, 64, 48], 0),
        ([8, 6, 38, 26], 0),
        ([8, 6, 38, 26], 1),
    ]
    report = str(check(path, tmp_path / 'sheet.png'))
    assert all(
        line in report
        for line in ['(clipped): 1', 'image (not trained on): 2', 'crowds (not trained on): 1', 'no problems']
    )


def test_all_bad_images_are_named_at_once(tmp_path):
    yolo(tmp_path, 'plain')
    write(tmp_path / 'train/labels/gone.txt', '0 0.5 0.5 0.2 0.2')
    for name in ('cut.jpg', 'short.png'):
        image = write_image(tmp_path / 'train/images' / name, (300, 200))
        image.write_bytes(image.read_bytes()[:-4000])
    with pytest.raises(
        InputError, match=r'3 problems.*cut\.jpg is truncated.*short\.png is truncated.*gone\.\* is missing'
    ):
        dataset(tmp_path)
    assert len(check(tmp_path, tmp_path / 'sheet.png').problems) == 3


def test_yolo_rows_of_both_kinds_and_names_that_look_like_values(tmp_path):
    write_image(tmp_path / 'images/a.png')
    write(tmp_path / 'labels/a.txt', '1 0.5 0.5 0.5 0.5\n0 0 0 0.5 0 0.25 1')
    labels = read_split(write(tmp_path / 'data.yaml', 'train: images\nnames: [no, 007]'), 'train')
    box, polygon = labels.coco['annotations']
    assert labels.classes == {'no': 0, '007': 1} and corners(box) == [16, 12, 48, 36] and not segmentation_of(box)
    assert polygon['segmentation'] == [[0, 0, 32, 0, 16, 48]] and corners(polygon) == [0, 0, 32, 48]


@pytest.mark.parametrize(
    'row, message',
    [('3 .5 .5 .1 .1', 'class 3'), ('0 20 20 9 9', 'shares'), ('0 0,5 1 1 1', "'0,5'"), ('0 .5', '2 values')],
)
def test_a_bad_yolo_row_is_named_with_its_line(tmp_path, row, message):
    yolo(tmp_path, 'plain')
    write(tmp_path / f'train/labels/{NAME}.txt', f'0 .5 .5 .1 .1\n{row}')
    with pytest.raises(InputError, match=f'line 2: .*{message}'):
        read_splits(tmp_path)


def test_labelme_groups_parts_and_reads_circles(tmp_path):
    write_image(tmp_path / 'a.png')
    shapes = [
        dict(label='dog', group_id=1, points=(np.array([[0, 0], [9, 0], [0, 9]]) + at).tolist()) for at in (0, 20)
    ]
    shapes.append(dict(label='ball', shape_type='circle', points=[[40, 20], [43, 24]]))
    dog, ball = read_split(write(tmp_path / 'a.json', json.dumps(dict(shapes=shapes))), 'train').coco['annotations']
    assert len(dog['segmentation']) == 2 and corners(dog) == [0, 0, 29, 29] and corners(ball) == [35, 15, 45, 25]


@pytest.mark.parametrize(
    'name, content, message',
    [
        ('a.json', b'{"images": [', 'not valid JSON'),
        ('a.json', b'[1]', 'neither a COCO'),
        ('a.json', '{}'.encode('utf-16'), 'not UTF-8'),
        ('a.json', b'{"shapes": 5}', 'shapes'),
        ('a.json', b'{"shapes": [{"label": "a", "shape_type": "blob", "points": [[1, 1]]}]}', 'blob'),
        ('a.json', b'{"shapes": [{"label": null, "points": [[1, 1]]}]}', 'label'),
        ('a.xml', b'<annotation>', 'not valid XML'),
        ('a.yaml', b'names: [', 'not valid YAML'),
        ('a.csv', b'', 'not a label file'),
    ],
)
def test_a_file_that_cannot_be_read(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_splits(tmp_path / name)


def test_a_split_may_be_a_link(tmp_path):
    labelme(tmp_path / 'elsewhere', 'plain'), labelme(tmp_path / 'set/val', 'plain')
    (tmp_path / 'set/train').symlink_to('../elsewhere')
    assert {name: len(labels.files) for name, labels in read_splits(tmp_path / 'set').items()} == dict(train=1, val=1)
