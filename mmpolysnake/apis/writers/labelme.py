"""LabelMe: each image with a JSON file beside it, ready to be corrected by hand."""

import json
from itertools import count
from pathlib import Path

from ...files import write_text
from .common import Page


def write(pages: list[Page], out: Path) -> None:
    for page in pages:
        original = page.record.get('labelme', {})
        groups = [each.get('labelme', {}).get('group_id') for each in page.annotations]
        free_groups = count(max((group for group in groups if isinstance(group, int)), default=0) + 1)
        shapes = []
        for (annotation, name, pieces), group in zip(page.objects(), groups):
            group = next(free_groups) if group is None and len(pieces) > 1 else group
            quality = f'quality {annotation["polygon_quality"]}' if 'polygon_quality' in annotation else ''
            kept = annotation.get('labelme', {})
            fields = dict(flags={}) | kept | dict(group_id=group, description=kept.get('description') or quality)
            shapes += [
                dict(label=name, points=piece.exterior.coords[:-1], shape_type='polygon') | fields for piece in pieces
            ]
        document = dict(
            version='5.5.0',
            flags=original.get('flags', {}),
            shapes=shapes + original.get('shapes', []),
            imagePath=page.copy_image(out).name,
            imageData=None,
            imageHeight=page.size[1],
            imageWidth=page.size[0],
        )
        write_text(page.path(out, '.json'), json.dumps(document, ensure_ascii=False))
