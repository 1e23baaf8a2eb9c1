"""The engine as its users see it."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike

from verimove import scene as scenes
from verimove.errors import BadInput, reading
from verimove.files import StrPath
from verimove.scene import ALL_LAYERS, Body, BodyTable, Scene, Tether
from verimove.scene.numbers import LARGEST, checked
from verimove.scene.scene import checked_tether
from verimove.space import casts, changes, snapshot, snapshot_file
from verimove.space.events import Handler, Handlers, Log
from verimove.space.index import Index
from verimove.space.readings import Readings
from verimove.space.runner import Runner
from verimove.space.state import State

KEEP = 1_000_000
_PROGRESS_SECONDS = 0.1
_MOST_COLLISIONS = 1 << 62


class Space(Readings):
    """A scene in motion. `keep` bounds the events that it keeps. One thread may use it at a time."""

    def __init__(self, scene: Scene, keep: int = KEEP) -> None:
        if not isinstance(scene, Scene):
            raise BadInput(
                f"a Space takes a Scene, such as verimove.scene.load gives, not {type(scene).__name__}"
            )
        self._start(State(scene, scene.obstacles, scene.facets), Log(keep))
        with reading(scene.source) if scene.source else nullcontext():
            changes.add(self._state, self._index, scene.table)
            for tether in scene.tethers:
                changes.tie(self._state, tether)

    def _start(self, state: State, log: Log) -> None:
        self._state, self._log, self._index = state, log, Index(state)
        self._handlers = Handlers()
        self._runner: Runner | None = None

    @classmethod
    def from_arrays(cls, *arrays: Any, keep: int = KEEP, **keywords: Any) -> Self:
        """With the arguments of `scene.from_arrays`: positions, velocities, radius, mass, box, periodic."""
        return cls(scenes.from_arrays(*arrays, copy=False, **keywords), keep)

    @classmethod
    def restore(cls, path: StrPath) -> Self:
        space = cls.__new__(cls)
        space._start(*snapshot_file.load(path))
        return space

    def save(self, path: StrPath) -> None:
        snapshot_file.save(self.__getstate__(), path)

    def __getstate__(self) -> snapshot.Snapshot:
        """So that `copy` and `pickle` work. The kernels' header holds addresses, which must not be copied."""
        return snapshot.take(self._state, self._log)

    def __setstate__(self, taken: snapshot.Snapshot) -> None:
        self._start(*snapshot.revive(taken))

    def advance(
        self,
        duration: float | None = None,
        *,
        until: float | None = None,
        collisions: int | None = None,
        progress: Callable[[Self], object] | None = None,
    ) -> None:
        """Run for a duration, until a time, or for so many more collisions: whichever comes first."""
        if self._runner:
            raise BadInput("a handler may not call advance")
        if progress is not None and not callable(progress):
            raise BadInput(f"progress must be a function of the space, not {progress!r}")
        end, count = self._end(duration, until), _MOST_COLLISIONS
        if collisions is not None:
            if (
                not isinstance(collisions, Real)
                or not 0 <= collisions < _MOST_COLLISIONS
                or collisions != int(collisions)
            ):
                raise BadInput(f"collisions must be a whole number, 0 or more, not {collisions!r}")
            count = self.collisions + int(collisions)
        elif end == math.inf:
            raise BadInput("advance needs a duration, until= or collisions=")
        runner = self._runner = Runner(self.time, end, count)
        reported = -math.inf
        try:
            while not runner.done:
                if runner.step(self._state, self._index, self._log):
                    self._handlers.call(self._state)
                if progress and time.monotonic() > reported + _PROGRESS_SECONDS:
                    reported = time.monotonic()
                    progress(self)
        finally:
            self._runner = None

    def _end(self, duration: float | None, until: float | None) -> float:
        end = math.inf
        if duration is not None:
            usual = type(duration) is float and 0 <= duration < 1e9
            end = self.time + (duration if usual else checked("duration", duration))
        if until is not None:
            if not (isinstance(until, Real) and self.time <= until <= LARGEST):
                raise BadInput(f"until must be from the time now, {self.time}, to {LARGEST:g}, not {until!r}")
            end = min(end, float(until))
        return end

    def stop(self) -> None:
        """From a handler: end the `advance` at this event."""
        if self._runner:
            self._runner.done = True

    def add(self, *bodies: Body) -> list[int]:
        """Add bodies as they are now, and return their ids. If any is refused, none is added."""
        if 2 * self._state.gone > self._state.slots + 64:
            self._repack()
        self._state.skip_taken_ids(len(bodies))
        table = BodyTable.of(bodies, first := self._state.next_id)
        changes.check_newcomers(self._state, table)
        changes.add(self._state, self._index, table)
        return list(range(first, self._state.next_id))

    def _repack(self) -> None:
        self._state, self._log = snapshot.revive(self.__getstate__())
        self._index = Index(self._state)
        self._handlers.attach(self._state)

    def remove(self, body: str | int) -> None:
        """With its parts and tethers."""
        changes.remove(self._state, self._index, self._state.slot(body))

    def redirect(
        self,
        body: str | int,
        *,
        velocity: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        spin: ArrayLike | None = None,
        valid_until: float | None = None,
    ) -> None:
        """Change a body's motion from now, in its parent's frame. What is not given goes on."""
        values = {
            "velocity": velocity,
            "acceleration": acceleration,
            "spin": spin,
            "valid_until": valid_until,
        }
        given = {key: value for key, value in values.items() if value is not None}
        changes.redirect(self._state, self._index, self._state.slot(body), given)

    def tie(self, tether: Tether) -> None:
        for slot in changes.tie(self._state, checked_tether(tether)):
            changes.redirect(self._state, self._index, slot, {})  # the tether holds from now, not before

    def on(
        self, handler: Handler, kinds: Iterable[str] | None = None, bodies: Iterable[str | int] | None = None
    ) -> None:
        """Call `handler(event)` after each event of these kinds with one of these bodies or planes."""
        self._handlers.add(self._state, handler, kinds, bodies)

    def off(self, handler: Handler) -> None:
        self._handlers.remove(self._state, handler)

    def clear_events(self) -> None:
        self._log.clear(self._state)

    def reset_pressure(self) -> None:
        self._state.e.virial, self._state.virial_since = 0, self.time

    def cast(
        self,
        origin: ArrayLike,
        direction: ArrayLike,
        radius: ArrayLike = 0.0,
        distance: ArrayLike = math.inf,
        mask: ArrayLike = ALL_LAYERS,
        sensors: bool = False,
    ) -> casts.Hit:
        """The first thing that a ray or a sphere meets in the scene as it stands. Arguments broadcast."""
        self._index.prepare()
        return casts.cast(
            self._state,
            sensors,
            origin=origin,
            direction=direction,
            radius=radius,
            distance=distance,
            mask=mask,
        )
