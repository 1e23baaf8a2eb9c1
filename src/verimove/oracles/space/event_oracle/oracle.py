"""The oracle's event loop."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.lowlevel.structs import as_ctype
from verimove.oracles.space.event_oracle.bisection import Crossing, find_crossing
from verimove.oracles.space.event_oracle.impulse import resolve_impact
from verimove.oracles.space.gaps import ROUNDING
from verimove.oracles.space.kinematics import TwinBodies, centres
from verimove.oracles.space.pairs import PairTable, make_world, period_of
from verimove.oracles.space.structs import NONE, DeepCopied, OpenOverlap
from verimove.scene import Scene, Vector

WINDOW = 0.0131  # not a round number, so that its multiples seldom fall on an event
_CROSSING_VIEW = as_ctype(Crossing.dtype)  # reads the struct's fields as Python's numbers
_WINDOWS_PER_CALL = 1024  # Ctrl-C is not seen inside a kernel
# Rounding errors feed the bounces of a body at rest, so these can be some way above one rounding step.
_STALL_ROUNDING_STEPS = 64
# An impact may go back and forth through touching bodies many times in one instant, and still come to an end.
_MAX_STALLED_IMPACTS = 1000


class OracleEvent(NamedTuple):
    """An event of the things named `a` and `b`. The kinds are the engine's, but there is no `rest`."""

    time: float
    kind: str
    a: str
    b: str | None
    positions: Array  # a row for the centre of `a`, and one for `b` if it is a body; never wrapped
    normal: Array  # the direction in which `a` must move to open the gap; zero for an expiry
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


class Oracle(DeepCopied):
    """Runs a `scene` event by event, for as long as no contact lasts. Its state is exact at any time.

    `window` is the length of time that is searched at once. It does not change the answer. Arrays have a row
    for each body, in the scene's order and units and in the world's frame. `events` lists the events so far.
    A window that is not positive and finite raises `BadInput`, and so do solids that overlap at the start.
    """

    def __init__(self, scene: Scene, window: float = WINDOW) -> None:
        if not 0 < window < math.inf:
            raise BadInput(f"the oracle's window must be positive and finite, not {window!r}")
        self.scene = scene
        self.window = float(window)
        self.time = 0.0
        self.events: list[OracleEvent] = []
        self._bodies = TwinBodies(scene)
        self.pairs = PairTable(scene, self._bodies)
        self._world = make_world(self._bodies.motions, self.pairs)
        self._overlaps: set[tuple[int, Vector]] = set()  # the pair and the image of each
        self._last_impacts: dict[int, tuple[float, int]] = {}  # by pair: its time, and the stalls in a row
        self._entries_at_start = self._find_initial_overlaps()

    @property
    def unwrapped_positions(self) -> Array:
        """The centres, which may be outside a periodic box."""
        return centres(self._bodies.poses(self.time))

    @property
    def positions(self) -> Array:
        """The centres, wrapped into the box if that is periodic."""
        positions = self.unwrapped_positions
        box = self.scene.box
        period = period_of(self.scene)
        if box is not None and period is not None:
            positions -= np.floor((positions - box.min) / period) * period
        return positions

    @property
    def velocities(self) -> Array:
        """The velocities of the centres."""
        return self._bodies.poses(self.time)["velocity"].copy()

    @property
    def spins(self) -> Array:
        """The angular velocities, in radians per unit of time."""
        return self._bodies.poses(self.time)["spin"].copy()

    def set_state(self, positions: ArrayLike, velocities: ArrayLike, spins: ArrayLike) -> None:
        """Overwrite the present state of the bodies of finite mass. The `positions` are unwrapped.

        Each array must be finite and have a row for every body, or this raises `BadInput`.
        """
        state = [np.asarray(each, float) for each in (positions, velocities, spins)]
        shape = self.spins.shape
        if any(each.shape != shape or not np.isfinite(each).all() for each in state):
            raise BadInput(f"positions, velocities and spins must be finite, and have the shape {shape}")
        self._bodies.set_state(self.time, *state)

    def advance(self, until: float, most: int | None = None) -> None:
        """Go to the time `until`, or to that of the `most`-th event from now if that is earlier.

        Every event at the time reached is included, so there may be more than `most`. This raises `BadInput`
        for a time in the past or a run with no end, and `Unsettled` at an exact tangency or lasting contact.
        """
        if not until >= self.time:
            raise BadInput(f"the oracle is at time {self.time!r}, and cannot go to {until!r}")
        if until == math.inf and most is None:
            raise BadInput("the oracle needs a finite time to go to, or a number of events")
        enough = math.inf if most is None else len(self.events) + integer(most, "most")
        self.events += self._entries_at_start
        self._entries_at_start = []
        while self._step(float(until) if len(self.events) < enough else self.time):
            pass

    def _step(self, until: float) -> bool:
        """Handle one event or let some time pass, and say whether there may be more to do."""
        expiry, row = self._bodies.expiries[0]
        stop = min(until, expiry, math.nextafter(self.time + _WINDOWS_PER_CALL * self.window, math.inf))
        found = self._search(self.time, stop)
        self.time = stop if found is None else found.time
        # An expiry goes before a crossing at the same time, to rounding: the old motion is not valid there.
        if expiry <= min(until, self.time * (1 + ROUNDING)):
            self.time = expiry
            self._bodies.expire_next()
            name = self._bodies.names[row]
            position = self.unwrapped_positions[[row]]
            self.events.append(OracleEvent(self.time, "expire", name, None, position, np.zeros(3)))
        elif found is not None:
            self._handle_crossing(found)
        else:
            return self.time < until
        return True

    def _search(self, start: float, stop: float) -> Crossing | None:
        self._crossing = np.zeros(1, Crossing.dtype)
        find_crossing.call(self._world.record, start, stop, self.window, self._crossing)
        found: Crossing = _CROSSING_VIEW.from_buffer(self._crossing)
        return None if found.pair == NONE else found

    def _handle_crossing(self, found: Crossing) -> None:
        pair = self.pairs[found.pair]
        poses = self._bodies.poses(self.time)
        if not found.settled:
            cause = "the search ran out of budget at a tangency or lasting contact"
            raise Unsettled(self.time, pair.names, cause)
        kind = pair.kind
        lasts = False
        if pair.pushes:
            if self._count_stalls(found) > _MAX_STALLED_IMPACTS:
                raise Unsettled(self.time, pair.names, "their impacts no longer advance time")
            lasts = resolve_impact.call(self._world.record, self._crossing)
        elif not self._toggle_overlap(found):
            if kind != "enter":
                return
            kind = "leave"
        elif pair.piece and sum(self.pairs[number].names == pair.names for number, _ in self._overlaps) > 1:
            return  # the body is already in another piece of this obstacle
        positions = centres(poses)[pair.rows]
        normal = np.array(found.normal)
        self.events.append(OracleEvent(self.time, kind, *pair.names, positions, normal, lasts))

    def _count_stalls(self, impact: Crossing) -> int:
        """Count the pair's impacts in a row before which it had not measurably parted or waited."""
        last_time, stalls = self._last_impacts.get(impact.pair, (-math.inf, 0))
        resolution = max(impact.gap_rounding / impact.closing_speed, math.ulp(impact.time))
        stalls = stalls + 1 if impact.time - last_time <= _STALL_ROUNDING_STEPS * resolution else 0
        self._last_impacts[impact.pair] = impact.time, stalls
        return stalls

    def _toggle_overlap(self, found: Crossing) -> bool:
        """Let a pair pass its limit, and say whether it now overlaps."""
        overlap = (found.pair, (found.shift[0], found.shift[1], found.shift[2]))
        self._overlaps ^= {overlap}
        self._world["overlaps"] = np.array(list(self._overlaps), OpenOverlap.dtype)
        self._world["overlap_count"] = len(self._overlaps)
        return overlap in self._overlaps

    def _find_initial_overlaps(self) -> list[OracleEvent]:
        """Record or refuse each overlap at the start, and return the `enter` events that they make."""
        entries = []
        self._world["seek_overlaps"] = True
        while (found := self._search(0.0, 0.0)) is not None:
            pair = self.pairs[found.pair]
            a, b = pair.names
            if pair.pushes:
                fault = "are farther apart than their tether" if pair.kind == "taut" else "overlap"
                raise BadInput(f"{a!r} and {b!r} {fault} at the start; move one of them")
            self._toggle_overlap(found)
            if pair.kind == "enter":
                positions = self.unwrapped_positions[pair.rows]
                entries.append(OracleEvent(0.0, "enter", a, b, positions, np.array(found.normal)))
        self._world["seek_overlaps"] = False
        return entries
