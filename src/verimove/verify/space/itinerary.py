"""A first run of the engine, to choose sample times that are clear of its events."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.space import Crushed, Space
from verimove.verify.space.sides import MOST_EVENTS, Runaway, advance, reach

_STAGES = 1 / 256, 1 / 16, 1 / 4, 1.0  # of the duration: there is no need to go on once contact lasts


class Itinerary(NamedTuple):
    samples: list[float]
    events: Array
    cut_short: bool  # by lasting contact or a crush
    end: float


def scout(space: Space, duration: float, collisions: int, margin: float) -> Itinerary:
    """There is a sample in each gap between events, and one after the last unless a body is crushed."""
    cut_short = False
    final = list[float]()
    try:
        for share in _STAGES:
            advance(space, duration * share, collisions - space.collisions)
            cut_short = bool(len(space.contacts))
            if cut_short or space.collisions >= collisions:
                break
        # The run goes on to a quiet moment, so that no event is near its end and none is left out.
        while not final:
            start = space.time
            events = _count(space)
            if events > collisions + MOST_EVENTS:
                raise Runaway(f"the engine's events come without a pause up to {start!r}")
            reach(space, start + 2 * margin)
            final = [start + margin] * (_count(space) == events)
    except Crushed:
        cut_short = True
    times = np.concatenate([[0.0], space.events["time"], [space.time]])
    middles = ((times[:-1] + times[1:]) / 2)[np.diff(times) > 2 * margin]
    return Itinerary(sorted([*middles.tolist(), *final]), space.events, cut_short, space.time)


def _count(space: Space) -> int:
    return len(space.events) + space.events_dropped
