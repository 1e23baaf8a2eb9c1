"""Probes of friction, command scaling and acceleration."""

from verimove.oracles.urt import ORACLES, Trace, UserCmd, codes, functions
from verimove.verify.urt.probes import inputs
from verimove.verify.urt.probes.inputs import Inputs, ProbeGroup, every_bit, grid, near, near_float, on_axis

_NO_FLAGS: Inputs = dict.fromkeys(["type", "flags", "more_flags", "entity_flags"], 0)


def friction_in_a_chain() -> ProbeGroup:
    """Water level, ground and friction on one memory. Nothing that friction learns there is supplied."""
    base = _NO_FLAGS | {"position": (1, 2, 3), "velocity": (200, 0, 0), "frame_time": 0.016}
    base |= {"view_height": 38, "mins": (-15, -15, -24), "maxs": (15, 15, 45)}
    base |= {"client": 3, "mask": 1, "ground": codes.ENTITYNUM_WORLD, "debug": 0}
    waters = [[32] * level + [0] for level in range(4)]
    floors = [
        Trace.of(fraction=0.5, normal=(0, 0, z), surface=flags, entity=codes.ENTITYNUM_WORLD)
        for z in (0.5, 1)
        for flags in (0, 2)
    ]
    chain = functions.WATER_LEVEL, functions.GROUND, functions.FRICTION
    cases = grid(base, {functions.CONTENTS: waters, functions.TRACE: floors})
    pieces = [inputs.ProbedCode(each, ORACLES[each]) for each in chain]
    return ProbeGroup("friction in a chain", pieces, cases)


def friction() -> ProbeGroup:
    """Probes of PM_Friction, with each of its terms alone."""
    base = _NO_FLAGS | {"walking": 1, "water_level": 0, "ground_surface": 0, "frame_time": 0.008}
    base |= {"velocity": (200, -30, 12)}
    cases = every_bit(base, "flags", "more_flags", "entity_flags", "ground_surface")
    cases += grid(base, type=near(2)) + grid(base, water_level=range(-1, 4), walking=near(0))
    cases += grid(base, velocity=on_axis(0, [0, *near_float(1), *near_float(100)]), frame_time=[0.001, 0.2])
    cases += grid(base, velocity=[(0.5, 0.5, 40), (0, 0, 1)], walking=[0, 1])
    every_term = base | {"water_level": 1, "flags": inputs.ON_LADDER, "type": codes.PM_SPECTATOR}
    cases += grid(every_term, entity_flags=[codes.EF_SLIDING])
    # A term shows its last bit only when it takes most of the speed.
    terms: list[Inputs] = [
        {"frame_time": 0.24},
        {"frame_time": 0.12},
        {"frame_time": 0.3, "walking": 0, "water_level": 3},
        {"frame_time": 0.0003, "walking": 0, "flags": inputs.ON_LADDER},
        {"frame_time": 0.19, "walking": 0, "type": codes.PM_SPECTATOR},
        *({"frame_time": time, "entity_flags": codes.EF_SLIDING} for time in (0.19, 0.25, 0.33)),
    ]
    for term in terms:
        cases += grid(base | term, velocity=on_axis(0, [50.3, 64, 101.7, 128, 203.1]))
    cases += grid(base, frame_time=[0], velocity=on_axis(0, [1]))
    cases += inputs.RandomInputs().variations(base | {"water_level": 1}, 8)
    return ProbeGroup.of(functions.FRICTION, cases)


def command_scale() -> ProbeGroup:
    """Probes of PM_CmdScale, with each condition of a sprint."""

    def pressing(forward: int, right: int = 0, up: int = 0, buttons: int = 0) -> Inputs:
        return {"arguments": (UserCmd(0, (0, 0, 0), buttons, 0, forward, right, up),), "stamina": 100}

    moves = -128, -1, 0, 1, 127
    cases = [pressing(forward, right, up) for forward in moves for right in moves for up in moves]
    cases += [pressing(127, buttons=bit) for bit in inputs.BITS]
    cases += [pressing(forward, buttons=codes.BUTTON_SPRINT) for forward in (-127, *near(80))]
    cases += [pressing(127, right, 30, buttons=codes.BUTTON_SPRINT) for right in near(0)]
    cases += grid(pressing(127, buttons=codes.BUTTON_SPRINT), stamina=near(10))
    return ProbeGroup.of(functions.COMMAND_SCALE, cases)


def accelerate() -> ProbeGroup:
    """Probes of PM_Accelerate, around the speeds at which it is capped and stops."""
    base = {"arguments": ((1, 0, 0), 220, 5), "frame_time": 0.0625, "velocity": (0, 0, 0)}
    cases = grid(base, velocity=on_axis(0, [-300, 0, *near_float(220 - 68.75), *near_float(220), 300], 7))
    barely_asking = [((1, 0, 0), speed, 16) for speed in near_float(0)]
    cases += grid(base, arguments=barely_asking, velocity=[(-0.0, -0.0, -0.0)])
    rng = inputs.RandomInputs()
    for case in rng.variations(base, 12):
        cases.append(case | {"arguments": (rng.direction(), 300 + rng.number(200), 8 + rng.number(7))})
    return ProbeGroup.of(functions.ACCELERATE, cases)
