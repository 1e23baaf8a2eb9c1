"""A whole run of the engine, in legs: invariants at each end, and the stepper where contact lasts."""

from functools import partial

import numpy as np

from verimove.oracles.space import Pairs, Stepper, Survey
from verimove.scene import Scene
from verimove.space import Crushed
from verimove.verify.space.invariants import Invariants
from verimove.verify.space.moments import Moment
from verimove.verify.space.replays import Replay
from verimove.verify.space.sides import Differs, Opener, reach
from verimove.verify.space.stepped import compare_leg
from verimove.verify.space.tally import Tally
from verimove.verify.space.tunnels import Tunnels

_MOMENT = 1e-6  # of the duration


class WholeRun:
    def __init__(self, scene: Scene, pairs: Pairs, open_space: Opener, tally: Tally) -> None:
        self._scene = scene
        self._tally = tally
        self._space = open_space(scene)
        self._survey = Survey(pairs, len(scene.bodies))
        self._stepper = Stepper(scene, pairs)
        self._invariants = Invariants(scene, pairs, tally)
        self._replay = Replay(partial(open_space, scene), self._survey)
        self._tunnels = Tunnels(partial(open_space, scene), self._survey, self._invariants)
        self._still = False
        self.time = 0.0

    def go(self, until: float, legs: int, stepped_from: float) -> str:
        """Before `stepped_from`, a leg is stepped only if the engine has a lasting contact in it."""
        try:
            before = self._moment(0.0)
            for time in np.linspace(0, until, legs + 1)[1:].tolist():
                now = self._moment(time)
                self._invariants.check(before, now)
                self._tunnels.check(before, now)
                if time > stepped_from or before.bearing or now.bearing:
                    self._step(before, now)
                before = now
        except Crushed as crushed:
            self._confirm(crushed)
            return "crushed"
        self._tally.counts["scenes with a pile"] += bool(before.pile_steps)
        return "agreed"

    def _moment(self, time: float) -> Moment:
        self.time = time
        reach(self._space, time)
        return Moment.of(self._space, self._survey)

    def _step(self, before: Moment, now: Moment) -> None:
        """Of legs in which nothing moves, the first stands for the rest."""
        was_still = self._still
        self._still = np.array_equal(before.state, now.state)
        if now.pile_steps > before.pile_steps or before.piled.any() or now.piled.any():
            self._tally.legs["in a pile"] += 1
        elif not (was_still and self._still):
            compare_leg(self._scene, self._stepper, before, now, self._replay, self._tally)

    def _confirm(self, crushed: Crushed) -> None:
        now = Moment.of(self._space, self._survey)
        self._invariants.check_overlap(now)
        self._stepper.adopt(now.time, *now.state)
        squeezed = self._stepper.squeezed(_MOMENT * (self._scene.duration or 0.0))
        if not squeezed & set(crushed.bodies):
            raise Differs("crush", f"the engine stops at {now.time!r} ({crushed}), where there is a way out")
