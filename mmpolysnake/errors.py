"""Errors that are the user's to fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something that the user gave us is wrong."""


def name_some(names: list[str], most: int = 5) -> str:
    """A list for a one-line message."""
    return ', '.join(names[:most]) + (f' and {len(names) - most} more' if len(names) > most else '')


@contextmanager
def one_line_errors() -> Iterator[None]:
    """In a command: end with a message and no traceback for bad input, a full disk, or a diverged run."""
    try:
        yield
    except (InputError, OSError, FloatingPointError) as error:
        raise SystemExit(f'error: {error}') from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
