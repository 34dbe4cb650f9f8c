"""Pairs of nearby pixels, as slices."""

from collections.abc import Iterator
from typing import Any


def neighbour_pairs(window: int, dilation: int) -> Iterator[tuple[Any, Any]]:
    """For half of a window's offsets: indices p and q such that ``x[q]`` holds the neighbours of ``x[p]``.

    The other half are the same pairs the other way round.
    """

    def shifted(offset: int) -> slice:
        return slice(max(offset, 0), offset if offset < 0 else None)

    reach = range(-(window // 2) * dilation, window // 2 * dilation + 1, dilation)
    for dy in reach:
        for dx in reach:
            if (dy, dx) > (0, 0):
                yield (..., shifted(-dy), shifted(-dx)), (..., shifted(dy), shifted(dx))
