"""Sampling a run for display as it goes: on a schedule, and at events, where paths have their corners."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from verimove.arguments import Array
from verimove.view.space.bounds import fractional_coordinates, wrap_polyline

if TYPE_CHECKING:
    from verimove.space import Event, Space

CROWD = 100  # a scene of more bodies is a crowd, in which few or no paths are drawn
MAX_TETHERS = 2000
# The limits of a page.
MAX_BODIES = 10_000
_MAX_EVENT_FRAMES = 2000
_MAX_EVEN_FRAMES = 600
_MAX_SPHERES = 400_000  # in all the evenly spaced frames together
# The limits of a picture.
_CROWD_PATHS = 5
_MAX_PATH_EVENTS = 20_000
_MAX_CROWD_PATH_EVENTS = 500
_MAX_WRAPS = 2000  # crossings of a periodic box
_SAMPLE_RATE = 400  # samples for each time that the run's age grows by a factor of e
_CROWD_SAMPLE_RATE = 30
_EARLY_SHARE = 0.01  # of the run; until that age, samples are evenly spaced


class RunSampler(ABC):
    """Samples some bodies at events and on a schedule. It is called as `begin`, and then `sample` when due.

    `times` and `samples` have a row for each sample. A subclass chooses the bodies and values. Its
    `sample` takes a scheduled sample, and returns the time when the next is due.
    """

    def begin(self, space: "Space", end: float) -> None:
        """Prepare for a run from the space's time to `end`."""
        self.space = space
        self.is_crowd = len(space.ids) > CROWD
        self.times: list[float] = []
        self.samples: list[Array] = []
        self._start = space.time
        self._end = end

    def stop_listening(self) -> None:
        """Take no more samples at events."""
        self.space.off(self._on_event)

    def _listen(self, max_events: int, bodies: list[int] | None = None) -> None:
        self._events_left = max_events
        self.space.on(self._on_event, bodies=bodies)

    def _on_event(self, event: "Event") -> None:
        self._add_sample()
        self._note_event(event)
        self._events_left -= 1
        if not self._events_left:
            self.stop_listening()

    def _add_sample(self) -> None:
        self.times.append(self.space.time)
        self.samples.append(self._read_bodies())

    @abstractmethod
    def _read_bodies(self) -> Array:
        """A row for each chosen body, as it is now."""

    @abstractmethod
    def _note_event(self, event: "Event") -> None:
        """Keep what is shown of the event at which the latest sample was taken."""


class FrameSampler(RunSampler):
    """The frames of a page: at even times and, unless the bodies are a crowd, at each event.

    A sample has the position and velocity of the bodies in the space's `rows`, so no body may come or go.
    `captions` describe the events, by their frames.
    """

    def begin(self, space: "Space", end: float) -> None:
        """Choose the bodies, at random if there are too many."""
        super().begin(space, end)
        self.rows = np.sort(np.random.default_rng(0).permutation(len(space.ids))[:MAX_BODIES])
        self.captions: dict[int, str] = {}
        self._intervals = min(_MAX_EVEN_FRAMES, _MAX_SPHERES // max(len(self.rows), 1))
        self._intervals_done = 0
        if not self.is_crowd:
            self._listen(_MAX_EVENT_FRAMES)

    def sample(self, space: "Space") -> float:
        """Take a frame, unless an event has just made one."""
        if self.times[-1:] != [space.time]:
            self._add_sample()
        self._intervals_done += 1
        share = self._intervals_done / self._intervals
        return self._start + share * (self._end - self._start) if share < 1 else self._end

    def _read_bodies(self) -> Array:
        return np.asarray(np.hstack([self.space.positions, self.space.velocities])[self.rows])

    def _note_event(self, event: "Event") -> None:
        frame = len(self.times) - 1
        names = event.a if event.b is None else f"{event.a} and {event.b}"
        self.captions[frame] = f"Last event: {event.kind} of {names}, at time {event.time:.7g}."
        if self._events_left == 1:
            self.captions[frame + 1] = "Later events have no frames of their own, so paths cut corners."


class PathSampler(RunSampler):
    """The paths of a picture, and the totals of the run against time. In a crowd it follows the fastest few.

    `ids`, `names` and `fixed` are of the followed bodies. A sample has their unwrapped positions, or NaN for
    one that has been removed. `event_points` has the points of their events, by kind.
    """

    def begin(self, space: "Space", end: float) -> None:
        """Choose the bodies to follow."""
        super().begin(space, end)
        fastest = np.argsort(-np.linalg.norm(space.velocities, axis=1), kind="stable")
        rows = np.sort(fastest[:_CROWD_PATHS] if self.is_crowd else fastest)
        self.ids = space.ids[rows]
        self.fixed = np.isinf(space.masses[rows])
        self.names = [space.name(each) for each in self.ids]
        self.event_points: dict[str, list[Array]] = {}
        self._totals: list[tuple[float, float, float, int]] = []
        self._listen(_MAX_CROWD_PATH_EVENTS if self.is_crowd else _MAX_PATH_EVENTS, self.ids.tolist())

    def sample(self, space: "Space") -> float:
        """Samples thin out with age, so that a run which ends far sooner than planned is still seen well."""
        self._totals.append((space.time, space.energy, space.kinetic_energy, space.collisions))
        if self._events_left:  # a path without its corners would be false, so it ends at the last event
            self._add_sample()
        age = max(space.time - self._start, _EARLY_SHARE * (self._end - self._start))
        return space.time + age / (_CROWD_SAMPLE_RATE if self.is_crowd else _SAMPLE_RATE)

    def _read_bodies(self) -> Array:
        rows = self.rows()
        positions = np.full((len(self.ids), 3), np.nan)
        positions[rows >= 0] = self.space.unwrapped_positions[rows[rows >= 0]]
        return positions

    def _note_event(self, event: "Event") -> None:
        if event.b is not None:
            self.event_points.setdefault(event.kind, []).append(event.point)
            if event.kind == "taut" and event.b in self.space:  # the point is one end, perhaps an anchor
                self.event_points[event.kind].append(self.space.body(event.b).position)

    def rows(self) -> Array:
        """Where the followed bodies now are in the space's arrays, or -1 for one that has been removed."""
        ids = self.space.ids
        rows = ids.searchsorted(self.ids)
        return np.where(ids.searchsorted(self.ids, "right") > rows, rows, -1)

    def totals(self) -> Array:
        """Four rows: time, energy, kinetic energy and collisions."""
        return np.array(self._totals).T

    def paths(self) -> tuple[list[Array], float]:
        """A wrapped line of x, y, z and time for each followed body, and the time at which they end."""
        positions = np.array(self.samples)
        box = self.space.box
        if box and box.periodic:
            images = np.floor(fractional_coordinates(positions, box))
            wraps = np.nansum(abs(np.diff(images, axis=0)), (1, 2)).cumsum()
            positions = positions[: 1 + wraps.searchsorted(_MAX_WRAPS)]
        times = self.times[: len(positions)]
        lines = [np.column_stack([line, times])[~np.isnan(line[:, 0])] for line in positions.swapaxes(0, 1)]
        return [wrap_polyline(line, box) for line in lines], times[-1]
