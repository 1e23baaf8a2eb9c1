"""The engine and the stepper over one leg of a run."""

from collections.abc import Sequence

import numpy as np

from verimove.oracles.space import Stepped, Stepper
from verimove.scene import Scene
from verimove.scene.numbers import Array
from verimove.verify.space.invariants import sizes
from verimove.verify.space.moments import Moment
from verimove.verify.space.scales import ROUNDING_STEPS, STATED
from verimove.verify.space.tally import STEPPED, Tally

# Steps in a leg. Each about halves the step, and no two share a time at which they could err alike.
_ALWAYS, _WHILE_IT_HELPS, _BEFORE_BLAMING = (31, 67, 137), (277, 557), (1117, 2237, 4481, 8963, 17923)
_SAFETY = 4  # times an estimate of an error
_VAGUE = 0.01  # of the speeds: with more doubt than this, a leg is not counted as compared
_INSTANT = 1e-4  # of a leg: an impact this near its end may fall on either side


class _Vague(Exception):
    """The stepper cannot say how a leg ends. Its text is the reason."""


class Leg:
    """Doubts and budgets are two numbers: for positions, and for the speeds of centres and of rims."""

    def __init__(self, scene: Scene, stepper: Stepper, before: Moment, now: Moment) -> None:
        self._scene, self._stepper, self._before, self._now = scene, stepper, before, now
        self._radii, self._length = scene.table.columns["radius"], now.time - before.time
        self._runs: list[Stepped] = []
        self._error = np.zeros(2)

    def compare(self, tally: Tally) -> None:
        try:
            errors, budgets = self._measure()
        except _Vague as reason:
            tally.legs[str(reason)] += 1
            return
        tally.legs["stepped"] += 1
        tally.counts["legs stepped in lasting contact"] += bool(self._runs[-1].curvature)
        units = self._size(), self._speed() or 1.0
        when = f"from {self._before.time!r} to {self._now.time!r}"
        for quantity, error, budget, unit in zip(STEPPED, errors, budgets, units, strict=True):
            tally.judge(
                quantity, error / unit, budget / unit, lambda row: f"{self._scene.table.name(row)!r} {when}"
            )

    def _measure(self) -> tuple[Array, Array]:
        """A disagreement has to outlast much finer steps, whose budget is narrower."""
        self._adopt(1.0)
        self._refine(_ALWAYS)
        leeway = self._leeway()
        for steps in _WHILE_IT_HELPS:
            if (_SAFETY * self._error > self._stated() + leeway).any():
                self._refine([steps])
        if self._is_over(leeway):
            self._refine(_BEFORE_BLAMING)
            leeway = self._leeway(_BEFORE_BLAMING[-1])
            if self._is_over(leeway) and self._ends_on_an_impact():
                raise _Vague("ending on an impact")
        if _SAFETY * self._error[1] > max(_VAGUE * self._speed(), self._stated()[1]):
            raise _Vague("not converging")
        return self._apart(self._now.state, self._runs[-1]), self._budgets(leeway)

    def _adopt(self, nudge: Array | float) -> None:
        time, (position, velocity, spin) = self._before.time, self._before.state
        self._stepper.adopt(time, position, velocity * nudge, spin, self._before.bearing)

    def _run(self, steps: int, late: float = 0.0, contrary: bool = False) -> Stepped:
        if not (run := self._stepper.run(self._now.time + late, steps, contrary)):
            raise _Vague("too crowded")
        return run

    def _refine(self, ladder: Sequence[int]) -> None:
        """The error falls at least as the step does. Older differences guard against one small by luck."""
        for steps in ladder:
            self._runs.append(self._run(steps))
            if self._runs[1:]:
                self._error = np.maximum(self._error / 2, self._apart(*self._runs[-2:]).max(axis=1))

    def _leeway(self, steps: int = _ALWAYS[-1]) -> Array:
        """What the laws leave open, and what the leg makes of an error of the tolerance at its start."""
        signs = np.resize([1, -1, -1, 1, -1], self._before.state.velocity.shape)
        self._adopt(1 + self._scene.tolerance * signs)
        other = self._run(steps, contrary=True)
        self._adopt(1.0)
        order = _SAFETY * max(other.free_order, self._runs[-1].free_order) * np.array([self._length, 1])
        leeway = STATED * self._apart(other, self._runs[-1]).max(axis=1) + order
        if leeway[1] > max(_VAGUE, _SAFETY * STATED * self._scene.tolerance) * self._speed():
            raise _Vague("left open by the laws")
        return np.asarray(leeway)

    def _stated(self) -> Array:
        """The engine's own bounds: for its pieces of motion, for the bounces that it drops, and rounding."""
        run, size = self._runs[-1], self._size()
        blur = ROUNDING_STEPS * np.spacing(np.abs(run.positions).max() + size) / size
        share = (STATED * self._scene.tolerance + blur) * (1 + run.turn)
        speed = share * self._speed() + _SAFETY * run.slowest
        return np.array([share * max(run.curvature, size) + speed * self._length, speed])

    def _budgets(self, leeway: Array) -> Array:
        return np.asarray(self._stated() + _SAFETY * self._error + leeway)

    def _is_over(self, leeway: Array) -> bool:
        return bool((self._apart(self._now.state, self._runs[-1]).max(axis=1) > self._budgets(leeway)).any())

    def _ends_on_an_impact(self) -> bool:
        runs = [self._run(_BEFORE_BLAMING[-1], side * _INSTANT * self._length) for side in (-1, 1)]
        return runs[0].impacts != runs[1].impacts

    def _apart(self, one: Sequence[Array] | Stepped, other: Stepped) -> Array:
        """A row each for positions and speeds, and a column for each body."""
        position, velocity, spin = sizes(np.subtract(one[:3], other[:3]))
        return np.array([position, np.maximum(velocity, spin * self._radii)])

    def _size(self) -> float:
        return float(self._stepper.pairs.watches["size"].min())

    def _speed(self) -> float:
        """The fastest centre or rim at either end, and what free fall adds in a leg."""
        columns, ends = self._scene.table.columns, (self._before.state, self._runs[-1])
        fastest = max((sizes(end[1]) + self._radii * sizes(end[2])).max() for end in ends)
        pulls = sizes(np.outer(columns["gravity_scale"], self._scene.gravity)) + sizes(
            columns["acceleration"]
        )
        return float(fastest + pulls.max() * self._length)
