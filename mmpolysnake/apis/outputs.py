"""Where results may go, and the progress bar on the way."""

from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.progress import track

from ..errors import InputError


def require_free(path: Path, overwrite: bool, is_folder: bool = True) -> None:
    """Refuse a path that holds anything, unless the user has asked to write over it."""
    if path.exists() and path.is_dir() != is_folder:
        raise InputError(
            f'{path} is a {"file" if is_folder else "folder"}, but a {"folder" if is_folder else "file"} is needed'
        )
    if not overwrite and (path.is_file() or (path.is_dir() and any(path.glob('[!.]*')))):
        raise InputError(f'{path} already holds something; choose another --out, or pass --overwrite')


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return track(items, description, total, console=Console(stderr=True))
