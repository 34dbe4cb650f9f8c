"""Small models, batches and label files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.structures import InstanceData, PixelData
from PIL import Image

from mmpolysnake import config_path

ROOT = Path(__file__).parents[1]
DATA = ROOT / 'tests/data'
TINY_BOXES, TINY_MASKS = 'guided/guided_tiny_demo.py', 'patch_polygon/patch-polygon_tiny_demo.py'


def load(name, **options):
    cfg = Config.fromfile(config_path(name))
    cfg.merge_from_dict(options)
    init_default_scope(cfg.default_scope)
    return cfg


def build(name, **options):
    torch.manual_seed(0)
    return MODELS.build(load(name, **options).model)


def guided_dataset(data, guide=None, **options):
    from mmdet.registry import DATASETS

    init_default_scope('mmdet')
    guide = dict(type='BoxGuide', encoder=dict(type='ColourEncoder'), **guide or {})
    return DATASETS.build(
        dict(type='GuidedDataset', dataset=dict(type='LabelDataset', data=str(data)), guide=guide, **options)
    )


def det_batch(*boxes_per_image, shape=(96, 128), masks=None):
    """Noise images with these boxes. ``masks`` has, for each image, a list of flat polygons."""
    from mmdet.structures import DetDataSample
    from mmdet.structures.mask import PolygonMasks

    samples = []
    for index, boxes in enumerate(boxes_per_image):
        sample = DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0), img_id=index))
        boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
        sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long))
        if masks:
            sample.gt_instances.masks = PolygonMasks([[np.array(each, float)] for each in masks[index]], *shape)
        samples.append(sample)
    return dict(inputs=[torch.randint(256, (3, *shape), dtype=torch.uint8) for _ in samples], data_samples=samples)


def seg_batch(*label_maps):
    from mmseg.structures import SegDataSample

    samples = [
        SegDataSample(
            metainfo=dict(img_shape=(*each.shape,), ori_shape=(*each.shape,), img_path='a.png'),
            gt_sem_seg=PixelData(data=each[None]),
        )
        for each in label_maps
    ]
    return dict(
        inputs=[torch.randint(256, (3, *each.shape), dtype=torch.uint8) for each in label_maps], data_samples=samples
    )


def losses_of(model, batch):
    """The loss terms, each summed, after a backward pass."""
    total, terms = model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))
    total.backward()
    return {name: value.item() for name, value in terms.items()}


def without_gradient(model):
    return [name for name, each in model.named_parameters() if each.requires_grad and each.grad is None]


def write_image(path, size=(64, 48), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)).save(path, **options)
    return path


def write_coco(path, annotations=({},), categories=((1, 'cat'),), name='a.png', size=(64, 48)):
    """One image, and annotations that differ from a plain box in the given fields."""
    write_image(path.parent / name.replace('\\', '/'), size)
    plain = dict(image_id=1, category_id=categories[-1][0], bbox=[8, 6, 30, 20])
    document = dict(
        images=[dict(id=1, file_name=name, width=size[0], height=size[1])],
        categories=[dict(id=key, name=text) for key, text in categories],
        annotations=[dict(plain, id=index) | fields for index, fields in enumerate(annotations)],
    )
    path.write_text(json.dumps(document))
    return path


def python(*args, **options):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, timeout=600, **options)
