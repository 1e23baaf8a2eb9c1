"""Laws that relate one moment of a run to another, or one run to another. They need no twin.

So they hold in whatever order simultaneous impacts come, and for any number of bodies.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import Oracle
from verimove.scene import ALL_LAYERS, MATERIAL, Body, Scene
from verimove.space import Space
from verimove.verify.space.comparison import Case, Difference, Verdict
from verimove.verify.space.generators.draft import vector
from verimove.verify.space.lasting import WholeRun
from verimove.verify.space.moments import Moment
from verimove.verify.space.scales import ROUNDING_STEPS, STATED, TOLERANCE, Scales
from verimove.verify.space.sides import Differs, Opener, State, reach
from verimove.verify.space.tally import Shares, Tally

AT_AN_IMPACT = "energy at an impact"
OVER_A_RUN = "energy over a run"
MOMENTUM = "momentum"
DISTURBANCE = "disturbance"
# of the run's greatest kinetic energy; the second is for each second
IMPACT_BUDGET = 1e-12
RUN_BUDGET = 1e-4
_FRAMES = 60
_IMPACTS = 12
_FAR = 1000  # radii
_INERTIA = 2 / 5
_UNEVEN = 1 - math.pi / 1000  # of the duration, so that no leg ends at a round time, where an event may be
_STEPPED = 0.4  # the accuracy of a pile


def new_tally() -> Tally:
    """One that also has room for the relations."""
    tally = Tally()
    tally.shares |= {each: Shares() for each in (AT_AN_IMPACT, OVER_A_RUN, MOMENTUM, DISTURBANCE)}
    return tally


def stated_error(accuracy: float | Array) -> Array:
    """In radii."""
    return np.asarray(np.minimum(STATED * accuracy, _STEPPED))


class Run(NamedTuple):
    """The frames of one run."""

    times: Array
    position: Array  # by frame, body and axis
    velocity: Array
    spin: Array
    accuracy: Array  # by frame
    lent: Array  # by frame: the work that would undo the overlaps, against their forces
    impacts: Array  # the times of the first few

    @classmethod
    def of(cls, scene: Scene, open_space: Opener) -> "Run":
        """Run the scene to its end."""
        space = open_space(scene)
        times = np.linspace(0, scene.duration or 0.0, _FRAMES + 1)
        states = [State.of(space)]
        readings = [(space.accuracy, 0.0)]
        impacts = np.empty(0)
        for time in times[1:].tolist():
            reach(space, time)
            states.append(State.of(space))
            readings.append((space.accuracy, _lent(space.contacts)))
            if len(impacts) < _IMPACTS:
                events = space.events
                impacts = np.unique(events["time"][events["kind"] != "rest"])[:_IMPACTS]
        position, velocity, spin = np.swapaxes(states, 0, 1)
        accuracy, lent = np.transpose(readings)
        return cls(times, position, velocity, spin, accuracy, lent, impacts)


def _lent(contacts: Array) -> float:
    pushes = np.abs((contacts["force"] * contacts["normal"]).sum(axis=1))
    return float(pushes @ np.maximum(-contacts["gap"], 0))


class Relations:
    """Each check does nothing in a scene for which its law does not hold."""

    def __init__(self, scene: Scene, open_space: Opener, tally: Tally) -> None:
        self._scene = scene
        self._open = open_space
        self._tally = tally
        self._columns = columns = scene.table.columns
        self._movable = np.isfinite(columns["mass"])
        self._mass = np.where(self._movable, columns["mass"], 0.0)
        self._pulls = np.outer(columns["gravity_scale"], scene.gravity) + columns["acceleration"]
        touch = columns["radius"] * scene.tolerance / 1000  # the gap below which a pair is in touch
        self._touch_energies = self._mass * np.linalg.norm(self._pulls, axis=1) * touch
        self._expires = bool((columns["valid_until"] <= (scene.duration or 0.0)).any())
        self._run = Run.of(scene, open_space)

    def _all_have(self, key: str, value: float) -> bool:
        scene = self._scene
        things = [scene, scene.box, *scene.planes, *scene.obstacles, *scene.tethers, *scene.table]
        return all(getattr(each, key, None) in (None, value) for each in things)

    def _kinetic(self, velocity: Array, spin: Array) -> Array:
        squares = (velocity**2).sum(axis=-1) + _INERTIA * self._columns["radius"] ** 2 * (spin**2).sum(
            axis=-1
        )
        return np.asarray(squares @ self._mass / 2)

    def check_energy(self) -> None:
        """It is kept where nothing is lossy, and elsewhere never rises, unless an immovable body moves.

        A lossy pile that has sunk into its supports may get back what it lost by that.
        """
        run = self._run
        if self._expires or any(each[:, ~self._movable].any() for each in (run.velocity, run.spin)):
            return
        elastic = self._all_have("restitution", 1) and all(self._all_have(key, 0) for key in MATERIAL[1:])
        times, before, after, dropped = self._impacts()
        kinetic = self._kinetic(run.velocity, run.spin)
        weights = self._mass[:, None] * self._pulls
        if not (greatest := np.concatenate([kinetic, before, after]).max()):
            return
        jumps = (after - before) / greatest
        self._tally.judge(
            AT_AN_IMPACT,
            np.maximum(jumps, -jumps - dropped / greatest if elastic else 0).clip(0),
            IMPACT_BUDGET,
            lambda at: f"the bodies, which {_verb(jumps[at])} it at {times[at]!r}",
        )
        energy = kinetic - ((run.position - run.position[0]) * weights).sum(axis=(1, 2))
        rounding = ROUNDING_STEPS * (np.spacing(np.abs(run.position).max(axis=0)) * np.abs(weights)).sum()
        lent = run.lent + self._touch_energies.sum() * run.lent.any()
        first, last = np.triu_indices(len(energy), 1)
        changes = (energy[last] - energy[first]) / greatest
        seconds = run.times[last] - run.times[first]
        self._tally.judge(
            OVER_A_RUN,
            np.abs(changes) if elastic else np.maximum(changes - lent[first] / greatest, 0),
            RUN_BUDGET * np.maximum(seconds / Scales.of(self._scene).time, 1) + rounding / greatest,
            lambda at: (
                f"the bodies, which {_verb(changes[at])} it "
                f"from {run.times[first[at]]:g} to {run.times[last[at]]:g}"
            ),
        )

    def _impacts(self) -> tuple[list[float], Array, Array, Array]:
        """Their times, the kinetic energy just before and after each, and what the laws may drop of it."""
        space = self._open(self._scene)
        times = self._run.impacts.tolist()
        energies = []
        for time in times:
            if (just_before := math.nextafter(time, 0)) > space.time:
                reach(space, just_before)
            before = State.of(space)
            lasted = space.contacts
            gained = self._power(before.velocity, lasted) * (time - space.time)
            reach(space, time)
            after = State.of(space)
            dropped = self._last_rebounds(lasted, space)
            energies.append([self._kinetic(*before[1:]) + gained, self._kinetic(*after[1:]), dropped])
        return times, *np.array(energies).reshape(-1, 3).T

    def _power(self, velocity: Array, contacts: Array) -> float:
        other = np.where((contacts["b"] >= 0)[:, None], velocity[contacts["b"].clip(0)], 0.0)
        pushing = (contacts["force"] * (velocity[contacts["a"]] - other)).sum()
        return float(self._mass @ (self._pulls * velocity).sum(axis=1) + pushing)

    def _last_rebounds(self, before: Array, space: Space) -> float:
        """A contact that starts to last, or is struck and lasts on, drops its last rebound."""
        events = space.events
        undisturbed = {*before[["a", "b"]].tolist()} - {
            *events[events["time"] == space.time][["a", "b"]].tolist()
        }
        pairs = [pair for pair in space.contacts[["a", "b"]].tolist() if pair not in undisturbed]
        return float(self._touch_energies[[each for pair in pairs for each in pair if each >= 0]].sum())

    def _free_directions(self) -> Array:
        """Those in which nothing fixed can push, as rows."""
        scene = self._scene
        walled = scene.obstacles or (scene.box and not scene.box.periodic) or not self._movable.all()
        if walled or self._expires or (scene.planes and not self._all_have("friction", 0)):
            return np.empty((0, 3))
        normals = np.reshape([each.normal for each in scene.planes], (-1, 3))
        return np.linalg.svd(normals)[2][np.linalg.matrix_rank(normals) :] if scene.planes else np.eye(3)

    def check_momentum(self) -> None:
        """Less what gravity gives, in shares of the greatest sum of the bodies' own."""
        run = self._run
        directions = self._free_directions()
        if greatest := (np.linalg.norm(run.velocity, axis=2) @ self._mass).max() * bool(len(directions)):
            gained = self._mass @ (run.velocity - run.velocity[0]) - np.outer(
                run.times, self._mass @ self._pulls
            )
            errors = np.linalg.norm(gained @ directions.T, axis=1) / greatest
            self._tally.judge(MOMENTUM, errors, TOLERANCE, lambda at: f"the bodies at {run.times[at]:g}")

    def check_bystanders(self) -> None:
        """In the smallest radius, against the error that the first run states for itself."""
        run = self._run
        radii = self._columns["radius"]
        count = len(self._mass)
        if not radii.any():
            return
        size = radii[radii > 0].min()
        budgets = stated_error(run.accuracy)
        for what, bodies in self._bystanders(size).items():
            other = Run.of(replace(self._scene, bodies=[*self._scene.table, *bodies]), self._open)
            errors = np.linalg.norm(other.position[:, :count] - run.position, axis=2) / size

            def subject(at: int, what: str = what) -> str:
                return f"{self._scene.table.name(at % count)!r} by {what} at {run.times[at // count]:g}"

            self._tally.judge(DISTURBANCE, errors.ravel(), np.repeat(budgets, count), subject)

    def _bystanders(self, size: float) -> dict[str, list[Body]]:
        """The far ones have a layer of their own, since they may be behind the scene's planes."""
        scene = self._scene
        start = vector(self._run.position[0, 0])
        idle = [
            Body("idle ball", radius=size / 4, position=start, gravity_scale=0, mask=0),
            Body("idle sensor", radius=size / 2, position=start, mass=math.inf, sensor=True),
        ]
        used = int(np.bitwise_or.reduce([0, *(each.layer for each in (*scene.planes, *scene.obstacles))]))
        if scene.box or used == ALL_LAYERS:
            return {"idle bodies": idle}
        far = 2 * np.abs(self._run.position).max() + _FAR * self._columns["radius"].max()
        layer = ~used & (used + 1)
        speed = 100 * size / Scales.of(scene).time
        ball = partial(Body, radius=size / 4, layer=layer, mask=layer)
        return {
            "idle bodies": idle,
            "far bodies": [
                ball("far base", position=vector((far, far, 0)), mass=math.inf),
                ball("far load", position=vector((far, far, size / 2)), mass=1e6, restitution=0),
                ball("far shot", position=vector((far, far, 2 * size)), velocity=(0, 0, -speed)),
            ],
        }


def relate(case: Case, open_space: Opener = Space) -> Verdict:
    """Hold a scene to the relations and the invariants, with no twin."""
    scene = case.scene
    tally = new_tally()
    duration = scene.duration or 0.0
    difference = None
    try:
        relations = Relations(scene, open_space, tally)
        relations.check_energy()
        relations.check_momentum()
        relations.check_bystanders()
        _Unstepped(scene, Oracle(scene).pairs, open_space, tally).go(duration * _UNEVEN, case.legs, math.inf)
    except Differs as error:
        difference = Difference(error.args[0], duration, error.args[1])
    except Exception as error:  # a scene that cannot be run is a finding too
        difference = Difference(type(error).__name__, duration, f"{type(error).__name__}: {error}")
    tally.endings[ending := "disagreed" if difference else "agreed"] += 1
    return Verdict(ending, difference, tally)


class _Unstepped(WholeRun):
    def _step(self, before: Moment, now: Moment) -> None:
        """The stepper has no rule for impacts that never end."""


def _verb(change: float) -> str:
    return "gain" if change > 0 else "lose"
