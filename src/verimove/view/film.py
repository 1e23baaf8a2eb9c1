"""A run of a scene, filmed as it goes: at even times and, if the bodies are few, at each event."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from verimove.arguments import Array
from verimove.view import scenery
from verimove.view.bounds import in_view
from verimove.view.stage import Layer, Scale, Sight, Stage, Take, Track, ramp
from verimove.view.trails import CROWD, MOST_TETHERS, whole_boxes

if TYPE_CHECKING:
    from verimove.space import Event, Space

MOST_BODIES = 10_000
MOST_EVENTS = 2000
# at even times; and in all those frames
_MOST_FRAMES = 600
_MOST_BALLS = 400_000
_SIZE = 1000.0  # of the action, on the stage
_SECONDS = 10.0  # of playing, unless the run lasts about as long in its own time
_BODY = (250, 60, 110)
_FIXED = (150, 160, 178)
_SENSOR = (40, 220, 110)
_TETHER = (255, 255, 255)


class Film:
    """Call `begin`, then `look` at the times that it asks for, and then `stage`. No body may come or go."""

    def begin(self, space: "Space", end: float) -> None:
        count = len(space.ids)
        self._space = space
        self._start = space.time
        self._end = end
        self._looks = 0
        self._rows = np.sort(np.random.default_rng(0).permutation(count)[:MOST_BODIES])
        self._steps = min(_MOST_FRAMES, _MOST_BALLS // max(len(self._rows), 1))
        self._times: list[float] = []
        self._shots: list[Array] = []
        self._events: dict[int, str] = {}
        if count <= CROWD:
            space.on(self._event)

    def look(self, space: "Space") -> float:
        if self._times[-1:] != [space.time]:
            self._shoot()
        self._looks += 1
        share = self._looks / self._steps
        return self._start + share * (self._end - self._start) if share < 1 else self._end

    def _shoot(self) -> None:
        self._times.append(self._space.time)
        self._shots.append(np.hstack([self._space.positions, self._space.velocities])[self._rows])

    def _event(self, event: "Event") -> None:
        names = event.a if event.b is None else f"{event.a} and {event.b}"
        self._events[len(self._times)] = f"Last event: {event.kind} of {names}, at time {event.time:.7g}."
        self._shoot()
        if len(self._events) == MOST_EVENTS:
            self._space.off(self._event)

    def stage(self, title: str, notices: list[str]) -> Stage:
        space = self._space
        times = np.array(self._times)
        positions, velocities = np.split(np.array(self._shots), 2, axis=2)
        speeds = np.linalg.norm(velocities, axis=2)
        radii = space.radii[self._rows]
        reach = radii[:, None]
        low, high = in_view(space, np.vstack([*(positions - reach), *(positions + reach)]))
        scale = _SIZE / ((high - low).max() or 1.0)
        turn = _upright(np.array(space.gravity)) * scale

        def placed(points: Array) -> Array:
            return np.asarray((points - (low + high) / 2) @ turn)

        top = float(np.quantile(speeds[speeds > 0], 0.99)) if speeds.any() else 1.0
        places = placed(positions)
        margin = 0 if space.box else 0.1 * _SIZE / scale
        layers = [
            *scenery.layers(space, placed, scale, low - margin, high + margin),
            *self._bodies(places, radii * scale, ramp(speeds / top)),
            *self._tethers(positions, placed),
        ]
        tracks = list(self._tracks(positions, velocities, speeds, places))
        sight = Sight.of(placed(np.array([low, high])), 0.02 * _SIZE, 0.01 * _SIZE).face_on()
        sight = _unroofed(sight, layers, float((places[..., 2] + radii * scale).max(initial=-_SIZE)))
        length = float(times[-1] - times[0])
        pace = 1.0 if _SECONDS / 5 <= length <= _SECONDS * 3 else length / _SECONDS
        takes = self._takes(tracks, sight)
        notices = notices + self._left_out()
        return Stage(title, layers, takes, tracks, Scale("speed", top), pace, _SIZE / 3, notices)

    def _takes(self, tracks: list[Track], sight: Sight) -> list[Take]:
        captions = dict(self._events)
        times = np.array(self._times)
        if len(captions) == MOST_EVENTS:
            captions[max(captions) + 1] = "Later events have no frames of their own, so paths cut corners."
        watched = [(each.name, [number]) for number, each in enumerate(tracks)] or [("all", [])]
        return [Take(name, sight, times, own, captions=captions, clock="time {}") for name, own in watched]

    def _left_out(self) -> list[str]:
        counts = (
            ("bodies", len(self._space.ids), MOST_BODIES),
            ("tethers", len(self._space.tethers), MOST_TETHERS),
        )
        return [
            f"only {most:,} of the {count:,} {kind} are shown" for kind, count, most in counts if count > most
        ]

    def _bodies(self, places: Array, radii: Array, colours: Array) -> Iterator[Layer]:
        sensors = self._space.sensors[self._rows]
        fixed = np.isinf(self._space.masses[self._rows]) & ~sensors
        kinds = (
            ("body", _BODY, ~fixed & ~sensors),
            ("fixed body", _FIXED, fixed),
            ("sensor", _SENSOR, sensors),
        )
        for name, colour, own in kinds:
            if own.any():
                yield Layer(
                    name,
                    colour,
                    places[:, own].reshape(-1, 1, 3),
                    colours[:, own].reshape(-1, 3) if name == "body" else None,
                    np.tile(radii[own], len(places)),
                    opacity=0.35 if name == "sensor" else 1,
                    scenery=False,
                    ranges=self._ranges(own.sum()),
                )

    def _ranges(self, count: int) -> Array:
        return np.asarray((np.arange(len(self._times))[:, None] + (0, 1)) * count)

    def _tethers(self, positions: Array, placed: scenery.Placing) -> Iterator[Layer]:
        space = self._space
        rows = {each: row for row, each in enumerate(space.ids[self._rows].tolist())}
        pairs = [[rows.get(space.id(name), -1) for name in each.between] for each in space.tethers]
        if pairs := [pair for pair in pairs if min(pair) >= 0][:MOST_TETHERS]:
            ends = positions[:, pairs]
            ends[:, :, 1] -= whole_boxes(ends[:, :, 1] - ends[:, :, 0], space.box)
            lines = placed(ends).reshape(-1, 2, 3)
            yield Layer("tether", _TETHER, lines, scenery=False, ranges=self._ranges(len(pairs)))

    def _tracks(self, positions: Array, velocities: Array, speeds: Array, places: Array) -> Iterator[Track]:
        """A crowd's paths would lack their corners. Those that go farthest come first."""
        if len(self._space.ids) > CROWD:
            return
        moves = np.diff(positions, axis=0, prepend=positions[:1])
        jumps = np.asarray(whole_boxes(moves, self._space.box).any(2))
        names = self._space.names
        for row in np.argsort(-np.ptp(positions, axis=0).sum(1), kind="stable"):
            readings = {
                "speed": speeds[:, row],
                "position": positions[:, row],
                "velocity": velocities[:, row],
            }
            yield Track(
                names[row], places[:, row].astype(np.float32), speeds[:, row], jumps[:, row], readings
            )


def _unroofed(sight: Sight, layers: list[Layer], top: float) -> Sight:
    """Cut at the `top` of the action if an obstacle has a face wholly above that, as a map's roof is."""
    roofed = any((each.corners[..., 2].min(1) > top).any() for each in layers if each.name == "obstacle")
    return sight._replace(cut=top + 0.01 * _SIZE) if roofed else sight


def _upright(gravity: Array) -> Array:
    """A rotation that makes z of the axis along which things fall."""
    axis = int(abs(gravity).argmax()) if gravity.any() else 2
    turn = np.roll(np.eye(3), axis + 1, 0)
    return turn * (1, -1, -1) if gravity[axis] > 0 else turn
