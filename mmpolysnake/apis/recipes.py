"""The configs that ``fit`` writes: a shipped recipe, sized to the user's data."""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config

from ..datasets import audit
from ..datasets.annotations import corners
from ..datasets.box_scale import coarse_zooms, scale_for_boxes
from ..datasets.labels import class_metainfo
from ..datasets.mask_folder import code_of, read_mask_split, read_mask_splits
from ..datasets.mask_scale import scale_for_masks
from ..datasets.masks import describe
from ..datasets.readers import choose_split, read_split, read_splits
from ..engine.data_defaults import fill_classes
from ..errors import InputError
from ..paths import config_path

BOX_RECIPE = 'guided/guided_dino-r18_fpn_small.py'
MASK_RECIPE = 'patch_polygon/patch-polygon_r18_small.py'
# Detection is best at the top of the training scales, where objects come nearest to the close-ups.
TEST_ZOOM = 1.3


def _step(pipeline: list, kind: str) -> Any:
    return next(step for step in pipeline if step['type'] == kind)


def _set_validation(cfg: Config, source: dict | None, training_source: dict) -> None:
    """Point the validation and test sets at ``source``; with none, test on the training data when asked to."""
    cfg.test_dataloader.dataset.update(source or training_source)
    if source:
        cfg.val_dataloader.dataset.update(source)
    else:
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None


def _load(recipe: Any) -> Config:
    """The recipe without its own variables. In a config with nothing to inherit, editing them would change nothing."""
    helpers = ('data', 'image_side', 'zoom', 'max_iters', 'train_pipeline', 'test_pipeline')
    return Config({key: value for key, value in Config.fromfile(recipe).to_dict().items() if key not in helpers})


def _train_and_val[T](splits: dict[str, T], data: Any, named_val: T | None) -> tuple[T, T | None]:
    return choose_split(splits, 'train', data), named_val or (splits.get('val') if 'train' in splits else None)


def box_recipe(data: Any, val: Any, images: Any, exif: str | None, recipe: Any) -> Config:
    named_val = read_split(val, 'val', images, exif) if val else None
    train, validation = _train_and_val(read_splits(data, images, exif), data, named_val)
    used = [labels for labels in (train, validation) if labels]
    audit.refuse([error for labels in used for error in audit.label_errors(labels)])
    audit.refuse(
        [error for each in used for error in audit.class_errors(train.classes, each) + audit.image_errors(each)]
    )
    sizes = {file: file.frame_size() for each in used for file in each.files.values()}
    objects = sum(
        not each.get('iscrowd') and audit.has_area(corners(each), sizes[file])
        for image_id, file in train.files.items()
        for each in train.by_image[image_id]
    )
    if not objects:
        raise InputError(f'{data} has no boxes to train on')
    print(*map(audit.summary, used), sep='\n', file=sys.stderr)

    def source(path: Any, split: str) -> dict:
        folder = str(Path(images).absolute()) if images else None
        return dict(
            data=str(Path(path).absolute()), split=split, images=folder, exif=exif, metainfo=class_metainfo(train)
        )

    cfg = _load(recipe or config_path(BOX_RECIPE))
    dataset = cfg.train_dataloader.dataset
    dataset.get('dataset', dataset).update(source(data, 'train'))
    window = _step(dataset.pipeline, 'ObjectWindow')
    in_training, in_tests = (scale_for_boxes(train, sizes, window.size * zoom) for zoom in (1, TEST_ZOOM))
    window.update(in_training._asdict())
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        _step(loader.dataset.pipeline, 'Resize').update(in_tests.for_resize())
    cfg.model.test_cfg.coarse_zooms = coarse_zooms(train, sizes, in_tests, window.size * TEST_ZOOM)
    _set_validation(cfg, source(val or data, 'val') if validation else None, source(data, 'train'))
    fill_classes(cfg)
    cfg.train_cfg.max_iters = int(np.clip(round(400 + 35 * math.sqrt(objects), -2), 500, 30_000))
    return cfg


def mask_recipe(data: Any, val: Any, exif: str | None, recipe: Any) -> Config:
    train, validation = _train_and_val(read_mask_splits(data), data, read_mask_split(val, 'val') if val else None)
    used = [each for each in (train, validation) if each]
    audit.refuse([error for each in used for error in each.errors(exif)])
    code = code_of(*used)
    print(*(f'{each.source}: {len(each.pairs)} masks' for each in used), describe(code), sep='\n', file=sys.stderr)

    def source(path: Any, split: str) -> dict:
        return dict(data=str(Path(path).absolute()), split=split, exif=exif, metainfo=code.metainfo())

    cfg = _load(recipe or config_path(MASK_RECIPE))
    cfg.train_dataloader.dataset.update(source(data, 'train'))
    scale = scale_for_masks(train, code)
    _step(cfg.train_dataloader.dataset.pipeline, 'RandomWindow').update(scale._asdict())
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        _step(loader.dataset.pipeline, 'Resize').update(
            scale.for_resize(), interpolation='area' if scale.image_side or scale.zoom < 1 else 'bilinear'
        )
    _set_validation(cfg, source(val or data, 'val') if validation else None, source(data, 'train'))
    fill_classes(cfg)
    if validation and len(code.classes) > 2:
        cfg.val_evaluator = cfg.test_evaluator = [*cfg.val_evaluator, dict(type='IoUMetric')]
    return cfg
