"""The commands, as Python functions. Each is imported when it is first asked for, so ``check`` needs no torch."""

__lazy_modules__ = [
    f'{__name__}.{name}' for name in ('annotation', 'checking', 'demonstration', 'fitting', 'prediction')
]

from .annotation import annotate
from .checking import check
from .demonstration import demo
from .fitting import fit
from .prediction import predict

__all__ = ['annotate', 'check', 'demo', 'fit', 'predict']
