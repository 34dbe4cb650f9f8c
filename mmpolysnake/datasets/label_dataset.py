"""The label readers as a data set for ``mim train``."""

from collections.abc import Sequence
from typing import Any

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS

from ..geometry import visible_box
from . import audit
from .annotations import corners
from .labels import class_metainfo
from .lazy_images import starts_with_window
from .readers import read_split
from .scale import size_metainfo


def with_our_loader(pipeline: Sequence[Any]) -> list[Any]:
    """Swap in the loader that follows the labels' frame. Configs name the stock one, which inferencers look for."""
    loader = dict(type='LoadImageFile', lazy=starts_with_window(pipeline))
    return [loader if step == dict(step, type='LoadImageFromFile') else step for step in pipeline]


@DATASETS.register_module()
class LabelDataset(BaseDetDataset):
    """COCO, YOLO, Pascal VOC or LabelMe labels, checked before the first iteration.

    The classes are the file's, unless ``metainfo`` lists them; then they are matched by name.

    Args:
        data: A label file or a data set's folder.
        split: Which split to take, if there are several.
        images: The folder of the images, if they cannot be found from ``data``.
        exif: 'apply' or 'ignore', for images whose size does not tell whether the labels follow their rotation.
    """

    def __init__(
        self,
        data: str,
        split: str = 'train',
        images: str | None = None,
        exif: str | None = None,
        pipeline: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        self._source = (data, split, images, exif)
        super().__init__(pipeline=with_our_loader(pipeline), **kwargs)

    def load_data_list(self) -> list[dict]:
        labels = read_split(*self._source)
        audit.refuse(audit.label_errors(labels))
        if 'classes' not in self._metainfo:
            self._metainfo.update(class_metainfo(labels))
        audit.refuse(audit.class_errors(self._metainfo['classes'], labels) + audit.image_errors(labels))
        index_of = {name: index for index, name in enumerate(self._metainfo['classes'])}

        data_list: list[dict] = []
        for position, (image_id, file) in enumerate(labels.files.items()):
            width, height = file.frame_size()
            instances = []
            for annotation in labels.by_image[image_id]:
                if audit.has_area(box := corners(annotation), (width, height)):
                    instance = dict(
                        bbox=visible_box(box, (height, width)).tolist(),
                        bbox_label=index_of[labels.names[annotation['category_id']]],
                        ignore_flag=int(bool(annotation.get('iscrowd'))),
                    )
                    if (rotated := labels.rotated_box_of(annotation)) is not None:
                        instance['rotated_box'] = rotated.tolist()
                    mask = labels.polygon_use.has_real_masks and labels.outline_of(annotation)
                    instances.append(instance | dict(mask=mask) if mask else instance)
            data_list.append(
                dict(
                    img_id=image_id if isinstance(image_id, int) else -1 - position,  # pycocotools needs numbers
                    img_path=str(file.path),
                    image_file=file,
                    width=width,
                    height=height,
                    instances=instances,
                )
            )
        self._metainfo.update(size_metainfo((each['width'], each['height']) for each in data_list))
        return data_list
