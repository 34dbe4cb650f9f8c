"""Let Cityscapes' own evaluation, which ``CityScapesMetric`` calls, run on NumPy 2.4 and later.

Can go when cityscapesscripts stops calling ``np.in1d``.
"""

from types import SimpleNamespace
from typing import Any

from .import_hook import when_imported


def _supply_in1d(module: Any) -> None:
    # Only that module sees the addition. It reshapes the result, so isin's shape does no harm.
    module.np = SimpleNamespace(**vars(module.np) | {'in1d': module.np.isin})


def install() -> None:
    when_imported('cityscapesscripts.evaluation.evalInstanceLevelSemanticLabeling', _supply_in1d)
