"""Listing files, and writing that leaves a whole result or none."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside ``path``; the file or folder made there takes its place if all goes well."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{path.name}.{os.getpid()}.partial')
    try:
        yield partial
        if partial.is_file():
            with partial.open('rb+') as file:
                os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, pattern: str) -> None:
    """Delete what killed processes left of files with such names."""
    for path in folder.glob(f'.{pattern}.*.partial'):
        path.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding='utf-8')


def visible_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """The files under a folder, sorted, without the hidden ones that operating systems and editors leave.

    Links to folders are followed last, and not upward. So each folder is listed once, by its own name if it lies here.
    """
    found, roots, seen = [], [folder], set(folder.resolve().parents)
    for root in roots:
        for parent, folders, names in root.walk():
            if (real := parent.resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if name[0] != '.')
            for path in (parent / name for name in sorted(names) if name[0] != '.'):
                if path.suffix.lower() in suffixes:
                    found.append(path)
                elif os.path.isdir(path):
                    roots.append(path)
    return sorted(found)
