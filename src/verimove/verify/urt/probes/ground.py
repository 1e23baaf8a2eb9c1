"""Probes of finding, losing and landing on the ground, of the touch list, and of the kick."""

import math
from typing import Any

from verimove.oracles.urt import Trace, UserCmd, codes, functions
from verimove.verify.urt.player_memory import SCRATCH_ADDRESS
from verimove.verify.urt.probes import inputs
from verimove.verify.urt.probes.inputs import Inputs, ProbeGroup, every_bit, grid, near, near_float, on_axis

_WORLD = codes.ENTITYNUM_WORLD
_NONE = codes.ENTITYNUM_NONE
_EACH_FOOT = 0, codes.PMF_OTHER_FOOT
BOX = {"position": (1.5, -2.5, 0), "mins": (-15, -14, -24), "maxs": (13, 12, 45)} | inputs.TRACE_FILTER
_BASE = BOX | {"ground": _WORLD, "walking": 11, "on_plane": 22, "flags": 0, "debug": 0, "sub_steps": 7}
_BASE |= {"command": UserCmd(), "forward_move": 0}


def _floor(**changes: Any) -> Trace:
    """No two words are alike, so that a short or shifted copy shows."""
    usual = {"start_solid": 9, "fraction": 0.5, "end": (4, 5, 6), "normal": (0, 0, 1), "distance": 7}
    return Trace.of(**{**usual, "surface": 4096, "contents": 65, "entity": 70, **changes})


def ground_trace() -> ProbeGroup:
    """Probes of PM_GroundTrace: slopes, take-offs, landings and water."""
    base = _BASE | {"velocity": (0, 0, 0), "earlier_velocity": (0, 0, 0), "water_level": 0, "timer": 77}
    base |= {functions.TRACE: _floor()}
    rising = base | {"velocity": (0, 0, 50)}
    airborne = base | {"ground": _NONE}
    slopes = [_floor(normal=(0.7, 0, z)) for z in (-1, 0, *near_float(0.7), 1)]
    escapes = [(result, hit) for result in near(0) for hit in (_floor(fraction=1), _floor(entity=5))]
    cases = grid(base | {functions.TRACE: _floor(all_solid=1)}, {functions.ESCAPE_SOLID: escapes})
    cases += grid(rising, {functions.TRACE: [_floor(fraction=each) for each in (0, *near_float(1))]})
    take_offs = on_axis(2, near_float(10))
    cases += grid(base, velocity=take_offs, flags=_EACH_FOOT, forward_move=near(0), ground=[70, _NONE])
    cases += grid(base | {functions.TRACE: slopes[3]}, velocity=on_axis(2, near_float(0), 40))
    cases += grid(base, {functions.TRACE: slopes}, water_level=range(4), ground=[_WORLD, _NONE])
    landings = on_axis(2, near_float(-200))
    cases += grid(base, earlier_velocity=landings, ground=near(_NONE), flags=[0, codes.PMF_TIME_WATERJUMP])
    cases += every_bit(base, "flags") + every_bit(rising, "flags")
    cases += grid(base, flags=[-1]) + grid(rising, flags=[-1])
    for path in rising, airborne, base | {functions.TRACE: slopes[1]}:
        cases += grid(path, debug=near(0))
    rng = inputs.RandomInputs()
    cases += [case | {functions.TRACE: _floor(normal=rng.direction())} for case in rng.variations(base, 12)]
    return ProbeGroup.of(functions.GROUND, cases)


def correct_all_solid() -> ProbeGroup:
    """Probes of PM_CorrectAllSolid, with each of its 27 places as the first free one, and with none."""
    base = _BASE | {"arguments": (SCRATCH_ADDRESS,)}
    stuck = _floor(all_solid=1)
    free = _floor(entity=5)
    answers = [[stuck] * tries + [free, _floor()] for tries in range(28)]
    cases = grid(base, {functions.TRACE: answers})
    return ProbeGroup.of(functions.ESCAPE_SOLID, cases + grid(base | {functions.TRACE: free}, debug=near(0)))


def ground_trace_missed() -> ProbeGroup:
    """Probes of PM_GroundTraceMissed: ladders, and short and long drops."""
    base = _BASE | {functions.TRACE: Trace.of()}
    cases = every_bit(base, "flags") + grid(base, ground=near(_NONE), debug=near(0))
    cases += inputs.with_bit_0_flipped(grid(base, flags=_EACH_FOOT, forward_move=near(0)))
    cases += grid(base, {functions.TRACE: [Trace.of(fraction=each) for each in near_float(1)]})
    ladders = [{"flags": inputs.ON_LADDER}, {"flags": inputs.HEAD_ON_LADDER}]
    cases += grid(base, {functions.FIND_LADDER: ladders}, ground=[_WORLD, _NONE])
    return ProbeGroup.of(functions.LOSE_GROUND, cases)


def crash_land() -> ProbeGroup:
    """Probes of PM_CrashLand, at each threshold of severity and of damage."""

    def falling(speed: float) -> Inputs:
        return base | {"earlier_velocity": (0, 0, -speed)}

    def at_severity(severity: float) -> list[Inputs]:
        """Not every severity is some speed's, so both dry and wading ones are tried."""
        return [
            falling(speed) | {"water_level": level}
            for level in (0, 1)
            for speed in near_float(100 * math.sqrt(severity * (1 + level)), 2)
        ]

    base: Inputs = dict.fromkeys(["flags", "entity_flags", "ground_surface", "water_level", "legs_timer"], 0)
    base |= {"arguments": (_WORLD,), "more_flags": -1, "gravity": 800}
    base |= {"health": 100, "bob": 9, "wall_jumps": 2}
    base |= {"position": (0, 0, 0), "earlier_position": (0, 0, 0), "velocity": (310, 0, -5), "fall_damage": 1}
    hard = falling(600)
    very_hard = falling(800)
    cases = [falling(speed) for speed in near_float(200)]
    # The damage of a hard fall is three quarters of its severity, cut to an integer.
    for severity in 1, 7, 30, 45, *(damage / 0.75 for damage in range(23, 34)):
        cases += at_severity(severity)
    cases += every_bit(hard, "flags", "ground_surface") + grid(hard, health=near(0))
    for fall in hard, very_hard:
        cases += grid(fall, arguments=[(entity,) for entity in near(codes.MAX_CLIENTS)])
    # At such speeds the damage is an integer of more than 24 bits, which shows every bit of each factor.
    for speed in 1.1e6, 1.7e6, 2.3e6:
        cases += grid(falling(speed), water_level=range(-1, 5))
    cases += grid(hard, flags=[codes.PMF_DUCKED], velocity=inputs.around_slide_speed(axis=0))
    # The discriminant is speed**2 - 2 * gravity * rise. At 0, only a huge speed's rounding leaves a mark.
    cases += grid(falling(math.sqrt(inputs.TINY)), gravity=[1], position=on_axis(2, [0, inputs.TINY, 1]))
    for mantissa in range(3201, 3213):
        speed = mantissa * 2.0**30
        cases.append(falling(speed) | {"position": (0, 0, speed * speed / 1600)})
    cases += grid(falling(0), gravity=[1, 800], position=on_axis(2, near_float(-20000) + near_float(-25)))
    rng = inputs.RandomInputs()
    for _ in range(12):
        cases.append(falling(rng.number(1e6)) | {"position": (0, 0, rng.number(4e8) - 5e8)})
    return ProbeGroup.of(functions.LAND, cases)


def add_touch_entity() -> ProbeGroup:
    """Probes of PM_AddTouchEnt: known and new entities, the world, and a full list."""
    entities = [(entity,) for entity in (1, 100, 101, 130, 131, *near(_WORLD))]
    cases = grid({"touched": range(100, 132)}, arguments=entities, touch_count=[0, 1, 2, 31, 32])
    return ProbeGroup.of(functions.TOUCH, cases)


def check_kick() -> ProbeGroup:
    """Probes of each condition of the kick."""
    base: Inputs = BOX | dict.fromkeys(["water_level", "type", "restraint", "more_flags", "buttons"], 0)
    base |= {"flags": -1, "up_move": 127, "forward_move": 127}
    base |= {"velocity": (0, 0, 90), "forward": (0.6, 0.64, 0.48)}
    base |= {functions.TRACE: Trace.of(contents=codes.CONTENTS_BODY, entity=5)}
    cases = grid(base, water_level=range(4)) + grid(base, type=range(6)) + grid(base, restraint=near(0))
    cases += grid(base, up_move=near(10)) + grid(base, forward_move=near(10))
    cases += grid(base, velocity=on_axis(2, near_float(0))) + every_bit(base, "more_flags", "buttons")
    cases += grid(base, {functions.TRACE: [Trace.of(contents=bit) for bit in inputs.BITS]})
    cases += grid(base, position=[(0, 0, -30)], forward=[(1, 1, 1)])
    return ProbeGroup.of(functions.KICK, cases + inputs.RandomInputs().variations(base, 8))
