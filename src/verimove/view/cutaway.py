"""Obstacles seen along one axis, with all that is in front of one depth cut away."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection

from verimove.arguments import Array
from verimove.geometry import Polygons, runs
from verimove.scene import Facets
from verimove.view.bounds import extents

SOLID = "#3b3f45"
_CUT = "#7c828a"
_EDGE = "#aeb3b9"
# greys
_NEAREST = 0.95
_FARTHEST = 0.8
_MOST_FACETS = 50_000
_HALF_TURN = np.linspace(-np.pi / 2, np.pi / 2, 13)


def toward_viewer(seen: list[int]) -> Array:
    return np.cross(*np.eye(3)[seen])


def draw(axes: Any, facets: Facets, seen: list[int], cut: float, reach: float) -> None:
    """`cut` is measured toward the viewer. A capsule within `reach` of it is drawn as if it were cut."""
    toward = toward_viewer(seen)
    (low, high) = extents(facets)
    window = np.transpose([axes.get_xlim(), axes.get_ylim()])
    back, front = np.sort([low @ toward, high @ toward], 0) - cut
    sizes = np.diff(facets.starts)
    solid = facets.solid >= 0
    in_view = ((high[:, seen] >= window[0]) & (low[:, seen] <= window[1])).all(1)
    facing = ~solid | (facets.normal @ toward > 0)
    behind = np.flatnonzero(in_view & facing & (sizes > 2) & (back < 0))
    behind = behind[np.lexsort([front[behind], back[behind]])][-_MOST_FACETS:]
    _draw_faces(axes, _clipped(facets, behind, toward, cut), seen, toward)
    crossing = np.flatnonzero((in_view | solid) & (sizes > 2) & (back <= 0) & (front >= 0))
    _draw_section(axes, _clipped(facets, crossing, toward, cut), facets.solid[crossing], seen, cut)
    round_ones = np.flatnonzero(in_view & (sizes <= 2) & (back <= reach))[:_MOST_FACETS]
    for chosen, face, edge in ((front < -reach, "white", _EDGE), (front >= -reach, _CUT, SOLID)):
        outlines = _stadiums(facets, round_ones[chosen[round_ones]], seen)
        _add(axes, PolyCollection(list(outlines), facecolors=face, edgecolors=edge, linewidths=0.5))


def _add(axes: Any, collection: Any) -> None:
    collection.set(zorder=0.6, rasterized=len(collection.get_paths()) > 2000)
    axes.add_collection(collection, autolim=False)


def _clipped(facets: Facets, chosen: Array, toward: Array, cut: float) -> Polygons:
    sizes = np.diff(facets.starts)[chosen]
    points = facets.vertices[runs(facets.starts[chosen], sizes)]
    polygons = Polygons(np.arange(len(chosen)).repeat(sizes), points)
    return polygons.clipped(np.broadcast_to(toward, points.shape), np.full(len(points), cut), 0.0)


def _draw_faces(axes: Any, faces: Polygons, seen: list[int], toward: Array) -> None:
    """The farthest come first, and are the darkest."""
    if not len(starts := faces.starts()):
        return
    depths = np.add.reduceat(faces.point @ toward, starts) / np.diff(starts, append=len(faces.point))
    greys = np.interp(depths, np.quantile(depths, [0.05, 0.95]), [_FARTHEST, _NEAREST])[:, None].repeat(3, 1)
    outlines = np.split(faces.point[:, seen], starts[1:])
    _add(axes, PolyCollection(outlines, facecolors=greys, edgecolors=_EDGE, linewidths=0.3))


def _draw_section(axes: Any, faces: Polygons, solids: Array, seen: list[int], cut: float) -> None:
    """A surface leaves lines, and a solid the polygon round all its points."""
    on_cut = faces.only(faces.point @ toward_viewer(seen) == cut)
    thin = on_cut.only(solids[on_cut.side] < 0)
    lines = np.stack([thin.point, thin.point[thin.following()]], 1)[..., seen]
    _add(axes, LineCollection(list(lines), colors=SOLID, linewidths=1.2))
    thick = Polygons(solids[on_cut.side], on_cut.point).only(solids[on_cut.side] >= 0)
    outlines = []
    for points in np.split(thick.point[:, seen], thick.starts())[1:]:
        outlines.append(points[np.arctan2(*(points - points.mean(0)).T).argsort()])
    _add(axes, PolyCollection(outlines, facecolors=_CUT, edgecolors=SOLID, linewidths=0.5))


def _stadiums(facets: Facets, chosen: Array, seen: list[int]) -> Array:
    first, last = (
        facets.vertices[at][:, seen] for at in (facets.starts[chosen], facets.starts[chosen + 1] - 1)
    )
    angles = np.arctan2(*(last - first).T[::-1])[:, None] + _HALF_TURN
    cap = facets.radius[chosen, None, None] * np.stack([np.cos(angles), np.sin(angles)], -1)
    return np.concatenate([last[:, None] + cap, first[:, None] - cap], 1)
