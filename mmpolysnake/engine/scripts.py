"""What ``tools/train.py`` and ``tools/test.py`` share."""

# mim runs `train.py -h` before every run.
__lazy_modules__ = ['mmengine.config', 'mmengine.registry']

import argparse
import os
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction
from mmengine.registry import RUNNERS

from ..allocator import keep_freed_memory
from ..compat.opencv import require_opencv
from ..errors import one_line_errors


def base_parser(description: str) -> argparse.ArgumentParser:
    require_opencv()
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('config', help='the config file')
    parser.add_argument('--work-dir', help='the folder for logs and checkpoints (default: work_dirs/CONFIG_NAME)')
    parser.add_argument(
        '--cfg-options', nargs='+', default=[], metavar='KEY=VALUE', help='settings that override the config'
    )
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0)
    return parser


def load_config(args: argparse.Namespace) -> Any:
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    cfg = Config.fromfile(args.config)
    DictAction([], 'overrides')(None, args, args.cfg_options)
    cfg.merge_from_dict(args.overrides)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get('work_dir') or str(Path('work_dirs', Path(args.config).stem))
    return cfg


def run(cfg: Any, job: str) -> None:
    """Call ``train`` or ``test`` on the config's Runner."""
    keep_freed_memory()
    with one_line_errors():
        cfg.setdefault('runner_type', 'mmpolysnake.engine.runner.PolySnakeRunner')
        getattr(RUNNERS.build(cfg), job)()
