"""Let a config say ``_base_ = 'mmpolysnake::...'``.

Can go when MMEngine accepts packages outside its fixed list, and those without registries of their own.
"""

from typing import Any

from ..paths import config_path
from .import_hook import when_imported

_SCHEME = 'mmpolysnake::'


def _teach_scheme(module: Any) -> None:
    resolve = module.Config._get_cfg_path

    def resolve_ours_too(base: str, filename: str) -> tuple[str, str | None]:
        return (config_path(base.removeprefix(_SCHEME)), None) if base.startswith(_SCHEME) else resolve(base, filename)

    module.Config._get_cfg_path = staticmethod(resolve_ours_too)


def install() -> None:
    when_imported('mmengine.config', _teach_scheme)
