"""Player movement: a state and a command go in, and a state comes out."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use
from verimove.movement.records import Details

if TYPE_CHECKING:
    from verimove.movement.arguments import COMMAND, PLAYER_STATE, check_batch
    from verimove.movement.clock import LAST_START, MAX_FRAME_MSEC
    from verimove.movement.commands import BUTTON_SPRINT, KEY, frame_length, generator, idle, wander
    from verimove.movement.model import Model
    from verimove.movement.modules.model import ModuleModel
    from verimove.movement.modules.opening import from_qvm
    from verimove.movement.quake3 import codes
    from verimove.movement.quake3.model import Quake3
    from verimove.movement.records import FINAL
    from verimove.movement.runner import Kernel
    from verimove.movement.sharing import TICKET_WORDS, Share, my_turns
    from verimove.movement.spawn import at_rest
    from verimove.movement.typed import pressed, script
else:
    __getattr__, __dir__ = on_first_use(__name__)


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
