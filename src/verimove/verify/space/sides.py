"""The engine and the oracle behind one interface, with every run bounded."""

from collections.abc import Callable
from typing import NamedTuple

from verimove.arguments import Array
from verimove.oracles.space import Oracle
from verimove.scene import Scene
from verimove.space import Space, work_done
from verimove.verify.space.scales import unit_of

Opener = Callable[[Scene], Space]
WINDOW = 0.0131
# In a run that should have few. Each is enough for its side to declare that time has stopped.
MOST_EVENTS = 2_000_000
MOST_ORACLE_EVENTS = 20_000
_PATIENCE = 1 << 32  # of the engine's work, for a fault that loops without colliding


class Differs(Exception):
    """A finding. Its arguments are what it is about, and a sentence."""


class Runaway(Exception):
    """A run that should have been short was not."""


class Happening(NamedTuple):
    time: float
    kind: str
    names: tuple[str, ...]  # sorted, since their order is free

    @classmethod
    def of(cls, time: float, kind: str, a: str, b: str | None) -> "Happening":
        return cls(float(time), str(kind), (a,) if b is None else tuple(sorted((a, b))))

    def __str__(self) -> str:
        return f"{self.kind} of {' and '.join(map(repr, self.names))} at {self.time!r}"


class State(NamedTuple):
    position: Array  # unwrapped
    velocity: Array
    spin: Array

    @classmethod
    def of(cls, side: Space | Oracle) -> "State":
        return cls(side.unwrapped_positions, side.velocities, side.spins)


class Outcome(NamedTuple):
    events: list[Happening]
    state: State

    def times(self, kind: str, *names: str) -> list[float]:
        return [each.time for each in self.events if each.kind == kind and set(names) <= set(each.names)]


Runner = Callable[[Scene, float], Outcome]


def advance(space: Space, until: float, collisions: int) -> None:
    """To that time or through that many collisions, whichever is first."""
    spent = 0
    last = work_done(space)

    def watch(_: Space) -> None:
        nonlocal spent, last
        before = last
        last = work_done(space)
        spent += max(last - before, 1)
        if spent > _PATIENCE:
            raise Runaway(f"the engine has done {_PATIENCE:,} units of work on its way to {until!r}")

    space.advance(until=until, collisions=collisions, progress=watch)
    watch(space)  # so that the verdict does not depend on when the last report came


def reach(space: Space, until: float, collisions: int = MOST_EVENTS) -> None:
    """To that time, which must take fewer collisions than this."""
    before = space.collisions
    advance(space, until, collisions)
    if space.collisions - before >= collisions:
        raise Runaway(f"the engine has {collisions:,} collisions by {space.time!r}, on its way to {until!r}")
    if space.time != until:
        raise Runaway(f"the engine was sent to {until!r}, and its clock reads {space.time!r}")


def outcome(space: Space) -> Outcome:
    events = [
        Happening.of(at, kind, space.name(a), None if b == -1 else space.name(b))
        for at, kind, a, b in space.events[["time", "kind", "a", "b"]].tolist()
    ]
    return Outcome(events, State.of(space))


def by_engine(open_space: Opener, scene: Scene, until: float) -> Outcome:
    reach(space := open_space(scene), until)
    return outcome(space)


def by_oracle(scene: Scene, until: float, window: float = WINDOW, most: int = MOST_ORACLE_EVENTS) -> Outcome:
    """`window` is in the run's unit of time."""
    oracle = Oracle(scene, window=window * unit_of(until))
    oracle.advance(until, most)
    return Outcome([Happening.of(*event[:4]) for event in oracle.events], State.of(oracle))
