"""Probes of finding the ground, escaping solid, losing the ground, and landing."""

import math
from typing import Any

from verimove.oracles.urt import Command, Trace, functions
from verimove.verify.urt.probes.cases import (
    TINY,
    Behaviour,
    Case,
    Dice,
    beside,
    every_bit,
    grid,
    near,
    on_axis,
    whole,
    with_bit_0_flipped,
)
from verimove.verify.urt.scene import SPARE

BOX: Case = {
    "position": (1.5, -2.5, 0),
    "mins": (-15, -14, -24),
    "maxs": (13, 12, 45),
    "client": 3,
    "mask": 65537,
}
_BASE = BOX | {"ground": 1022, "walking": 11, "on_plane": 22, "flags": 0, "debug": 0, "sub_steps": 7}
_BASE |= {"command": Command(), "forward_move": 0}


def _floor(**changes: Any) -> Trace:
    """No two words are alike, so that a short or shifted copy shows."""
    usual = {"start_solid": 9, "fraction": 0.5, "end": (4, 5, 6), "normal": (0, 0, 1), "distance": 7}
    return Trace.of(**{**usual, "surface": 4096, "contents": 65, "entity": 70, **changes})


def ground() -> Behaviour:
    base = _BASE | {"velocity": (0, 0, 0), "earlier_velocity": (0, 0, 0), "water_level": 0, "timer": 77}
    base |= {functions.TRACE: _floor()}
    rising = base | {"velocity": (0, 0, 50)}
    airborne = base | {"ground": 1023}
    slopes = [_floor(normal=(0.7, 0, z)) for z in (-1, 0, *beside(0.7), 1)]
    escapes = [(result, hit) for result in near(0) for hit in (_floor(fraction=1), _floor(entity=5))]
    cases = grid(base | {functions.TRACE: _floor(all_solid=1)}, {functions.ESCAPE_SOLID: escapes})
    cases += grid(rising, {functions.TRACE: [_floor(fraction=each) for each in (0, *beside(1))]})
    cases += grid(
        base, velocity=on_axis(2, beside(10)), flags=[0, 4096], forward_move=near(0), ground=[70, 1023]
    )
    cases += grid(base | {functions.TRACE: slopes[3]}, velocity=on_axis(2, beside(0), 40))
    cases += grid(base, {functions.TRACE: slopes}, water_level=range(4), ground=[1022, 1023])
    cases += grid(base, earlier_velocity=on_axis(2, beside(-200)), ground=near(1023), flags=[0, 128])
    cases += every_bit(base, "flags") + every_bit(rising, "flags")
    cases += grid(base, flags=[-1]) + grid(rising, flags=[-1])
    for path in rising, airborne, base | {functions.TRACE: slopes[1]}:
        cases += grid(path, debug=near(0))
    dice = Dice()
    cases += [case | {functions.TRACE: _floor(normal=dice.direction())} for case in dice.scatter(base, 12)]
    return whole(functions.GROUND, cases)


def escape_solid() -> Behaviour:
    base = _BASE | {"arguments": (SPARE,)}
    stuck = _floor(all_solid=1)
    free = _floor(entity=5)
    answers = [[stuck] * tries + [free, _floor()] for tries in range(28)]
    cases = grid(base, {functions.TRACE: answers})
    return whole(functions.ESCAPE_SOLID, cases + grid(base | {functions.TRACE: free}, debug=near(0)))


def lose_ground() -> Behaviour:
    base = _BASE | {functions.TRACE: Trace.of()}
    cases = every_bit(base, "flags") + grid(base, ground=near(1023), debug=near(0))
    cases += with_bit_0_flipped(grid(base, flags=[0, 4096], forward_move=near(0)))
    cases += grid(base, {functions.TRACE: [Trace.of(fraction=each) for each in beside(1)]})
    cases += grid(base, {functions.FIND_LADDER: [{"flags": 4}, {"flags": 8}]}, ground=[1022, 1023])
    return whole(functions.LOSE_GROUND, cases)


def land() -> Behaviour:
    def falling(speed: float) -> Case:
        return base | {"earlier_velocity": (0, 0, -speed)}

    def at_severity(severity: float) -> list[Case]:
        """Not every severity is some speed's, so both dry and wading ones are tried."""
        return [
            falling(speed) | {"water_level": level}
            for level in (0, 1)
            for speed in beside(100 * math.sqrt(severity * (1 + level)), 2)
        ]

    base: Case = dict.fromkeys(["flags", "entity_flags", "ground_surface", "water_level", "legs_timer"], 0)
    base |= {"arguments": (1022,), "more_flags": -1, "gravity": 800, "health": 100, "bob": 9, "wall_jumps": 2}
    base |= {"position": (0, 0, 0), "earlier_position": (0, 0, 0), "velocity": (310, 0, -5), "fall_damage": 1}
    hard = falling(600)
    very_hard = falling(800)
    cases = [falling(speed) for speed in beside(200)]
    # The damage of a hard fall is three quarters of its severity, cut to an integer.
    for severity in 1, 7, 30, 45, *(damage / 0.75 for damage in range(23, 34)):
        cases += at_severity(severity)
    cases += every_bit(hard, "flags", "ground_surface") + grid(hard, health=near(0))
    for fall in hard, very_hard:
        cases += grid(fall, arguments=[(entity,) for entity in near(64)])
    # At such speeds the damage is an integer of more than 24 bits, which shows every bit of each factor.
    for speed in 1.1e6, 1.7e6, 2.3e6:
        cases += grid(falling(speed), water_level=range(-1, 5))
    cases += grid(hard, flags=[1], velocity=[*on_axis(0, beside(300)), (200, 200, 500), (250, 250, 0)])
    # The discriminant is speed**2 - 2 * gravity * rise. At 0, only a huge speed's rounding leaves a mark.
    cases += grid(falling(math.sqrt(TINY)), gravity=[1], position=on_axis(2, [0, TINY, 1]))
    for mantissa in range(3201, 3213):
        speed = mantissa * 2.0**30
        cases.append(falling(speed) | {"position": (0, 0, speed * speed / 1600)})
    cases += grid(falling(0), gravity=[1, 800], position=on_axis(2, beside(-20000) + beside(-25)))
    dice = Dice()
    for _ in range(12):
        cases.append(falling(dice.number(1e6)) | {"position": (0, 0, dice.number(4e8) - 5e8)})
    return whole(functions.LAND, cases)
