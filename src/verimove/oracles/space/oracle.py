"""A run of a scene, event by event."""

import math

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.oracles.space.bodies import Bodies, centres
from verimove.oracles.space.events import Event, Unsettled
from verimove.oracles.space.gaps import ROUNDING
from verimove.oracles.space.lookout import Lookout, Meeting
from verimove.oracles.space.pairs import Pairs, period_of
from verimove.oracles.space.stalls import Stalls
from verimove.oracles.space.worlds import Holder
from verimove.scene import Scene

WINDOW = 0.0131  # no round number, so that its multiples seldom fall on an event
WINDOWS_A_CALL = 1024  # Ctrl-C is not seen inside a kernel


class Oracle(Holder):
    """The state is exact at any time. `window` only bounds the search, and does not change the answer.

    Arrays have a row for each body, in the scene's order and the world's frame.
    """

    def __init__(self, scene: Scene, window: float = WINDOW) -> None:
        if not 0 < window < math.inf:
            raise BadInput(f"the oracle's window must be positive and finite, not {window!r}")
        self.scene = scene
        self.window = float(window)
        self.time = 0.0
        self.events: list[Event] = []
        self._bodies = Bodies(scene)
        self.pairs = Pairs(scene, self._bodies)
        self._lookout = Lookout(self._bodies.motions, self.pairs, self.window)
        self._stalls = Stalls()
        self._entries_at_start = self._admit_overlaps()

    @property
    def unwrapped_positions(self) -> Array:
        return centres(self._bodies.poses(self.time))

    @property
    def positions(self) -> Array:
        positions = self.unwrapped_positions
        box = self.scene.box
        period = period_of(self.scene)
        if box is not None and period is not None:
            positions -= np.floor((positions - box.min) / period) * period
        return positions

    @property
    def velocities(self) -> Array:
        return self._bodies.poses(self.time)["velocity"].copy()

    @property
    def spins(self) -> Array:
        return self._bodies.poses(self.time)["spin"].copy()

    def adopt(self, positions: ArrayLike, velocities: ArrayLike, spins: ArrayLike) -> None:
        """Overwrite the present state of the bodies of finite mass. The positions are not wrapped."""
        state = [np.asarray(each, float) for each in (positions, velocities, spins)]
        shape = self.spins.shape
        if any(each.shape != shape or not np.isfinite(each).all() for each in state):
            raise BadInput(f"positions, velocities and spins must be finite, and have the shape {shape}")
        self._bodies.adopt(self.time, *state)

    def advance(self, until: float, most: int | None = None) -> None:
        """Go to the time `until`, or to that of the `most`-th event from now if that is earlier.

        Every event at the time reached is included, so there may be more than `most`.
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
        stop = min(until, expiry, math.nextafter(self.time + WINDOWS_A_CALL * self.window, math.inf))
        meeting = self._lookout.next_meeting(self.time, stop)
        self.time = stop if meeting is None else meeting.time
        # A meeting at the same instant, to rounding, comes second: the old motion is no longer valid there.
        if expiry <= min(until, self.time * (1 + ROUNDING)):
            self.time = expiry
            self._bodies.expire_next()
            name = self._bodies.names[row]
            position = self.unwrapped_positions[[row]]
            self.events.append(Event(self.time, "expire", name, None, position, np.zeros(3)))
        elif meeting is not None:
            self._meet(meeting)
        else:
            return self.time < until
        return True

    def _meet(self, meeting: Meeting) -> None:
        pair = self.pairs[meeting.watch]
        poses = self._bodies.poses(self.time)
        if not meeting.settled:
            raise Unsettled(
                self.time, pair.names, "the search ran out of budget at a tangency or lasting contact"
            )
        kind = pair.kind
        lasts = False
        if pair.pushes:
            if self._stalls.is_stalled_by(meeting):
                raise Unsettled(self.time, pair.names, "their impacts no longer advance time")
            lasts = self._lookout.resolve_last()
        elif not self._lookout.cross(meeting):
            if kind != "enter":
                return
            kind = "leave"
        elif (
            pair.piece
            and [self.pairs[each].names for each in self._lookout.overlapping].count(pair.names) > 1
        ):
            return  # it is already in another piece of this obstacle
        positions = centres(poses)[pair.rows]
        self.events.append(Event(self.time, kind, *pair.names, positions, meeting.direction, lasts))

    def _admit_overlaps(self) -> list[Event]:
        """Note or refuse each overlap at the start, and return the events that they make."""
        entries = []
        while (meeting := self._lookout.next_overlap_at_start()) is not None:
            pair = self.pairs[meeting.watch]
            if pair.pushes:
                fault = "are farther apart than their tether" if pair.kind == "taut" else "overlap"
                raise BadInput(
                    f"{pair.names[0]!r} and {pair.names[1]!r} {fault} at the start; move one of them"
                )
            self._lookout.cross(meeting)
            if pair.kind == "enter":
                positions = self.unwrapped_positions[pair.rows]
                entries.append(Event(0.0, "enter", *pair.names, positions, meeting.direction))
        return entries
