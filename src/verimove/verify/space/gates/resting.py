"""Gates on lasting contact: for the engine, and for the stepper that checks it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.oracles.space import Stepper
from verimove.scene import Block, Plane, Scene, Tether
from verimove.space import Crushed, Space
from verimove.verify.space.checks import Measure, error_of, holds
from verimove.verify.space.gates.closed_forms import G, dropped, time_to_rest
from verimove.verify.space.gates.motions import (
    ANCHOR,
    MOTIONS,
    STILL,
    Motion,
    R,
    X,
    Y,
    Z,
    ball,
    domes,
    earthly,
    pendulums,
)
from verimove.verify.space.generators import converted
from verimove.verify.space.generators.draft import vector
from verimove.verify.space.scales import STATED, TOLERANCE
from verimove.verify.space.sides import Opener, State, by_engine, reach

_STEPS = 500
_FINEST = 20_000


def _miss(motion: Motion, state: Sequence[Array]) -> float:
    """The largest error in the centre's place, its velocity or the rim's."""
    errors = np.array(state)[:, 0] - np.array([motion.position, motion.velocity, motion.spin])
    return float(np.abs(errors * [[1], [1], [R]]).max())


def follows(motions: Callable[[], Iterable[Motion]], open_space: Opener) -> Iterator[Measure]:
    """Exactly where the forces are constant, and elsewhere within the stated bound, at two tolerances."""
    for motion in motions():
        for tolerance in (1e-6, 1e-8) if motion.turn else (1e-6,):
            scene = replace(motion.scene, tolerance=tolerance)
            result = by_engine(open_space, scene, scene.duration or 0.0)
            scale = max(1.0, float(np.linalg.norm(motion.velocity)))
            budget = STATED * tolerance * motion.turn * scale or TOLERANCE
            yield Measure(f"{motion.what}: error", _miss(motion, result.state), 0, budget)
            yield Measure(f"{motion.what}: events", sum(each.kind != "expire" for each in result.events), 0)


def _stepped(scene: Scene, steps: int) -> list[Array]:
    run = Stepper(scene).run(scene.duration or 0.0, steps)
    assert run
    return list(run[:3])


def stepper_converges() -> Iterator[Measure]:
    for motion in (*pendulums(), list(domes())[1]):
        coarse, fine = (_miss(motion, _stepped(motion.scene, steps)) for steps in (_STEPS, 2 * _STEPS))
        yield Measure(f"{motion.what}: the order", math.log2(coarse / fine), 2, 0.1)
    slope = Plane("slope", normal=(0.6, 0, 0.8))
    skewed = earthly(0.5, ball(R * np.array(slope.normal), 3 * Y), planes=[slope], friction=0.2)
    coarse, fine = np.abs(np.diff([_stepped(skewed, _STEPS << halved) for halved in range(3)], axis=0)).max(
        (1, 2, 3)
    )
    yield Measure("a slip that turns: the order", math.log2(coarse / fine), 1, 0.1)


def stepper_reaches_closed_forms() -> Iterator[Measure]:
    """To within the square of the speed that gravity adds in one step."""
    for motions in MOTIONS.values():
        for motion in motions():
            budget = (G * (motion.scene.duration or 0.0) / _FINEST) ** 2
            yield Measure(f"{motion.what}: error", _miss(motion, _stepped(motion.scene, _FINEST)), 0, budget)


def rest(open_space: Opener) -> Iterator[Measure]:
    hanging = earthly(1, ball(-Z), ANCHOR, planes=[], tethers=[Tether(("ball", "anchor"), 3)])
    for restitution in (0, 0.5, 0.95):
        due = time_to_rest(2, restitution)
        for what, scene, height in (
            ("on a floor", dropped(2, restitution), 0.5),
            ("on a tether", replace(hanging, restitution=restitution), -3),
        ):
            for length, time in ((1, 1), (1e-9, 1e9), (1e9, 1e-9)):
                result = by_engine(open_space, converted(scene, length, time), 2 * due * time)
                which = f"{what}, restitution {restitution}, lengths x {length:g}"
                yield error_of(
                    f"the one rest {which}", np.divide(result.times("rest"), time), [due], TOLERANCE
                )
                state = result.state.position[0] / length, result.state.velocity[0] * time / length
                yield error_of(f"the state after it {which}", state, (height * Z, STILL), TOLERANCE)


def collapse(open_space: Opener) -> Iterator[Measure]:
    """Below a restitution of 7 - 4√3, three balls in a line meet endlessly and then move as one."""
    row = [ball(-2 * X, 2 * X, name="left"), ball(STILL, name="middle"), ball(5 * X, -X, name="right")]
    result = by_engine(open_space, Scene(bodies=row, restitution=0.05), 6)
    yield holds("it ends in a rest", result.times("rest"))
    yield error_of("the places", result.state.position[:, 0], (2.5, 3, 3.5), 1e-6)
    yield error_of("the speeds", result.state.velocity[:, 0], [1 / 3] * 3, 1e-6)


def stack(open_space: Opener) -> Iterator[Measure]:
    column = [
        replace(ball((0.3 + 0.6 * row) * Z, name=str(row)), mass=mass) for row, mass in enumerate((1, 3, 2))
    ]
    reach(space := open_space(earthly(3, *column, restitution=0.5)), 3)
    yield error_of("the heights", space.positions[:, 2], (R, 3 * R, 5 * R), 1e-6)
    loads = np.sort(np.abs(space.contacts["force"][:, 2]))
    yield error_of("the loads, in weights", loads / G, (2, 5, 6), 1e-6)
    yield holds("all are asleep", space.asleep.all())


def waking(open_space: Opener) -> Iterator[Measure]:
    def asleep(scene: Scene) -> Space:
        reach(space := open_space(scene), 1)
        slept.append(space.asleep[0])
        return space

    def state(space: Space) -> Array:
        reach(space, 1.25)
        return np.array(State.of(space))[:2, 0]

    slept: list[bool] = []
    struck = asleep(earthly(2, ball(), ball(R * Z - 2.75 * X, 2 * X, name="striker")))
    yield error_of("a ball that is hit", state(struck), (R * Z + X / 4, 2 * X), TOLERANCE)
    perched = ball(3 * R * Z)
    fallen = ((3 * R - G / 32) * Z, -G / 4 * Z)
    for what, under in (
        ("a ball", ball(name="under")),
        ("a post", replace(ball(name="under"), mass=math.inf)),
    ):
        (space := asleep(earthly(2, perched, under))).remove("under")
        yield error_of(f"one that lay on {what}, which is removed", state(space), fallen, TOLERANCE)
        (space := asleep(earthly(2, perched, under))).redirect("under", velocity=vector(9 * X))
        yield error_of(f"one that lay on {what}, which is snatched away", state(space), fallen, TOLERANCE)
    yield holds("each was asleep", all(slept))


def crush(open_space: Opener) -> Iterator[Measure]:
    press = replace(ball((3 * R + 1) * Z, -Z, name="press"), mass=math.inf)
    anvil = Block("anvil", (-1, -1, -1), (1, 1, 0))
    for restitution in (0, 0.5, 1):
        space = open_space(earthly(2, ball(), press, planes=[], obstacles=[anvil], restitution=restitution))
        raised = None
        try:
            reach(space, 2)
        except BadInput as error:  # which every command turns into status 2
            raised = error
        named = all(name in str(raised) for name in ("ball", "press", "anvil"))
        yield holds(
            f"restitution {restitution}: it is crushed, and all three are named",
            isinstance(raised, Crushed) and named,
        )
        yield Measure(f"restitution {restitution}: when", space.time, 1, 2e-3 * R)  # two overlaps of 0.1%
