"""Probes of the touch list and of the kick."""

from verimove.oracles.urt import Trace, functions
from verimove.verify.urt.probes.cases import (
    BITS,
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
from verimove.verify.urt.probes.ground import BOX


def touch() -> Behaviour:
    entities = [(entity,) for entity in (1, 100, 101, 130, 131, *near(1022))]
    cases = grid({"touched": range(100, 132)}, arguments=entities, touch_count=[0, 1, 2, 31, 32])
    return whole(functions.TOUCH, cases)


def kick() -> Behaviour:
    base: Case = BOX | dict.fromkeys(["water_level", "type", "restraint", "more_flags", "buttons"], 0)
    base |= {
        "flags": -1,
        "up_move": 127,
        "forward_move": 127,
        "velocity": (0, 0, 90),
        "forward": (0.6, 0.64, 0.48),
    }
    base |= {functions.TRACE: Trace.of(contents=1 << 25, entity=5)}
    cases = grid(base, water_level=range(4)) + grid(base, type=range(6)) + grid(base, restraint=near(0))
    cases += grid(base, up_move=near(10)) + grid(base, forward_move=near(10))
    cases += grid(base, velocity=on_axis(2, beside(0))) + every_bit(base, "more_flags", "buttons")
    cases += grid(base, {functions.TRACE: [Trace.of(contents=bit) for bit in BITS]})
    cases += grid(base, position=[(0, 0, -30)], forward=[(1, 1, 1)])
    return whole(functions.KICK, cases + Dice().scatter(base, 8))
