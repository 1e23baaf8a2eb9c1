"""Probes of the sub-step's buttons, clock and choice of move, and of the view's angles and axes."""

import math

import numpy as np

from verimove.oracles.urt import UserCmd, codes, functions, substep
from verimove.verify.urt.player_memory import PMOVE_ADDRESS, STATE_ADDRESS, PlayerMemory
from verimove.verify.urt.probes import inputs
from verimove.verify.urt.probes.inputs import Inputs, ProbeGroup, every_bit, grid, near

_COMMAND: Inputs = {"command": UserCmd(1008), "buttons": 0, "forward_move": 5, "right_move": 6, "up_move": 7}
_MODE_FIELDS = "type", "flags", "more_flags", "entity_flags", "restraint", "skip_view", "weapon"
_ALIVE: Inputs = dict.fromkeys(_MODE_FIELDS, 0) | {"time": 1000, "health": 100, "weapons": [1 << 8] * 16}
_MOTION: Inputs = {"position": (1.5, 2.5, 3.5), "velocity": (4.5, 5.5, 6.5), "view_angles": (10, 20, 30)}
_CALL: Inputs = {"arguments": (PMOVE_ADDRESS,), "frame": 0, "sub_steps": 7, functions.FIND_LEDGE: 0}
_BASE = _CALL | _COMMAND | _ALIVE | _MOTION
_TOLERANCE = 1e-6  # a few roundings of numbers up to 1, and of an angle up to a half turn


def pmove_single() -> ProbeGroup:
    """Probes of PmoveSingle."""
    return ProbeGroup.of(functions.SUB_STEP, _buttons() + _clock() + _modes())


def _buttons() -> list[Inputs]:
    base = _BASE | {"type": codes.PM_FREEZE}  # the shortest way through
    walking = base | {"buttons": codes.BUTTON_WALKING | 1, "flags": codes.PMF_BACKWARDS_RUN | 1}
    firing = base | {"buttons": codes.BUTTON_ATTACK}
    cases = grid(walking, forward_move=near(-64, 0, 64), right_move=[0])
    cases += grid(walking, right_move=near(-64, 0, 64), forward_move=[0])
    talking = grid(base, forward_move=[-1], buttons=[0, codes.BUTTON_TALK], entity_flags=[0, -1])
    cases += inputs.with_bit_0_flipped(talking)
    cases += every_bit(base | {"flags": codes.PMF_RESPAWNED}, "buttons") + every_bit(firing, "flags")
    cases += grid(firing, type=near(codes.PM_INTERMISSION))
    cases += grid(base, health=near(0), flags=[codes.PMF_RESPAWNED | 1])
    slots = [[0] * 3 + [word] + [0] * 12 for word in inputs.BITS]
    return cases + grid(firing, weapon=[3], weapons=slots)


def _clock() -> list[Inputs]:
    base = _BASE | {"type": codes.PM_FREEZE}
    cases = grid(base, command_time=[1000 + msec for msec in (-50, *near(1, 200), 8, 66, 1000)])
    return cases + grid(base, time=[2**31 - 3], command_time=[-(2**31) + 5])


def _modes() -> list[Inputs]:
    cases = grid(_BASE, type=range(-1, 7), more_flags=[0, 1, codes.GHOST, codes.FROZEN])
    cases += grid(_BASE, restraint=near(2)) + grid(_BASE, skip_view=near(0))
    cases += every_bit(_BASE, "flags", "more_flags")
    hanging = {"more_flags": codes.ON_LEDGE}
    climbing = {"flags": inputs.ON_LADDER}
    ledges = [0, 1, (0, hanging), (1, hanging), (0, {"more_flags": 0}), (1, {"more_flags": 0})]
    at_ledges = grid(_BASE, {functions.FIND_LEDGE: ledges}, more_flags=[0, codes.ON_LEDGE])
    cases += inputs.with_bit_0_flipped(at_ledges)
    found: Inputs = {
        functions.WATER_LEVEL: [{"water_level": level} for level in range(4)],
        functions.GROUND: [{"walking": 0}, {"walking": 1}],
    }
    cases += grid(_BASE, found, more_flags=[0, codes.ON_LEDGE])
    wet: Inputs = {functions.WATER_LEVEL: {"water_level": 2}}
    leaping_out = {"flags": inputs.ON_LADDER | codes.PMF_TIME_WATERJUMP}
    return cases + grid(_BASE | wet | hanging, {functions.FIND_LADDER: [climbing, leaping_out]})


def update_view_angles() -> ProbeGroup:
    """Probes of PM_UpdateViewAngles: who may turn, the limits of pitch, and wrapping."""

    def aimed(pitch: int, yaw: int = 3001, roll: int = -77) -> Inputs:
        return {"arguments": (STATE_ADDRESS, UserCmd(angles=(pitch, yaw, roll)))}

    base = {"type": 0, "more_flags": 0, "health": 100, "delta_angles": (0, 0, 0), "view_angles": (1, 2, 3)}
    base |= aimed(500)
    cases = grid(base, type=range(7), health=near(0))
    cases += grid(base, type=[codes.PM_INTERMISSION], more_flags=[codes.GHOST])
    cases += every_bit(base | {"health": 0}, "more_flags")
    for word in near(-18000, 14000, -32768, 32767):
        cases.append(base | aimed(word, word, word))
        cases.append(base | aimed(word + 65536 - 100) | {"delta_angles": (100, 5, 6)})
    deltas = [(0, 0, 0), (100, 100, 100), (-20000, 1, 2)]
    for word in 65536, 65537, 2**31 - 20000, -(2**31), 20000 - 2**31:
        cases += grid(base | aimed(word, word, word), delta_angles=deltas)
    return ProbeGroup.of(functions.VIEW_ANGLES, cases)


def view_axes() -> ProbeGroup:
    """Probes of the slice that makes the forward, right and up vectors."""
    triples = [(0, 0, 0), (90, 90, 90), (30, 45, 60), (-30, -135, -10), (180, 180, 180), (87.890625, 0, 90)]
    base = {"command": UserCmd(angles=(1, 2, 3))}
    cases = grid(base, view_angles=triples, skip_view=[0, 1])
    turned: Inputs = {"view_angles": (0, 0, 0), functions.VIEW_ANGLES: {"view_angles": (12.3, -45.6, 7.8)}}
    cases += grid(base | turned, skip_view=near(0))
    group = ProbeGroup.of_slice("basis vectors", 53789, 54022, substep.update_view_axes, cases)
    return group._replace(extra_check=_is_the_rotation)


def _is_the_rotation(player: PlayerMemory) -> str | None:
    """A check that does not use the oracle's formulas: the product of three rotations, in binary64."""
    turns = []
    for degrees, (a, b) in zip(player.get("view_angles").tolist(), [(2, 0), (0, 1), (1, 2)], strict=True):
        turn = np.eye(3)
        angle = math.radians(degrees)
        turn[[a, a, b, b], [a, b, a, b]] = math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
        turns.append(turn)
    pitch, yaw, roll = turns
    axes = np.array([player.get("forward"), -player.get("right"), player.get("up")], float)
    if abs(axes @ axes.T - np.eye(3)).max() > _TOLERANCE:
        return "the axes are not of unit length and at right angles"
    if abs(axes.T - yaw @ pitch @ roll).max() > _TOLERANCE:
        return "the axes are not those of the turn by roll, pitch and yaw"
    return None
