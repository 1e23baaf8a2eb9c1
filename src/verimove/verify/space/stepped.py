"""The engine and the stepper over one leg of a run."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import Stepped, Stepper
from verimove.scene import Scene
from verimove.verify.space.moments import Moment
from verimove.verify.space.parts import Part, ever_finer
from verimove.verify.space.replays import Replay
from verimove.verify.space.rounding import sizes
from verimove.verify.space.scales import ROUNDING_STEPS, STATED
from verimove.verify.space.tally import STEPPED, Tally

# Steps in a leg. Each about halves the step, and no two share a time at which they could err alike.
_ALWAYS = (31, 67, 137)
_WHILE_IT_HELPS = (277, 557)
_BEFORE_BLAMING = (1117, 2237, 4481, 8963, 17923)
_FOLLOWING = 557, 1117, 2237, 4481, 8963  # the error is estimated from three at the least
_BLURS = 4, 1, 1 / 4, 1 / 16  # times the rounding in a gap: other heights at which bounces may end
_SAFETY = 4  # times an estimate of an error
_VAGUE = 0.01  # of the speeds: with more doubt than this, a leg is not counted as compared
_CLEAR = 0.1  # of the distance between two solutions: the most doubt that the second may have
_INSTANT = 1e-4  # of a leg: an impact this near its end may fall on either side


class _Vague(Exception):
    """The stepper cannot say how a leg ends. Its text is the reason."""


def compare_leg(
    scene: Scene, stepper: Stepper, before: Moment, now: Moment, replay: Replay, tally: Tally
) -> None:
    """A disagreement has to outlast much finer steps, whose budget is narrower."""
    fate = "stepped" if now.accuracy == scene.tolerance else "stepped at a looser tolerance"
    try:
        leg = _Leg(scene, stepper, before, now.time, now.accuracy)
        if leg.excludes(now.state):
            leg.insist()
        if leg.excludes(now.state) and leg.ends_on_an_impact():
            raise _Vague("ending on an impact")
        if leg.is_vague:
            raise _Vague("not converging")
        if leg.excludes(now.state) and leg.find_another(replay, now.state):
            fate = "stepped to another solution"
        errors = leg.apart(now.state)
        if leg.excludes(now.state) and (sums := leg.in_parts(replay, now)) is not None:
            fate = "stepped in parts"
            errors = sums
    except _Vague as reason:
        tally.legs[str(reason)] += 1
        return
    tally.legs[fate] += 1
    tally.counts["legs stepped in lasting contact"] += bool(leg.run.curvature)

    def subject(row: int) -> str:
        return f"{scene.table.name(row)!r} from {before.time!r} to {now.time!r}"

    units = leg.size, leg.speed or 1.0
    for quantity, error, budget, unit in zip(STEPPED, errors, leg.budgets, units, strict=True):
        tally.judge(quantity, error / unit, budget / unit, subject)


class _Leg:
    """Where the stepper ends, and with what doubt. Only `find_another` and `in_parts` see the engine.

    Errors and budgets are two numbers: for positions, and for the speeds of centres and of rims.
    """

    def __init__(self, scene: Scene, stepper: Stepper, start: Moment, end: float, tolerance: float) -> None:
        self._tolerance = tolerance
        self._scene = scene
        self._stepper = stepper
        self._start = start
        self._end = end
        self._radii = scene.table.columns["radius"]
        self._length = end - start.time
        self.size = float(stepper.pairs.watches["size"].min())
        self._adopt(1.0)
        self._mended = 0.0  # in sizes. A pile may leave gaps and overlaps, which the stepper shuts
        if start.pile_steps:
            self.run = self._run(1, start.time)
            self._mended = self.apart(start.state)[0].max() / self.size
        self.run = self._run(_ALWAYS[0], end)
        self._error = np.zeros(2)
        self._refine(_ALWAYS[1:])
        self.speed = self._fastest()
        self._leeway = self._left_open(_ALWAYS[-1])
        self._stated = self._stated_bounds()
        for steps in _WHILE_IT_HELPS:
            if (_SAFETY * self._error > self._stated + self._leeway).any():
                self._refine([steps])

    @property
    def budgets(self) -> Array:
        return np.asarray(self._stated + _SAFETY * self._error + self._leeway)

    @property
    def is_vague(self) -> bool:
        return bool(_SAFETY * self._error[1] > max(_VAGUE * self.speed, self._stated[1]))

    def apart(self, state: Sequence[Array] | Stepped) -> Array:
        """From the finest run: a row each for positions and speeds, and a column for each body."""
        return self._between(state, self.run)

    def _between(self, one: Sequence[Array] | Stepped, other: Stepped) -> Array:
        position, velocity, spin = sizes(np.subtract(one[:3], other[:3]))
        return np.array([position, np.maximum(velocity, spin * self._radii)])

    def excludes(self, state: Sequence[Array]) -> bool:
        return bool((self.apart(state).max(axis=1) > self.budgets).any())

    def insist(self) -> None:
        self._refine(_BEFORE_BLAMING)
        self._leeway, self._stated = self._left_open(_BEFORE_BLAMING[-1]), self._stated_bounds()

    def find_another(self, replay: Replay, state: Sequence[Array]) -> bool:
        """Take another solution of the laws, if one is clear and ends in this state.

        One is where the engine's forces lead. In the others, rounding lets the bounces go on for longer.
        """

        def following(steps: int) -> Stepped | None:
            return self._stepper.follow(replay.forces(self._start.time, self._end, steps), steps)

        bouncing = (partial(self._stepper.run, self._end, blurs=each) for each in _BLURS)
        return self._go_over(following, state) or any(self._go_over(each, state) for each in bouncing)

    def _go_over(self, solution: Callable[[int], Stepped | None], state: Sequence[Array]) -> bool:
        own = self.run, self._error
        for count, steps in enumerate(_FOLLOWING, 1):
            if not (run := solution(steps)):
                break
            if count == 1:
                self.run = run
                self._error = np.zeros(2)
            self._take(run)
            if count < len(_ALWAYS):
                continue
            if self.excludes(state):
                break
            # Its doubt may come from the engine, so it counts only while it is small beside what it explains.
            error = self._error
            is_clear = _SAFETY * self._error <= _CLEAR * self.apart(own[0]).max(axis=1)
            self._error = np.where(is_clear, error, np.minimum(error, own[1]))
            if not self.excludes(state):
                return True
            self._error = error
        self.run, self._error = own
        return False

    def in_parts(self, replay: Replay, now: Moment) -> Array | None:
        """The sum of the errors of its parts, if it can be cut so that this is within the budgets."""

        def errors_of(start: Moment, end: Moment) -> Array:
            # The budget has the move that shuts a pile's gaps only once, so no part makes it.
            stepper = Stepper(self._scene, self._stepper.pairs, keep_gaps=bool(start.pile_steps))
            stepper.adopt(start.time, *start.state, start.bearing)
            steps = math.ceil(_BEFORE_BLAMING[-1] * (end.time - start.time) / self._length)
            run = stepper.run(end.time, max(steps, _ALWAYS[-1]))
            return self._between(end.state, run) if run else np.full((2, len(self._radii)), np.inf)

        sums = ever_finer(Part(self._start, now, self.apart(now.state)), replay, errors_of)
        return next((each for each in sums if (each.max(axis=1) <= self.budgets).all()), None)

    def ends_on_an_impact(self) -> bool:
        early, late = (self._end + side * _INSTANT * self._length for side in (-1, 1))
        return self._run(_BEFORE_BLAMING[-1], early).impacts != self._run(_BEFORE_BLAMING[-1], late).impacts

    def _adopt(self, nudge: Array | float) -> None:
        position, velocity, spin = self._start.state
        self._stepper.adopt(self._start.time, position, velocity * nudge, spin, self._start.bearing)

    def _run(self, steps: int, until: float, contrary: bool = False) -> Stepped:
        if not (run := self._stepper.run(until, steps, contrary)):
            raise _Vague("too crowded")
        return run

    def _refine(self, ladder: Sequence[int]) -> None:
        for steps in ladder:
            self._take(self._run(steps, self._end))

    def _take(self, finer: Stepped) -> None:
        """The error falls at least as the step does. Older differences guard against one small by luck."""
        coarser = self.run
        self.run = finer
        self._error = np.maximum(self._error / 2, self.apart(coarser).max(axis=1))

    def _left_open(self, steps: int) -> Array:
        """What the laws leave open, and what the leg makes of an error of the tolerance at its start."""
        nudge = self._tolerance + self._mended * _SAFETY / STATED
        self._adopt(1 + nudge * np.resize([1, -1, -1, 1, -1], self._start.state.velocity.shape))
        other = self._run(steps, self._end, contrary=True)
        self._adopt(1.0)
        order = _SAFETY * max(other.free_order, self.run.free_order) * np.array([self._length, 1])
        leeway = STATED * self.apart(other).max(axis=1) + order
        if self.run.wedged or leeway[1] > max(_VAGUE, _SAFETY * STATED * self._tolerance) * self.speed:
            raise _Vague("left open by the laws")
        return np.asarray(leeway)

    def _stated_bounds(self) -> Array:
        """The engine's own: for its pieces of motion, for the bounces that it drops, and for rounding."""
        blur = ROUNDING_STEPS * np.spacing(np.abs(self.run.positions).max() + self.size) / self.size
        share = (STATED * self._tolerance + blur + _SAFETY * self._mended) * (1 + self.run.turn)
        speed = share * self.speed + _SAFETY * self.run.slowest
        return np.array([share * max(self.run.curvature, self.size) + speed * self._length, speed])

    def _fastest(self) -> float:
        """The fastest centre or rim at either end, and what free fall adds in a leg."""
        columns = self._scene.table.columns
        ends = np.array([self._start.state[1:], self.run[1:3]])
        speeds, spins = sizes(ends).swapaxes(0, 1)
        pulls = np.abs(columns["gravity_scale"]) * math.hypot(*self._scene.gravity) + sizes(
            columns["acceleration"]
        )
        return float((speeds + self._radii * spins).max() + pulls.max() * self._length)
