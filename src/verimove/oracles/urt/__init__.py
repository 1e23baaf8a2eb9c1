"""What the functions of Urban Terror 4.3.4's movement do, as plain binary32 arithmetic.

An oracle is `oracle(game, *arguments) -> result`. It reads and writes named fields of `game` and makes calls
through it, and whoever hosts the game answers them. It reads no bytecode, and its constants are its own.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from verimove.lazy import on_first_use
from verimove.oracles.urt import (
    afloat,
    contact,
    flight,
    forces,
    functions,
    ground,
    on_foot,
    posture,
    substep,
    view,
)

if TYPE_CHECKING:
    from verimove.oracles.urt import codes
    from verimove.oracles.urt.arithmetic import along_plane, dot, signed, vector
    from verimove.oracles.urt.functions import Function, Kind
    from verimove.oracles.urt.game import COMMAND, FIELDS, FLOAT, INT, TRACE, VECTOR, Format, Game
    from verimove.oracles.urt.records import Command, Trace, Triple
    from verimove.oracles.urt.view import basis
else:
    __getattr__, __dir__ = on_first_use(__name__)


Oracle = Callable[..., Any]

ORACLES: dict[functions.Function, Oracle] = {
    functions.SUB_STEP: substep.sub_step,
    functions.VIEW_ANGLES: view.view_angles,
    functions.WATER_LEVEL: posture.water_level,
    functions.POSTURE: posture.posture,
    functions.GROUND: ground.ground,
    functions.ESCAPE_SOLID: ground.escape_solid,
    functions.LOSE_GROUND: ground.lose_ground,
    functions.LAND: ground.land,
    functions.TOUCH: contact.touch,
    functions.KICK: contact.kick,
    functions.FRICTION: forces.friction,
    functions.COMMAND_SCALE: forces.command_scale,
    functions.ACCELERATE: forces.accelerate,
    functions.FLY: flight.fly,
    functions.NOCLIP: flight.noclip,
    functions.JUMP: on_foot.jump,
    functions.WALK: on_foot.walk,
    functions.AIR: on_foot.air,
    functions.SWIM: afloat.swim,
    functions.LADDER: afloat.ladder,
    functions.LEDGE: afloat.ledge,
}
