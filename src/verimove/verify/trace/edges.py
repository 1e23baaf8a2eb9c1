"""The edges of a map's brushes and facets, weighted by how much a query beside each would test."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.maps import MASK_PLAYERSOLID, MASK_WATER, PLAYER_MAXS, PLAYER_MINS
from verimove.oracles.collision import PlainMap
from verimove.verify.trace.sampling import as_rows, cross, dot, plane_columns

PARALLEL = 0.02  # the sine below which two planes have no line in common worth aiming at
_TOUCHING = 0.05  # an edge may be this far outside another side of its solid
_FAR = 65536  # the end of an edge that nothing bounds
_MIN_SLOPE = 1e-4  # a line that approaches a plane more slowly is parallel to it
_BATCH_SIZE = 500_000  # triples of sides at a time
_EXPOSED_WEIGHT = 12
_SOLID_WEIGHT = 3


class Edges(NamedTuple):
    """The segments in which two planes of one solid meet. Each is listed twice, once for either plane."""

    start: Array
    end: Array
    first: Array  # (4, N): the normal, then the distance
    second: Array
    middle: Array  # of the face on the first plane
    contents: Array


class MapEdges(NamedTuple):
    """A map's edges, and three lists of their numbers to `pick` from."""

    edges: Edges
    of_brushes: Array
    of_facets: Array
    of_liquids: Array


@functools.lru_cache(maxsize=2)
def map_edges(plain: PlainMap) -> MapEdges:
    """Find and weight the edges of a map."""
    tables = plain.tables
    brushes = tables.brushes
    facets = tables.facets
    sides = plane_columns(tables.sides["plane"])
    batches = _solid_edges(sides, brushes["first_side"], brushes["side_count"], brushes["contents"])
    parts = [part for part in batches if len(part.contents)] or [_dummy_edge()]
    brush_edges = sum(len(part.contents) for part in parts)
    # With its surface put before its borders, the last of which is its back, a facet is a brush of no depth.
    facet_planes = np.insert(tables.borders["outward"], facets["first_border"], facets["surface"])
    firsts = facets["first_border"] + np.arange(len(facets))
    contents = np.repeat(tables.patches["contents"], tables.patches["facet_count"])
    parts += _solid_edges(plane_columns(facet_planes), firsts, facets["border_count"] + 1, contents)
    edges = Edges(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    # Most edges are buried in other solids, where every query would start solid and test little.
    normal = edges.first[:3]
    size = np.subtract(PLAYER_MAXS, PLAYER_MINS)[:, None] / 2
    beside = as_rows((edges.start + edges.end) / 2 + np.sign(normal) * size + normal / 2)
    buried = plain.trace(beside, beside, -size.T, size.T, MASK_PLAYERSOLID)["startsolid"]
    weights = np.where(buried, 1, _EXPOSED_WEIGHT)
    weights[edges.contents & MASK_PLAYERSOLID != 0] *= _SOLID_WEIGHT
    drawn = np.repeat(np.arange(len(weights), dtype=np.int32), weights)
    of_brushes = drawn[drawn < brush_edges]
    of_liquids = np.flatnonzero(edges.contents[:brush_edges] & MASK_WATER)
    return MapEdges(edges, of_brushes, drawn[drawn >= brush_edges], of_liquids)


def _dummy_edge() -> Edges:
    """Something to aim at in a map with no brushes."""
    origin = np.zeros((3, 1))
    axes = np.eye(4)
    return Edges(origin, origin, axes[:, 2:3], axes[:, :1], origin, np.zeros(1, np.int32))


def _solid_edges(planes: Array, firsts: Array, counts: Array, contents: Array) -> Iterator[Edges]:
    """The edges of convex solids, each of which is a run of `planes`. Solids of one size go together."""
    for count in np.unique(counts[counts > 1]).tolist():
        solids = np.flatnonzero(counts == count)
        step = max(1, _BATCH_SIZE // count**3)
        for some in np.split(solids, range(step, len(solids), step)):
            yield _edges_of(planes[:, firsts[some, None] + np.arange(count)], contents[some])


def _edges_of(planes: Array, contents: Array) -> Edges:
    """`planes` is (4, solids, sides). The line that each two sides share is cut down by all the others."""
    one, other = np.triu_indices(planes.shape[2], 1)
    a = planes[:, :, one]
    b = planes[:, :, other]
    clippers = planes[:, :, None, :]
    line = cross(a, b)
    square = dot(line, line)
    with np.errstate(all="ignore"):
        anchor = (a[3] * cross(b, line) + b[3] * cross(line, a)) / square
        line /= np.sqrt(square)
        room = clippers[3] - dot(clippers, anchor[..., None])
        rate = dot(clippers, line[..., None])
        crossing = room / rate
        steep = abs(rate) > _MIN_SLOPE
        low = np.where(steep & (rate < 0), crossing, -_FAR).max(axis=2)
        high = np.where(steep & (rate > 0), crossing, _FAR).min(axis=2)
        shut_out = (~steep & ~(room > -_TOUCHING)).any(axis=2)
        real = (square > PARALLEL**2) & ~shut_out & (low < high + _TOUCHING)
        start, end = (np.tile((anchor + line * limit)[:, real], 2) for limit in (low, high))
    solid, pair = np.nonzero(real)
    solid = np.tile(solid, 2)
    side = np.concatenate([one[pair], other[pair]])
    face = solid * planes.shape[2] + side
    middle = np.array([np.bincount(face, axis)[face] for axis in (start + end) / 2]) / np.bincount(face)[face]
    second = planes[:, solid, np.concatenate([other[pair], one[pair]])]
    return Edges(start, end, planes[:, solid, side], second, middle, contents[solid])
