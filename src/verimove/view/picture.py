"""One take of a stage as a picture: the map with the paths, and under it their speeds and keys."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from verimove.arguments import Array
from verimove.io import StrPath
from verimove.view import faces, graphs, still
from verimove.view.figures import draw_key, rgb, save, shown
from verimove.view.stage import (
    BALLS,
    PLAYER,
    RAMP,
    SECTION,
    WHITE,
    Stage,
    Take,
    Track,
    ramp,
)

# pixels
_WIDTH = 1200
_MAP_HEIGHT = 680
_GRAPH_HEIGHT = 210
_TITLE_HEIGHT = 40
_KEY_HEIGHT = 40
_DPI = 100
_MOST_SEGMENTS = 6000
_HAIR = 4.0  # in a map's units: what is less than this behind the scenery is not hidden by it
_WIDTHS = [(), (2.4,), (4.0, 1.6)]  # the first of two is the wider, so that both show where they are the same
_STEP = 24  # a shadow breaks at a greater drop
_DOT: dict[str, Any] = {"linestyle": "", "markeredgecolor": "black", "zorder": 5}
_START = _DOT | {"marker": "o", "markersize": 8, "color": "white"}
_PARTING = _DOT | {"marker": "*", "markersize": 15, "color": "yellow", "zorder": 6}
_NOTE = {"facecolor": "white", "alpha": 0.9}
_COLOURS = LinearSegmentedColormap.from_list("speed", RAMP / 255)


def write(stage: Stage, path: StrPath) -> None:
    take = stage.takes[stage.first]
    tracks = [stage.tracks[number] for number in take.tracks[: 1 if take.parting is None else 2]]
    graph = bool(tracks and tracks[0].keys)
    below = _KEY_HEIGHT + _GRAPH_HEIGHT * graph
    height = below + _MAP_HEIGHT + _TITLE_HEIGHT
    figure = Figure(figsize=(_WIDTH / _DPI, height / _DPI), dpi=_DPI)
    axes = figure.add_axes((0, below / height, 1, _MAP_HEIGHT / height))
    draw_key(figure, _draw_map(axes, stage, take, tracks))
    if stage.scale and not (tracks and tracks[0].colour):
        _draw_scale(figure, axes, *stage.scale)
    if graph:
        grid = figure.add_gridspec(
            left=0.07, right=0.98, bottom=(_KEY_HEIGHT + 26) / height, top=(below - 12) / height
        )
        graphs.draw(grid[0], figure, take, tracks, _thinned(len(take.times)))
    title = stage.title + f", {take.name}" * (len(stage.takes) > 1)
    figure.suptitle(shown(title, 100), y=1 - _TITLE_HEIGHT / 2 / height, va="center", parse_math=False)
    save(figure, path)


def _draw_map(axes: Any, stage: Stage, take: Take, tracks: list[Track]) -> list[tuple[str, Any]]:
    """Returns the entries of the key."""
    camera = still.Camera(take.sight, _subject(stage, take, tracks), _WIDTH, _MAP_HEIGHT)
    depths, keys = _draw_scenery(axes, stage, camera)
    for track, width in zip(tracks, _WIDTHS[len(tracks)], strict=True):
        _draw_path(axes, camera, depths, track, _paint(stage, track), width)
        keys += [(track.name, Line2D([], [], color=rgb(track.colour)))] if track.colour else []
    if tracks:
        there = tracks[0].places[~np.isnan(tracks[0].places[:, 0])]
        keys.append(("start", axes.plot(*camera(there[:1])[:, :2].T, **_START)[0]))
    if take.parting is not None:
        (star,) = axes.plot(*camera(tracks[0].places[take.parting])[:2], **_PARTING)
        keys.append(("where they part", star))
    if take.notes:
        notes = "\n".join(shown(each, 100) for each in [*take.notes, *take.captions.values()])
        axes.text(14, 14, notes, va="top", bbox=_NOTE, parse_math=False, zorder=7)
    return keys


def _draw_scenery(axes: Any, stage: Stage, camera: still.Camera) -> tuple[Array, list[tuple[str, Any]]]:
    """Returns the depths of what is solid, and the entries of the key."""
    image, depths, seen = still.image(stage.layers, camera)
    axes.imshow(image, extent=(0, _WIDTH, _MAP_HEIGHT, 0), interpolation="nearest")
    axes.set(autoscale_on=False)
    axes.set_axis_off()
    keys: list[tuple[str, Any]] = [
        (each.name, Patch(color=rgb(each.colour))) for each in seen if each.scenery
    ]
    for layer in (each for each in seen if each.opacity == 1):
        axes.add_collection(
            LineCollection(list(still.section(layer, camera)), colors=rgb(SECTION), linewidths=1)
        )
    for layer in stage.layers:
        if layer.corners.shape[1] == BALLS and layer.ranges is None and len(layer.corners):
            (dots,) = axes.plot(
                *camera(layer.corners[:, 0])[:, :2].T, **_START | {"color": rgb(layer.colour)}
            )
            keys.append((layer.name, dots))
    return depths, keys


def _subject(stage: Stage, take: Take, tracks: list[Track]) -> Array:
    """The points that must be in view."""
    low = take.sight.low
    high = take.sight.high
    if tracks:
        points = np.vstack([each.places for each in tracks])
    else:
        points = np.vstack([each.corners.reshape(-1, 3) for each in stage.layers if each.opacity == 1])
    points = points[((points >= low) & (points <= high)).all(1) & (points[:, 2] <= take.sight.cut)]
    if not len(points):
        return faces.box_edges(low, high).reshape(-1, 3)
    margin = (points.min(0) - low).min() * np.vstack([np.eye(3), -np.eye(3)])
    return np.asarray((points[:, None] + margin).reshape(-1, 3))


def _paint(stage: Stage, track: Track) -> Array:
    """A colour for each frame."""
    if track.colour or not stage.scale:
        return np.tile(rgb(track.colour or WHITE), (len(track.speeds), 1))
    return ramp(np.nan_to_num(track.speeds / stage.scale.top)) / 255


def _thinned(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, _MOST_SEGMENTS).astype(int))


def _draw_path(
    axes: Any, camera: still.Camera, depths: Array, track: Track, paint: Array, width: float
) -> None:
    """Thin where the scenery hides it. Its shadow lies on the floors, and its box stands where it ends."""
    frames = _thinned(len(track.places))
    places = track.places[frames]
    paint = paint[frames[1:]]
    whole = np.diff(track.jumps.cumsum()[frames]) == 0

    def add(points: Array, chosen: Array, colours: Array, **style: Any) -> None:
        segments = np.stack([points[:-1, :2], points[1:, :2]], 1)
        chosen = chosen & whole & ~np.isnan(segments).any((1, 2))
        axes.add_collection(LineCollection(list(segments[chosen]), colors=colours[chosen], **style))

    if track.floors is not None:
        below = camera(np.column_stack([places[:, :2], track.floors[frames]]))
        level = abs(np.diff(track.floors[frames])) <= _STEP
        add(below, level & ~_hidden(below, depths, camera), 0.3 * paint, linewidths=1.6, alpha=0.35)
    points = camera(places)
    hidden = _hidden(points, depths, camera)
    add(points, hidden, paint, linewidths=0.5 * width, capstyle="round")
    add(points, ~hidden, 0 * paint, linewidths=width + 1.2, capstyle="round")
    add(points, ~hidden, paint, linewidths=width, capstyle="round")
    if track.boxes is not None and not np.isnan(places[-1] + track.boxes[-1]).any():
        sides = faces.box_faces(*places[-1] + track.boxes[-1])
        box = replace(faces.lit("", track.colour or PLAYER, sides, np.zeros(len(sides))), scenery=False)
        triangles, colours = still.facing(box, camera)
        style: dict[str, Any] = {
            "facecolors": colours / 255,
            "edgecolors": colours / 255,
            "linewidths": 0 if track.colour else 0.3,
            "alpha": 0.45 if track.colour else 1,
            "zorder": 4,
        }
        axes.add_collection(PolyCollection(list(triangles[..., :2]), **style))


def _hidden(points: Array, depths: Array, camera: still.Camera) -> Array:
    """For each segment of a line."""
    column, row = np.nan_to_num(points[1:, :2]).clip(0, (_WIDTH - 1, _MAP_HEIGHT - 1)).astype(int).T
    return np.asarray(points[1:, 2] > depths[row, column] + _HAIR * camera.zoom)


def _draw_scale(figure: Figure, axes: Any, label: str, top: float) -> None:
    axes.fill_between(
        [_WIDTH - 270, _WIDTH], _MAP_HEIGHT - 70, _MAP_HEIGHT, color="white", linewidth=0, zorder=4.5
    )
    place = axes.inset_axes((_WIDTH - 250, _MAP_HEIGHT - 40, 225, 12), transform=axes.transData, zorder=8)
    figure.colorbar(ScalarMappable(Normalize(0, top), _COLOURS), place, orientation="horizontal")
    place.set_title(label, fontsize=10)
