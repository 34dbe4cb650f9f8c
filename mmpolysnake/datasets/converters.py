"""The patch-polygon paper's data sets, from their own layouts to ``SPLIT/images`` and ``SPLIT/masks``."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scipy import ndimage

from ..errors import InputError
from ..files import atomic, visible_files
from ..segmentations import draw_parts
from .formats import pictures_in
from .images import ImageFile, open_image
from .readers.common import number, read_text, split_of

CITYSCAPES_CLASSES = {
    24: 'person',
    25: 'rider',
    26: 'car',
    27: 'truck',
    28: 'bus',
    31: 'train',
    32: 'motorcycle',
    33: 'bicycle',
}
VAIHINGEN_TRAINING_IMAGES = 100


class Sample(NamedTuple):
    split: str
    name: str
    image: np.ndarray  # BGR
    mask: np.ndarray  # bool


def _image(path: Path) -> np.ndarray:
    return ImageFile(path, exif='ignore').read()


def _mask(path: Path) -> np.ndarray:
    """Above half the brightest value: CUB's masks are grey where its annotators disagreed."""
    grey = _image(path).max(2)
    return grey > grey.max() // 2


def cityscapes_objects(root: Path, context: float = 0.0) -> Iterator[Sample]:
    """A crop for each object, in a folder for its class. ``context`` grows the box's width and height by that share."""
    for split in ('train', 'val'):
        for path in sorted((root / 'gtFine' / split).glob('*/*_gtFine_instanceIds.png')):
            frame = path.name.removesuffix('_gtFine_instanceIds.png')
            image = _image(root / 'leftImg8bit' / split / path.parent.name / f'{frame}_leftImg8bit.png')
            with open_image(path) as opened:
                ids = np.asarray(opened)
            for key, spans in enumerate(ndimage.find_objects(ids), 1):
                if spans and key // 1000 in CITYSCAPES_CLASSES:  # crowds have ids below 1000
                    margins = [round((span.stop - span.start) * context / 2) for span in spans]
                    crop = tuple(slice(max(span.start - by, 0), span.stop + by) for span, by in zip(spans, margins))
                    yield Sample(
                        split, f'{CITYSCAPES_CLASSES[key // 1000]}/{frame}_{key}', image[crop], ids[crop] == key
                    )


def vaihingen(root: Path) -> Iterator[Sample]:
    for index, path in enumerate(each for each in visible_files(root, {'.tif'}) if each.match('building_[0-9]*')):
        mask = _mask(path.with_name(path.name.replace('building_', 'building_mask_')))
        yield Sample('train' if index < VAIHINGEN_TRAINING_IMAGES else 'test', path.stem, _image(path), mask)


def _draw_regions(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, bool)
    try:
        regions = list(ElementTree.parse(path).iter('Region'))
    except ElementTree.ParseError as error:
        raise InputError(f'{path} is not valid XML: {error}') from None
    for region in regions:
        outline = [[number(vertex.get(axis), str(path)) for axis in 'XY'] for vertex in region.iter('Vertex')]
        if len(outline) >= 3:
            draw_parts(mask, [np.array(outline)])
    return mask


def monuseg(root: Path) -> Iterator[Sample]:
    """Tiles with the challenge's XML, or with mask images in a folder whose name has "mask" in it."""
    files = [path.relative_to(root) for path in sorted(pictures_in(root) + visible_files(root, {'.xml'}))]
    labels = {path.stem: root / path for path in files if path.suffix == '.xml' or 'mask' in str(path.parent).lower()}
    for path in files:
        if path.suffix != '.xml' and 'mask' not in str(path.parent).lower():
            if path.stem not in labels:
                raise InputError(f'{root / path} has neither an XML file nor a mask')
            image, label = _image(root / path), labels[path.stem]
            mask = _draw_regions(label, image.shape[:2]) if label.suffix == '.xml' else _mask(label)
            yield Sample(
                'test' if 'test' in str(path.parent).lower() else split_of(path.parent), path.stem, image, mask
            )


def cub(root: Path) -> Iterator[Sample]:
    """``CUB_200_2011``, with ``segmentations`` unpacked inside it or beside it."""
    names, is_training = (
        dict(line.split() for line in read_text(root / table).splitlines() if line.strip())
        for table in ('images.txt', 'train_test_split.txt')
    )
    masks = root / 'segmentations' if (root / 'segmentations').is_dir() else root.absolute().parent / 'segmentations'
    for key, name in names.items():
        mask = _mask((masks / name).with_suffix('.png'))
        yield Sample(
            'train' if is_training[key] == '1' else 'test', Path(name).stem, _image(root / 'images' / name), mask
        )


def write_samples(samples: Iterable[Sample], out: Path) -> int:
    """Make the folder ``out``, whole or not at all. Returns the number of samples."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f'{out} already holds something')
    count = 0
    with atomic(out) as partial:
        for sample in samples:
            for kind, pixels in (('images', sample.image[..., ::-1]), ('masks', sample.mask)):
                path = partial / sample.split / kind / f'{sample.name}.png'
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(path, compress_level=1)
            count += 1
        if not count:
            raise InputError('found no images in the layout of that data set')
    return count
