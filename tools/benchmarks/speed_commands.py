"""How our commands, readers, writers, metrics and visualizers grow: at ten times the images, and with each image ten
times as large and as full. There is no peer. Each is timed once."""

import contextlib
import gc
import io
import json
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.logging import MMLogger
from mmengine.structures import InstanceData, PixelData
from mmseg.structures import SegDataSample
from timing import Job, seconds

from mmpolysnake import apis, config_path
from mmpolysnake.apis import writers
from mmpolysnake.datasets.readers import read_splits
from mmpolysnake.evaluation import ForegroundMetric, GivenBoxMetric, LabelMetric
from mmpolysnake.geometry import inscribed_ellipse
from mmpolysnake.models.patch_polygon.patches import Patches
from mmpolysnake.segmentations import draw_parts
from mmpolysnake.visualization.visualizers import PatchVisualizer, PolygonVisualizer

# Images, objects in each, and their (width, height). What runs a network or Matplotlib gets a tenth of the images.
SIZES = {
    'usual': (40, 16, (640, 480)),
    '10x the images': (400, 16, (640, 480)),
    '10x each image': (40, 160, (2024, 1518)),
}


class DataSet:
    """Ellipses on a smooth background, as COCO polygons, as Pascal VOC boxes and as masks."""

    def __init__(self, folder: Path, count: int, objects: int, size: tuple[int, int]) -> None:
        rng, self.folder, self.count, self.coco = np.random.default_rng(0), folder, count, folder / 'labels.json'
        corners = rng.random((objects, 2)) * np.subtract(size, 100)
        self.boxes = np.hstack([corners, corners + rng.uniform(20, 100, (objects, 2))])
        self.polygons = np.array([inscribed_ellipse(box) for box in self.boxes]).round(2)
        self.image, self.mask = (
            cv2.resize(rng.integers(99, size=(9, 9, 3), dtype=np.uint8), size),
            np.zeros(size[::-1], bool),
        )
        for polygon in self.polygons:
            draw_parts(self.mask, [polygon])
        self.image[self.mask] += 150
        corner_tags = '<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>'
        voc = ''.join(
            f'<object><name>a</name><bndbox>{corner_tags.format(*box)}</bndbox></object>' for box in self.boxes
        )
        jpeg, png = cv2.imencode('.jpg', self.image)[1], cv2.imencode('.png', self.mask.view(np.uint8))[1]
        for index in range(count):
            xml = f'<annotation><filename>{index}.jpg</filename>{voc}</annotation>'.encode()
            files = {
                'images/{}.jpg': jpeg,
                'masks/{}.png': png,
                'voc/JPEGImages/{}.jpg': jpeg,
                'voc/Annotations/{}.xml': xml,
            }
            for name, content in files.items():
                (path := folder / name.format(index)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(bytes(content))
        images = [
            dict(id=index, file_name=f'images/{index}.jpg', width=size[0], height=size[1]) for index in range(count)
        ]
        annotations = [
            dict(image_id=index, category_id=1, bbox=[*box[:2], *(box[2:] - box[:2])], segmentation=[[*polygon.flat]])
            for index in range(count)
            for box, polygon in zip(self.boxes, self.polygons)
        ]
        self.coco.write_text(
            json.dumps(dict(images=images, annotations=annotations, categories=[dict(id=1, name='a')]))
        )

    def detections(self) -> DetDataSample:
        instances = [
            dict(bbox=box.tolist(), bbox_label=0, ignore_flag=0, mask=[polygon.ravel().tolist()])
            for box, polygon in zip(self.boxes, self.polygons)
        ]
        found = InstanceData(bboxes=torch.tensor(self.boxes), polygons=torch.tensor(self.polygons))
        found.scores, found.labels = torch.linspace(1, 0.5, len(found)), torch.zeros(len(found), dtype=torch.long)
        metainfo = dict(ori_shape=self.mask.shape, instances=instances)
        return DetDataSample(metainfo=metainfo, pred_instances=found, given_outlines=list(self.polygons))

    def segmentation(self) -> SegDataSample:
        labels = torch.from_numpy(self.mask)[None].long()
        gates = labels[None, :, ::4, ::4] - 0.5
        patches = Patches(gates, torch.rand(*gates.shape, 5, 2), 4, self.mask.shape)
        return SegDataSample(
            gt_sem_seg=PixelData(data=labels), pred_sem_seg=PixelData(data=labels.roll(2, 2)), patches=patches
        )


def _evaluate(metric: Any, sample: dict, count: int) -> None:
    metric.dataset_meta = dict(classes=['a'])
    for index in range(count):
        metric.process({}, [sample | dict(img_id=index)])
    metric.evaluate(count)


def _draw(visualizer: Any, data: DataSet, sample: Any) -> None:
    visualizer.dataset_meta = dict(classes=['a', 'b'], palette=[(0, 0, 0), (255, 0, 0)])
    for _ in range(data.count):
        visualizer.add_datasample('a', data.image, sample, out_file=str(data.folder / 'shown.jpg'))


def _jobs(data: DataSet, few: DataSet) -> Iterator[tuple[str, Job]]:
    splits = read_splits(data.coco)
    for name in writers.FORMATS:
        yield f'write {name}', partial(writers.write, splits, data.folder / name, name)
    for name in ('coco', 'yolo', 'voc', 'labelme'):
        yield f'read {name}', partial(read_splits, data.coco if name == 'coco' else data.folder / name)
    for metric, sample in [
        (LabelMetric, data.detections()),
        (GivenBoxMetric, data.detections()),
        (ForegroundMetric, data.segmentation()),
    ]:
        yield metric.__name__, partial(_evaluate, metric(), sample.to_dict(), data.count)
    yield 'PolygonVisualizer', partial(_draw, PolygonVisualizer(), few, few.detections())
    yield 'PatchVisualizer', partial(_draw, PatchVisualizer(), few, few.segmentation())
    boxes = json.loads(few.coco.read_text())
    for annotation in boxes['annotations']:
        del annotation['segmentation']
    few.coco.write_text(json.dumps(boxes))
    for kind, many, source, recipe in [
        ('boxes', data.coco, few.coco, 'guided/guided_tiny_demo.py'),
        ('masks', data.folder, few.folder, 'patch_polygon/patch-polygon_tiny_demo.py'),
    ]:
        out = few.folder / f'from_{kind}'
        yield f'check {kind}', partial(apis.check, many, data.folder / f'{kind}.jpg')
        yield f'fit {kind}, 10 iterations', partial(apis.fit, source, out, iters=10, recipe=config_path(recipe))
        yield f'predict, from {kind}', partial(apis.predict, out / 'model.pth', few.folder / 'images', out / 'found')
    yield 'annotate', partial(apis.annotate, few.folder / 'from_boxes/model.pth', few.coco, few.folder / 'outlined')


def _time_all(count: int, objects: int, size: tuple[int, int]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        MMLogger.get_instance('mmengine').setLevel('ERROR')
        data, few = (
            DataSet(Path(folder, 'all'), count, objects, size),
            DataSet(Path(folder, 'few'), count // 10, objects, size),
        )
        with contextlib.redirect_stdout(io.StringIO()):
            return {name: seconds(job, repeats=1).item() for name, job in _jobs(data, few)}


def run(args: Namespace) -> None:
    _time_all(10, 2, (160, 120))  # the imports and the kernels
    gc.freeze()  # or a collection, a second long with all modules loaded, falls on some job at random
    columns = [_time_all(*size) for size in SIZES.values()]
    gc.unfreeze()
    print(f'\n{"Seconds, and growth":<30}' + ''.join(f'{name:>22}' for name in SIZES))
    for name, usual in columns[0].items():
        print(f'  {name:<28}' + ''.join(f'{times[name]:13.3f} ({times[name] / usual:5.1f}x)' for times in columns))
    print('\nSeconds for a new process')
    with tempfile.TemporaryDirectory() as folder:
        data, single = DataSet(Path(folder, 'all'), *SIZES['usual']), DataSet(Path(folder, 'one'), 1, 1, (640, 480))
        one_box = [f'{folder}/demo/boxsnake/model.pth', str(single.coco), '--replace-polygons']
        for name, words in {
            'import mmpolysnake': ['-c', 'import mmpolysnake'],
            'import torch': ['-c', 'import torch'],
            'import mmpolysnake.ops': ['-c', 'import mmpolysnake.ops'],
            'all modules': ['-c', 'import mmpolysnake.registry'],
            'check': ['-m', 'mmpolysnake', 'check', str(data.coco), '--out', f'{folder}/sheet.jpg'],
            'demo': ['-m', 'mmpolysnake', 'demo', '--out', f'{folder}/demo'],
            'annotate, one box': ['-m', 'mmpolysnake', 'annotate', *one_box, '--out', f'{folder}/outlined'],
        }.items():
            job = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
            print(f'  {name:<28}{seconds(job, repeats=1).item():13.2f}', flush=True)
