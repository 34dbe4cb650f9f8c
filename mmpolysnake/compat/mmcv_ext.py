"""Serve a stand-in for ``mmcv._ext`` where mmcv was not compiled.

Can go when MMDetection imports under mmcv-lite.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != 'mmcv._ext':
            return None
        return spec_from_file_location(name, Path(__file__).with_name('mmcv_ops.py'))


def install() -> None:
    # Last in line, so that the compiled module wins wherever there is one.
    sys.meta_path.append(_Finder())
