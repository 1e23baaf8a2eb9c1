"""A run in fine steps, which goes through lasting contact. Its error falls with the step."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array, flag, integer, real
from verimove.oracles.space.bodies import Bodies, centres
from verimove.oracles.space.gaps import MEASURABLE
from verimove.oracles.space.pairs import Pairs
from verimove.oracles.space.records import Pose, Shaken, Stepping, Touch
from verimove.oracles.space.steps import step_through, unrelieved
from verimove.oracles.space.worlds import Held, Holder, world_of
from verimove.scene import Scene

# tries, or their cost in impacts, beyond which a run is too crowded to follow
_WORK = 4000
_WORK_A_STEP = 8
_NEAR = 1e-2  # of a radius: a gap that a squeeze is about to shut
_STUCK = 1e-3  # of the closing speed


class Stepped(NamedTuple):
    """The state at the end of a run, and what it met. The fields from `impacts` on are a `Stepping`'s."""

    positions: Array
    velocities: Array
    spins: Array
    reports: Array  # for each pair: the instants at which it was struck
    impulses: Array  # and the sum of their impulses along the normal
    impacts: float
    endless: float
    slowest: float
    free_order: float
    wedged: float
    turn: float
    curvature: float


class Forces(NamedTuple):
    """On the first body of each of some pairs, up to a time."""

    until: float
    pairs: Sequence[int]
    forces: Array
    torques: Array


class Stepper(Holder):
    """Every run starts from the state last adopted, which at first is the scene's."""

    def __init__(self, scene: Scene, pairs: Pairs | None = None, keep_gaps: bool = False) -> None:
        """With `keep_gaps`, a contact that bears a force is never shut, and an overlap never undone."""
        self._bodies = Bodies(scene)
        self.pairs = pairs or Pairs(scene, self._bodies)
        self._time = 0.0
        self._bearing = list[int]()
        self._motions = self._bodies.motions.copy()
        self._world = world_of(self._motions, self.pairs)
        self._touches = np.zeros(len(self.pairs.watches), Touch.dtype)
        middle = np.zeros(len(self._motions), Pose.dtype)
        near = np.zeros(len(self._touches), np.int64)
        shaken = np.zeros(len(self._motions), Shaken.dtype)
        self._work = Held(
            Stepping, touches=self._touches, middle=middle, near=near, shut=near.copy(), shaken=shaken
        )
        self._work["keeps_gaps"] = flag(keep_gaps, "keep_gaps")
        self._idle = self._work.record.copy()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Two copied records hold addresses too."""
        vars(self).update(state)
        for field in self._work.arrays:
            self._idle[field] = self._work.record[field]

    def adopt(
        self, time: float, positions: Array, velocities: Array, spins: Array, bearing: Sequence[int] = ()
    ) -> None:
        """Time must not go back. The pairs numbered in `bearing` are shut, if they are off by an error."""
        time = real(time, "time", self._time)
        while self._bodies.expiries[0][0] <= time:
            self._bodies.expire_next()
        self._bodies.adopt(time, positions, velocities, spins)
        self._time = time
        self._bearing = list(bearing)

    def run(
        self, until: float, steps: int, contrary: bool = False, blurs: float = MEASURABLE
    ) -> Stepped | None:
        """None if impacts crowd too thickly to follow.

        A contrary run makes the other choice wherever the laws leave one: which of two new impacts is first,
        how hard a body is wedged, and when its last bounces are dropped. Far from the origin, that is
        once they are lower than `blurs` times the rounding in the gap.
        """
        until = real(until, "until", self._time)
        steps = integer(steps, "steps", 1)
        self._reset(flag(contrary, "contrary"), real(blurs, "blurs", 0.0))
        return self._run([(until, None)], steps)

    def follow(self, guesses: Iterable[Forces], steps: int) -> Stepped | None:
        """A run that starts each search for the forces from these. There are as many of them as steps.

        The search keeps forces that obey the laws and corrects any others. So where the laws have several
        solutions, this is the one nearest to the guesses, and elsewhere they change nothing.
        """
        self._reset()
        return self._run(((each.until, each) for each in guesses), integer(steps, "steps", 1))

    def _run(self, stages: Iterable[tuple[float, Forces | None]], steps: int) -> Stepped | None:
        self._work["work"] = _WORK + _WORK_A_STEP * steps
        for key, value in (("lasting", True), ("push", 1.0), ("borne", np.inf)):
            self._touches[key][self._bearing] = value
        bodies = self._bodies.moving_by(self._motions)
        time = self._time
        for until, guess in stages:
            longest = (until - time) / (1 if guess else steps)
            if guess:
                self._hint(guess)
            while True:
                stop = min(until, bodies.expiries[0][0])
                if not step_through.call(self._world.record, self._work.record, time, stop, longest):
                    return None
                time = stop
                if stop < bodies.expiries[0][0]:
                    break
                bodies.expire_next()
                self._touches[["lasting", "push", "room"]] = 0
        poses = bodies.poses(time)
        met = (self._work[field] for field in Stepped._fields[5:])
        reports = self._touches["reports"].copy()
        impulses = self._touches["impulse"].copy()
        return Stepped(centres(poses), poses["velocity"], poses["spin"], reports, impulses, *met)

    def _hint(self, guess: Forces) -> None:
        """It counts only for pairs that are in lasting contact anyway: a guess makes none."""
        self._work["follows"] = True
        for key, values in (("hinted_force", guess.forces), ("hinted_torque", guess.torques)):
            self._touches[key] = 0
            np.add.at(self._touches[key], np.asarray(guess.pairs, int), values)

    def squeezed(self, moment: float) -> set[str]:
        """The names of all that bear on a squeeze: within a moment, no motion keeps them apart."""
        moment = real(moment, "moment")
        self._reset()
        for key in ("velocity", "acceleration", "spin"):
            self._motions[key][self._motions["inverse_mass"] > 0] = 0
        if unrelieved.call(self._world.record, self._work.record, self._time, moment, _NEAR) < _STUCK:
            return set()
        return {
            name for each in np.flatnonzero(self._touches["push"]).tolist() for name in self.pairs[each].names
        }

    def _reset(self, contrary: bool = False, blurs: float = MEASURABLE) -> None:
        self._motions[:], self._touches[:], self._work.record[:] = self._bodies.motions, 0, self._idle
        self._work["contrary"] = contrary
        self._work["blurs"] = blurs
