"""Checks on lasting contact: of the engine, and of the stepper with which it is compared."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.oracles.space import Stepper
from verimove.scene import Block, Plane, Scene, Tether
from verimove.space import Crushed, Space
from verimove.verify.space.budgets import ACCURACY_FACTOR, TOLERANCE
from verimove.verify.space.checks import known_motions
from verimove.verify.space.checks.closed_forms import G, dropped, time_to_rest
from verimove.verify.space.checks.known_motions import ANCHOR, STILL, R, X, Y, Z, ball, under_gravity
from verimove.verify.space.checks.measurements import Measurement, error_of, holds
from verimove.verify.space.generators import converted
from verimove.verify.space.generators.scene_builder import xyz
from verimove.verify.space.simulators import BodyStates, SpaceFactory, advance_to, run_engine, space_at

_STEPS = 500
_FINEST = 20_000


def _error(motion: known_motions.KnownMotion, state: Sequence[Array]) -> float:
    """The largest error in the centre's place, its velocity or the rim's."""
    errors = np.array(state)[:, 0] - np.array([motion.position, motion.velocity, motion.spin])
    return float(np.abs(errors * [[1], [1], [R]]).max())


def engine_follows(
    motions: Callable[[], Iterable[known_motions.KnownMotion]], make_space: SpaceFactory
) -> Iterator[Measurement]:
    """The engine is exact where the forces are constant, and elsewhere keeps to its stated bound."""
    for motion in motions():
        for tolerance in (1e-6, 1e-8) if motion.turn else (1e-6,):
            scene = replace(motion.scene, tolerance=tolerance)
            result = run_engine(make_space, scene, scene.duration or 0.0)
            scale = max(1.0, float(np.linalg.norm(motion.velocity)))
            budget = ACCURACY_FACTOR * tolerance * motion.turn * scale if motion.turn else TOLERANCE
            yield Measurement(f"{motion.what}: error", _error(motion, result.state), 0, budget)
            events = [each for each in result.events if each.kind != "expire"]
            yield Measurement(f"{motion.what}: events", len(events), 0)


def _stepped(scene: Scene, steps: int) -> list[Array]:
    run = Stepper(scene).run(scene.duration or 0.0, steps)
    assert run
    return list(run[:3])


def stepper_converges() -> Iterator[Measurement]:
    """The stepper is of second order in smooth motion, and of first order where a slip turns."""
    for motion in (*known_motions.pendulums(), list(known_motions.domes())[1]):
        coarse, fine = (_error(motion, _stepped(motion.scene, steps)) for steps in (_STEPS, 2 * _STEPS))
        yield Measurement(f"{motion.what}: the order", math.log2(coarse / fine), 2, 0.1)
    slope = Plane("slope", normal=(0.6, 0, 0.8))
    skewed = under_gravity(0.5, ball(R * np.array(slope.normal), 3 * Y), planes=[slope], friction=0.2)
    ends = [_stepped(skewed, steps) for steps in (_STEPS, 2 * _STEPS, 4 * _STEPS)]
    coarse, fine = np.abs(np.diff(ends, axis=0)).max((1, 2, 3))
    yield Measurement("a slip that turns: the order", math.log2(coarse / fine), 1, 0.1)


def stepper_reaches_closed_forms() -> Iterator[Measurement]:
    """The stepper is right to within the square of the speed that gravity adds in one step."""
    for motions in known_motions.MOTIONS.values():
        for motion in motions():
            duration = motion.scene.duration or 0.0
            budget = (G * duration / _FINEST) ** 2
            error = _error(motion, _stepped(motion.scene, _FINEST))
            yield Measurement(f"{motion.what}: error", error, 0, budget)


def rest(make_space: SpaceFactory) -> Iterator[Measurement]:
    """Bounces end in one `rest` event at the right time, on a floor and on a tether, in any units."""
    hanging = under_gravity(1, ball(-Z), ANCHOR, planes=[], tethers=[Tether(("ball", "anchor"), 3)])
    for restitution in (0, 0.5, 0.95):
        due = time_to_rest(2, restitution)
        for what, scene, height in (
            ("on a floor", dropped(2, restitution), 0.5),
            ("on a tether", replace(hanging, restitution=restitution), -3),
        ):
            for length, time in ((1, 1), (1e-9, 1e9), (1e9, 1e-9)):
                result = run_engine(make_space, converted(scene, length, time), 2 * due * time)
                which = f"{what}, restitution {restitution}, lengths x {length:g}"
                rests = np.divide(result.times("rest"), time)
                yield error_of(f"the one rest {which}", rests, [due], TOLERANCE)
                state = result.state.position[0] / length, result.state.velocity[0] * time / length
                yield error_of(f"the state after it {which}", state, (height * Z, STILL), TOLERANCE)


def collapse(make_space: SpaceFactory) -> Iterator[Measurement]:
    """Below a restitution of 7 - 4√3, three balls in a line meet endlessly and then move as one."""
    row = [ball(-2 * X, 2 * X, name="left"), ball(STILL, name="middle"), ball(5 * X, -X, name="right")]
    result = run_engine(make_space, Scene(bodies=row, restitution=0.05), 6)
    yield holds("it ends in a rest", result.times("rest"))
    yield error_of("the places", result.state.position[:, 0], (2.5, 3, 3.5), 1e-6)
    yield error_of("the speeds", result.state.velocity[:, 0], [1 / 3] * 3, 1e-6)


def stack(make_space: SpaceFactory) -> Iterator[Measurement]:
    """A column comes to rest and sleeps, and each contact bears the weight above it."""
    masses = (1, 3, 2)
    column = [replace(ball((0.3 + 0.6 * row) * Z, name=str(row)), mass=masses[row]) for row in range(3)]
    space = space_at(make_space, under_gravity(3, *column, restitution=0.5), 3)
    yield error_of("the heights", space.positions[:, 2], (R, 3 * R, 5 * R), 1e-6)
    loads = np.sort(np.abs(space.contacts["force"][:, 2]))
    yield error_of("the loads, in weights", loads / G, (2, 5, 6), 1e-6)
    yield holds("all are asleep", space.asleep.all())


def waking(make_space: SpaceFactory) -> Iterator[Measurement]:
    """A sleeping ball moves at once when it is hit, or when its support goes."""

    def asleep(scene: Scene) -> Space:
        space = space_at(make_space, scene, 1)
        slept.append(space.asleep[0])
        return space

    def state(space: Space) -> Array:
        advance_to(space, 1.25)
        return np.array(BodyStates.of(space))[:2, 0]

    slept: list[bool] = []
    struck = asleep(under_gravity(2, ball(), ball(R * Z - 2.75 * X, 2 * X, name="striker")))
    yield error_of("a ball that is hit", state(struck), (R * Z + X / 4, 2 * X), TOLERANCE)
    perched = ball(3 * R * Z)
    fallen = ((3 * R - G / 32) * Z, -G / 4 * Z)
    support = ball(name="under")
    for what, under in (("a ball", support), ("a post", replace(support, mass=math.inf))):
        space = asleep(under_gravity(2, perched, under))
        space.remove("under")
        yield error_of(f"one that lay on {what}, which is removed", state(space), fallen, TOLERANCE)
        space = asleep(under_gravity(2, perched, under))
        space.redirect("under", velocity=xyz(9 * X))
        yield error_of(f"one that lay on {what}, which is snatched away", state(space), fallen, TOLERANCE)
    yield holds("each was asleep", all(slept))


def crush(make_space: SpaceFactory) -> Iterator[Measurement]:
    """A ball between a press and an anvil raises `Crushed` at the time of the squeeze."""
    press = replace(ball((3 * R + 1) * Z, -Z, name="press"), mass=math.inf)
    anvil = Block("anvil", (-1, -1, -1), (1, 1, 0))
    for restitution in (0, 0.5, 1):
        scene = under_gravity(2, ball(), press, planes=[], obstacles=[anvil], restitution=restitution)
        space = make_space(scene)
        raised = None
        try:
            advance_to(space, 2)
        except BadInput as error:  # which every command turns into status 2
            raised = error
        named = all(name in str(raised) for name in ("ball", "press", "anvil"))
        is_right = isinstance(raised, Crushed) and named
        yield holds(f"restitution {restitution}: it is crushed, and all three are named", is_right)
        yield Measurement(f"restitution {restitution}: when", space.time, 1, 2e-3 * R)  # two overlaps of 0.1%
