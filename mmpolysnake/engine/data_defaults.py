"""Fill in what a config need not repeat from the user's files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..datasets.labels import class_metainfo
from ..datasets.mask_folder import code_of, read_mask_split
from ..datasets.readers import read_split

_LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')


def _datasets(cfg: Any, loaders: tuple[str, ...], kind: str) -> Iterator[Any]:
    for loader in loaders:
        dataset = (cfg.get(loader) or {}).get('dataset')
        while dataset:
            if dataset.get('type') == kind:
                yield dataset
            dataset = dataset.get('dataset')


def fill_guide_cache(cfg: Any) -> None:
    for guided in _datasets(cfg, ('train_dataloader',), 'GuidedDataset'):
        guided.setdefault('cache_dir', str(Path(cfg.work_dir, 'guide')))


def fill_classes(cfg: Any) -> None:
    """Give the model and each of our data sets the training file's classes."""
    for train in _datasets(cfg, ('train_dataloader',), 'LabelDataset'):
        metainfo = train.get('metainfo') or {}
        if 'classes' not in metainfo:
            metainfo |= class_metainfo(read_split(train.data, train.get('split', 'train'), train.get('images')))
        for dataset in _datasets(cfg, _LOADERS, 'LabelDataset'):
            dataset.metainfo = metainfo
        cfg.model.get('roi_head', cfg.model).bbox_head.num_classes = len(metainfo['classes'])
    folders = list(_datasets(cfg, _LOADERS, 'MaskFolderDataset'))
    if folders:
        metainfo = folders[0].get('metainfo') or {}
        if 'mask_labels' not in metainfo:
            metainfo |= code_of(
                *(read_mask_split(each.data, each.get('split', 'train')) for each in folders)
            ).metainfo()
        for dataset in folders:
            dataset.metainfo = metainfo
        cfg.model.get('module', cfg.model).decode_head.num_classes = len(metainfo['classes'])
