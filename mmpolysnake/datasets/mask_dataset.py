"""Folders of images and masks as a data set for MMSegmentation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset
from mmseg.registry import DATASETS

from ..visualization.overlays import distinct_colour
from . import audit
from .mask_folder import code_of, read_mask_split
from .masks import MaskCode

# Windows are cut from the same images again and again, and decoding a large one takes longer than a step.
CACHE_BYTES = 2**29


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
        self._source, self._exif, self._cache, self._cached_bytes = (data, split), exif, dict[int, dict](), 0
        super().__init__(pipeline=_with_our_loaders(pipeline), **kwargs)

    def load_data_list(self) -> list[dict]:
        folder = read_mask_split(*self._source)
        audit.refuse(folder.errors(self._exif))
        if 'mask_labels' not in self._metainfo:
            self._metainfo.update(code_of(folder).metainfo())
        classes = self._metainfo['classes']
        self._metainfo.setdefault('palette', [(0, 0, 0), *map(distinct_colour, range(len(classes) - 1))])
        return [
            dict(img_path=str(image), seg_map_path=str(mask), image_file=folder.image_file(image, mask, self._exif))
            for image, mask in folder.pairs
        ]

    def prepare_data(self, idx: int) -> Any:
        results = self._cache.get(idx)
        if results is None:
            results = self.get_data_info(idx)
            image = results['image_file'].read()
            labels = MaskCode.from_metainfo(self._metainfo).read(Path(results['seg_map_path']))
            results.update(img=image, labels=labels, img_shape=image.shape[:2], ori_shape=image.shape[:2])
            if not self.test_mode and self._cached_bytes + image.nbytes + labels.nbytes <= CACHE_BYTES:
                self._cache[idx], self._cached_bytes = results, self._cached_bytes + image.nbytes + labels.nbytes
        return self.pipeline(results | dict(img=results['img'].copy()))  # steps may write into it
