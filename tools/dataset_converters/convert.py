"""Convert one of the patch-polygon paper's data sets to the images/ and masks/ that its configs read."""

import argparse
from pathlib import Path

from mmpolysnake.apis.outputs import progress
from mmpolysnake.datasets import converters
from mmpolysnake.errors import one_line_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('dataset', choices=['cityscapes_objects', 'vaihingen', 'monuseg', 'cub'])
    parser.add_argument('source', type=Path, help='the unpacked download')
    parser.add_argument('out', type=Path, help='a new folder')
    parser.add_argument('--context', type=float, default=0.0, help='for Cityscapes: grow each box by this share')
    args = parser.parse_args()
    options = dict(context=args.context) if args.dataset == 'cityscapes_objects' else {}
    with one_line_errors():
        samples = getattr(converters, args.dataset)(args.source, **options)
        print(f'{args.out}: {converters.write_samples(progress(samples, args.dataset), args.out)} masks')


if __name__ == '__main__':
    main()
