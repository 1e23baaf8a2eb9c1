"""Whether a body has passed through an obstacle between two sample times."""

from collections.abc import Callable

import numpy as np

from verimove.oracles.space import Survey
from verimove.space import Space
from verimove.verify.space.invariants import Invariants
from verimove.verify.space.moments import Moment
from verimove.verify.space.sides import Differs, reach

_PARTS = 8
_DEEPEST = 10


class Tunnels:
    """Where an obstacle lies across the straight way, another run shows the way that was really taken.

    Planes and walls need none of this, since a body beyond one overlaps it.
    """

    def __init__(self, open_space: Callable[[], Space], survey: Survey, invariants: Invariants) -> None:
        self._open = open_space
        self._survey = survey
        self._invariants = invariants
        self._replays: list[Space] = []  # one for each depth, so that none has to go back

    def check(self, before: Moment, now: Moment, depth: int = 0) -> None:
        if not (names := self._survey.crossed(before.state.position, now.state.position)):
            return
        if depth == _DEEPEST:
            raise Differs("tunnel", f"{names[0]!r} passes through {names[1]!r} at {now.time!r}")
        if depth == len(self._replays):
            self._replays.append(self._open())
        for time in np.linspace(before.time, now.time, _PARTS + 1)[1:].tolist():
            reach(self._replays[depth], time)
            between = Moment.of(self._replays[depth], self._survey)
            self._invariants.check_overlap(between)
            self.check(before, between, depth + 1)
            before = between
