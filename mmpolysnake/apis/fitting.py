"""``mmpolysnake fit``: write a config for the user's data, and hand it to the Runner."""

import contextlib
import copy
import os
import sys
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook
from rich.console import Console
from rich.progress import Progress

from ..datasets.mask_folder import is_mask_folder
from ..engine.config_text import TextSafeConfig
from ..engine.runner import PolySnakeRunner
from ..errors import InputError
from ..files import write_text
from .model_file import export_model
from .outputs import require_free
from .recipes import box_recipe, mask_recipe

CHECKPOINTS = 5


def fit(
    data: str | Path,
    out: str | Path,
    val: str | Path | None = None,
    iters: int | None = None,
    resume: bool = False,
    images: str | Path | None = None,
    exif: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    cfg_options: dict | None = None,
    recipe: str | Path | None = None,
) -> dict[str, float]:
    """Train a model, and write ``config.py``, ``iter_N.pth`` and ``model.pth``.

    Args:
        data: A label file or a data set's folder; or a folder with ``images/`` and ``masks/``.
        out: The folder for the results.
        val: Data to validate on at the end. The default is the validation split of ``data``, if it has one.
        iters: The length of the run. The default grows with the data.
        resume: Go on with the run in ``out``, from its last checkpoint and with its ``config.py``.
        images: The folder of the images, if they cannot be found from ``data``.
        exif: 'apply' or 'ignore', for images whose size does not tell whether the labels follow their rotation.
        seed: The same seed repeats a CPU run.
        overwrite: Write even if ``out`` holds something.
        cfg_options: Settings that override the config's, by dotted key.
        recipe: A config to start from in place of the default, which it should inherit.

    Returns:
        The validation metrics, if there was anything to validate on.
    """
    out = Path(out).absolute()
    if iters is not None and iters < 1:
        raise InputError(f'--iters must be at least 1, got {iters}')
    if not 0 <= seed < 2**31:
        raise InputError(f'--seed must be from 0 to {2**31 - 1}, got {seed}')
    if resume and (out / 'config.py').is_file():
        cfg = Config.fromfile(out / 'config.py')
        _refuse_changes(cfg, iters, cfg_options or {})
    else:
        require_free(out, overwrite)
        cfg = (
            mask_recipe(data, val, exif, recipe)
            if is_mask_folder(data)
            else box_recipe(data, val, images, exif, recipe)
        )
        cfg.train_cfg.max_iters = iters or cfg.train_cfg.max_iters
        cfg.default_hooks.checkpoint.interval = max(cfg.train_cfg.max_iters // CHECKPOINTS, 1)
        cfg.merge_from_dict({'work_dir': str(out), 'randomness.seed': seed} | (cfg_options or {}))
        (out / 'last_checkpoint').unlink(missing_ok=True)  # an earlier run's, which --resume must not take
        write_text(out / 'config.py', TextSafeConfig(cfg.to_dict()).pretty_text)
        cfg = Config.fromfile(out / 'config.py')
    cfg.work_dir = str(out)
    if (out / 'last_checkpoint').is_file():
        cfg.resume, cfg.load_from = True, None

    # The Runner's log goes to its file alone, and a progress bar takes its place.
    watcher = _Watcher()
    with contextlib.redirect_stdout(_SILENCE), contextlib.ExitStack() as watcher.cleanup:
        runner = PolySnakeRunner.from_cfg(cfg)
        runner.register_hook(watcher)
        runner.train()
        if cfg.val_cfg and not watcher.metrics:  # it was resumed after its last iteration
            runner.val()
    export_model(out / f'iter_{runner.max_iters}.pth', out / 'model.pth')
    print(
        *(f'{name}: {value:.3g}' for name, value in watcher.metrics.items()),
        f'wrote {out / "model.pth"}',
        sep='\n',
        file=sys.stderr,
    )
    return watcher.metrics


def _refuse_changes(cfg: Config, iters: int | None, cfg_options: dict) -> None:
    """A resumed run keeps its config, so other settings would be lost on it."""
    if iters not in (None, cfg.train_cfg.max_iters):
        raise InputError(f'{cfg.filename} has a schedule of {cfg.train_cfg.max_iters} iterations, not {iters}')
    changed = copy.deepcopy(cfg)
    changed.merge_from_dict(cfg_options)
    if changed.to_dict() != cfg.to_dict():
        raise InputError(
            f'--resume keeps the settings in {cfg.filename}, and --cfg-options differ from them. '
            'Leave them out, and edit that file to change the run'
        )


_SILENCE = open(os.devnull, 'w')  # noqa: SIM115 - MMEngine's loggers keep their stream for good


class _Watcher(Hook):
    """Shows progress, and keeps the validation metrics."""

    cleanup: contextlib.ExitStack

    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}

    def before_train(self, runner: Any) -> None:
        self.bar = self.cleanup.enter_context(Progress(console=Console(stderr=True), redirect_stdout=False))
        self.task = self.bar.add_task('train', total=runner.max_iters, completed=runner.iter)

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.bar.update(self.task, advance=1, description=f'train, loss {outputs["loss"].item():.2f}')

    def after_val_epoch(self, runner: Any, metrics: dict | None = None) -> None:
        # pycocotools gives -1 for a size range that has no objects.
        self.metrics = {name: value for name, value in (metrics or {}).items() if value >= 0}
