"""Probes of friction, command scaling and acceleration."""

from verimove.oracles.urt import ORACLES, Command, Trace, functions
from verimove.verify.urt.probes.cases import (
    BITS,
    Behaviour,
    Case,
    Dice,
    Piece,
    beside,
    every_bit,
    grid,
    near,
    on_axis,
    whole,
)

_UNHINDERED: Case = dict.fromkeys(["type", "flags", "more_flags", "entity_flags"], 0)


def friction_in_a_chain() -> Behaviour:
    """Nothing that friction learns from the other two is supplied."""
    base = _UNHINDERED | {
        "position": (1, 2, 3),
        "velocity": (200, 0, 0),
        "frame_time": 0.016,
        "view_height": 38,
    }
    base |= {
        "mins": (-15, -15, -24),
        "maxs": (15, 15, 45),
        "client": 3,
        "mask": 1,
        "ground": 1022,
        "debug": 0,
    }
    waters = [[32] * level + [0] for level in range(4)]
    floors = [
        Trace.of(fraction=0.5, normal=(0, 0, z), surface=flags, entity=1022)
        for z in (0.5, 1)
        for flags in (0, 2)
    ]
    chain = functions.WATER_LEVEL, functions.GROUND, functions.FRICTION
    cases = grid(base, {functions.CONTENTS: waters, functions.TRACE: floors})
    return Behaviour("friction in a chain", [Piece(each, ORACLES[each]) for each in chain], cases)


def friction() -> Behaviour:
    base = _UNHINDERED | {"walking": 1, "water_level": 0, "ground_surface": 0, "frame_time": 0.008}
    base |= {"velocity": (200, -30, 12)}
    cases = every_bit(base, "flags", "more_flags", "entity_flags", "ground_surface")
    cases += grid(base, type=near(2)) + grid(base, water_level=range(-1, 4), walking=near(0))
    cases += grid(base, velocity=on_axis(0, [0, *beside(1), *beside(100)]), frame_time=[0.001, 0.2])
    cases += grid(base, velocity=[(0.5, 0.5, 40), (0, 0, 1)], walking=[0, 1])
    cases += grid(base, entity_flags=[1], water_level=[1], flags=[4], type=[2])
    # A term shows its last bit only when it takes most of the speed.
    terms: list[Case] = [
        {"frame_time": 0.24},
        {"frame_time": 0.12},
        {"frame_time": 0.3, "walking": 0, "water_level": 3},
        {"frame_time": 0.0003, "walking": 0, "flags": 4},
        {"frame_time": 0.19, "walking": 0, "type": 2},
        *({"frame_time": time, "entity_flags": 1} for time in (0.19, 0.25, 0.33)),
    ]
    for term in terms:
        cases += grid(base | term, velocity=on_axis(0, [50.3, 64, 101.7, 128, 203.1]))
    cases += grid(base, frame_time=[0], velocity=on_axis(0, [1]))
    return whole(functions.FRICTION, cases + Dice().scatter(base | {"water_level": 1}, 8))


def command_scale() -> Behaviour:
    def pressing(forward: int, right: int = 0, up: int = 0, buttons: int = 0) -> Case:
        return {"arguments": (Command(0, (0, 0, 0), buttons, 0, forward, right, up),), "stamina": 100}

    moves = -128, -1, 0, 1, 127
    cases = [pressing(forward, right, up) for forward in moves for right in moves for up in moves]
    cases += [pressing(127, buttons=bit) for bit in BITS]
    cases += [pressing(forward, buttons=256) for forward in (-127, *near(80))]
    cases += [pressing(127, right, 30, buttons=256) for right in near(0)]
    cases += grid(pressing(127, buttons=256), stamina=near(10))
    return whole(functions.COMMAND_SCALE, cases)


def accelerate() -> Behaviour:
    base = {"arguments": ((1, 0, 0), 220, 5), "frame_time": 0.0625, "velocity": (0, 0, 0)}
    cases = grid(base, velocity=on_axis(0, [-300, 0, *beside(220 - 68.75), *beside(220), 300], 7))
    cases += grid(
        base, arguments=[((1, 0, 0), speed, 16) for speed in beside(0)], velocity=[(-0.0, -0.0, -0.0)]
    )
    dice = Dice()
    for case in dice.scatter(base, 12):
        cases.append(case | {"arguments": (dice.direction(), 300 + dice.number(200), 8 + dice.number(7))})
    return whole(functions.ACCELERATE, cases)
