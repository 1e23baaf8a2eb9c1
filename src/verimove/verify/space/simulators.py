"""Running the engine and the oracle behind one interface. Every run is bounded, so a fault cannot hang it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import WINDOW, Oracle
from verimove.scene import Scene
from verimove.space import Space, work_done
from verimove.verify.space.budgets import unit_of

SpaceFactory = Callable[[Scene], Space]  # `Space` itself, or in a test an engine with a planted fault
# Limits for a run that should have few events. Each is enough for its simulator to see that time has stopped.
MAX_EVENTS = 2_000_000
_MAX_ORACLE_EVENTS = 20_000
_MAX_WORK = 1 << 32  # in the engine's own units, to catch a fault that loops without colliding


class Runaway(Exception):
    """A run that should have been short was not."""


class EventSummary(NamedTuple):
    """An event in the form in which the two simulators' events are compared."""

    time: float
    kind: str
    names: tuple[str, ...]  # sorted, since their order is free

    @classmethod
    def of(cls, time: float, kind: str, a: str, b: str | None) -> "EventSummary":
        """`b` is None for an expiry."""
        return cls(float(time), str(kind), (a,) if b is None else tuple(sorted((a, b))))

    @property
    def key(self) -> tuple[str, tuple[str, ...]]:
        """What happened, apart from when."""
        return self.kind, self.names

    def __str__(self) -> str:
        return f"{self.kind} of {' and '.join(map(repr, self.names))} at {self.time!r}"


class BodyStates(NamedTuple):
    """Arrays with a row for each body."""

    position: Array  # unwrapped
    velocity: Array
    spin: Array

    @classmethod
    def of(cls, simulator: Space | Oracle) -> "BodyStates":
        """Read the present state."""
        return cls(simulator.unwrapped_positions, simulator.velocities, simulator.spins)


class SimulationResult(NamedTuple):
    """The events of a run, and its final state."""

    events: list[EventSummary]
    state: BodyStates

    def times(self, kind: str, *names: str) -> list[float]:
        """The times of the events of this kind that involve all these names."""
        return [each.time for each in self.events if each.kind == kind and set(names) <= set(each.names)]


Simulator = Callable[[Scene, float], SimulationResult]  # runs a scene up to a time


def norms(vectors: Array) -> Array:
    """The length of each vector along the last axis."""
    return np.asarray(np.sqrt(np.einsum("...j,...j->...", vectors, vectors)))


def advance_bounded(space: Space, until: float, collisions: int) -> None:
    """Advance to that time or through that many collisions. Raise `Runaway` if it takes too much work."""
    spent = 0
    last = work_done(space)

    def count_work(_: Space) -> None:
        nonlocal spent, last
        before = last
        last = work_done(space)
        spent += max(last - before, 1)
        if spent > _MAX_WORK:
            raise Runaway(f"the engine has done {_MAX_WORK:,} units of work on its way to {until!r}")

    space.advance(until=until, collisions=collisions, progress=count_work)
    count_work(space)  # so that the result does not depend on when the last progress report came


def advance_to(space: Space, until: float, collisions: int = MAX_EVENTS) -> None:
    """Advance to exactly that time. Raise `Runaway` unless that takes fewer than `collisions`."""
    before = space.collisions
    advance_bounded(space, until, collisions)
    if space.collisions - before >= collisions:
        raise Runaway(f"the engine has {collisions:,} collisions by {space.time!r}, on its way to {until!r}")
    if space.time != until:
        raise Runaway(f"the engine was sent to {until!r}, and its clock reads {space.time!r}")


def space_at(make_space: SpaceFactory, scene: Scene, time: float) -> Space:
    """A new engine that has run a scene up to a time."""
    space = make_space(scene)
    advance_to(space, time)
    return space


def result_of(space: Space) -> SimulationResult:
    """The engine's events so far, and its present state."""
    events = [
        EventSummary.of(time, kind, space.name(a), None if b == -1 else space.name(b))
        for time, kind, a, b in space.events[["time", "kind", "a", "b"]].tolist()
    ]
    return SimulationResult(events, BodyStates.of(space))


def run_engine(make_space: SpaceFactory, scene: Scene, until: float) -> SimulationResult:
    """Run a scene in the engine."""
    return result_of(space_at(make_space, scene, until))


def run_oracle(
    scene: Scene, until: float, window: float = WINDOW, most: int = _MAX_ORACLE_EVENTS
) -> SimulationResult:
    """Run a scene in the oracle, for at most `most` events. `window` is in the run's unit of time."""
    oracle = Oracle(scene, window=window * unit_of(until))
    oracle.advance(until, most)
    return SimulationResult([EventSummary.of(*event[:4]) for event in oracle.events], BodyStates.of(oracle))
