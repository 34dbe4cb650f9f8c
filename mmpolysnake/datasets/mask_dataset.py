"""Folders of images and masks as a data set for MMSegmentation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmseg.registry import DATASETS

from ..visualization.overlays import distinct_colour
from . import audit
from .lazy_images import ArrayCache, LazyImage, starts_with_window
from .mask_folder import code_of, read_mask_split
from .masks import MaskCode, runs_of
from .scale import size_metainfo


def _attach_labels(results: dict) -> dict:
    return results | dict(gt_seg_map=results['labels'], seg_fields=['gt_seg_map'])


def _with_our_loaders(steps: Sequence[Any]) -> list[Any]:
    """Configs name the stock loaders, which inferencers look for. Our data set has loaded both files already."""
    result: list[Any] = []
    for step in steps:
        if isinstance(step, list):
            result.append(_with_our_loaders(step))
        elif step['type'] == 'TestTimeAug':
            result.append(dict(step, transforms=_with_our_loaders(step['transforms'])))
        elif step['type'] != 'LoadImageFromFile':
            result.append(_attach_labels if step['type'] == 'LoadAnnotations' else step)
    return result


@DATASETS.register_module()
class MaskFolderDataset(BaseDataset):
    """``images/`` and ``masks/``, checked before the first iteration. The classes come from the masks.

    Args:
        data: The folder; it may have splits.
        split: Which split to take, if there are several.
        exif: 'apply' or 'ignore', for images whose size does not tell whether the masks follow their rotation.
    """

    def __init__(
        self, data: str, split: str = 'train', exif: str | None = None, pipeline: Sequence[Any] = (), **kwargs: Any
    ) -> None:
        self._source, self._exif = (data, split), exif
        self._cache, self._is_lazy = ArrayCache(), starts_with_window(pipeline)
        super().__init__(pipeline=_with_our_loaders(pipeline), **kwargs)

    def load_data_list(self) -> list[dict]:
        folder = read_mask_split(*self._source)
        audit.refuse(folder.errors(self._exif))
        if 'mask_labels' not in self._metainfo:
            self._metainfo.update(code_of(folder).metainfo())
        classes = self._metainfo['classes']
        self._metainfo.setdefault('palette', [(0, 0, 0), *map(distinct_colour, range(len(classes) - 1))])
        data_list: list[dict] = [
            dict(img_path=str(image), seg_map_path=str(mask), image_file=folder.image_file(image, mask, self._exif))
            for image, mask in folder.pairs
        ]
        self._metainfo.update(size_metainfo(each['image_file'].size for each in data_list))
        return data_list

    def prepare_data(self, idx: int) -> Any:
        results = self.get_data_info(idx)
        file, mask = results['image_file'], Path(results['seg_map_path'])
        code, shape = MaskCode.from_metainfo(self._metainfo), file.size[::-1]
        if self.test_mode:
            image, labels = file.read(), code.read(mask)
        else:
            values, lengths = self._cache.get(mask, lambda: runs_of(code.read(mask)))
            labels = values.astype(np.uint8).repeat(lengths).reshape(shape)
            # Other steps than a window may write into the pixels.
            image = LazyImage(file, shape, self._cache) if self._is_lazy else self._cache.get(file, file.read).copy()
        return self.pipeline(results | dict(img=image, labels=labels, img_shape=shape, ori_shape=shape))
