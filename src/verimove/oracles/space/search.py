"""The next event: every watch in every window, with each doubtful interval halved down to adjacent floats."""

import math

import numpy as np

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Double
from verimove.oracles.space.algebra import load, norm, store, subtract
from verimove.oracles.space.gaps import (
    ROUNDING,
    Reading,
    is_clear,
    is_event,
    is_overlap,
    partner,
    read,
    separation,
)
from verimove.oracles.space.motion import place
from verimove.oracles.space.records import NONE, Finding, Pose, Watch, World
from verimove.scene import ZERO, Vector

# Readings for one pair in one window. A graze that misses or cuts by d takes some tens of sqrt(radius / d).
BUDGET = 1 << 22


@kernel
def _read_at(world: World, watch: Watch, shift: Vector, side: float, time: float, end: float) -> Reading:
    a = local(Pose)
    b = local(Pose)
    place(world.motions, watch.a, time, end - time, a)
    if watch.b != NONE:
        place(world.motions, watch.b, time, end - time, b)
    return read(watch, shift, side, a, b)


@kernel
def _keep(found: Finding, index: int, shift: Vector, time: float, reading: Reading, settled: bool) -> None:
    """Of two findings at one instant the first is kept. The next search comes upon the other again."""
    if found.watch == NONE or time < found.time:
        found.watch = index
        found.time = time
        found.settled = settled
        found.closing = -reading.opening
        found.blur = reading.blur
        store(found.shift, shift)
        store(found.direction, reading.direction)


@kernel
def _halve(world: World, index: int, shift: Vector, side: float, start: float, found: Finding) -> None:
    """Search from `start` to `found.time`. After a clear interval, one twice as wide is tried."""
    watch = world.watches[index]
    end = found.time
    low = start
    high = end
    first = _read_at(world, watch, shift, side, low, end)
    for _ in range(BUDGET):
        if is_event(first):
            _keep(found, index, shift, low, first, True)
            return
        if low == end:
            return
        last = _read_at(world, watch, shift, side, high, end)
        width = high - low
        middle = low + width / 2
        if low < middle < high and not is_clear(watch, side, first, last, width):
            high = middle
        else:
            low = high
            high = min(high + 2 * width, end)
            first = last
    _keep(found, index, shift, low, first, False)


@inline
def _side(world: World, index: int, shift: Vector) -> float:
    """While a pair overlaps, what is awaited is its way back."""
    for row in range(world.overlap_count):
        overlap = world.overlaps[row]
        if overlap.watch == index and load(overlap.shift) == shift:
            return -world.watches[index].side
    return world.watches[index].side


@kernel
def _look(world: World, index: int, shift: Vector, start: float, width: float, found: Finding) -> None:
    """At one image of one watch, over a window."""
    watch = world.watches[index]
    side = _side(world, index, shift)
    other = partner(watch)
    first = read(watch, shift, side, world.early[watch.a], world.early[other])
    if world.starting:
        if is_overlap(first):
            _keep(found, index, shift, start, first, True)
        return
    last = read(watch, shift, side, world.late[watch.a], world.late[other])
    if not is_clear(watch, side, first, last, width):
        _halve(world, index, shift, side, start, found)


@kernel
def _images(first: float, last: float, margin: float, period: float) -> range:
    """The multiples of a period that lie within a margin of the way from `first` to `last`."""
    low = min(first, last) - margin
    high = max(first, last) + margin
    return range(math.ceil(low / period), math.floor(high / period) + 1)


@kernel
def _look_at_every_image(world: World, index: int, start: float, width: float, found: Finding) -> None:
    watch = world.watches[index]
    period = load(world.period)
    a = world.early[watch.a]
    b = world.early[watch.b]
    first = separation(a, b, ZERO)
    last = separation(world.late[watch.a], world.late[watch.b], ZERO)
    acceleration = norm(subtract(load(a.acceleration), load(b.acceleration))) + a.swing + b.swing
    bulge = acceleration * width * width / 8  # the farthest that a path can be from its chord
    margin = watch.limit + bulge + ROUNDING * (a.size + b.size + norm(last) + watch.limit)
    for i in _images(first[0], last[0], margin, period[0]):
        for j in _images(first[1], last[1], margin, period[1]):
            for k in _images(first[2], last[2], margin, period[2]):
                _look(world, index, (i * period[0], j * period[1], k * period[2]), start, width, found)


@entry("the oracle's search")
def search(world: World, start: Double, stop: Double, window: Double, found: Finding) -> None:
    """Find the first event from `start` to `stop`, both included. With none, `found.time` is `stop`."""
    found.watch = NONE
    while True:
        end = min(max(start + window, np.nextafter(start, math.inf)), stop)
        found.time = end
        width = end - start
        for row in range(world.bodies):
            place(world.motions, row, start, width, world.early[row])
            place(world.motions, row, end, 0.0, world.late[row])
        for index in range(world.watch_count):
            if world.watches[index].every_image:
                _look_at_every_image(world, index, start, width, found)
            else:
                _look(world, index, load(world.watches[index].shift), start, width, found)
        if found.watch != NONE or end == stop:
            return
        start = end
