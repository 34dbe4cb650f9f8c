"""Checkpoints as plain data: tensors, numbers, text, lists and dicts."""

import collections
import pickle
import types
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError, name_some

FORMAT_VERSION = 1


def to_plain(value: Any) -> Any:
    """A copy made of built-in containers, which ``torch.load(weights_only=True)`` accepts."""
    if isinstance(value, Mapping):
        kind = collections.Counter if isinstance(value, collections.Counter) else dict
        return kind({key: to_plain(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(to_plain(item) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value if value is None or isinstance(value, Tensor | str | int | float) else str(value)


class _Discarded(dict):
    """Takes the place of an object in a foreign checkpoint, and does nothing that the file asks of it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        pass


_ALLOWED = {
    'collections': {'OrderedDict', 'Counter'},
    'torch': {'Size'},
    'torch._utils': {'_rebuild_tensor', '_rebuild_tensor_v2', '_rebuild_parameter'},
}
# What MMEngine leaves in its checkpoints beside the weights: logged scalars, and configs.
_DISCARDED = {'HistoryBuffer', 'ConfigDict', 'getattr', '_reconstruct', 'ndarray', 'dtype', 'scalar', 'encode'}


class _DataUnpickler(pickle.Unpickler):
    """torch's own ``weights_only`` refuses MMEngine's files."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _ALLOWED.get(module, ()):
            return super().find_class(module, name)
        if name in _DISCARDED or module == 'mmengine.logging.history_buffer':
            return _Discarded
        raise pickle.UnpicklingError(f'it asks to run {module}.{name}')


_DATA_PICKLE = types.SimpleNamespace(
    __name__='data_pickle',
    Unpickler=_DataUnpickler,
    load=lambda file, **options: _DataUnpickler(file, **options).load(),
)


def read_checkpoint(path: str | Path) -> dict:
    """Read one of ours, one of MMEngine's, or bare weights, and run nothing from it. Has a ``state_dict``."""
    if not Path(path).is_file():
        raise InputError(f'the checkpoint {path} does not exist')
    with open(path, 'rb') as file:
        if file.read(256).lstrip().startswith(b'<'):
            raise InputError(f'{path} is a web page, not a checkpoint; download it again')
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if any(name.endswith('constants.pkl') for name in archive.namelist()):
                    raise pickle.UnpicklingError('it is a TorchScript program')
        checkpoint = torch.load(path, 'cpu', pickle_module=_DATA_PICKLE, weights_only=False)
    except Exception as error:
        cause = str(error).split('. ')[0] or type(error).__name__
        raise InputError(f'{path} is truncated or not a checkpoint of plain data: {cause}') from None
    if isinstance(checkpoint, dict) and 'state_dict' not in checkpoint:
        checkpoint = dict(state_dict=checkpoint)
    weights = checkpoint['state_dict'] if isinstance(checkpoint, dict) else None
    if not weights or not isinstance(weights, dict) or not all(isinstance(each, Tensor) for each in weights.values()):
        raise InputError(f'{path} holds no weights')
    checkpoint['state_dict'] = {key.removeprefix('module.'): value for key, value in weights.items()}
    version = checkpoint.setdefault('meta', {}).get('format_version', FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(f'{path} has format version {version}; upgrade mmpolysnake to read it')
    return checkpoint


def load_weights(
    model: nn.Module, weights: dict[str, Tensor], source: str | Path, optional: tuple[str, ...] = ()
) -> list[str]:
    """Fill the model, or refuse. Only tensors with a part of ``optional`` in their name may go unfilled.

    Returns:
        The names of those that did.
    """
    wanted = model.state_dict()
    fitting = {key: weights[key] for key in wanted if key in weights and weights[key].shape == wanted[key].shape}
    unfilled = [key for key in wanted if key not in fitting and not key.endswith('num_batches_tracked')]
    if lacking := [key for key in unfilled if not any(part in key for part in optional)]:
        raise InputError(f'{source} does not fit {type(model).__name__}: it has no match for {name_some(lacking, 3)}')
    model.load_state_dict(fitting, strict=False)
    return unfilled
