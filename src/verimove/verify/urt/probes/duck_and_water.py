"""Probes of the water level and of crouching."""

from verimove.oracles.urt import Trace, codes, functions
from verimove.verify.urt.probes import inputs
from verimove.verify.urt.probes.inputs import Inputs, ProbeGroup, every_bit, grid, near, on_axis


def set_water_level() -> ProbeGroup:
    """Probes of PM_SetWaterLevel, with each bit of contents at each depth."""
    earlier_answer = {"water_level": 11, "water_type": 22}
    base = {"position": (10.5, -20.25, 24), "client": 3, **earlier_answer, "view_height": 38}
    patterns = [[0], [~56], [8, 0], [33, 16, 7], [32, 32, 32], [-1, -1, -1], [16 | 1 << 20, 8, 32]]
    cases = grid(base, {functions.CONTENTS: patterns}, view_height=[-5, 20, 38, 39])
    for depth in range(3):
        cases += grid(base, {functions.CONTENTS: [[32] * depth + [bit, 0, 0] for bit in inputs.BITS]})
    cases += grid(base | {functions.CONTENTS: 32}, view_height=[-27, -25], position=on_axis(2, [0.1, 1000.7]))
    return ProbeGroup.of(functions.WATER_LEVEL, cases)


def check_duck() -> ProbeGroup:
    """Probes of PM_CheckDuck: each stance, each change of stance, and the end of a power slide."""
    zeroed = "type", "skip_view", "up_move", "flags", "water_level", "legs_timer", "legs"
    base: Inputs = dict.fromkeys(zeroed, 0)
    base |= {"entity_flags": -1, "ground": codes.ENTITYNUM_WORLD, "stamina": 9000, "crouch_mark": 5}
    base |= inputs.TRACE_FILTER
    base |= {"position": (1, 2, 3), "velocity": (0, 0, 0), functions.TRACE: Trace.of()}
    crouching = base | {"up_move": -127}
    rising = base | {"flags": codes.PMF_DUCKED}
    cases = grid(base, type=near(3)) + grid(base, skip_view=near(0)) + grid(base, up_move=near(0))
    cases += every_bit(base, "flags") + every_bit(crouching, "flags") + every_bit(base | {"legs": 25}, "legs")
    for change in crouching, rising:
        cases += grid(change, ground=near(codes.ENTITYNUM_NONE), water_level=range(3))
        cases += grid(change, legs_timer=near(0))
    # At 2**27 the cost falls half way between two floats, so its last bit decides the rounding.
    cases += grid(crouching, stamina=[0, *near(3000), 2**27 + 2**20, 2**27 + 2**20 + 16])
    cases += grid(rising, flags=[3, ~2, -1]) + grid(rising, {functions.TRACE: [Trace.of(all_solid=1)]})
    cases += grid(base, legs=near(25))
    cases += grid(base, up_move=near(-10), velocity=inputs.around_slide_speed(axis=1))
    cases += inputs.with_bit_0_flipped([crouching | {"flags": inputs.ON_LADDER}])
    return ProbeGroup.of(functions.POSTURE, cases)
