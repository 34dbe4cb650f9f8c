"""Let MMEngine and mmcv ask whether mmcv's ops exist. Every run does.

Can go when they stop calling ``pkgutil.find_loader``, which Python 3.14 removed.
"""

from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from .import_hook import when_imported


def _supply_find_loader(module: Any) -> None:
    # Only that module sees the addition, and it only compares the answer with None.
    module.pkgutil = SimpleNamespace(**vars(module.pkgutil) | {'find_loader': find_spec})


def install() -> None:
    when_imported('mmengine.utils.dl_utils.misc', _supply_find_loader)
    when_imported('mmcv.utils.ext_loader', _supply_find_loader)
