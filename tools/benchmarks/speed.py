"""Time us beside the peers, on the GPU if there is one. A ratio is the peer's time over ours. Run it in a clone."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from timing import environment

PARTS = ('ops', 'bytes', 'loss', 'head', 'detectors', 'segmentors', 'commands', 'annotate')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--parts', nargs='+', choices=PARTS, help='default: all; annotate only with --model and --data')
    parser.add_argument('--repeats', type=int, default=5)
    parser.add_argument('--model', type=Path, help='for annotate: a model.pth')
    parser.add_argument('--data', type=Path, nargs='+', help='for annotate: label files')
    parser.add_argument('--decoder', default='UNetDecoder', help="for segmentors: both heads' decoder")
    args = parser.parse_args()
    parts = args.parts or (PARTS if args.model else PARTS[:-1])
    if 'annotate' in parts and not (args.model and args.data):
        parser.error('annotate needs --model and --data')
    # The clone's own package, installed or not, and the tests' dense twins of the ops.
    root = Path(__file__).resolve().parents[2]
    sys.path[1:1] = [str(root), str(root / 'tests' / 'ops')]
    import_module('mmpolysnake')
    print(environment())
    for part in parts:
        import_module(f'speed_{part}').run(args)


if __name__ == '__main__':
    main()
