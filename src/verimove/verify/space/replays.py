"""More runs of the engine, to look inside a leg."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import Forces, Survey
from verimove.space import Space
from verimove.verify.space.moments import Moment
from verimove.verify.space.sides import reach


class Replay:
    """Looking changes nothing, so each of its runs has the bits of the first."""

    def __init__(self, open_space: Callable[[], Space], survey: Survey) -> None:
        self._open = open_space
        self._survey = survey

    def moment(self, time: float) -> Moment:
        """The engine at that time."""
        reach(space := self._open(), time)
        return Moment.of(space, self._survey)

    def event_times(self, until: float) -> Array:
        """Those of all the events up to that time."""
        reach(space := self._open(), until)
        return np.asarray(space.events["time"])

    def forces(self, start: float, end: float, steps: int) -> Iterator[Forces]:
        """Those in the middle of each of so many steps."""
        space = self._open()
        for early, late in pairwise(np.linspace(start, end, steps + 1).tolist()):
            reach(space, (early + late) / 2)
            now = Moment.of(space, self._survey)
            sides = now.sides(self._survey.pairs)
            yield Forces(late, now.bearing, now.contacts["force"] * sides, now.contacts["torque"] * sides)
