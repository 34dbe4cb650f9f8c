"""Have MMDetection's and MMSegmentation's registries load our modules with their own.

Can go when MMEngine finds extensions through entry points.
"""

from types import ModuleType

from .import_hook import when_imported


def _add_our_location(registries: ModuleType) -> None:
    for name in ('MODELS', 'DATASETS', 'TRANSFORMS', 'METRICS', 'HOOKS', 'VISUALIZERS'):
        registry = getattr(registries, name)
        registry._locations = [*registry._locations, 'mmpolysnake.registry']
        registry._imported = False


def install() -> None:
    when_imported('mmdet.registry', _add_our_location)
    when_imported('mmseg.registry', _add_our_location)
