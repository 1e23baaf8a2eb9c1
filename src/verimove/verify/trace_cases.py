"""Seeded collision queries, aimed at where an engine that prunes its search would go wrong.

Queries come in bursts, because the engine remembers what was near the last one. A burst belongs to a *site*:
a place where its box just touches two planes, which are sides of a brush, planes of a facet or planes of the
tree. Each query leaves a small gap to both and makes one kind of move through that position.

Vectors are (3, N) inside this module, which NumPy broadcasts several times faster than (N, 3).
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from verimove.lowlevel.structs import Array
from verimove.oracles.collision import PlainMap
from verimove.oracles.collision.records import SLANTED

_BRUSH, _FACET, _NODE = range(3)
_TARGETS = ("brush", "facet", "node")

_PLAYER_MASK = 0x2010001
_LIQUID = 56
_MASKS = [_PLAYER_MASK] * 18 + [1, 0x10001, 0x6000001, _LIQUID, 57, -1, -1]
_PLAYER_MINS, _PLAYER_MAXS = (-15, -15, -24), (15, 15, 32)

_SHORTEST_BURST, _LONGEST_BURST = 4, 12
_CHUNK = 1 << 15  # queries made at a time, so that the work stays in the processor's cache
_WILD_SHARE = 0.005
_WILD_VALUES = (np.nan, np.inf, 3e38, 1e30, 1e19, 1e9, 2.0**24, 65536, 32768, 32767.998, 1e-40, 0.0)

# The engine stops 1/8 short of a surface, looks 1/4 down for ground, and pads the tree's planes by 1.
_GAPS = [0] * 5 + [0.125] * 8 + [0.25] * 3 + [-0.125, -0.125, -0.25, 0.0625, 0.375, 0.5, 1]
_NODE_GAPS = (0, 0, 0.125, 0.125, -0.125, 1, 1, -1, 1.125, -1.125, 0.875, -0.875)
_SLANTED_REACH = 2048  # how far from a slanted plane of the tree the engine takes any box to extend
_TOUCHING = 0.05
_PARALLEL = 0.02  # the sine below which two planes have no line in common worth aiming at
_FAR = 65536


class _Edges(NamedTuple):
    """The segments in which two planes of one solid meet. Each is listed twice, once for either plane."""

    start: Array
    end: Array
    first: Array  # (4, N): the normal, then the distance
    second: Array
    middle: Array  # of the face on the first plane
    contents: Array


class _Survey(NamedTuple):
    edges: _Edges
    # Numbers of edges to draw from, repeated to weight them.
    of_brushes: Array
    of_facets: Array
    of_liquids: Array


class _Sites(NamedTuple):
    centre: Array  # of a box that touches both planes
    normal: Array  # of the first plane
    across: Array  # in the first plane, away from the second
    along: Array  # in both planes
    rise: Array  # in the second plane, away from the first
    sine: Array  # of the angle between the planes
    target: Array


class _Move(NamedTuple):
    """A displacement, as a sum of a site's directions and a vector in the map's own axes."""

    rise: ArrayLike = 0
    across: ArrayLike = 0
    along: ArrayLike = 0
    x: ArrayLike = 0
    y: ArrayLike = 0
    z: ArrayLike = 0


def _pick(rng: Generator, choices: ArrayLike, shape: int | tuple[int, int]) -> Array:
    table = np.asarray(choices)
    return table[rng.integers(len(table), size=shape)]


def _sometimes(rng: Generator, chance: float, values: Array) -> Array:
    """Zero, except in a share of the columns."""
    return values * (rng.random(values.shape[-1]) < chance)


def _dot(a: Array, b: Array) -> Array:
    total: Array = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    return total


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.sqrt(_dot(vectors, vectors)), 1e-30)
    return unit


def _short(rng: Generator, n: int) -> Array:
    return 17 * rng.uniform(-1, 1, n) * rng.random(n)


def _powers(rng: Generator, low: float, high: float, n: int) -> Array:
    """Sizes spread evenly over the orders of magnitude."""
    return np.exp(rng.uniform(np.log(low), np.log(high), n))


def _anywhere(rng: Generator, lengths: Array) -> _Move:
    return _Move(0, 0, 0, *(_unit(rng.normal(size=(3, len(lengths)))) * lengths))


def _lattice(rng: Generator, n: int) -> _Move:
    return _Move(0, 0, 0, *(rng.integers(-1, 2, (3, n)) * _pick(rng, (0.125, 1, 2, 4, 8, 8, 16), n)))


def _slide(rng: Generator, n: int) -> _Move:
    return _Move(_powers(rng, 1e-6, 0.5, n) * _pick(rng, (-1, -1, 1), n), _short(rng, n), _short(rng, n))


def _long_graze(rng: Generator, n: int) -> _Move:
    lengths = _powers(rng, 5, 250, n)
    return _Move(_pick(rng, _GAPS, n) - 0.125, lengths * _short(rng, n), lengths * _short(rng, n))


# Each kind of move, with its share of the queries in percent.
_MOVES: dict[str, tuple[int, Callable[[Generator, int], _Move]]] = {
    "graze a face": (9, lambda rng, n: _Move(across=_short(rng, n), along=_short(rng, n))),
    "graze an edge": (5, lambda rng, n: _Move(along=_short(rng, n))),
    "descend the second plane": (8, lambda rng, n: _Move(rise=-abs(_short(rng, n)))),
    "slide": (11, _slide),
    "approach": (12, lambda rng, n: _Move(-abs(_short(rng, n)), _short(rng, n), _short(rng, n))),
    "any way": (8, lambda rng, n: _anywhere(rng, rng.uniform(0, 24, n))),
    "tiny": (7, lambda rng, n: _anywhere(rng, _powers(rng, 1e-6, 0.5, n))),
    "position": (6, lambda rng, n: _Move()),
    "ground": (9, lambda rng, n: _Move(z=-0.25)),
    "step": (6, lambda rng, n: _Move(z=_pick(rng, (18, 18, -18, -18, -64), n))),
    "lattice": (12, _lattice),
    "from inside": (3, lambda rng, n: _anywhere(rng, rng.uniform(0, 24, n))),
    "long": (2, lambda rng, n: _anywhere(rng, _powers(rng, 25, 4000, n))),
    "long graze": (2, _long_graze),
}
_LATTICE, _FROM_INSIDE = (list(_MOVES).index(name) for name in ("lattice", "from inside"))

KINDS = (*(f"{target}: {move}" for target in _TARGETS for move in _MOVES), "wild")


def traces(plain: PlainMap, rng: Generator, count: int) -> dict[str, Array]:
    """`count` queries, as the arguments of `PlainMap.trace` and `kind`, which indexes `KINDS`."""
    chunks = [_trace_chunk(plain, rng, size) for size in _chunk_sizes(count)]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def points(plain: PlainMap, rng: Generator, count: int) -> Array:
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
    sites, mins, maxs, masks = _candidates(plain, rng, 3 * bursts // 2)
    # A query that starts in solid tests little else, so the sites with room for their box go first.
    probe = sites.centre + (sites.normal + sites.across) * 0.2
    cramped = plain.trace(probe.T, (probe + sites.normal).T, mins.T, maxs.T, masks)["startsolid"]
    site = rng.permutation(np.argsort(cramped, kind="stable")[:bursts])[burst]
    sites = _Sites(*(field.take(site, axis=-1) for field in sites))

    move, shift = _moves(rng, sites)
    # For the same reason, most moves that would come out of the first plane start on it instead.
    outward = (_dot(shift, sites.normal) > 1e-6) & (rng.random(count) < 0.85)
    start = _near(rng, sites) - shift * np.where(outward, 0, _phases(rng, count))
    inside, lattice = np.flatnonzero(move == _FROM_INSIDE), np.flatnonzero(move == _LATTICE)
    start[:, inside] -= sites.normal[:, inside] * _powers(rng, 0.1, 20, len(inside))
    pitch = _pick(rng, (0.125, 0.125, 1, 1, 8), len(lattice))
    start[:, lattice] = np.rint(start[:, lattice] / pitch) * pitch

    mins, maxs = mins.take(site, axis=1), maxs.take(site, axis=1)
    changed = np.flatnonzero(rng.random(count) < 0.04)
    mins[:, changed], maxs[:, changed] = _boxes(rng, len(changed))
    start = start.astype(np.float32)
    vectors = {"start": start, "end": start + shift, "mins": mins, "maxs": maxs}
    queries = {name: _rows(vector) for name, vector in vectors.items()}
    queries |= {"mask": masks[site], "kind": (sites.target * len(_MOVES) + move).astype(np.uint8)}
    _make_some_wild(rng, queries)
    return queries


def _candidates(plain: PlainMap, rng: Generator, n: int) -> tuple[_Sites, Array, Array, Array]:
    """Sites for bursts, with the mins, maxs and mask of each. `centre` is where the box's origin goes."""
    survey = _survey(plain)
    target = _pick(rng, [_BRUSH] * 2 + [_FACET if len(survey.of_facets) else _BRUSH], n)
    edge = _pick(rng, survey.of_brushes, n)
    edge[target == _FACET] = _pick(rng, survey.of_facets, int(np.sum(target == _FACET)))
    masks = _pick(rng, _MASKS, n).astype(np.int32)
    # A mask that cannot see the solid aimed at mostly wastes the burst.
    unseen = ((masks & survey.edges.contents[edge]) == 0) & (rng.random(n) < 0.5)
    masks[unseen] = -1
    mins, maxs = _boxes(rng, n)
    sites = _sites(plain, rng, edge, target, (maxs - mins) / 2)
    return sites._replace(centre=sites.centre - (mins + maxs) / 2), mins, maxs, masks


def _point_chunk(plain: PlainMap, rng: Generator, count: int) -> Array:
    survey, (bursts, burst) = _survey(plain), _bursts(rng, count)
    edge = _pick(rng, survey.of_brushes, bursts)
    if len(survey.of_liquids):
        edge = np.where(rng.random(bursts) < 0.5, _pick(rng, survey.of_liquids, bursts), edge)
    sites = _sites(plain, rng, edge, np.full(bursts, _BRUSH), np.zeros((3, bursts)))
    sites = _Sites(*(field.take(burst, axis=-1) for field in sites))
    near = _rows(_near(rng, sites) + _sometimes(rng, 0.35, rng.uniform(-6, 6, (3, count))))
    _spoil(rng, near, np.flatnonzero(rng.random(count) < _WILD_SHARE))
    return near


def _rows(vectors: Array) -> Array:
    return np.ascontiguousarray(vectors.T, np.float32)


def _boxes(rng: Generator, n: int) -> tuple[Array, Array]:
    player = np.repeat(np.array([*_PLAYER_MINS, *_PLAYER_MAXS], float)[:, None], n, axis=1)
    player[5] = _pick(rng, (32, 32, 32, 16), n)
    outward = np.array([[-1], [-1], [-1], [1], [1], [1]])
    odd = outward * rng.uniform(0, 30, (6, n))
    shapes = [
        (64, player),
        (12, np.zeros((6, n))),
        (5, outward * rng.integers(1, 25, n)),
        (5, odd),
        (4, odd + np.tile(rng.uniform(-25, 25, (3, n)), (2, 1))),  # off centre
        (4, np.rint(odd) * np.tile(rng.random((3, n)) < 0.6, (2, 1))),  # flat
        (2, odd * _powers(rng, 1e-7, 0.1, n)),
        (1, np.tile(odd[:3], (2, 1))),  # a point that is not at the origin
        (3, outward * _pick(rng, (40, 63.99, 64, 64.01, 100, 300), (3, n))[[0, 1, 2, 0, 1, 2]]),
    ]
    choice = _pick(rng, np.repeat(np.arange(len(shapes)), [share for share, _ in shapes]), n)
    boxes = np.choose(choice, [shape for _, shape in shapes]).astype(np.float32).astype(float)
    return boxes[:3], boxes[3:]


def _moves(rng: Generator, sites: _Sites) -> tuple[Array, Array]:
    """For each site, a kind of move and its displacement."""
    shares = np.array([share for share, _ in _MOVES.values()])
    counts = rng.multinomial(len(sites.sine), shares / shares.sum())
    parts = [
        np.array([np.broadcast_to(part, n) for part in make(rng, n)], float)
        for (_, make), n in zip(_MOVES.values(), counts, strict=True)
    ]
    order = rng.permutation(counts.sum())
    moves = np.concatenate(parts, axis=1).take(order, axis=1)
    shift = sites.rise * moves[0] + sites.across * moves[1] + sites.along * moves[2] + moves[3:]
    return np.repeat(np.arange(len(counts)), counts)[order], shift


def _phases(rng: Generator, n: int) -> Array:
    """How much of a move lies before the position aimed at."""
    return np.where(rng.random(n) < 0.25, rng.random(n), _pick(rng, (0, 0, 0, 0, 1, 1, 0.5), n))


def _near(rng: Generator, sites: _Sites) -> Array:
    """Positions at telling gaps from each site's two planes, some of them a few ulps off."""
    n = len(sites.sine)
    gaps = np.where(sites.target == _NODE, _pick(rng, _NODE_GAPS, (2, n)), _pick(rng, _GAPS, (2, n)))
    gaps[0] += _sometimes(rng, 0.1, _powers(rng, 1e-6, 8, n))
    across = gaps[1] / sites.sine + _sometimes(rng, 0.25, _short(rng, n))
    along = np.where(rng.random(n) < 0.3, _short(rng, n), _pick(rng, _GAPS, n) * _pick(rng, (-1, 1), n))
    near = sites.centre + sites.rise * (gaps[0] / sites.sine) + sites.across * across + sites.along * along
    nudged: Array = near * (1 + _sometimes(rng, 0.4, rng.integers(-4, 5, (3, n)) * 2.0**-24))
    return nudged


def _make_some_wild(rng: Generator, queries: dict[str, Array]) -> None:
    wild = np.flatnonzero(rng.random(len(queries["kind"])) < _WILD_SHARE)
    queries["kind"][wild] = KINDS.index("wild")
    way = rng.integers(7, size=len(wild))
    for number, name in enumerate(("start", "end", "mins", "maxs")):
        _spoil(rng, queries[name], wild[(way == number) | (rng.random(len(wild)) < 0.1)])
    far_off = wild[way == 4]
    _spoil(rng, queries["start"], far_off)
    queries["end"][far_off] = queries["start"][far_off] * _pick(rng, (1, -1), (len(far_off), 1))
    inverted, mins, maxs = wild[way > 4], queries["mins"], queries["maxs"]
    swap, low, high = _some_axes(rng, len(inverted)), mins[inverted], maxs[inverted]
    mins[inverted], maxs[inverted] = np.where(swap, high, low), np.where(swap, low, high)


def _some_axes(rng: Generator, n: int) -> Array:
    some: Array = (rng.integers(1, 8, (n, 1)) >> np.arange(3)) & 1
    return some


def _spoil(rng: Generator, rows: Array, which: Array) -> None:
    values = _pick(rng, _WILD_VALUES, (len(which), 3)) * _pick(rng, (-1, 1), (len(which), 3))
    rows[which] = np.where(_some_axes(rng, len(which)), values, rows[which])


def _sites(plain: PlainMap, rng: Generator, edge: Array, target: Array, half: Array) -> _Sites:
    """Put boxes of the given half-sizes against the given edges: at a corner, along them or on a face."""
    n = len(edge)
    edges = _Edges(*(field.take(edge, axis=-1) for field in _survey(plain).edges))
    spot = edges.start + (edges.end - edges.start) * np.clip(rng.uniform(-0.4, 1.4, n), 0, 1)
    on_face = _sometimes(rng, 0.25, rng.random(n))
    spot += (edges.middle - spot) * on_face
    # Along an axis that the face is parallel to, the box can hang over by any amount and still touch.
    overhang = np.where(rng.random((3, n)) < 0.4, rng.uniform(-1, 1, (3, n)), rng.integers(-1, 2, (3, n)))
    centre = spot + half * np.where(edges.first[:3] == 0, overhang, np.sign(edges.first[:3]))
    first, second = _pushed_out(edges.first, half), _pushed_out(edges.second, half)

    # A few bursts hover, so that the solid is at the rim of whatever the engine has gathered.
    first[3] += _sometimes(rng, 0.06, rng.uniform(0, 48, n))

    by_tree = np.flatnonzero(rng.random(n) < 0.25)
    split = _tree_planes(plain, rng, centre[:, by_tree], half[:, by_tree])
    leads = rng.random(len(by_tree)) < 0.5
    second[:, by_tree] = np.where(leads, first[:, by_tree], split)
    first[:, by_tree] = np.where(leads, split, first[:, by_tree])
    target = target.copy()
    target[by_tree] = _NODE
    keep_place = (on_face > 0) | (rng.random(n) < 0.3)
    return _meet(rng, centre, first, second, keep_place & (target != _NODE), target)


def _pushed_out(planes: Array, half: Array) -> Array:
    """Where a box's centre is when the box touches each plane from the front."""
    return np.vstack([planes[:3], planes[3] + _dot(abs(planes), half)])


def _meet(rng: Generator, centre: Array, first: Array, second: Array, stay: Array, target: Array) -> _Sites:
    """Move each centre onto the first plane, then within it to the second, if that is near and wanted."""
    normal = first[:3]
    centre = centre + normal * (first[3] - _dot(centre, normal))
    along = _cross(normal, second)
    sine = np.sqrt(_dot(along, along))
    parallel: Array = sine < _PARALLEL
    along = _unit(np.where(parallel, _cross(normal, rng.normal(size=normal.shape)), along))
    sine[parallel] = 1
    across = _cross(along, normal)
    distance = (second[3] - _dot(centre, second)) / sine
    centre += across * np.where(stay | parallel | (abs(distance) > 100), 0, distance)
    rise = np.where(parallel, normal, _cross(second, along))
    return _Sites(centre, normal, across, along, rise, sine, target)


def _tree_planes(plain: PlainMap, rng: Generator, centre: Array, half: Array) -> Array:
    """For each box, a nearby plane at which the engine's walk would change its mind about a node above it."""
    nodes, n = plain.tables.nodes, centre.shape[1]
    is_box = half.max(axis=0) > 0
    chosen, least = np.zeros((4, n)), np.full(n, np.inf)
    walking, child = np.arange(n), np.zeros(n, int)
    while len(walking):
        node = nodes[child]
        plane = _columns(node["plane"])
        height = _dot(plane, centre[:, walking]) - plane[3]
        padded = (node["axis"] == SLANTED) & is_box[walking] & (abs(height) > _SLANTED_REACH / 2)
        plane *= np.where(height < 0, -1, 1)
        reach = np.where(padded, _SLANTED_REACH, _dot(abs(plane), half[:, walking]))
        plane[3] += reach
        score = abs(abs(height) - reach) + rng.uniform(0, 40, len(walking))
        better = np.flatnonzero(~(score >= least[walking]))
        chosen[:, walking[better]], least[walking[better]] = plane[:, better], score[better]
        child = np.where(height < 0, node["back"], node["front"])
        walking, child = walking[child >= 0], child[child >= 0]
    return chosen


def _columns(planes: Array) -> Array:
    return np.vstack([planes["normal"].T, planes["dist"]], dtype=float)


@functools.lru_cache(maxsize=2)
def _survey(plain: PlainMap) -> _Survey:
    tables = plain.tables
    brushes, facets = tables.brushes, tables.facets
    sides = _columns(tables.sides["plane"])
    parts = list(_solid_edges(sides, brushes["first_side"], brushes["side_count"], brushes["contents"]))
    brush_edges = sum(len(part.contents) for part in parts)
    if not brush_edges:
        parts, brush_edges = [_edge_in_the_void()], 1
    # With its surface put before its borders, the last of which is its back, a facet is a brush of no depth.
    fences = np.insert(tables.borders["outward"], facets["first_border"], facets["surface"])
    firsts = facets["first_border"] + np.arange(len(facets))
    contents = np.repeat(tables.patches["contents"], tables.patches["facet_count"])
    parts += _solid_edges(_columns(fences), firsts, facets["border_count"] + 1, contents)
    edges = _Edges(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    # Most edges are buried in other solids, where every query would start solid and test little.
    normal, size = edges.first[:3], np.subtract(_PLAYER_MAXS, _PLAYER_MINS)[:, None] / 2
    beside = _rows((edges.start + edges.end) / 2 + np.sign(normal) * size + normal / 2)
    buried = plain.trace(beside, beside, -size.T, size.T, _PLAYER_MASK)["startsolid"]
    weights = np.where(buried, 1, 12) * np.where(edges.contents & _PLAYER_MASK, 3, 1)
    drawn = np.repeat(np.arange(len(weights), dtype=np.int32), weights)
    of_brushes = drawn[drawn < brush_edges]
    of_liquids = np.flatnonzero(edges.contents[:brush_edges] & _LIQUID)
    return _Survey(edges, of_brushes, drawn[drawn >= brush_edges], of_liquids)


def _edge_in_the_void() -> _Edges:
    """Something to aim at in a map with no brushes."""
    origin, axes = np.zeros((3, 1)), np.eye(4)
    return _Edges(origin, origin, axes[:, 2:3], axes[:, :1], origin, np.zeros(1, np.int32))


def _solid_edges(planes: Array, firsts: Array, counts: Array, contents: Array) -> Iterator[_Edges]:
    """The edges of convex solids, each of which is a run of `planes`. Solids of one size go together."""
    for count in np.unique(counts[counts > 1]).tolist():
        solids = np.flatnonzero(counts == count)
        step = max(1, 500_000 // count**3)
        for some in np.split(solids, range(step, len(solids), step)):
            yield _edges_of(planes[:, firsts[some, None] + np.arange(count)], contents[some])


def _edges_of(planes: Array, contents: Array) -> _Edges:
    """`planes` is (4, solids, sides). The line that each two sides share is cut down by all the others."""
    one, other = np.triu_indices(planes.shape[2], 1)
    a, b, cutters = planes[:, :, one], planes[:, :, other], planes[:, :, None, :]
    line = _cross(a, b)
    square = _dot(line, line)
    with np.errstate(all="ignore"):
        anchor = (a[3] * _cross(b, line) + b[3] * _cross(line, a)) / square
        line /= np.sqrt(square)
        room, rate = cutters[3] - _dot(cutters, anchor[..., None]), _dot(cutters, line[..., None])
        crossing, steep = room / rate, abs(rate) > 1e-4
        low = np.where(steep & (rate < 0), crossing, -_FAR).max(axis=2)
        high = np.where(steep & (rate > 0), crossing, _FAR).min(axis=2)
        shut_out = (~steep & ~(room > -_TOUCHING)).any(axis=2)
        real = (square > _PARALLEL**2) & ~shut_out & (low < high + _TOUCHING)
        start, end = (np.tile((anchor + line * limit)[:, real], 2) for limit in (low, high))
    solid, pair = np.nonzero(real)
    solid, side = np.tile(solid, 2), np.concatenate([one[pair], other[pair]])
    face = solid * planes.shape[2] + side
    middle = np.array([np.bincount(face, axis)[face] for axis in (start + end) / 2]) / np.bincount(face)[face]
    second = planes[:, solid, np.concatenate([other[pair], one[pair]])]
    return _Edges(start, end, planes[:, solid, side], second, middle, contents[solid])
