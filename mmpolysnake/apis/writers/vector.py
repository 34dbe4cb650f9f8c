"""GeoJSON and SVG, a file for each image. Coordinates are the image's pixels, with y pointing down."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import shapely
from shapely.geometry import mapping
from shapely.geometry.polygon import orient

from ...files import write_text
from ...visualization.overlays import distinct_colour
from .common import Page, class_names

_NOT_XML = re.compile('[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]')


def write_geojson(pages: list[Page], out: Path) -> None:
    for page in pages:
        features = []
        for annotation, name, pieces in page.objects():
            pieces = [orient(piece) for piece in pieces]  # RFC 7946's winding
            properties = {
                key: annotation[key] for key in ('id', 'category_id', 'score', 'polygon_quality') if key in annotation
            }
            geometry = mapping(pieces[0] if len(pieces) == 1 else shapely.MultiPolygon(pieces))
            features.append(dict(type='Feature', geometry=geometry, properties=dict(name=name, **properties)))
        collection = dict(type='FeatureCollection', features=features)
        write_text(page.path(out, '.geojson'), json.dumps(collection, ensure_ascii=False))


def _path_data(rings: Iterable[shapely.LinearRing]) -> str:
    return ' '.join('M' + ' '.join(f'{x:.10g},{y:.10g}' for x, y in ring.coords[:-1]) + 'Z' for ring in rings)


def write_svg(pages: list[Page], out: Path) -> None:
    colours = {
        name: '#{:02x}{:02x}{:02x}'.format(*distinct_colour(index)) for index, name in enumerate(class_names(pages))
    }
    for page in pages:
        width, height = map(str, page.size)
        svg = ElementTree.Element(
            'svg', xmlns='http://www.w3.org/2000/svg', width=width, height=height, viewBox=f'0 0 {width} {height}'
        )
        for _, name, pieces in page.objects():
            style = {'fill': colours[name], 'fill-opacity': '0.5', 'fill-rule': 'evenodd'}
            path = ElementTree.SubElement(svg, 'path', style, d=_path_data(shapely.get_rings(pieces)))
            ElementTree.SubElement(path, 'title').text = _NOT_XML.sub('\ufffd', name)
        write_text(page.path(out, '.svg'), ElementTree.tostring(svg, encoding='unicode') + '\n')
