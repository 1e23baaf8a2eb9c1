"""A leg in parts, each stepped from the engine's own state, for legs that magnify a small difference.

If the parts' errors add up to less than the leg's budget, the engine's motion obeys the laws but for
jumps of that size in all. A fault is not made smaller by cutting: it stays whole in the parts that have it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.space.moments import Moment
from verimove.verify.space.replays import Replay

_MOST_PARTS = 24


class Part(NamedTuple):
    """Its errors have a row each for positions and speeds, and a column for each body."""

    start: Moment
    end: Moment
    errors: Array


def _cut(part: Part, events: Array) -> float:
    """A time that is clear of events, and has about half of them on each side."""
    start = part.start.time
    end = part.end.time
    times = np.unique([start, *events[(start < events) & (events < end)], end])
    # With one event, the longer of the quiet stretches is shed.
    first = int(np.diff(times).argmax()) if len(times) == 3 else (len(times) - 2) // 2
    return float(times[first] + times[first + 1]) / 2


def ever_finer(whole: Part, replay: Replay, errors_of: Callable[[Moment, Moment], Array]) -> Iterator[Array]:
    """The sum of the errors, after each cut of the part in which the speeds are furthest apart.

    An error in a speed also counts in the position, for the rest of the leg.
    """
    parts = [whole]
    events = replay.event_times(whole.end.time)
    while len(parts) < _MOST_PARTS:
        worst = parts.pop(int(np.argmax([part.errors[1].max() for part in parts])))
        middle = replay.moment(_cut(worst, events))
        parts += [Part(*ends, errors_of(*ends)) for ends in ((worst.start, middle), (middle, worst.end))]
        positions = sum(errors[0] + errors[1] * (whole.end.time - end.time) for _, end, errors in parts)
        yield np.array([positions, sum(part.errors[1] for part in parts)])
