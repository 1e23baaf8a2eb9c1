"""The limits of an audit."""

import math
import time
from collections.abc import Callable

from verimove.arguments import Progress, seconds_and_frames

_PROGRESS_STEPS = 1000


class Budget:
    """The most `seconds` and `frames` that an audit may take. One of the two may be infinite."""

    def __init__(self, seconds: float, frames: float, progress: Progress) -> None:
        self.seconds, self.frames = seconds_and_frames(seconds, frames)
        self.played = 0
        self._progress = progress
        self._is_warm = False
        self._start_time: float | None = None

    def count(self, frames: int) -> None:
        """Add frames that were played. The clock starts at the first call, which follows the compiling."""
        self._start_time = self._start_time or time.monotonic()
        self.played += frames
        self._progress(int(_PROGRESS_STEPS * min(self.spent, 1)), _PROGRESS_STEPS)

    def warm_up(self, work: Callable[[], object]) -> None:
        """The first time, do some work with the clock stopped, since it may wait for the compiler."""
        if not self._is_warm:
            self._is_warm = True
            began = time.monotonic()
            work()
            self._start_time = self._start_time and self._start_time + time.monotonic() - began

    @property
    def seconds_left(self) -> float:
        """How long the clock still allows."""
        return self.seconds - (time.monotonic() - self._start_time if self._start_time else 0)

    @property
    def spent(self) -> float:
        """The share that is used up, of whichever limit is nearer."""
        of_time = 0 if self.seconds == math.inf else 1 - self.seconds_left / self.seconds
        return max(of_time, self.played / self.frames)
