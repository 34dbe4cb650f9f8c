"""The ``mmpolysnake`` command. It imports nothing heavy until it has parsed its arguments."""

import argparse
import ast
import io
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import apis
from .allocator import keep_freed_memory
from .compat.opencv import require_opencv
from .errors import one_line_errors
from .quick_process import for_good, without_teardown
from .version import __version__

_DATA = 'a COCO, YOLO, Pascal VOC or LabelMe file, or the folder of a data set'


def parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition('=')
    if not equals:
        raise argparse.ArgumentTypeError(f'{text!r} is not KEY=VALUE')
    try:
        return key, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return key, value


def _not_negative(text: str) -> float:
    if not float(text) >= 0:
        raise argparse.ArgumentTypeError(f'{text} is not 0 or more')
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='mmpolysnake', description='Object outlines as polygons, from boxes or masks.'
    )
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True)

    def command(name: str, purpose: str, out: str, **positionals: str) -> argparse.ArgumentParser:
        # An option that is left out takes the Python function's default.
        sub = commands.add_parser(name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS)
        for positional, meaning in positionals.items():
            sub.add_argument(positional, metavar=positional.upper(), help=meaning)
        sub.add_argument('--out', required=name != 'check', metavar='PATH', help=out)
        sub.add_argument('--overwrite', action='store_true', help='write even if --out holds something')
        return sub

    folder, model = 'the folder for the results', 'a model.pth, or any checkpoint of ours'
    demo = command('demo', 'train on generated scenes; needs no data and no download', folder)
    fit = command('fit', 'train a model', folder, data=f'{_DATA}; or a folder with images/ and masks/')
    annotate = command(
        'annotate', 'put a polygon on every box', 'a folder, or a .json for COCO', model=model, data=_DATA
    )
    predict = command('predict', 'find polygons with no labels', folder, model=model, images='an image or a folder')
    check = command('check', 'show what is in a data set, and what is wrong with it', 'the contact sheet', data=_DATA)

    for sub in (fit, annotate, check):
        sub.add_argument('--images', metavar='DIR', help='where the images are, if they cannot be found from DATA')
        sub.add_argument('--exif', choices=['apply', 'ignore'], help='whether labels follow EXIF rotation, if unclear')
    for sub in (annotate, predict):
        sub.add_argument('--format', choices=['coco', 'yolo', 'labelme', 'geojson', 'svg', 'png'], help='default: coco')
        sub.add_argument(
            '--tolerance', '--simplify', type=_not_negative, metavar='PX', help='simplify by up to PX pixels'
        )
        sub.add_argument('--keep-overlaps', action='store_true', help='let objects of a class share pixels')
    for sub in (demo, fit):
        sub.add_argument('--iters', type=int, metavar='N', help='the length of the run')
        sub.add_argument('--seed', type=int, metavar='N', help='default: 0')
    fit.add_argument('--val', metavar='DATA', help="what to validate on (default: DATA's validation split)")
    fit.add_argument('--resume', action='store_true', help='go on with the run in --out')
    fit.add_argument('--recipe', metavar='CONFIG', help='a config to start from in place of the default')
    fit.add_argument('--cfg-options', nargs='+', type=parse_setting, metavar='KEY=VALUE', help='override the config')
    annotate.add_argument('--replace-polygons', action='store_true', help='also outline objects that have a polygon')
    boxes = annotate.add_mutually_exclusive_group()
    boxes.add_argument('--loose-boxes', action='store_true', help='do not pull a polygon out to the sides of its box')
    boxes.add_argument(
        '--tight-boxes', dest='loose_boxes', action='store_false', help='pull it out, even if the boxes seem loose'
    )
    annotate.add_argument('--detailed', action='store_true', help='look closer at small objects, which takes longer')
    annotate.add_argument('--overlays', type=int, metavar='N', help='draw the N most doubtful images (default: 100)')
    predict.add_argument('--min-score', type=_not_negative, metavar='S', help='the least confidence (default: 0.3)')
    predict.add_argument(
        '--scale',
        choices=['zoom', 'size'],
        help='whether the images have the resolution of those in training, or show as much (default: try both)',
    )
    return parser


def run() -> None:
    """:func:`main`, in a process that has nothing else to do."""
    with without_teardown():
        main(while_importing=for_good)


def main(
    argv: Sequence[str] | None = None, while_importing: Callable[[], AbstractContextManager] = nullcontext
) -> None:
    options = vars(_parser().parse_args(argv))
    name = options.pop('command')
    if 'cfg_options' in options:
        options['cfg_options'] = dict(options['cfg_options'])
    require_opencv()
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # class names, in an ASCII locale
    with one_line_errors(), warnings.catch_warnings():
        # The stack's notes on its own deprecations are nothing that a user can act on.
        warnings.filterwarnings('ignore', category=SyntaxWarning)
        warnings.filterwarnings('ignore', 'pkg_resources is deprecated')
        warnings.filterwarnings('ignore', module=r'(mmengine|mmdet|mmseg|mmcv|torch|pkg_resources)(\.|$)')
        with while_importing():
            function = getattr(apis, name)
        result = function(**options)
    if name == 'check':
        print(result)
        if result.problems:
            raise SystemExit(1)
