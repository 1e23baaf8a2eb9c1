"""Telling a run whose events no longer advance time from one that merely has many."""

import math

from verimove.oracles.space.lookout import Meeting

# Rounding feeds the bounces of a body at rest, so they wander some way above a single step of it.
ROUNDING_STEPS = 64
# A blow may go back and forth through touching bodies many times in one instant, and still come to an end.
MOST_IDLE_IMPACTS = 1000


class Stalls:
    """An impact is idle if its pair has not measurably parted, or waited, since its last."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[float, int]] = {}  # by watch: the time, and the idle impacts in a row

    def is_stalled_by(self, impact: Meeting) -> bool:
        before, idle = self._last.get(impact.watch, (-math.inf, 0))
        instant = max(impact.blur / impact.closing, math.ulp(impact.time))
        idle = idle + 1 if impact.time - before <= ROUNDING_STEPS * instant else 0
        self._last[impact.watch] = impact.time, idle
        return idle > MOST_IDLE_IMPACTS
