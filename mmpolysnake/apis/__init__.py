"""The commands, as Python functions. Each is imported when it is first asked for, so ``check`` needs no torch."""

from importlib import import_module
from typing import Any

_MODULES = dict(annotate='annotation', check='checking', demo='demonstration', fit='fitting', predict='prediction')
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f'.{_MODULES[name]}', __name__), name)
