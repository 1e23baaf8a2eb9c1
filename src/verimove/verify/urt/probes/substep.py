"""Probes of the sub-step's buttons, clock and choice of mode."""

from verimove.oracles.urt import Command, functions
from verimove.verify.urt.probes.cases import (
    BITS,
    Behaviour,
    Case,
    every_bit,
    grid,
    near,
    whole,
    with_bit_0_flipped,
)
from verimove.verify.urt.scene import FRAME

_BASE: Case = {
    "arguments": (FRAME,),
    "frame": 0,
    "sub_steps": 7,
    "command": Command(1008),
    "buttons": 0,
    "forward_move": 5,
    "right_move": 6,
    "up_move": 7,
    **dict.fromkeys(["type", "flags", "more_flags", "entity_flags", "restraint", "skip_view", "weapon"], 0),
    "time": 1000,
    "health": 100,
    "weapons": [1 << 8] * 16,
    "position": (1.5, 2.5, 3.5),
    "velocity": (4.5, 5.5, 6.5),
    "view_angles": (10, 20, 30),
    functions.FIND_LEDGE: 0,
}


def sub_step() -> Behaviour:
    return whole(functions.SUB_STEP, _buttons() + _clock() + _modes())


def _buttons() -> list[Case]:
    base = _BASE | {"type": 4}  # the shortest way through
    walking = base | {"buttons": 17, "flags": 16385}
    firing = base | {"buttons": 1}
    cases = grid(walking, forward_move=near(-64, 0, 64), right_move=[0])
    cases += grid(walking, right_move=near(-64, 0, 64), forward_move=[0])
    cases += with_bit_0_flipped(grid(base, forward_move=[-1], buttons=[0, 2], entity_flags=[0, -1]))
    cases += every_bit(base | {"flags": 256}, "buttons") + every_bit(firing, "flags")
    cases += grid(firing, type=near(5)) + grid(base, health=near(0), flags=[257])
    slots = [[0] * 3 + [word] + [0] * 12 for word in BITS]
    return cases + grid(firing, weapon=[3], weapons=slots)


def _clock() -> list[Case]:
    base = _BASE | {"type": 4}
    cases = grid(base, command_time=[1000 + msec for msec in (-50, *near(1, 200), 8, 66, 1000)])
    return cases + grid(base, time=[2**31 - 3], command_time=[-(2**31) + 5])


def _modes() -> list[Case]:
    cases = grid(_BASE, type=range(-1, 7), more_flags=[0, 1, 2048, 16384])
    cases += grid(_BASE, restraint=near(2)) + grid(_BASE, skip_view=near(0))
    cases += every_bit(_BASE, "flags", "more_flags")
    hanging = {"more_flags": 1024}
    climbing = {"flags": 4}
    ledges = [0, 1, (0, hanging), (1, hanging), (0, {"more_flags": 0}), (1, {"more_flags": 0})]
    cases += with_bit_0_flipped(grid(_BASE, {functions.FIND_LEDGE: ledges}, more_flags=[0, 1024]))
    found: Case = {
        functions.WATER_LEVEL: [{"water_level": level} for level in range(4)],
        functions.GROUND: [{"walking": 0}, {"walking": 1}],
    }
    cases += grid(_BASE, found, more_flags=[0, 1024])
    wet: Case = {functions.WATER_LEVEL: {"water_level": 2}}
    return cases + grid(_BASE | wet | hanging, {functions.FIND_LADDER: [climbing, {"flags": 132}]})
