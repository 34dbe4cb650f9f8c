import json
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from helpers import write_coco
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from mmpolysnake.apis import writers
from mmpolysnake.datasets.readers import read_split, read_splits
from mmpolysnake.segmentations import to_rle

NAMES = ['no', '</title><script>&"é: [x]']
RING = np.zeros((48, 64), np.uint8, order='F')
RING[20:40, 30:60], RING[25:35, 40:50] = 1, 0
TWO_PARTS = [[2, 2, 12, 2, 12, 12, 2, 12], [14, 2, 24, 2, 24, 8, 14, 8]]
SHAPES = [
    shapely.box(2, 2, 12, 12) | shapely.box(14, 2, 24, 8),
    shapely.box(30, 20, 60, 40) - shapely.box(40, 25, 50, 35),
]


def written(tmp_path, format):
    code = dict(size=[48, 64], counts=coco_mask.encode(RING)['counts'].decode())
    objects = [
        dict(category_id=3, bbox=[2, 2, 22, 10], segmentation=TWO_PARTS),
        dict(bbox=[30, 20, 30, 20], segmentation=code),
    ]
    writers.write(
        read_splits(write_coco(tmp_path / 'in/a.json', objects, list(zip((3, 8), NAMES)))), tmp_path / 'out', format
    )
    return tmp_path / 'out'


def test_coco(tmp_path):
    api = COCO(written(tmp_path, 'coco') / 'annotations.json')
    assert [api.annToMask(each).sum() for each in api.anns.values()] == [160, 500]


@pytest.mark.parametrize('format, areas', [('yolo', [160, 500]), ('labelme', [160, 600])])
def test_what_we_write_we_read_back(tmp_path, format, areas):
    labels = read_split(written(tmp_path, format), 'train')
    assert [labels.names[each['category_id']] for each in labels.coco['annotations']] == NAMES
    assert [coco_mask.area(to_rle(each['segmentation'], 48, 64)) for each in labels.coco['annotations']] == areas


def test_geojson(tmp_path):
    text = (written(tmp_path, 'geojson') / 'a.geojson').read_text(encoding='utf-8')
    assert shapely.equals(shapely.get_parts(shapely.from_geojson(text)), SHAPES).all()
    assert [feature['properties']['name'] for feature in json.loads(text)['features']] == NAMES


def test_svg(tmp_path):
    paths = list(ElementTree.parse(written(tmp_path, 'svg') / 'a.svg').getroot())
    assert [[child.text for child in path] for path in paths] == [[name] for name in NAMES]
    for path, shape in zip(paths, SHAPES):
        first, second = (
            shapely.Polygon([point.split(',') for point in ring.strip('M ').split()])
            for ring in path.get('d').split('Z')[:-1]
        )
        assert (first ^ second).equals(shape)


def test_png(tmp_path):
    out, (y, x) = written(tmp_path, 'png'), np.mgrid[:48, :64] + 0.5
    for folder in ('masks', 'instances'):
        assert (np.asarray(Image.open(out / folder / 'a.png')) == shapely.contains_xy(SHAPES[0], x, y) + 2 * RING).all()
    assert json.loads((out / 'classes.json').read_text(encoding='utf-8')) == ['background', *NAMES]


def test_images_with_one_stem_get_a_file_each_inside_the_folder(tmp_path):
    path = write_coco(tmp_path / 'in/deep/a.json', [], name='../x/a.png')
    document = json.loads(path.read_text())
    document['images'] += [
        dict(id=key, file_name=name, width=64, height=48) for key, name in [(2, '../x/a.jpg'), (3, '../y/a.png')]
    ]
    path.write_text(json.dumps(document))
    writers.write(read_splits(path), tmp_path / 'out', 'svg')
    assert sorted(each.relative_to(tmp_path).as_posix() for each in tmp_path.rglob('*.svg')) == [
        'out/x/a.jpg.svg',
        'out/x/a.png.svg',
        'out/y/a.svg',
    ]
