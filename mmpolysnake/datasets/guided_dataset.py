"""A data set in which a guide has given every box a mask."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS, MODELS
from mmengine.device import get_device
from mmengine.dist import all_gather_object, get_dist_info
from rich.console import Console
from rich.progress import Progress

from ..files import write_text
from ..geometry import BoxIndex, box_corners, extent_of, visible_box
from ..segmentations import to_parts
from .label_dataset import with_our_loader
from .rotated_boxes import ImageFrame, UprightFrame
from .transforms import image_file_of

Member = tuple[dict, dict]  # an image's data info, and one of its instances


@DATASETS.register_module()
class GuidedDataset(BaseDetDataset):
    """Wraps a detection data set. Objects with a mask keep it; the others get the guide's.

    The guide works on groups of one class's objects. So its memory does not grow with the data set, the ranks
    share the groups, and its result does not depend on their number.

    The index ``len(self) + i`` gives image ``i`` without the guide's masks, in the classes that have true ones.

    Args:
        dataset: Config of the data set with the boxes.
        guide: Config of the guide.
        use_masks: False discards the data set's own masks, for training from boxes alone.
        group_size: The most objects in a group.
        cache_dir: Where each group's outlines are kept, under a hash of its images, labels and guide.
            Our Runner sets ``WORK_DIR/guide``.
    """

    def __init__(
        self,
        dataset: dict,
        guide: dict,
        use_masks: bool = True,
        group_size: int = 320,
        cache_dir: str | None = None,
        pipeline: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        self._dataset, self._guide = dataset, guide
        self.use_masks, self.group_size, self.cache_dir = use_masks, group_size, cache_dir
        super().__init__(pipeline=with_our_loader(pipeline), **kwargs)

    def load_data_list(self) -> list[dict]:
        dataset = DATASETS.build(self._dataset)
        self._metainfo = dataset.metainfo
        infos = [dataset.get_data_info(index) for index in range(len(dataset))]
        groups = list(self._groups(infos))
        self.masked_classes = {
            instance['bbox_label'] for info in infos for instance in info['instances'] if has_true_mask(instance)
        }
        self.is_mixed = bool(groups and self.masked_classes)
        guide = MODELS.build(self._guide).to(get_device())
        rank, ranks = get_dist_info()
        with Progress(console=Console(stderr=True), disable=rank > 0 or not groups) as progress:
            task = progress.add_task('guide', total=sum(map(len, groups[::ranks])))
            # Ranks meet after every round, so that none waits long enough for a time-out.
            for first in range(0, len(groups), ranks):
                batch, mine = groups[first : first + ranks], []
                if rank < len(batch):
                    mine = self._outline(guide, batch[rank], lambda count: progress.advance(task, count))
                for group, masks in zip(batch, all_gather_object(mine)):
                    for (_, instance), mask in zip(group, masks):
                        if 'mask' not in instance:
                            instance.update(mask=mask, is_guided=True)
        _tighten_rotated_boxes(infos)
        return infos

    def get_data_info(self, idx: int) -> dict:
        if idx < len(self):
            return super().get_data_info(idx)
        info = super().get_data_info(idx - len(self))
        for instance in info['instances']:
            if instance.get('is_guided') and instance['bbox_label'] in self.masked_classes:
                del instance['mask']
        return info

    def _groups(self, infos: list[dict]) -> Iterator[list[Member]]:
        by_class = defaultdict(list)
        for info in infos:
            for instance in info['instances']:
                if not (self.use_masks and instance.get('mask')):
                    instance.pop('mask', None)
                if not instance['ignore_flag']:
                    by_class[instance['bbox_label']].append((info, instance))
        for members in by_class.values():
            for indices in np.array_split(np.arange(len(members)), -(-len(members) // self.group_size)):
                if any('mask' not in members[index][1] for index in indices):
                    yield [members[index] for index in indices]

    def _outline(self, guide: Any, group: list[Member], advance: Any) -> list[list]:
        files = [image_file_of(info) for info, _ in group]
        frames = [_frame_of(each) for _, each in group]
        objects = [
            dict(
                box=frame.box.tolist(),
                mask=instance.get('mask'),
                neighbours=[frame.box_around(_corners(each)) for each in near],
                rotated_box=instance.get('rotated_box'),
            )
            for (_, instance), near, frame in zip(group, _neighbours(group), frames)
        ]
        digests = {
            file: (hashlib.sha256(file.path.read_bytes()).hexdigest(), file.size, file.exif) for file in set(files)
        }
        key = hashlib.sha256(repr([guide.fingerprint(), objects, [digests[file] for file in files]]).encode())
        cache = Path(self.cache_dir, f'{key.hexdigest()}.json') if self.cache_dir else None
        if cache and cache.is_file():
            advance(len(group))
            return json.loads(cache.read_text())

        def with_images() -> Iterator[dict]:
            read = lru_cache(1)(lambda file: file.read())
            for file, each, frame in zip(files, objects, frames):
                yield each | dict(image=frame.cut(read(file)))
                advance(1)

        masks = [
            [frame.to_image(part).round(2).ravel().tolist() for part in parts]
            for parts, frame in zip(guide.outline(with_images()), frames)
        ]
        if cache:
            write_text(cache, json.dumps(masks))
        return masks


def has_true_mask(instance: dict) -> bool:
    return 'mask' in instance and not instance.get('is_guided') and not instance['ignore_flag']


def _corners(instance: dict) -> np.ndarray:
    return np.array(instance['rotated_box']) if 'rotated_box' in instance else box_corners(instance['bbox'])


def _frame_of(instance: dict) -> UprightFrame | ImageFrame:
    return UprightFrame(_corners(instance)) if 'rotated_box' in instance else ImageFrame(np.array(instance['bbox']))


def _tighten_rotated_boxes(infos: list[dict]) -> None:
    """The detector learns upright boxes, and the one around a rotated box leaves room around its object."""
    for info in infos:
        for instance in info['instances']:
            if 'rotated_box' in instance and 'mask' in instance:
                extent = extent_of(np.concatenate(to_parts(instance['mask'])))
                instance['bbox'] = visible_box(extent, (info['height'], info['width'])).tolist()


def _neighbours(group: list[Member]) -> Iterator[list[dict]]:
    """For each member, the objects of its class that come within one box size of it."""
    label = group[0][1]['bbox_label']
    for _, run in groupby(group, lambda member: id(member[0])):
        members = list(run)
        alike = [each for each in members[0][0]['instances'] if each['bbox_label'] == label]
        index = BoxIndex(np.array([each['bbox'] for each in alike]))
        for _, instance in members:
            x1, y1, x2, y2 = instance['bbox']
            near, _ = index.overlapping(np.array([2 * x1 - x2, 2 * y1 - y2, 2 * x2 - x1, 2 * y2 - y1]))
            yield [alike[each] for each in near if alike[each] is not instance]
