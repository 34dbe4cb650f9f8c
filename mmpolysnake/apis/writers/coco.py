"""COCO JSON: one file, or a folder with one for each split."""

import json
from pathlib import Path

from ...datasets.labels import Labels
from ...errors import InputError
from ...files import write_text


def merge(splits: dict[str, Labels]) -> dict:
    """All splits as one document, provided that no id has to change for it."""
    first, *others = documents = [labels.coco for labels in splits.values()]
    merged = first | {
        kind: [record for each in documents for record in each[kind]] for kind in ('images', 'annotations')
    }
    for kind in ('images', 'annotations') if others else ():
        ids = [record['id'] for record in merged[kind] if 'id' in record]
        if len(set(ids)) < len(ids) or any(other['categories'] != first['categories'] for other in others):
            raise InputError(f'the splits {", ".join(splits)} reuse ids, so they need a file each: give --out a folder')
    return merged


def write(splits: dict[str, Labels], out: Path) -> None:
    for labels in splits.values():
        for record in labels.coco['images']:
            if not (record.get('width') and record.get('height')):
                record['width'], record['height'] = labels.files[record['id']].frame_size()
    if out.suffix.lower() == '.json':
        documents = {out: merge(splits)}
    else:
        documents = {
            out / f'{split if len(splits) > 1 else "annotations"}.json': each.coco for split, each in splits.items()
        }
    for path, document in documents.items():
        write_text(path, json.dumps(document))  # as ASCII: pycocotools reads in the locale's encoding
