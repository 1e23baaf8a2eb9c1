"""The oracles of Urban Terror 4.3.4's movement: what each function does, in plain binary32 arithmetic.

An oracle is a function `oracle(pm, *arguments) -> result`. It reads and writes the named fields of `pm`, a
`PmoveMemory`, and makes its calls through that, so that `verify/urt/` can compare each with the module's. It
reads no bytecode, and its constants are its own.

The module has no symbols. Where one of its functions does the job of one in Quake 3's `bg_pmove.c`, the
oracle is named after that one.
"""

from collections.abc import Callable
from typing import Any

from verimove.oracles.urt import (
    codes,
    duck_and_water,
    fly_swim_climb,
    friction,
    functions,
    ground,
    substep,
    walk_and_air,
)
from verimove.oracles.urt.functions import ModuleFunction
from verimove.oracles.urt.pmove_memory import FIELDS, PmoveMemory
from verimove.oracles.urt.values import Codec, Trace, Triple, UserCmd
from verimove.oracles.urt.vector_math import clip_velocity, dot, signed, vector

FunctionOracle = Callable[..., Any]

ORACLES: dict[ModuleFunction, FunctionOracle] = {
    functions.SUB_STEP: substep.pmove_single,
    functions.VIEW_ANGLES: substep.update_view_angles,
    functions.WATER_LEVEL: duck_and_water.set_water_level,
    functions.POSTURE: duck_and_water.check_duck,
    functions.GROUND: ground.ground_trace,
    functions.ESCAPE_SOLID: ground.correct_all_solid,
    functions.LOSE_GROUND: ground.ground_trace_missed,
    functions.LAND: ground.crash_land,
    functions.TOUCH: ground.add_touch_entity,
    functions.KICK: ground.check_kick,
    functions.FRICTION: friction.friction,
    functions.COMMAND_SCALE: friction.command_scale,
    functions.ACCELERATE: friction.accelerate,
    functions.FLY: fly_swim_climb.fly_move,
    functions.NOCLIP: fly_swim_climb.noclip_move,
    functions.JUMP: walk_and_air.check_jump,
    functions.WALK: walk_and_air.walk_move,
    functions.AIR: walk_and_air.air_move,
    functions.SWIM: fly_swim_climb.water_move,
    functions.LADDER: fly_swim_climb.ladder_move,
    functions.LEDGE: fly_swim_climb.ledge_move,
}
