"""The Runner that all our tools use."""

import hashlib
import itertools
import time
import uuid
from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import InfiniteSampler
from mmengine.dist import master_only
from mmengine.logging import HistoryBuffer
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import IterBasedTrainLoop, Runner
from torch import nn

from ..compat import cpu_training
from ..errors import InputError
from ..files import atomic, write_text
from .checkpoint import FORMAT_VERSION, load_weights, read_checkpoint, to_plain
from .config_text import TextSafeConfig
from .data_defaults import fill_classes, fill_guide_cache
from .hooks import FiniteLossHook, NotFiniteError, ReseedHook, SameBuffersHook

# What a run may start without when `load_from` names another model, such as MMDetection's Mask R-CNN.
_NEW_LAYERS = ('polygon_head.', 'fc_cls.', 'fc_reg.', 'class_probe.', 'decode_head.')
_SAFER_HOOKS = dict(CheckpointHook='AtomicCheckpointHook', LoggerHook='OneWriterLoggerHook')


class PolySnakeRunner(Runner):
    """Differs from MMEngine's Runner in that:

    - checkpoints are plain data, written atomically, and read without running anything from them;
    - weights that do not fit the model, and losses that are not finite, are errors;
    - only the first rank writes a test's scores;
    - classes are taken from a ``LabelDataset``'s file;
    - distributed and mixed-precision training work on CPUs too.
    """

    _free_from = 0.0  # when the next run in this process may start
    _is_starting_to_train = False
    _load_from: str | None
    _resume: bool

    @classmethod
    def from_cfg(cls, cfg: Any) -> Runner:
        cfg = TextSafeConfig(cfg.to_dict(), cfg_text='-', filename=getattr(cfg, 'filename', None))
        fill_classes(cfg)
        fill_guide_cache(cfg)
        cpu_training.adapt_config(cfg)
        return super().from_cfg(cfg)

    @master_only
    def dump_config(self) -> None:
        source = Path(self.cfg.filename or f'{self.timestamp}.py')
        copy = Path(self.work_dir, source.name).with_suffix('.py')
        if copy.resolve() != source.resolve():  # MMEngine would write over the user's own file
            write_text(copy, self.cfg.pretty_text)

    def build_visualizer(self, visualizer: Any = None) -> Any:
        # MMEngine keeps one for each name, so a second run in this process would write into the first one's folder.
        if isinstance(visualizer, dict):
            visualizer = dict(visualizer, name=uuid.uuid4().hex)
        return super().build_visualizer(visualizer)

    def setup_env(self, env_cfg: dict) -> None:
        cpu_training.start_process_group(self.launcher)
        # MMEngine names a run by its second, and would hand a namesake the earlier run's scope, log and counters.
        time.sleep(max(PolySnakeRunner._free_from - time.monotonic(), 0))
        super().setup_env(env_cfg)
        PolySnakeRunner._free_from = time.monotonic() + 1

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if self.distributed and not torch.cuda.is_available():
            return cpu_training.wrap_model(model, self.cfg.get('find_unused_parameters', False))
        return super().wrap_model(model_wrapper_cfg, model)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        ours = dict(finite_loss=FiniteLossHook(), reseed=ReseedHook(), same_buffers=SameBuffersHook())
        hooks = ours | dict(logger=dict(type='LoggerHook')) | (hooks or {})
        for name, hook in hooks.items():
            if isinstance(hook, dict) and hook.get('type') in _SAFER_HOOKS:
                hooks[name] = hook | dict(type=_SAFER_HOOKS[hook['type']])
        super().register_default_hooks(hooks)

    def train(self) -> nn.Module:
        self._is_starting_to_train = True
        return super().train()

    def _init_model_weights(self) -> None:
        # Pretrained weights that a checkpoint is about to replace need no download.
        if self._load_from or (self._resume and Path(self.work_dir, 'last_checkpoint').is_file()):
            self._bare_model.backbone._is_init = True
        super()._init_model_weights()

    @property
    def _bare_model(self) -> Any:
        model = self.model.module if is_model_wrapper(self.model) else self.model
        return model.module if isinstance(model, BaseTTAModel) else model

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        super().call_hook(fn_name, **kwargs)
        if fn_name == 'before_save_checkpoint':
            self._make_plain(kwargs['checkpoint'])

    def _make_plain(self, checkpoint: dict) -> None:
        for name, weight in checkpoint['state_dict'].items():
            if not weight.isfinite().all():
                raise NotFiniteError(f'{name} is not finite at iteration {self.iter + 1}; no checkpoint was written')
        meta, hub = checkpoint['meta'], checkpoint['message_hub']
        # MMEngine's loaders execute a config that is stored as text.
        meta.pop('cfg')
        hub['runtime_info'].pop('cfg', None)
        hub['resumed_keys'] = {key: kept for key, kept in hub['resumed_keys'].items() if key != 'cfg'}
        hub['log_scalars'] = {key: [part[-1000:] for part in log.data] for key, log in hub['log_scalars'].items()}
        meta.update(format_version=FORMAT_VERSION, plain_config=self.cfg.to_dict())
        checkpoint.update(to_plain(checkpoint))

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        with atomic(Path(out_dir, filename)) as partial:
            super().save_checkpoint(out_dir, partial.name, *args, **kwargs)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        checkpoint = read_checkpoint(_download(filename) if '://' in filename else filename)
        checkpoint['meta'].pop('config', None)  # text, which `resume` would execute
        if self._resume and 'format_version' not in checkpoint['meta']:
            raise InputError(f'{filename} was not written by mmpolysnake; start from it with load_from, not --resume')
        if self._resume and 'optimizer' not in checkpoint:
            raise InputError(f'{filename} has no optimiser state to resume from; use an iter_N.pth')
        if self._resume:
            scalars = checkpoint['message_hub']['log_scalars']
            scalars.update({key: HistoryBuffer(*data) for key, data in scalars.items()})
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        optional = _NEW_LAYERS if self._is_starting_to_train and not self._resume else ()
        unfilled = load_weights(self._bare_model, checkpoint['state_dict'], filename, optional)
        self.logger.info(
            f'Loaded {filename}' + (f'; {len(unfilled)} tensors of the heads start anew' if unfilled else '')
        )
        self._has_loaded = True
        return checkpoint

    def load_or_resume(self) -> None:
        pointer = Path(self.work_dir, 'last_checkpoint')
        if self._resume and not self._load_from and pointer.is_file():
            # The pointer holds a whole path, which is stale once the folder is moved or copied.
            beside = pointer.with_name(Path(pointer.read_text(encoding='utf-8').strip()).name)
            self._load_from = str(beside) if beside.is_file() else None
        super().load_or_resume()

    def resume(self, *args: Any, **kwargs: Any) -> None:
        self._resume = True
        super().resume(*args, **kwargs)
        loop, sampler = self.train_loop, self.train_dataloader.sampler
        self.message_hub.update_info('max_iters', loop.max_iters)
        if isinstance(loop, IterBasedTrainLoop) and isinstance(sampler, InfiniteSampler):
            # The loop would load and discard every batch so far. Skip their indices, and hand it blanks.
            seen = loop.iter * self.train_dataloader.batch_sampler.batch_size
            sampler.indices = itertools.islice(sampler._indices_of_rank(), seen, None)
            loop.dataloader_iterator = itertools.chain(itertools.repeat(None, loop.iter), iter(self.train_dataloader))


def _download(url: str) -> str:
    """The cache is keyed by the whole address, since many end in the same name."""
    path = Path(torch.hub.get_dir(), 'checkpoints', f'{hashlib.sha256(url.encode()).hexdigest()[:16]}.pth')
    if not path.is_file():
        with atomic(path) as partial:
            torch.hub.download_url_to_file(url, str(partial))
    return str(path)
