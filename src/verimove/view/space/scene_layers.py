"""A sampled run of a scene as an animation.

A scene may have any size and any direction of gravity. It is shown scaled to a standard size, and rotated so
that things fall down. Those are called display coordinates here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons, units
from verimove.scene import Facets
from verimove.space import Space
from verimove.view.render import mesh
from verimove.view.render.animation import Animation, Clip, ColourScale, Layer, Track, Viewpoint
from verimove.view.render.palette import STONE, WHITE, Colour, map_colours
from verimove.view.space.bounds import image_shifts, view_bounds
from verimove.view.space.sampling import MAX_BODIES, MAX_TETHERS, FrameSampler

# In display coordinates.
_DISPLAY_SIZE = 1000.0  # of all that is in view
_PLANE_MARGIN = 100.0  # by which planes reach past that, if there is no box
_VIEW_MARGIN = 20.0
_HEADROOM = 10.0
_REAL_TIME_LENGTHS = 2, 30  # a run whose length is between these plays at one unit of time a second
_PLAY_SECONDS = 10.0  # and any other in this long
_BODY_COLOUR = (250, 60, 110)
_FIXED_COLOUR = (150, 160, 178)  # of the box too
_SENSOR_COLOUR = (40, 220, 110)
_SENSOR_OPACITY = 0.35
_PLANE_COLOUR = (176, 184, 198)
_CYLINDER_SIDES = 12
_SQUARE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])


class _Transform(NamedTuple):
    """From the scene's coordinates to display coordinates."""

    centre: Array
    rotation: Array
    scale: float

    def apply(self, points: Array) -> Array:
        return np.asarray((points - self.centre) @ (self.rotation * self.scale))


def animate_scene(sampler: FrameSampler, title: str, notices: list[str]) -> Animation:
    """The run that a sampler has watched, with a clip for each body unless they are a crowd."""
    space = sampler.space
    times = np.array(sampler.times)
    positions, velocities = np.split(np.array(sampler.samples), 2, axis=2)
    speeds = np.linalg.norm(velocities, axis=2)
    top_speed = float(np.quantile(speeds[speeds > 0], 0.99)) if speeds.any() else 1.0
    radii = space.radii[sampler.rows]
    low, high = view_bounds(space, np.vstack([*(positions - radii[:, None]), *(positions + radii[:, None])]))
    scale = _DISPLAY_SIZE / ((high - low).max() or 1.0)
    transform = _Transform((low + high) / 2, _upright_rotation(np.array(space.gravity)), scale)
    centres = transform.apply(positions)
    margin = 0 if space.box else _PLANE_MARGIN / scale
    layers = list(_static_layers(space, transform, low - margin, high + margin))
    layers += _body_layers(sampler, centres, radii * scale, map_colours(speeds / top_speed))
    layers += _tether_layers(sampler, positions, transform)
    viewpoint = Viewpoint.of(transform.apply(np.array([low, high])), _VIEW_MARGIN, _HEADROOM).lowered()
    top = float((centres[..., 2] + radii * scale).max(initial=-_DISPLAY_SIZE))
    if _has_roof(layers, top):
        viewpoint = replace(viewpoint, cut_height=top + _HEADROOM)
    # A crowd has no frames at events, so its paths would lack their corners.
    tracks = [] if sampler.is_crowd else _body_tracks(sampler, speeds, centres)
    whole = Clip("all", viewpoint, times, captions=sampler.captions, time_format="time {}")
    clips = [replace(whole, name=each.name, tracks=[each]) for each in tracks] or [whole]
    shortest, longest = _REAL_TIME_LENGTHS
    length = float(times[-1] - times[0])
    rate = 1.0 if shortest <= length <= longest else length / _PLAY_SECONDS
    notices = [*notices, *_limit_notices(space)]
    speed_scale = ColourScale("speed", top_speed)
    return Animation(title, layers, clips, speed_scale, rate, _DISPLAY_SIZE / 3, notices)


def _limit_notices(space: Space) -> Iterator[str]:
    if len(space.ids) > MAX_BODIES:
        yield f"only {MAX_BODIES:,} of the {len(space.ids):,} bodies are shown"
    if len(space.tethers) > MAX_TETHERS:
        yield f"only {MAX_TETHERS:,} of the {len(space.tethers):,} tethers are shown"


def _upright_rotation(gravity: Array) -> Array:
    """A rotation that turns the main axis of gravity to -z."""
    axis = int(abs(gravity).argmax()) if gravity.any() else 2
    rotation = np.roll(np.eye(3), axis + 1, 0)
    return rotation * (1, -1, -1) if gravity[axis] > 0 else rotation


def _has_roof(layers: list[Layer], top: float) -> bool:
    """Whether an obstacle has a face wholly above the `top` of the bodies' paths, as a map's roof is."""
    return any((each.vertices[..., 2].min(1) > top).any() for each in layers if each.name == "obstacle")


def _frame_ranges(frames: int, primitives_each: int) -> Array:
    """The draw ranges of a layer that has the same count of primitives in each frame."""
    return np.asarray((np.arange(frames)[:, None] + (0, 1)) * primitives_each)


def _body_layers(sampler: FrameSampler, centres: Array, radii: Array, colours: Array) -> Iterator[Layer]:
    """A layer for each kind of body. Only the free ones take the `colours` of their speeds."""

    def spheres(name: str, colour: Colour, own: Array, **fields: Any) -> Layer:
        fields |= {"radii": np.tile(radii[own], len(centres)), "cuttable": False}
        ranges = _frame_ranges(len(centres), own.sum())
        return Layer(name, colour, centres[:, own].reshape(-1, 1, 3), draw_ranges=ranges, **fields)

    sensors = sampler.space.sensors[sampler.rows]
    fixed = np.isinf(sampler.space.masses[sampler.rows]) & ~sensors
    free = ~fixed & ~sensors
    if free.any():
        yield spheres("body", _BODY_COLOUR, free, colours=colours[:, free].reshape(-1, 3))
    if fixed.any():
        yield spheres("fixed body", _FIXED_COLOUR, fixed)
    if sensors.any():
        yield spheres("sensor", _SENSOR_COLOUR, sensors, opacity=_SENSOR_OPACITY)


def _tether_layers(sampler: FrameSampler, positions: Array, transform: _Transform) -> Iterator[Layer]:
    """One layer, if there are any tethers whose two bodies are both shown."""
    space = sampler.space
    columns = {body: column for column, body in enumerate(space.ids[sampler.rows].tolist())}
    pairs = [[columns.get(space.id(name), -1) for name in each.between] for each in space.tethers]
    pairs = [pair for pair in pairs if min(pair) >= 0][:MAX_TETHERS]
    if pairs:
        ends = positions[:, pairs]
        ends[:, :, 1] -= image_shifts(ends[:, :, 1] - ends[:, :, 0], space.box)
        lines = transform.apply(ends).reshape(-1, 2, 3)
        yield Layer("tether", WHITE, lines, cuttable=False, draw_ranges=_frame_ranges(len(ends), len(pairs)))


def _body_tracks(sampler: FrameSampler, speeds: Array, centres: Array) -> Iterator[Track]:
    """A track for each body. Those that go farthest come first."""
    positions, velocities = np.split(np.array(sampler.samples), 2, axis=2)
    moves = np.diff(positions, axis=0, prepend=positions[:1])
    wraps = np.asarray(image_shifts(moves, sampler.space.box).any(2))
    names = sampler.space.names
    for row in np.argsort(-np.ptp(positions, axis=0).sum(1), kind="stable"):
        readouts = {"speed": speeds[:, row], "position": positions[:, row], "velocity": velocities[:, row]}
        yield Track(names[row], centres[:, row].astype(np.float32), speeds[:, row], wraps[:, row], readouts)


def _static_layers(space: Space, transform: _Transform, low: Array, high: Array) -> Iterator[Layer]:
    """The box, planes and obstacles. Planes are drawn between the scene's points `low` and `high`."""
    if space.box:
        edges = mesh.box_edges(np.array(space.box.min), np.array(space.box.max))
        yield Layer("box", _FIXED_COLOUR, transform.apply(edges))
    if space.planes:
        triangles, edge_flags, _ = mesh.triangulate(_plane_polygons(space, low, high))
        yield mesh.shaded_layer("plane", _PLANE_COLOUR, transform.apply(triangles), edge_flags)
    if len(space.facets):
        yield from _obstacle_layers(space.facets, transform)


def _tangents(directions: Array) -> Array:
    """For each direction, two unit vectors that make a right-handed frame with it."""
    first = units(np.cross(directions, np.eye(3)[abs(directions).argmin(1)]))
    return np.stack([first, np.cross(directions, first)], 1)


def _plane_polygons(space: Space, low: Array, high: Array) -> Polygons:
    """A large square on each plane, clipped to the box and to the front of every other plane."""
    normals = units(np.array([each.normal for each in space.planes], float))
    dists = (normals * [each.point for each in space.planes]).sum(1)
    middle = (low + high) / 2
    size = float(np.linalg.norm(high - low))
    centres = middle + (dists - normals @ middle)[:, None] * normals
    corners = centres[:, None] + size * _SQUARE @ _tangents(normals)
    polygons = Polygons(np.arange(len(normals)).repeat(len(_SQUARE)), corners.reshape(-1, 3))
    for normal, dist in zip([*np.eye(3), *-np.eye(3), *-normals], [*high, *-low, *-dists], strict=True):
        polygons = mesh.clip_by_plane(polygons, normal, dist, 1e-9 * size)
    return polygons


def _obstacle_layers(facets: Facets, transform: _Transform) -> Iterator[Layer]:
    """A facet of one or two vertices is a capsule, which is drawn as a cylinder and two spheres."""
    sizes = np.diff(facets.starts)
    vertices = transform.apply(facets.vertices)
    polygons = Polygons(np.arange(len(facets)).repeat(sizes), vertices)
    triangles, edge_flags, facet_of = mesh.triangulate(polygons)
    two_sided = facets.solid[facet_of] < 0
    capsules = np.flatnonzero(sizes <= 2)
    ends = vertices[np.column_stack([facets.starts[capsules], facets.starts[capsules + 1] - 1])]
    radii = facets.radius[capsules] * transform.scale
    added = np.concatenate([triangles[two_sided, ::-1], _cylinders(ends, radii)])
    edge_flags = np.concatenate([np.where(two_sided, 0, edge_flags), np.zeros(len(added), int)])
    yield mesh.shaded_layer("obstacle", STONE, np.concatenate([triangles, added]), edge_flags)
    yield Layer("obstacle", STONE, ends.reshape(-1, 1, 3), radii=radii.repeat(2))
    yield Layer("obstacle", STONE, ends)  # its axis as a line, since it may be thinner than a pixel


def _cylinders(ends: Array, radii: Array) -> Array:
    has_length = (ends[:, 0] != ends[:, 1]).any(1)
    ends = ends[has_length]
    angles = np.linspace(0, 2 * np.pi, _CYLINDER_SIDES + 1)
    rims = np.column_stack([np.cos(angles), np.sin(angles)]) @ _tangents(units(ends[:, 1] - ends[:, 0]))
    near, far = (ends[:, end, None] + radii[has_length, None, None] * rims for end in (0, 1))
    corners = [near[:, :-1], near[:, 1:], far[:, 1:], near[:, :-1], far[:, 1:], far[:, :-1]]
    return np.stack(corners, 2).reshape(-1, 3, 3)
