"""Advancing a space to its end, with stops at which observers sample it, and a progress bar if it is slow."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Protocol

from verimove.cli.output import progress_bar
from verimove.errors import BadInput

if TYPE_CHECKING:
    from verimove.space import Frames, Space

_QUIET_SECONDS = 1.0
_BAR_STEPS = 1000
_DEFAULT_FRAMES = 100
_MOST_FRAMES = 10_000_000


class Watcher(Protocol):
    """Something that samples a space at times of its own choosing."""

    def begin(self, space: "Space", end: float) -> None:
        """Get ready for a run that will end at this time."""

    def sample(self, space: "Space") -> float:
        """Take a sample, and return the time of the next. The start and the end are always sampled."""


class FrameWriter:
    """A watcher that writes frames at even intervals, `every` apart or else 100 in all."""

    def __init__(self, frames: "Frames", every: float | None) -> None:
        self._frames = frames
        self._every = every

    def begin(self, space: "Space", end: float) -> None:
        """Choose the interval. Raises `BadInput` if there would be too many frames."""
        self._start = space.time
        self._end = end
        self._last = -math.inf
        self._count = 0
        self._step = self._every or (end - space.time) / _DEFAULT_FRAMES
        if end - space.time > _MOST_FRAMES * self._step:
            raise BadInput(f"--every {self._every} would make more than {_MOST_FRAMES:,} frames")

    def sample(self, space: "Space") -> float:
        """Write a frame, unless this time has one, and return the time of the next."""
        if space.time != self._last:
            self._frames.write(space)
        self._last = space.time
        self._count += 1
        due = self._start + self._count * self._step
        return due if self._end - due > 1e-6 * self._step else self._end  # or rounding doubles the last frame


def play(
    space: "Space", duration: float | None, collisions: int | None, watchers: Sequence[Watcher]
) -> BadInput | None:
    """Advance by a duration or a number of collisions. Return the engine's error, if it had to stop early."""
    if duration is not None or not watchers:
        return _play(space, math.inf if duration is None else space.time + duration, collisions, watchers)
    # Watchers need the end, and a stop at a time could overshoot the last collision. So they watch a replay.
    replay = copy.deepcopy(space)
    failure = _play(space, math.inf, collisions, ())
    _play(replay, space.time, collisions, watchers, "sampling")
    return failure


def _play(
    space: "Space", end: float, collisions: int | None, watchers: Sequence[Watcher], label: str = "running"
) -> BadInput | None:
    start = space.time
    before = space.collisions
    for watcher in watchers:
        watcher.begin(space, end)
    next_times = [watcher.sample(space) for watcher in watchers]
    failure = None
    over = False
    with _late_bar(label) as show:

        def progress(space: "Space") -> None:
            by_time = (space.time - start) / (end - start) if end > start else 0
            show(max(by_time, (space.collisions - before) / collisions if collisions else 0))

        while not over:
            # Far from 0 the clock may be too coarse for a watcher's step.
            until = min(end, max(min(next_times, default=end), math.nextafter(space.time, math.inf)))
            left = None if collisions is None else before + collisions - space.collisions
            try:
                space.advance(until=until if until < math.inf else None, collisions=left, progress=progress)
            except BadInput as error:
                failure = error
            over = failure is not None or until == end or space.collisions - before == collisions
            for number, watcher in enumerate(watchers):
                if over or next_times[number] <= space.time:
                    next_times[number] = watcher.sample(space)
        progress(space)
    return failure


@contextmanager
def _late_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done, and shows a bar from a second after its first call."""
    first: float | None = None
    update = None
    with ExitStack() as stack:

        def show(share: float) -> None:
            nonlocal first, update
            first = first or time.monotonic()
            if update is None and time.monotonic() > first + _QUIET_SECONDS:
                update = stack.enter_context(progress_bar(description))
            if update:
                update(int(share * _BAR_STEPS), _BAR_STEPS)

        yield show
