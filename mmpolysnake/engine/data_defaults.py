"""Fill in what a config need not repeat from the user's files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..datasets.labels import class_metainfo
from ..datasets.readers import read_split


def _datasets(cfg: Any, loaders: tuple[str, ...], kind: str) -> Iterator[Any]:
    for loader in loaders:
        dataset = (cfg.get(loader) or {}).get('dataset')
        while dataset:
            if dataset.get('type') == kind:
                yield dataset
            dataset = dataset.get('dataset')


def fill_from_data(cfg: Any) -> None:
    """Give the model and every ``LabelDataset`` the training file's classes, and a guide its cache folder."""
    for guided in _datasets(cfg, ('train_dataloader',), 'GuidedDataset'):
        guided.setdefault('cache_dir', str(Path(cfg.work_dir, 'guide')))
    for train in _datasets(cfg, ('train_dataloader',), 'LabelDataset'):
        metainfo = train.get('metainfo') or {}
        if 'classes' not in metainfo:
            metainfo |= class_metainfo(read_split(train.data, train.get('split', 'train'), train.get('images')))
        for dataset in _datasets(cfg, ('train_dataloader', 'val_dataloader', 'test_dataloader'), 'LabelDataset'):
            dataset.metainfo = metainfo
        cfg.model.roi_head.bbox_head.num_classes = len(metainfo['classes'])
