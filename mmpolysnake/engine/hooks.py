"""Hooks that our Runner adds to every training run."""

import math
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import broadcast, is_main_process
from mmengine.hooks import CheckpointHook, Hook, LoggerHook
from mmengine.registry import HOOKS

from ..files import remove_partials, write_text


class NotFiniteError(FloatingPointError):
    """Training has diverged."""


@HOOKS.register_module()
class AtomicCheckpointHook(CheckpointHook):
    """Saves, then points ``last_checkpoint`` at the new file, and only then deletes old ones.

    MMEngine's hook deletes first and writes the pointer in place, so a kill can leave nothing to resume from.
    """

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        if is_main_process():
            remove_partials(Path(self.out_dir), '*.pth')

    def _save_checkpoint_with_step(self, runner: Any, step: int, meta: dict) -> None:
        expired = []
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            expired = list(self.keep_ckpt_ids)[: len(self.keep_ckpt_ids) // self.max_keep_ckpts]
            self.keep_ckpt_ids.append(step)
            runner.message_hub.update_info('keep_ckpt_ids', list(self.keep_ckpt_ids))
        name = self.filename_tmpl.format(step)
        self.last_ckpt = str(Path(self.out_dir, name).absolute())
        runner.message_hub.update_info('last_ckpt', self.last_ckpt)
        runner.save_checkpoint(
            self.out_dir,
            name,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler,
            meta=meta,
            by_epoch=self.by_epoch,
        )
        if is_main_process():
            write_text(Path(runner.work_dir, 'last_checkpoint'), self.last_ckpt)
            for old in expired:
                Path(self.out_dir, self.filename_tmpl.format(old)).unlink(missing_ok=True)


@HOOKS.register_module()
class OneWriterLoggerHook(LoggerHook):
    """With MMEngine's hook, all ranks write a test's scores into one file at once, which can garble it."""

    def after_test_epoch(self, runner: Any, metrics: dict | None = None) -> None:
        if runner.rank == 0:
            super().after_test_epoch(runner, metrics)


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops the run at the first loss that is NaN or infinite, and names the terms and the images."""

    priority = 'HIGHEST'

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not math.isfinite(outputs['loss'].item()):
            terms = [name for name, value in outputs.items() if name != 'loss' and not value.isfinite().all()]
            images = [str(sample.get('img_path')) for sample in data_batch['data_samples']]
            raise NotFiniteError(
                f'{", ".join(terms)} stopped being finite at iteration {runner.iter + 1}, on {", ".join(images)}. '
                'The checkpoints so far are sound; try a lower learning rate'
            )


@HOOKS.register_module()
class SameBuffersHook(Hook):
    """Gives every rank the first one's norm statistics, so that validation scores the model in the checkpoint."""

    def before_val(self, runner: Any) -> None:
        for buffer in runner.model.buffers():
            broadcast(buffer)

    after_train = before_val


@HOOKS.register_module()
class ReseedHook(Hook):
    """Seeds every iteration by its number and rank, so that a resumed run draws what an unbroken one would."""

    priority = 'LOWEST'

    def _reseed(self, runner: Any, iteration: int) -> None:
        [seed] = np.random.SeedSequence([runner.seed, runner.rank, iteration]).generate_state(1).tolist()
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(seed)

    def before_train_epoch(self, runner: Any) -> None:
        self._reseed(runner, runner.iter)

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._reseed(runner, runner.iter + 1)

    def after_val(self, runner: Any) -> None:
        self._reseed(runner, runner.iter)
