"""An audit's picture: a plan of the map with the findings numbered, and a close view of the first few."""

import math
import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from verimove.arguments import Array
from verimove.io import StrPath
from verimove.movement import state_bits
from verimove.tasks.audit import Audit, Finding
from verimove.view.quake.map_layers import HEADROOM, map_layers
from verimove.view.quake.players import TRACK_FIELDS, elapsed_seconds, player_track
from verimove.view.quake.reach_map import tile_layer
from verimove.view.render import figures
from verimove.view.render.animation import Layer, Track, Viewpoint
from verimove.view.render.figures import Legend, draw_markers, printable, rgb
from verimove.view.render.palette import PLAYER_COLOUR
from verimove.view.render.picture import draw_last_box, draw_layers, draw_path, occluded
from verimove.view.render.rasteriser import Camera, rasterise, render

MAX_NUMBERED = 20
MAX_CLOSE_VIEWS = 6
# The layout, in pixels.
_WIDTH = 1380
_PLAN_HEIGHT = 760
_PLAN_MARGINS = 84, 48  # for the ticks, at the left and below
_CLOSE_HEIGHT = 340
_COLUMNS = 3
_CAPTION_HEIGHT = 56
_BAND_HEIGHT = 44  # of the title, and of the legend
_LEGEND_WIDTH = 240  # in characters, as if every entry were as long as the longest
_GAP = 8
_CHARACTER_WIDTH = 7.2
_LABEL_SPACING = 24
_SMALL_VIEW = 96, 72  # from which the best direction is chosen
_DPI = 100
# In the map's units.
_TILE = np.array([32, 32])
_PLAN_MARGIN = 128
_VIEW_MARGIN = 112
_PATH_RADIUS = 224  # around a finding, of the part of its path that is shown
_CROP_MARGIN = 384
_YAWS = np.radians(np.arange(20, 380, 90))
_PITCHES = np.radians([35, 60, 78])
_EXPLORED = "explored", (176, 208, 190)
_AREA = (240, 45, 85)
_LEDGE = (120, 50, 220)
_CLIP = "player clip"
_CLIP_OPACITY = 0.25
_HIDDEN_OPACITY = 0.4
_NUMBER_STYLE: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9, "weight": "bold", "zorder": 7}


def write_audit_picture(
    audit: Audit[Finding], title: str, captions: list[str], chosen: int | None, path: StrPath
) -> None:
    """Draw an audit, whose findings have these captions. One that is `chosen` is drawn alone, and large."""
    numbers = list(range(len(audit.findings))) if chosen is None else [chosen]
    close = numbers[:MAX_CLOSE_VIEWS]
    columns = min(len(close), _COLUMNS) or 1
    view_width = _WIDTH // columns
    view_height = _CLOSE_HEIGHT * (2 if columns == 1 else 1)
    row_height = view_height + _CAPTION_HEIGHT
    height = 2 * _BAND_HEIGHT + 2 * _GAP + _PLAN_HEIGHT + math.ceil(len(close) / columns) * row_height
    figure = Figure(figsize=(_WIDTH / _DPI, height / _DPI), dpi=_DPI)

    def add_axes(left: int, top: int, width: int, tall: int) -> Any:
        return figure.add_axes((left / _WIDTH, 1 - (top + tall) / height, width / _WIDTH, tall / height))

    layers = map_layers(audit.world)
    size = _WIDTH - _PLAN_MARGINS[0] - 3 * _GAP, _PLAN_HEIGHT - _PLAN_MARGINS[1]
    legend = _draw_plan(add_axes(_PLAN_MARGINS[0], _BAND_HEIGHT, *size), size, layers, audit, numbers)
    size = view_width - 2 * _GAP, view_height
    for place, number in enumerate(close):
        row, column = divmod(place, columns)
        top = _BAND_HEIGHT + _PLAN_HEIGHT + row * row_height + _CAPTION_HEIGHT
        axes = add_axes(column * view_width + _GAP, top, *size)
        legend += _draw_close_view(axes, size, layers, audit.findings[number])
        lines = textwrap.wrap(
            f"{number + 1}. {captions[number]}", int(size[0] / _CHARACTER_WIDTH), max_lines=2
        )
        caption = "\n".join([*lines, audit.findings[number].setviewpos])
        axes.set_title(caption, loc="left", fontsize=9.5, pad=3, parse_math=False)
    figures.draw_legend(figure, list(dict(legend).items()), _LEGEND_WIDTH)
    figure.suptitle(printable(title, 120), y=1 - _BAND_HEIGHT / 2 / height, va="center", parse_math=False)
    figures.save_figure(figure, path)


def _marks(finding: Finding) -> list[Layer]:
    """The tiles that stand for a finding."""
    colours = _AREA, _LEDGE
    areas = finding._areas().items()
    return [
        tile_layer(name, colour, points, _TILE)
        for (name, points), colour in zip(areas, colours, strict=False)
    ]


def _draw_plan(
    axes: Any, size: tuple[int, int], layers: list[Layer], audit: Audit[Finding], numbers: list[int]
) -> Legend:
    """The map from straight above. A finding shows faintly through a floor that is over it."""
    findings = [audit.findings[each] for each in numbers]
    points = np.vstack([audit.places, *(each.area for each in findings)])
    points = points if len(points) else audit.world.model_bounds[0]
    view = Viewpoint.of(points, _PLAN_MARGIN, HEADROOM)
    along_axis = view.yaw // (np.pi / 2) * np.pi / 2  # so that a map that is long in y lies on its side
    view = replace(view, yaw=along_axis, pitch=np.pi / 2)
    camera = Camera(view, np.array([view.low, view.high]), *size)
    explored = replace(tile_layer(*_EXPLORED, audit.places, _TILE), opacity=0.5)
    depths, legend = draw_layers(axes, [*layers, explored], camera)
    marks = [_marks(each) for each in findings]
    for alike in zip(*marks, strict=True):
        triangles = camera.project(np.vstack([each.vertices for each in alike]))
        nearest, own_depths = rasterise(triangles, *size)
        opacity = (nearest >= 0) * np.where(own_depths <= depths + 1, 1, _HIDDEN_OPACITY)
        image = np.dstack([np.full((*opacity.shape, 3), rgb(alike[0].colour)), opacity])
        axes.imshow(image, extent=(0, camera.width, camera.height, 0), interpolation="nearest")
        legend.append((alike[0].name, Patch(color=rgb(alike[0].colour))))
    _draw_numbers(axes, camera, {each + 1: audit.findings[each].position for each in numbers[:MAX_NUMBERED]})
    _draw_coordinates(axes, camera)
    return legend


def _draw_numbers(axes: Any, camera: Camera, positions: dict[int, Array]) -> None:
    """Put each number beside its position, on a spiral out to where no other number or position is."""
    turns = np.arange(200)
    spiral = (_LABEL_SPACING + turns)[:, None] * np.column_stack([np.cos(turns - 1), np.sin(turns - 1)])
    spots = {number: camera.project(each)[:2] for number, each in positions.items()}
    taken = list(spots.values())
    for number, spot in spots.items():
        options = (spot + spiral).clip(_GAP, (camera.width - _GAP, camera.height - _GAP))
        room = np.linalg.norm(options[:, None] - np.array(taken), axis=2).min(1)
        taken.append(options[np.minimum(room, _LABEL_SPACING - 1).argmax()])
        axes.plot(*np.column_stack([spot, taken[-1]]), color="black", linewidth=1, zorder=6)
        draw_markers(axes, spot[None], markersize=5, zorder=6)
        axes.text(
            *taken[-1], number, bbox={"boxstyle": "circle,pad=0.2", "facecolor": "white"}, **_NUMBER_STYLE
        )


def _draw_coordinates(axes: Any, camera: Camera) -> None:
    """Give a plan, which is drawn in pixels, ticks in the map's units."""
    axes.set_axis_on()
    zero = camera.project(np.zeros(3))
    units = (camera.project(np.eye(3)[:2]) - zero)[:, :2].T  # the pixels that a unit of x, and of y, moves by
    for axis, at, steps, pixels in zip(
        (axes.xaxis, axes.yaxis), zero, units, (camera.width, camera.height), strict=False
    ):
        along = abs(steps).argmax()
        low, high = sorted([-at / steps[along], (pixels - at) / steps[along]])
        values = [each for each in MaxNLocator(10).tick_values(low, high) if low <= each <= high]
        axis.set_ticks([at + steps[along] * each for each in values], [f"{each:.0f}" for each in values])
        axis.set_label_text("xy"[along])


def _draw_close_view(axes: Any, size: tuple[int, int], layers: list[Layer], finding: Finding) -> Legend:
    track = _track_near(finding)
    points = np.vstack([track.positions, finding.position])
    view = Viewpoint.of(points, _VIEW_MARGIN, HEADROOM)
    shown = [_cropped(each, view) for each in layers]
    shown = [
        replace(each, visible=True, opacity=_CLIP_OPACITY) if each.name == _CLIP else each for each in shown
    ]
    shown += _marks(finding)
    framed = (points[:, None] + _VIEW_MARGIN * np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3)
    views = [replace(view, yaw=yaw, pitch=pitch) for pitch in _PITCHES for yaw in _YAWS]
    camera = Camera(max(views, key=lambda each: _merit(each, shown, framed, track, finding)), framed, *size)
    depths, legend = draw_layers(axes, shown, camera)
    draw_path(axes, camera, depths, track, np.tile(rgb(PLAYER_COLOUR), (len(track.speeds), 1)), 2.2)
    draw_last_box(axes, camera, replace(track, colour=PLAYER_COLOUR))
    spot = draw_markers(axes, camera.project(finding.position[None]), markersize=8, zorder=5)
    return [*legend, ("path", Line2D([], [], color=rgb(PLAYER_COLOUR))), ("setviewpos", spot)]


def _track_near(finding: Finding) -> Track:
    """The last stretch of the finding's first run that stays near its two ends."""
    states = np.append(finding.start[:1], finding.replay()[0])
    origins = states["origin"]
    across = math.dist(finding.position, finding._far_end())
    is_near = np.linalg.norm(origins - finding.position, axis=1) < across + _PATH_RADIUS
    last = np.flatnonzero(is_near).max(initial=0)
    first = np.flatnonzero(~is_near[:last]).max(initial=-1) + 1
    teleports = np.flatnonzero(
        np.diff(states["eFlags"][: last + 1] & state_bits(finding.model._game).teleport)
    )
    first = max(first, teleports.max(initial=-1) + 1)
    states = states[first : last + 1] if last > first else states[[last, last]]
    fields = {name: states[name] for name in TRACK_FIELDS}
    return player_track("path", finding.world, fields, {}, elapsed_seconds(states["commandTime"]))


def _cropped(layer: Layer, view: Viewpoint) -> Layer:
    """A layer's triangles that come near what is viewed. The rest would only stand in the way."""
    low, high = layer.vertices.min(1), layer.vertices.max(1)
    kept = ((low < view.high + _CROP_MARGIN) & (high > view.low - _CROP_MARGIN)).all(1)
    return replace(
        layer, vertices=layer.vertices[kept], colours=layer.primitive_colours()[kept], edge_flags=None
    )


def _merit(view: Viewpoint, layers: list[Layer], framed: Array, track: Track, finding: Finding) -> float:
    """How well a path shows from a viewpoint: not hidden, least of all at its ends, and not end on."""
    camera = Camera(view, framed, *_SMALL_VIEW)
    _, depths, _ = render([each for each in layers if each.opacity == 1], camera)
    points = camera.project(track.positions)
    extent = np.linalg.norm(np.ptp(points[:, :2], axis=0)) / camera.zoom + _VIEW_MARGIN
    ends = camera.project(np.array([finding.position, finding.position, finding._far_end()]))
    hidden_ends = occluded(ends, depths, camera).sum()
    return float((~occluded(points, depths, camera)).mean() ** 2 * extent / (1 + 2 * hidden_ends))
