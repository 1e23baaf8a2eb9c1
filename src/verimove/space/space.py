"""The engine as its users see it."""

import inspect
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, Self

from numpy.typing import ArrayLike

from verimove import scene as scenes
from verimove.arguments import flag, integer, real
from verimove.errors import BadInput, reading
from verimove.io import StrPath
from verimove.scene import ALL_LAYERS, LARGEST, Body, BodyTable, Scene, Tether, checked_tether
from verimove.space import casts, changes, contact_state, snapshot, snapshot_file
from verimove.space.engine.records import CRUSHED
from verimove.space.events import Log
from verimove.space.handlers import Handler, Handlers
from verimove.space.index import Index
from verimove.space.readings import Readings
from verimove.space.runner import Runner
from verimove.space.state import State
from verimove.threads import serialised

KEEP = 1_000_000
_PROGRESS_SECONDS = 0.1
_MOST_COLLISIONS = 1 << 62
_OWN = {"_unmended", "_log", "_index", "_handlers", "_runner", "_lock"}


class Space(Readings):
    """A scene in motion. `keep` bounds the events that it keeps. Threads take turns to use it."""

    def __init__(self, scene: Scene, keep: int = KEEP) -> None:
        if not isinstance(scene, Scene):
            raise BadInput(
                f"a Space takes a Scene, such as verimove.scene.load gives, not {type(scene).__name__}"
            )
        self._start(State(scene, scene.obstacles, scene.facets), Log(keep))
        with reading(scene.source) if scene.source else nullcontext():
            changes.add(self._state, self._index, scene.table)
            for tether in scene.tethers:
                changes.tie(self._state, self._index, tether, running=False)

    def _start(self, state: State, log: Log) -> None:
        self._unmended = state
        self._log = log
        self._index = Index(state)
        self._handlers = Handlers()
        self._lock = threading.RLock()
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

    @serialised
    def save(self, path: StrPath) -> None:
        snapshot_file.save(snapshot.take(self._state, self._log), path)

    @serialised
    def __getstate__(self) -> snapshot.Snapshot:
        """So that `copy` and `pickle` work. The kernels' header holds addresses, which must not be copied."""
        taken = snapshot.take(self._state, self._log)
        for table in taken.tables.values():  # another thread may go on while these are pickled
            table |= {key: rows.copy() for key, rows in table.items() if rows.flags.writeable}
        taken.attributes = {key: value for key, value in vars(self).items() if key not in _OWN}
        return taken

    def __setstate__(self, taken: snapshot.Snapshot) -> None:
        self._start(*snapshot.revive(taken))
        vars(self).update(taken.attributes or {})

    @serialised
    def advance(
        self,
        duration: float | None = None,
        *,
        until: float | None = None,
        collisions: int | None = None,
        progress: Callable[[Self], object] | None = None,
    ) -> None:
        """Run for a duration, until a time, or for so many more collisions: whichever comes first."""
        if self._runner and _is_running(self._runner):
            raise BadInput("a handler may not call advance")
        if progress is not None and not callable(progress):
            raise BadInput(f"progress must be a function of the space, not {progress!r}")
        state = self._state
        now = state.e.now
        end = _end(now, duration, until)
        count = _MOST_COLLISIONS
        if collisions is not None:
            count = state.e.collisions + integer(collisions, "collisions", 0, _MOST_COLLISIONS - 1)
        elif end == math.inf:
            raise BadInput("advance needs a duration, until= or collisions=")
        runner = Runner(now, end, count)
        reported = -math.inf
        try:
            self._runner = runner
            self._handlers.take_events(state)  # any that Ctrl-C kept from being heard
            while not runner.stopped and (self._handlers.is_behind or not runner.done):
                if self._handlers.is_behind or runner.step(self._state, self._index, self._log):
                    self._handlers.call(self._unmended)
                if progress and time.monotonic() > reported + _PROGRESS_SECONDS:
                    reported = time.monotonic()
                    progress(self)
        finally:
            self._runner = None

    def stop(self) -> None:
        """From a handler: end the `advance` at this event. From another thread: end it soon."""
        if runner := self._runner:
            runner.stopped = True

    def _before_change(self) -> State:
        """A change would spoil what the loop had stopped for when Ctrl-C came, so see to that first."""
        state = self._state
        if state.e.status == CRUSHED:
            contact_state.relieve(state)
        self._handlers.take_events(state)
        return state

    @serialised
    def add(self, *bodies: Body) -> list[int]:
        """Add bodies as they are now, and return their ids. If any is refused, none is added."""
        state = self._before_change()
        if 2 * state.gone > state.slots + 64:
            state = self._repack()
        state.skip_taken_ids(len(bodies))
        table = BodyTable.of(bodies, first := state.next_id)
        changes.check_newcomers(state, table)
        changes.add(state, self._index, table)
        return list(range(first, state.next_id))

    def _repack(self) -> State:
        state, log = snapshot.revive(snapshot.take(self._state, self._log))
        index = Index(state)
        index.work = self._index.work
        self._handlers.attach(state)
        vars(self).update(_unmended=state, _log=log, _index=index)  # in one step, which Ctrl-C cannot split
        return state

    @serialised
    def remove(self, body: str | int) -> None:
        """With its parts and tethers."""
        state = self._before_change()
        changes.remove(state, self._index, state.slot(body))

    @serialised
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
        state = self._before_change()
        changes.redirect(state, self._index, state.slot(body), given)

    @serialised
    def tie(self, tether: Tether) -> None:
        changes.tie(self._before_change(), self._index, checked_tether(tether), running=True)

    @serialised
    def on(
        self, handler: Handler, kinds: Iterable[str] | None = None, bodies: Iterable[str | int] | None = None
    ) -> None:
        """Call `handler(event)` after each event of these kinds with one of these bodies or planes."""
        self._handlers.add(self._before_change(), handler, kinds, bodies)

    @serialised
    def off(self, handler: Handler) -> None:
        self._handlers.remove(self._state, handler)

    @serialised
    def clear_events(self) -> None:
        self._log.clear(self._state)

    @serialised
    def reset_accuracy(self) -> None:
        """Start `accuracy` again, from that of the pieces and steps that are under way."""
        self._state.e.accuracy = contact_state.present_accuracy(self._state)

    @serialised
    def reset_pressure(self) -> None:
        self._state.reset_pressure()

    @serialised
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
        state = self._state
        self._index.prepare()
        return casts.cast(
            state,
            flag(sensors, "sensors"),
            origin=origin,
            direction=direction,
            radius=radius,
            distance=distance,
            mask=mask,
        )


def work_done(space: Space) -> int:
    """A count of the engine's work that is the same on every machine. About 2²⁷ of it take a second."""
    return space._index.work


def _is_running(runner: Runner) -> bool:
    """Ctrl-C at the start of its `finally` leaves an `advance`'s runner behind, so ask the stack."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return any(each.f_locals.get("runner") is runner for each in frames if each.f_code.co_name == "advance")


def _end(now: float, duration: float | None, until: float | None) -> float:
    end = math.inf
    if duration is not None:
        usual = type(duration) is float and 0 <= duration < 1e9
        end = now + (duration if usual else real(duration, "duration", 0, LARGEST))
    if until is not None:
        given = until if type(until) is float else real(until, "until", None)
        if not now <= given <= LARGEST:
            raise BadInput(f"until must be from the time now, {now}, to {LARGEST:g}, not {until!r}")
        end = min(end, given)
    return end
