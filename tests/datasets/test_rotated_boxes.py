import json

import cv2
import numpy as np
import pytest
import shapely.affinity
from helpers import DATA, guided_dataset, write_coco, write_image

from mmpolysnake.apis import annotate, check
from mmpolysnake.datasets import rotated_boxes
from mmpolysnake.datasets.annotations import corners
from mmpolysnake.datasets.readers import read_split
from mmpolysnake.datasets.rotated_boxes import UprightFrame
from mmpolysnake.errors import InputError
from mmpolysnake.geometry import inscribed_ellipse

SIZE, BOX, DEGREES = (128, 96), (24, 38, 104, 58), 35
MODEL = DATA / 'version1_boxsnake.pth'


def turned(shape, degrees=DEGREES):
    """With y pointing down, Shapely's positive angles are clockwise."""
    return shapely.affinity.rotate(shape, degrees, origin=shapely.box(*BOX).centroid)


def points_of(shape):
    return np.array(shape.exterior.coords[:-1])


def shape_of(segmentation):
    return shapely.Polygon(np.reshape(segmentation[0], (-1, 2)))


CORNERS = points_of(turned(shapely.box(*BOX)))
CVAT = dict(bbox=[24, 38, 80, 20], segmentation=[], attributes=dict(occluded=False, rotation=DEGREES))
AS_POLYGON = dict(bbox=[*CORNERS.min(0), *np.ptp(CORNERS, axis=0)], segmentation=[CORNERS.ravel().tolist()])
VOC = f"""<annotation><object><name>ship</name>
<bndbox><xmin>24</xmin><ymin>38</ymin><xmax>104</xmax><ymax>58</ymax></bndbox>
<attributes><attribute><name>rotation</name><value>{DEGREES}.0</value></attribute></attributes></object></annotation>"""

ROLABELIMG = f"""<annotation><object><type>robndbox</type><name>ship</name>
<robndbox><cx>64</cx><cy>48</cy><w>80</w><h>20</h><angle>{np.radians(DEGREES):f}</angle></robndbox></object></annotation>"""


def saved(folder, kind):
    write_image(folder / 'a.png', SIZE)
    if kind in ('cvat', 'corners'):
        return write_coco(folder / 'a.json', [CVAT if kind == 'cvat' else AS_POLYGON] * 10, size=SIZE)
    shapes = [dict(label='ship', shape_type=kind, points=CORNERS.tolist())]
    files = dict(
        voc={'a.xml': VOC},
        rolabelimg={'a.xml': ROLABELIMG},
        yolo={
            'data.yaml': 'train: .\nnames: [ship]',
            'a.txt': f'0 {" ".join(f"{each:.6f}" for each in (CORNERS / SIZE).flat)}\n' * 10,
        },
    ).get(kind, {'a.json': json.dumps(dict(shapes=shapes, imagePath='a.png'))})
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize('kind', ['cvat', 'corners', 'voc', 'rolabelimg', 'yolo', 'oriented_rectangle', 'rotation'])
def test_each_way_to_save_a_rotated_box(tmp_path, kind):
    data = saved(tmp_path, kind)
    labels = read_split(data, 'train')
    first = labels.coco['annotations'][0]
    assert shapely.Polygon(labels.rotated_box_of(first)).hausdorff_distance(shapely.Polygon(CORNERS)) < 1e-3
    assert corners(first) == pytest.approx(shapely.Polygon(CORNERS).bounds, abs=1e-3) and not labels.outline_of(first)
    assert 'rotated boxes: 1' in str(check(data, tmp_path / 'sheet/a.jpg'))


def test_a_corner_that_is_no_number_is_an_error(tmp_path):
    path = saved(tmp_path, 'rotation') / 'a.json'
    path.write_text(path.read_text().replace(str(CORNERS[0, 0]), 'null'))
    with pytest.raises(InputError, match='shape 1 is malformed'):
        read_split(path, 'train')


KITE, TRIANGLE = (dict(segmentation=[each]) for each in ([8, 16, 15, 6, 38, 16, 15, 26], [8, 6, 38, 6, 20, 26]))


@pytest.mark.parametrize(
    'objects, rotated',
    [
        pytest.param([AS_POLYGON] * 2, 0, id='too few to tell'),
        pytest.param([AS_POLYGON] * 3, 3, id='a small split'),
        pytest.param([AS_POLYGON] * 20 + [TRIANGLE] * 10, 0, id='among true outlines'),
        pytest.param([KITE] * 20, 0, id='other quadrilaterals'),
        pytest.param([AS_POLYGON] * 20 + [KITE, TRIANGLE, {}], 21, id='one was clipped'),
        pytest.param([AS_POLYGON] * 10 + [dict(segmentation=[[8, 6, 38, 6, 38, 26, 8, 26]])], 10, id='one is upright'),
        pytest.param([dict(segmentation=[[*(CORNERS * [1, 0.6]).round().flat]])] * 10, 10, id='stretched and rounded'),
        pytest.param([CVAT | TRIANGLE], 0, id='it has an outline'),
        pytest.param([CVAT | dict(bbox=[9, 9, 30, 0])], 0, id='no width'),
        *(
            pytest.param([dict(attributes=each)], 0, id=str(each))
            for each in [None, [], *(dict(rotation=angle) for angle in (0, 180, 'left', None, np.nan, np.inf))]
        ),
    ],
)
def test_what_counts_as_a_rotated_box(tmp_path, objects, rotated):
    labels = read_split(write_coco(tmp_path / 'a.json', objects, size=SIZE), 'train')
    assert sum(labels.rotated_box_of(each) is not None for each in labels.coco['annotations']) == rotated


@pytest.mark.parametrize('seed', range(8))
@pytest.mark.parametrize('longest', [2048, 20])
def test_a_frame_shows_the_image_where_it_says_and_turns_it_least(monkeypatch, seed, longest):
    monkeypatch.setattr(rotated_boxes, 'MAX_BOX_SIDE', longest)
    rng = np.random.default_rng(seed)
    box = shapely.affinity.rotate(shapely.box(*100 + rng.uniform(5, 30, 4) * [-1, -1, 1, 1]), rng.uniform(0, 360))
    points = np.roll(points_of(box), seed, 0)[:: rng.choice([1, -1])]
    frame, steps = UprightFrame(points), np.arange(200, dtype=np.float32) + 0.5
    assert frame.box_around(points) == pytest.approx(frame.box) and max(frame.box[2:] - frame.box[:2]) < longest + 1e-6
    seen = np.dstack([frame.cut(np.broadcast_to(each, (len(steps),) * 2)) for each in (steps, steps[:, None])])
    centres = np.dstack(np.meshgrid(*map(np.arange, frame.size))) + 0.5
    assert np.abs(seen - frame.to_image(centres)).max() < 0.2 / frame.zoom
    right, down = frame.to_image(np.eye(2)) - frame.to_image(np.zeros(2))
    assert right[0] >= abs(right[1]) and down[1] >= abs(down[0])


def test_the_guide_finds_an_object_in_its_rotated_box_and_the_detector_gets_a_tight_one(tmp_path):
    path, truth = write_coco(tmp_path / 'a.json', [CVAT], size=SIZE), turned(shapely.Polygon(inscribed_ellipse(BOX)))
    image = np.full((*SIZE[::-1], 3), (140, 60, 20), np.uint8)
    image[shapely.contains_xy(truth, *np.meshgrid(*(np.arange(side) + 0.5 for side in SIZE)))] = (40, 200, 230)
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    for _ in ('computed', 'cached'):
        [instance] = guided_dataset(path, cache_dir=str(tmp_path / 'cache')).get_data_info(0)['instances']
        found = shape_of(instance['mask']).buffer(0)
        assert (found & truth).area > 0.9 * (found | truth).area
        assert instance['bbox'] == pytest.approx(truth.bounds, abs=2)
    mirrored = CVAT | dict(attributes=dict(rotation=-DEGREES))  # the same box around it
    write_coco(path, [mirrored], name='b.png', size=SIZE).with_name('a.png').replace(tmp_path / 'b.png')
    [other] = guided_dataset(path, cache_dir=str(tmp_path / 'cache')).get_data_info(0)['instances']
    assert (
        turned(shapely.box(*BOX), -DEGREES).buffer(0.1).covers(shapely.MultiPoint(points_of(shape_of(other['mask']))))
    )


def test_annotate_fits_each_polygon_to_its_own_box(tmp_path):
    jutting = CVAT | dict(bbox=[-30, 70, 80, 20])
    path = write_coco(tmp_path / 'a.json', [{}, CVAT, dict(bbox=[60, 50, 20, 30]), jutting], size=SIZE)
    annotate(MODEL, path, tmp_path / 'out.json', keep_overlaps=True)
    first, rotated, third, last = json.loads((tmp_path / 'out.json').read_text())['annotations']
    assert [shape_of(each['segmentation']).bounds for each in (first, third)] == [(8, 6, 38, 26), (60, 50, 80, 80)]
    polygon = shape_of(rotated['segmentation'])
    assert turned(polygon, -DEGREES).bounds == pytest.approx(BOX, abs=0.2) and polygon.is_valid
    assert corners(rotated) == pytest.approx(polygon.bounds)
    assert shape_of([rotated['rotated_box']]).hausdorff_distance(shapely.Polygon(CORNERS)) < 1e-9
    assert shape_of(last['segmentation']).is_valid and shapely.box(0, 0, *SIZE).covers(shape_of(last['segmentation']))


@pytest.mark.parametrize('box', [[-20, 100, 200, 1], [-9e4, -9e4, 2e5, 2e5], [5, 5, 1, 1.5], [0, 0, 9e5, 3]])
def test_an_extreme_rotated_box_gets_a_valid_polygon_in_its_image(tmp_path, box):
    path = write_coco(tmp_path / 'a.json', [CVAT | dict(bbox=box)], size=SIZE)
    [found] = annotate(MODEL, path, tmp_path / 'out.json', overlays=0)['train'].coco['annotations']
    assert shape_of(found['segmentation']).is_valid and shapely.box(0, 0, *SIZE).covers(shape_of(found['segmentation']))
