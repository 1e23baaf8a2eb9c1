"""Player movement: a state and a command go in, and a state comes out."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use
from verimove.movement.arguments import COMMAND, PLAYER_STATE
from verimove.movement.commands import idle, wander
from verimove.movement.model import Model
from verimove.movement.quake3 import codes
from verimove.movement.quake3.model import Quake3
from verimove.movement.records import Details
from verimove.movement.typed import script

if TYPE_CHECKING:
    from verimove.movement.modules.model import ModuleModel
    from verimove.movement.modules.opening import from_qvm

_HOMES = {"ModuleModel": "modules.model:ModuleModel", "from_qvm": "modules.opening:from_qvm"}
DETAILS = Details.dtype

__all__ = [
    "COMMAND",
    "DETAILS",
    "PLAYER_STATE",
    "Model",
    "ModuleModel",
    "Quake3",
    "codes",
    "from_qvm",
    "idle",
    "script",
    "wander",
]

__getattr__, __dir__ = on_first_use(__name__, _HOMES)
