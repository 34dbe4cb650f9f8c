import numpy as np

from mmpolysnake.tiles import tiles


def test_tiles_own_each_place_once_and_see_around_it():
    rng = np.random.default_rng(0)
    for _ in range(500):
        length, overlap = int(rng.integers(1, 300)), int(rng.integers(10))
        most, places = 2 * overlap + int(rng.integers(1, 80)), np.arange(length)
        found = tiles(length, most, overlap)
        assert np.concatenate([places[each.seen][each.own] for each in found]).tolist() == places.tolist()
        assert (len(found) == 1) == (length <= most)
        for each in found:
            seen, own = places[each.seen], places[each.seen][each.own]
            assert len(seen) <= most
            assert (seen[0], seen[-1]) == (max(own[0] - overlap, 0), min(own[-1] + overlap, length - 1))
