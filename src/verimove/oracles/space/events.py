"""What the oracle reports."""

from typing import NamedTuple

from verimove.arguments import Array


class Event(NamedTuple):
    time: float
    kind: str
    a: str
    b: str | None
    positions: Array  # a row for the centre of `a`, and one for `b` if it is a body; never wrapped
    normal: Array  # the way that `a` should go to open the gap; zero for an expiry
    lasts: bool = False  # the rebound is so slow that an engine may go over to lasting contact


class Unsettled(RuntimeError):
    """The oracle cannot tell what `bodies` do after `time`. It has stopped there, with its events so far."""

    def __init__(self, time: float, bodies: tuple[str, str], cause: str) -> None:
        super().__init__(time, bodies, cause)
        self.time = time
        self.bodies = bodies
        self.cause = cause

    def __str__(self) -> str:
        a, b = self.bodies
        return f"the oracle cannot settle {a!r} and {b!r} at time {self.time!r}: {self.cause}"
