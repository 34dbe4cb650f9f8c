"""``model.pth``: weights, classes and config in one file of plain data."""

import inspect
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, TASK_UTILS, DefaultScope

from .. import registry  # noqa: F401
from ..datasets.images import cut_out
from ..engine.checkpoint import FORMAT_VERSION, load_weights, read_checkpoint
from ..errors import InputError
from ..files import atomic

SCOPES = ('mmdet', 'mmseg')
# Settings that only start training, and that name files or addresses.
_TRAINING_ONLY = ('init_cfg', 'pretrained', '_scope_', 'class_weight', 'weights')
# What a model file may be built from. Some other registered modules evaluate their arguments, or load what those name.
_SAFE_MODULES = re.compile(
    r"""torch\.nn\.|mmcv\.cnn\.bricks\.|mmpolysnake\.models\.(boxsnake|patch_polygon|losses|backbones)\.
    |mm(det|seg)\.models\.(
        backbones\.(resnet|resnext|res2net|resnest|swin|hrnet|regnet|mobilenet_v[23]|pvt|cspnext|mit|unet)$
        |necks\.(fpn|pafpn|channel_mapper)$|data_preprocessors?(\.data_preprocessor)?$|dense_heads\.rpn_head$
        |roi_heads\.(bbox_heads\.convfc_bbox_head|roi_extractors\.\w+)$|segmentors\.encoder_decoder$
        |decode_heads\.fcn_head$|losses\.(cross_entropy|smooth_l1|iou|dice|focal)_loss$
        |task_modules\.(assigners\.(max_iou_assigner|iou2d_calculator)|samplers\.random_sampler|coders\.\w+|prior_generators\.\w+)$
    )""",
    re.VERBOSE,
)


@dataclass
class TrainedModel:
    network: Any
    scope: str
    classes: list[str]
    category_ids: list
    resize: dict  # the arguments of the test pipeline's Resize
    image_sides: tuple[int, ...] = ()  # the least, median and greatest longer side in training, if they are known

    @property
    def is_detector(self) -> bool:
        return self.scope == 'mmdet'

    @property
    def is_stretching(self) -> bool:
        return bool(self.resize.get('scale')) and not self.resize.get('keep_ratio')

    def at_zoom(self, zoom: float | np.ndarray) -> 'TrainedModel':
        return replace(self, resize=dict(scale_factor=zoom))

    def zoom_for(self, extent: np.ndarray) -> float:
        """The factor by which the test pipeline resizes an image of this (width, height)."""
        if scale := self.resize.get('scale'):
            return min(max(scale) / extent.max(), min(scale) / extent.min())
        return self.resize.get('scale_factor', 1.0)

    def sees(self, image: np.ndarray) -> np.ndarray:
        """The whole image as the test pipeline would resize it."""
        extent = np.array(image.shape[1::-1])
        size = self.resize['scale'] if self.is_stretching else np.maximum(np.round(extent * self.zoom_for(extent)), 1)
        return cut_out(image, [0, 0, *extent], (int(size[0]), int(size[1])))


def _without(config: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(config, dict):
        return {key: _without(value, keys) for key, value in config.items() if key not in keys}
    return type(config)(_without(item, keys) for item in config) if isinstance(config, list | tuple) else config


def _test_pipeline(config: dict) -> list[dict]:
    dataset = (config.get('test_dataloader') or {}).get('dataset', {})
    return dataset.get('pipeline') or config.get('test_pipeline', [])


def export_model(checkpoint_path: Path, path: Path) -> None:
    """Keep of a checkpoint what inference needs: no optimiser, and no path of the training machine."""
    checkpoint = read_checkpoint(checkpoint_path)
    config = checkpoint['meta']['plain_config']
    config = dict(default_scope=config['default_scope'], model=config['model'], test_pipeline=_test_pipeline(config))
    meta = dict(
        format_version=FORMAT_VERSION,
        dataset_meta=checkpoint['meta']['dataset_meta'],
        plain_config=_without(config, _TRAINING_ONLY),
    )
    with atomic(path) as partial, partial.open('wb') as file:
        torch.save(dict(meta=meta, state_dict=checkpoint['state_dict']), file)


def _check_types(config: Any, allowed: set[str], path: str | Path) -> None:
    """MMEngine imports any dotted ``type``, and mmcv passes that of an NMS to ``eval``."""
    if isinstance(config, dict):
        if 'type' in config and not (isinstance(config['type'], str) and config['type'] in allowed):
            raise InputError(f'{path} asks for {config["type"]!r}, which is not a module that a model file may use')
        config = list(config.values())
    if isinstance(config, list | tuple):
        for item in config:
            _check_types(item, allowed, path)


def _allowed_types(scope: str) -> set[str]:
    allowed, refused = {'nms', 'soft_nms', 'RoIAlign'}, set[str]()
    for registry_ in (MODELS, MODELS.children[scope], TASK_UTILS, TASK_UTILS.children[scope]):
        for name, module in registry_.module_dict.items():
            (allowed if inspect.isclass(module) and _SAFE_MODULES.match(module.__module__) else refused).add(name)
    return allowed - refused


def load_model(path: str | Path) -> TrainedModel:
    """Build the model in a ``model.pth`` or an ``iter_N.pth``, ready to predict. Needs no other file or download."""
    checkpoint = read_checkpoint(path)
    meta = checkpoint['meta']
    config = _without(meta.get('plain_config'), _TRAINING_ONLY)
    if not isinstance(config, dict) or config.get('default_scope') not in SCOPES:
        raise InputError(f'{path} was not written by mmpolysnake, so it does not say which model it is for')
    scope = config['default_scope']
    _check_types(config['model'], _allowed_types(scope), path)
    try:
        with DefaultScope.overwrite_default_scope(scope):
            network = revert_sync_batchnorm(MODELS.build(ConfigDict(config['model'])))
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f'the model in {path} cannot be built: {error}') from error
    load_weights(network, checkpoint['state_dict'], path)
    classes = list(meta['dataset_meta']['classes'])
    return TrainedModel(
        network.to(get_device()).eval(),
        scope,
        classes,
        list(
            meta['dataset_meta'].get('category_ids')
            or range(int(scope == 'mmdet'), len(classes) + int(scope == 'mmdet'))
        ),
        next((_without(step, ('type',)) for step in _test_pipeline(config) if step['type'] == 'Resize'), {}),
        tuple(meta['dataset_meta'].get('image_sides', ())),
    )
