"""Cutting what is too large to see at once into tiles that overlap."""

import math
from itertools import pairwise
from typing import NamedTuple


class Tile(NamedTuple):
    """Along one side."""

    seen: slice
    own: slice  # the part that this tile answers for, counted from its start

    def times(self, factor: int) -> 'Tile':
        return Tile(*(slice(each.start * factor, each.stop * factor) for each in self))


def tiles(length: int, most: int, overlap: int) -> list[Tile]:
    """As few as will do, each at most ``most`` long. One sees ``overlap`` beyond its own part, where there is more."""
    count = max(math.ceil((length - 2 * overlap) / (most - 2 * overlap)), 1)
    seams = [overlap + (length - 2 * overlap) * index // count for index in range(1, count)]
    found = []
    for start, stop in pairwise([0, *seams, length]):
        first = max(start - overlap, 0)
        found.append(Tile(slice(first, min(stop + overlap, length)), slice(start - first, stop - first)))
    return found
