"""Seeded collision queries, aimed at where an engine that prunes its search would go wrong.

Queries come in bursts, because the fast path caches the shapes near the last one. A burst belongs to one
site (see `sites`). Each query leaves a small gap to both of the site's planes, and makes one kind of move
through that position.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from verimove import maps
from verimove.arguments import Array
from verimove.oracles.collision import PlainMap
from verimove.verify.trace import sites
from verimove.verify.trace.edges import map_edges
from verimove.verify.trace.sampling import as_rows, log_uniform, pick, sometimes

_MASK_SHOT = 0x6000001
_EVERYTHING = -1
_OTHER_MASKS = [maps.CONTENTS_SOLID, maps.CONTENTS_SOLID | maps.CONTENTS_PLAYERCLIP, _MASK_SHOT]
_WATER_MASKS = [maps.MASK_WATER, maps.CONTENTS_SOLID | maps.MASK_WATER]
_MASKS = [maps.MASK_PLAYERSOLID] * 18 + _OTHER_MASKS + _WATER_MASKS + [_EVERYTHING] * 2

_SHORTEST_BURST = 4
_LONGEST_BURST = 12
_CHUNK = 1 << 15  # queries made at a time, so that the work stays in the processor's cache
_OTHER_BOX_SHARE = 0.04  # of queries, which do not use the box of their burst
_EXTREME_SHARE = 0.005
_EXTREME_VALUES = (np.nan, np.inf, 3e38, 1e30, 1e19, 1e9, 2.0**24, 65536, 32768, 32767.998, 1e-40, 0.0)


def random_traces(plain: PlainMap, rng: Generator, count: int) -> tuple[dict[str, Any], Array]:
    """`count` queries, as the arguments of `PlainMap.trace`, and which of them are *extreme*.

    An extreme query has NaNs, huge numbers or an inverted box.
    """
    chunks = [_trace_chunk(plain, rng, size) for size in _chunk_sizes(count)]
    queries = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    is_extreme = queries.pop("is_extreme")
    return queries, is_extreme


def random_points(plain: PlainMap, rng: Generator, count: int) -> Array:
    """(count, 3) points, on and near the faces of brushes and the planes of the tree."""
    return np.concatenate([_point_chunk(plain, rng, size) for size in _chunk_sizes(count)])


def _chunk_sizes(count: int) -> list[int]:
    return [min(_CHUNK, count - done) for done in range(0, max(count, 1), _CHUNK)]


def _bursts(rng: Generator, count: int) -> tuple[int, Array]:
    """How many bursts there are, and which one each query is in."""
    lengths = rng.integers(_SHORTEST_BURST, _LONGEST_BURST + 1, count // _SHORTEST_BURST + 1)
    bursts = int(np.searchsorted(np.cumsum(lengths), count)) + 1
    return bursts, np.repeat(np.arange(bursts), lengths[:bursts])[:count]


def _trace_chunk(plain: PlainMap, rng: Generator, count: int) -> dict[str, Array]:
    bursts, burst = _bursts(rng, count)
    offered, mins, maxs, masks = _candidates(plain, rng, 3 * bursts // 2)
    # A query that starts in solid tests little else, so the sites with room for their box go first.
    probe = offered.centre + (offered.normal + offered.across) * 0.2
    starts_solid = plain.trace(probe.T, (probe + offered.normal).T, mins.T, maxs.T, masks)["startsolid"]
    site = rng.permutation(np.argsort(starts_solid, kind="stable")[:bursts])[burst]
    start, shift = sites.moves_through(rng, offered.take(site))
    mins = mins.take(site, axis=1)
    maxs = maxs.take(site, axis=1)
    changed = np.flatnonzero(rng.random(count) < _OTHER_BOX_SHARE)
    mins[:, changed], maxs[:, changed] = _boxes(rng, len(changed))
    start = start.astype(np.float32)
    vectors = {"start": start, "end": start + shift, "mins": mins, "maxs": maxs}
    queries = {name: as_rows(vector) for name, vector in vectors.items()}
    queries |= {"mask": masks[site], "is_extreme": rng.random(count) < _EXTREME_SHARE}
    _make_extreme(rng, queries)
    return queries


def _candidates(plain: PlainMap, rng: Generator, n: int) -> tuple[sites.Sites, Array, Array, Array]:
    """Sites for bursts, with the mins, maxs and mask of each. `centre` is where the box's origin goes."""
    found = map_edges(plain)
    on_facet = pick(rng, (False, False, len(found.of_facets) > 0), n)
    edge = pick(rng, found.of_brushes, n)
    edge[on_facet] = pick(rng, found.of_facets, on_facet.sum())
    masks = pick(rng, _MASKS, n).astype(np.int32)
    # A mask that cannot see the solid aimed at mostly wastes the burst.
    unseen = ((masks & found.edges.contents[edge]) == 0) & (rng.random(n) < 0.5)
    masks[unseen] = _EVERYTHING
    mins, maxs = _boxes(rng, n)
    chosen = sites.sites_at(plain, rng, edge, (maxs - mins) / 2)
    return chosen._replace(centre=chosen.centre - (mins + maxs) / 2), mins, maxs, masks


def _point_chunk(plain: PlainMap, rng: Generator, count: int) -> Array:
    found = map_edges(plain)
    bursts, burst = _bursts(rng, count)
    edge = pick(rng, found.of_brushes, bursts)
    if len(found.of_liquids):
        edge = np.where(rng.random(bursts) < 0.5, pick(rng, found.of_liquids, bursts), edge)
    chosen = sites.sites_at(plain, rng, edge, np.zeros((3, bursts))).take(burst)
    near = as_rows(sites.positions_near(rng, chosen) + sometimes(rng, 0.35, rng.uniform(-6, 6, (3, count))))
    _set_extreme_values(rng, near, np.flatnonzero(rng.random(count) < _EXTREME_SHARE))
    return near


def _boxes(rng: Generator, n: int) -> tuple[Array, Array]:
    """The mins and maxs of `n` boxes. Each kind of box is listed with its share in percent."""
    player = np.repeat(np.array([*maps.PLAYER_MINS, *maps.PLAYER_MAXS], float)[:, None], n, axis=1)
    player[5] = pick(rng, (32, 32, 32, 16), n)
    outward = np.array([[-1], [-1], [-1], [1], [1], [1]])
    odd = outward * rng.uniform(0, 30, (6, n))
    shapes = [
        (64, player),
        (12, np.zeros((6, n))),
        (5, outward * rng.integers(1, 25, n)),
        (5, odd),
        (4, odd + np.tile(rng.uniform(-25, 25, (3, n)), (2, 1))),  # off centre
        (4, np.where(np.tile(rng.random((3, n)) < 0.6, (2, 1)), np.rint(odd), np.copysign(0, odd))),  # flat
        (2, odd * log_uniform(rng, 1e-7, 0.1, n)),
        (1, np.tile(odd[:3], (2, 1))),  # a point that is not at the origin
        (3, outward * pick(rng, (40, 63.99, 64, 64.01, 100, 300), (3, n))[[0, 1, 2, 0, 1, 2]]),
    ]
    choice = pick(rng, np.repeat(np.arange(len(shapes)), [share for share, _ in shapes]), n)
    boxes = np.choose(choice, [shape for _, shape in shapes]).astype(np.float32).astype(float)
    return boxes[:3], boxes[3:]


def _make_extreme(rng: Generator, queries: dict[str, Array]) -> None:
    """Give the marked queries extreme values in one argument, or in both ends, or an inverted box."""
    extreme = np.flatnonzero(queries["is_extreme"])
    way = rng.integers(7, size=len(extreme))  # 0 to 3: one argument; 4: both ends; 5 and 6: inverted
    for number, name in enumerate(("start", "end", "mins", "maxs")):
        _set_extreme_values(rng, queries[name], extreme[(way == number) | (rng.random(len(extreme)) < 0.1)])
    far_off = extreme[way == 4]
    _set_extreme_values(rng, queries["start"], far_off)
    queries["end"][far_off] = queries["start"][far_off] * pick(rng, (1, -1), (len(far_off), 1))
    inverted = extreme[way > 4]
    swap = _some_axes(rng, len(inverted))
    low = queries["mins"][inverted]
    high = queries["maxs"][inverted]
    queries["mins"][inverted] = np.where(swap, high, low)
    queries["maxs"][inverted] = np.where(swap, low, high)


def _some_axes(rng: Generator, n: int) -> Array:
    """(n, 3) flags, with at least one set in each row."""
    return np.asarray((rng.integers(1, 8, (n, 1)) >> np.arange(3)) & 1)


def _set_extreme_values(rng: Generator, rows: Array, which: Array) -> None:
    values = pick(rng, _EXTREME_VALUES, (len(which), 3)) * pick(rng, (-1, 1), (len(which), 3))
    rows[which] = np.where(_some_axes(rng, len(which)), values, rows[which])
