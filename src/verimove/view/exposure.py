"""What can be seen of the faces of a map's brushes, from inside the map."""

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons, dots
from verimove.maps import Bsp

_GAP = 0.25  # by which a face is moved forward, to see what lies before it
_SLIVER = 0.1


def exposed(bsp: Bsp, polygons: Polygons, normals: Array) -> Polygons:
    """Each face, cut down to the box round its pieces that lie before open leaves. It stays one polygon."""
    pieces = _open_pieces(bsp, polygons, normals)
    reach = np.full((6, len(normals)), -np.inf)
    for axis, coordinates in enumerate([*pieces.point.T, *-pieces.point.T]):
        np.maximum.at(reach[axis], pieces.side, coordinates)
    polygons = polygons.only(np.isfinite(reach[0])[polygons.side])
    for normal, dists in zip([*np.eye(3), *-np.eye(3)], reach, strict=True):
        polygons = polygons.clipped(np.broadcast_to(normal, polygons.point.shape), dists[polygons.side], _GAP)
    return polygons


def _open_pieces(bsp: Bsp, polygons: Polygons, normals: Array) -> Polygons:
    """The tree cuts them. A leaf that is solid, or outside the map, has no cluster."""
    sides, numbers = np.unique(polygons.side, return_inverse=True)
    pieces = Polygons(numbers, polygons.point + _GAP * normals[polygons.side])
    nodes = np.zeros(len(sides), int)
    found = [polygons.only(np.zeros(0, int))]
    while len(pieces.side):
        planes = bsp.planes[bsp.nodes["plane"][nodes]]
        pieces, whole, behind = _split(pieces, planes["normal"].astype(float), planes["dist"].astype(float))
        sides = sides[whole]
        nodes = bsp.nodes["children"][nodes[whole], behind]
        going = nodes >= 0
        ended = pieces.only((~going & (bsp.leaves["cluster"][np.maximum(~nodes, 0)] >= 0))[pieces.side])
        found.append(Polygons(sides[ended.side], ended.point - _GAP * normals[sides[ended.side]]))
        pieces = pieces.only(going[pieces.side])
        pieces = Polygons((going.cumsum() - 1)[pieces.side], pieces.point)
        sides = sides[going]
        nodes = nodes[going]
    return Polygons(*map(np.concatenate, zip(*found, strict=True)))


def _split(pieces: Polygons, normals: Array, dists: Array) -> tuple[Polygons, Array, Array]:
    """Cut each by its plane. For each new piece: the one that it came from, and whether it is behind."""
    heights = dots(pieces.point, normals[pieces.side]) - dists[pieces.side]
    starts = pieces.starts()
    front = np.maximum.reduceat(heights, starts) > _SLIVER
    back = np.minimum.reduceat(heights, starts) < -_SLIVER
    both = front & back
    count = len(starts)
    cut = pieces.only(both[pieces.side])
    ahead, behind = (cut.clipped(way * normals[cut.side], way * dists[cut.side], 0.0) for way in (-1, 1))
    uncut = pieces.only(~both[pieces.side])
    in_front = np.where(front | back, front, np.add.reduceat(heights, starts) >= 0)
    labels = np.concatenate([uncut.side, ahead.side, behind.side + count])
    firsts = np.diff(labels, prepend=-1) != 0
    whole = labels[firsts] % count
    points = np.concatenate([uncut.point, ahead.point, behind.point])
    return (
        Polygons(firsts.cumsum() - 1, points),
        whole,
        ((labels[firsts] >= count) | ~in_front[whole]).astype(int),
    )
