"""Advancing a space to its end, with stops at which it is sampled. Importing this does not import Numba."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from verimove.errors import BadInput

if TYPE_CHECKING:
    from verimove.space.frame_files import Frames
    from verimove.space.space import Space

_DEFAULT_FRAMES = 100
_MOST_FRAMES = 10_000_000

Show = Callable[[float], None]  # is told the share of a run that is done
Bar = Callable[[str], AbstractContextManager[Show]]  # opens a progress bar with a label


class Sampler(Protocol):
    """Something that samples a space at times of its own choosing."""

    def begin(self, space: Space, end: float) -> None:
        """Get ready for a run that will end at this time."""

    def sample(self, space: Space) -> float:
        """Take a sample, and return the time of the next. The start and the end are always sampled."""


class FrameWriter:
    """A sampler that writes frames at even intervals, `every` apart or else 100 in all."""

    def __init__(self, frames: Frames, every: float | None) -> None:
        self._frames = frames
        self._every = every

    def begin(self, space: Space, end: float) -> None:
        """Choose the interval. Raises `BadInput` if there would be too many frames."""
        self._start = space.time
        self._end = end
        self._last = -math.inf
        self._count = 0
        self._step = self._every or (end - space.time) / _DEFAULT_FRAMES
        if end - space.time > _MOST_FRAMES * self._step:
            raise BadInput(f"--every {self._every} would make more than {_MOST_FRAMES:,} frames")

    def sample(self, space: Space) -> float:
        """Write a frame, unless this time has one, and return the time of the next."""
        if space.time != self._last:
            self._frames.write(space)
        self._last = space.time
        self._count += 1
        due = self._start + self._count * self._step
        return due if self._end - due > 1e-6 * self._step else self._end  # or rounding doubles the last frame


def play(
    space: Space, duration: float | None, collisions: int | None, samplers: list[Sampler], bar: Bar
) -> BadInput | None:
    """Advance by a duration or a number of collisions. Return the engine's error, if it had to stop early."""
    end = math.inf if duration is None else space.time + duration
    # Samplers need the end, and a stop at a time could overshoot the last collision. So they see a replay.
    replay = copy.deepcopy(space) if duration is None and samplers else None
    with bar("running") as show:
        failure = _play(space, end, collisions, samplers if replay is None else [], show)
    if replay is not None:
        with bar("sampling") as show:
            _play(replay, space.time, collisions, samplers, show)
    return failure


def _play(
    space: Space, end: float, collisions: int | None, samplers: list[Sampler], show: Show
) -> BadInput | None:
    start = space.time
    before = space.collisions
    for sampler in samplers:
        sampler.begin(space, end)
    next_times = [sampler.sample(space) for sampler in samplers]
    failure = None
    over = False

    def progress(space: Space) -> None:
        by_time = (space.time - start) / (end - start) if end > start else 0
        show(max(by_time, (space.collisions - before) / collisions if collisions else 0))

    while not over:
        # Far from 0 the clock may be too coarse for a sampler's step.
        until = min(end, max(min(next_times, default=end), math.nextafter(space.time, math.inf)))
        left = None if collisions is None else before + collisions - space.collisions
        try:
            space.advance(until=until if until < math.inf else None, collisions=left, progress=progress)
        except BadInput as error:
            failure = error
        over = failure is not None or until == end or space.collisions - before == collisions
        for number, sampler in enumerate(samplers):
            if over or next_times[number] <= space.time:
                next_times[number] = sampler.sample(space)
    progress(space)
    return failure
