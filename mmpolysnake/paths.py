"""Where the installed configs are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def config_path(name: str) -> str:
    """The path of one of our configs, such as ``'boxsnake/boxsnake_r50_fpn_1x_coco.py'``."""
    return str((_PACKAGE / '.mim' / 'configs' / name).resolve())
