"""A run seen along one axis: boundaries, paths, events, and the bodies at the end."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon, Rectangle

from verimove.arguments import Array
from verimove.scene import Box, Plane, Tether
from verimove.space import Space
from verimove.view import cutaway
from verimove.view.bounds import in_view
from verimove.view.cutaway import SOLID
from verimove.view.trails import CROWD, MOST_TETHERS, Trails, whole_boxes, wrapped

_POINT: dict[str, Any] = {"linestyle": "", "markersize": 5, "markeredgewidth": 0.9}
MARKS: dict[str, dict[str, Any]] = {
    "start": _POINT | {"marker": "o", "markerfacecolor": "white"},
    "contact": _POINT | {"marker": "x", "color": "black"},
    "taut": _POINT | {"marker": "+", "color": "black", "markersize": 7},
    "rest": _POINT | {"marker": "s", "color": "crimson", "markerfacecolor": "none"},
    "enter": _POINT | {"marker": "v", "color": "darkgreen", "markerfacecolor": "none"},
    "leave": _POINT | {"marker": "^", "color": "darkgreen", "markerfacecolor": "none"},
}
TETHER: dict[str, Any] = {"color": "black", "linewidth": 1, "linestyle": ":"}
_PALETTE = [colour for colour in map(colormaps["tab10"], range(10)) if len(set(colour[:3])) > 1]  # no grey
_PLAIN = "#8d949c"
_FROM_ABOVE = 0.9  # the share of the bodies and their paths that lies below the cut
_MARGIN = 0.06
_SLICE_COVER = 0.5  # of the view, by the discs of a crowd's slice
_MOST_DISCS = 20_000
_MANY_MARKS = 100
_EDGE_ON = 1e-6
_TIME = 3  # the column of a path


class _Path(NamedTuple):
    name: str
    line: Array
    row: int  # in the space's arrays, or -1 if it has been removed
    colour: Any


class Projection:
    def __init__(self, space: Space, trails: Trails) -> None:
        self._space = space
        self._crowd = trails.crowd or len(space.ids) > CROWD
        self._positions = space.positions
        self._radii = space.radii
        self._sensors = space.sensors
        paths, self.paths_end = trails.paths()
        moved = [
            number for number, path in enumerate(paths) if not trails.fixed[number] or _travel(path).any()
        ]
        rows = trails.rows()
        self._paths = [
            _Path(trails.names[number], paths[number], rows[number], colour)
            for number, colour in zip(moved, itertools.cycle(_PALETTE))
        ]
        self._travel = sum((_travel(path.line) for path in self._paths), np.zeros(3))
        self._followed = rows[rows >= 0]
        self._colours = np.tile(to_rgba(_PLAIN), (len(self._radii), 1))
        for path in self._paths:
            if path.row >= 0:
                self._colours[path.row] = path.colour
        self.marks = {} if trails.crowd else {kind: np.array(points) for kind, points in trails.marks.items()}
        self.tethers = [self._tether(each) for each in space.tethers[:MOST_TETHERS]]
        self._low, self._high = self._bounds()

    def _tether(self, tether: Tether) -> Array:
        box = self._space.box
        one, other = (self._space.body(name).position for name in tether.between)
        return wrapped(np.array([one, other - whole_boxes(other - one, box)]), box)

    def _bounds(self) -> tuple[Array, Array]:
        reach = self._radii[:, None]
        points = [
            self._positions - reach,
            self._positions + reach,
            *(path.line[:, :3] for path in self._paths),
            *self.marks.values(),
        ]
        return in_view(self._space, np.vstack(points))

    def names_and_colours(self) -> list[tuple[str, Any]]:
        return [(path.name, path.colour) for path in self._paths]

    def _views(self) -> list[tuple[int, int]]:
        """Each view's axes, across and up, with the most motion first. Gravity's axis is never across."""
        gravity = np.abs(self._space.gravity)
        size = self._high - self._low
        up = int(gravity.argmax()) if gravity.any() else 2
        pairs = [(0, 2), (1, 2), (0, 1)] if gravity.any() else [(0, 1), (0, 2), (1, 2)]
        pairs.sort(key=lambda pair: (-self._travel[list(pair)].sum(), -size[list(pair)].sum()))
        return [(b, a) if a == up else (a, b) for a, b in pairs]

    def draw(self, main: Any, *others: Any) -> None:
        """Where all motion is along one axis the paths hide each other, so `main` has them against time."""
        panels = [main, *others]
        (moving,) = np.nonzero(self._travel)
        if len(moving) == 1 and not self._crowd:
            panels.pop(0).set(xlabel="time", ylabel="xyz"[moving[0]])
            main.grid(alpha=0.3)
            for path in self._paths:
                main.plot(path.line[:, _TIME], path.line[:, moving[0]], color=path.colour, linewidth=1.1)
        for axes, view in zip(panels, self._views(), strict=False):
            self._draw_view(axes, *view)

    def _draw_view(self, axes: Any, across: int, up: int) -> None:
        seen = [across, up]
        centre = (self._low + self._high) / 2
        half = (self._high - self._low)[seen] / 2
        least = max(1e-9 * abs(centre[seen]).max(), half.max()) or 1.0
        frame = axes.get_position().size * axes.figure.get_size_inches()
        scale = max((half / frame).max(), least / frame.max())  # one for both axes
        half = frame * scale * (1 + 2 * _MARGIN)
        (left, bottom) = centre[seen] - half
        (right, top) = centre[seen] + half
        axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="xyz"[across], ylabel="xyz"[up])
        axes.ticklabel_format(scilimits=(-3, 4))
        if self._space.box:
            _draw_box(axes, self._space.box, seen)
        for plane in self._space.planes:
            _draw_plane(axes, plane, seen, centre, 2 * np.hypot(*half))
        if len(self._space.facets):
            self._draw_obstacles(axes, seen, centre)
        self._draw_bodies(axes, seen)
        for _, line, row, colour in self._paths:
            axes.plot(*line[:, seen].T, color=colour, linewidth=1.1)
            axes.plot(*line[0, seen], color=colour, **MARKS["start"])
            if row >= 0:  # a bullet to scale is smaller than a pixel
                axes.plot(*self._positions[row, seen], "o", color=colour, markersize=3.5, zorder=4)
        for line in self.tethers:
            axes.plot(*line[:, seen].T, **TETHER)
        for kind, points in self.marks.items():
            faint = {"markersize": 2.5, "markeredgewidth": 0.4} if len(points) > _MANY_MARKS else {}
            axes.plot(*points[:, seen].T, zorder=3, **MARKS[kind] | faint)

    def _draw_obstacles(self, axes: Any, seen: list[int], centre: Array) -> None:
        """Cut through the middle of the action; from above, near its top, so that its floors are seen."""
        toward = cutaway.toward_viewer(seen)
        paths = [] if self._crowd else [path.line[:, :3] for path in self._paths]
        depths = np.vstack([self._positions, *paths, centre]) @ toward
        cut = float(np.quantile(depths, _FROM_ABOVE if toward @ self._space.gravity < 0 else 0.5))
        cutaway.draw(axes, self._space.facets, seen, cut, self._radii[~self._sensors].max(initial=0))
        axes.set_title(f"cut at {'xyz'[3 - sum(seen)]} = {cut * toward.sum() + 0:.4g}", fontsize=9)

    def _draw_bodies(self, axes: Any, seen: list[int]) -> None:
        rows = np.arange(len(self._radii))
        if len(rows) > CROWD:
            rows = np.union1d(self._slice(axes, seen), self._followed)
        edges = self._colours[rows]
        widths = 2 * self._radii[rows]
        sensors = self._sensors[rows]
        faces = edges.copy()
        faces[:, 3] = np.where(sensors, 0.08, 0.4)
        discs = EllipseCollection(
            widths,
            widths,
            0,
            units="x",
            offsets=self._positions[rows][:, seen],
            offset_transform=axes.transData,
            facecolors=faces,
            edgecolors=edges,
            linewidths=0.3 if self._crowd else 1,
            linestyles=["--" if each else "-" for each in sensors] if sensors.any() else "-",
            rasterized=self._crowd,
        )
        axes.add_collection(discs, autolim=False)

    def _slice(self, axes: Any, seen: list[int]) -> Array:
        """The bodies nearest the middle in depth. All of a dense crowd would be one blot."""
        axis = 3 - sum(seen)
        depths = self._positions[:, axis]
        middle = np.median(depths)
        nearest = np.argsort(abs(depths - middle), kind="stable")[:_MOST_DISCS]
        areas = np.pi * self._radii[nearest] ** 2
        cover = np.minimum(areas, 4 * np.median(areas)).cumsum()  # a few giants must not use up the room
        room = _SLICE_COVER * np.ptp(self._positions[:, seen], axis=0).prod()
        cut = (abs(depths - middle) < self._radii / 4).sum()  # so that a flat crowd is drawn whole
        rows = nearest[: max(cover.searchsorted(room), cut, CROWD)]
        if len(rows) < len(depths):
            axes.set_title(f"the {len(rows):,} nearest {'xyz'[axis]} = {middle:.3g}", fontsize=9)
        return np.asarray(rows)


def _travel(path: Array) -> Array:
    return np.asarray((np.nanmax(path, 0) - np.nanmin(path, 0))[:_TIME])


def _draw_box(axes: Any, box: Box, seen: list[int]) -> None:
    (left, bottom) = np.take(box.min, seen)
    (width, height) = np.subtract(box.max, box.min)[seen]
    style = "--" if box.periodic else "-"
    axes.add_patch(Rectangle((left, bottom), width, height, fill=False, edgecolor=SOLID, linestyle=style))


def _draw_plane(axes: Any, plane: Plane, seen: list[int], centre: Array, reach: float) -> None:
    """Edge on, with its solid side shaded. At a slant, only its line at the view's middle depth."""
    normal = np.divide(plane.normal, np.linalg.norm(plane.normal))
    flat = normal[seen]
    if (length := np.hypot(*flat)) < _EDGE_ON:
        return
    out = flat / length
    height = np.clip(normal @ (centre - plane.point) / length, -reach, reach)
    foot = centre[seen] - height * out
    along = reach * np.array([-out[1], out[0]])
    edge = np.array([foot - along, foot + along])
    if abs(normal[3 - sum(seen)]) < _EDGE_ON:
        axes.add_patch(Polygon([*edge, *(edge[::-1] - 2 * reach * out)], color="#e4e5e7", zorder=0))
        axes.plot(*edge.T, color=SOLID, linewidth=1.2, zorder=0.5)
    else:
        axes.plot(*edge.T, color=_PLAIN, linewidth=0.8, linestyle="-.", zorder=0.5)
