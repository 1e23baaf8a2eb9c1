"""Probes of swimming, and of climbing a ladder or a ledge."""

from verimove.oracles.urt import Trace, functions
from verimove.verify.urt.probes.cases import (
    Behaviour,
    Case,
    Dice,
    beside,
    every_bit,
    grid,
    near,
    on_axis,
    whole,
)
from verimove.verify.urt.probes.flight import IDLE, STEERING
from verimove.verify.urt.probes.ground import BOX

_BASE = STEERING | {"flags": 0, "speed": 220, "on_plane": 1, "ground_normal": (0, 0, 1), functions.SLIDE: 0}


def _drifting(base: Case) -> list[Case]:
    sideways = base | IDLE | {"right_move": 1, "right": (1, 0, 0)}
    cases = grid(sideways, {functions.COMMAND_SCALE: [0, *beside(110)]}, on_plane=[0, 1])
    cases += grid(base, {functions.COMMAND_SCALE: beside(0)})
    cases += grid(base | IDLE, {functions.COMMAND_SCALE: [0, 1]})
    cases += grid(base, velocity=on_axis(2, [-40, *beside(0)]), on_plane=[0, 1])
    cases += grid(base, velocity=[(x, 41.3, 0) for x in (7.7, 90.1, -133.9)])
    dice = Dice()
    return cases + dice.scatter(base, 12) + dice.scatter(base | {"on_plane": 0}, 4)


def swim() -> Behaviour:
    base = _BASE | {functions.START_WATER_JUMP: 0}
    cases = grid(base, {functions.START_WATER_JUMP: [0, 1], functions.SLIDE: [0, 1]}, flags=[0, -1])
    return whole(functions.SWIM, cases + _drifting(base))


def ladder() -> Behaviour:
    base = _BASE | {functions.JUMP: 0}
    cases = every_bit(base, "flags") + grid(base, {functions.JUMP: [(1, {"flags": 16})]})
    cases += grid(base, forward_move=near(-100, 0, 100), right_move=[0, 9], speed=[1000], on_plane=[0])
    return whole(functions.LADDER, cases + _drifting(base))


def ledge() -> Behaviour:
    base = _BASE | BOX | {functions.TRACE: Trace.of()}
    cases = grid(base, forward_move=near(0), right_move=[0, 77], on_plane=[0, 1])
    cases += grid(base, {functions.TRACE: [Trace.of(fraction=each) for each in beside(1)]})
    cases += grid(base | IDLE, forward=[(0, 0, 1)], right=[(0, 0, -1)], on_plane=[0, 1])  # 0 or -0
    return whole(functions.LEDGE, cases + grid(base | IDLE, {functions.COMMAND_SCALE: [0, 1]}))
