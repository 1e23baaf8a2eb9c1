"""Player movement: a state and a command go in, and a state comes out."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use
from verimove.movement.job import Details

if TYPE_CHECKING:
    from verimove.movement.arguments import COMMAND, PLAYER_STATE, check_batch, frame_length, generator
    from verimove.movement.built_in import BuiltInModel
    from verimove.movement.clock import LAST_START, MAX_FRAME_MSEC
    from verimove.movement.commands import (
        KEY,
        WALKING_KEY,
        are_urban_terror,
        asking_for_slots,
        at_rest,
        idle,
        landed,
        wander,
        weapons_in_slots,
    )
    from verimove.movement.game_client import (
        STEPS_AT_ONCE,
        GameClient,
        give_state,
        retimed_commands,
        standing_at,
    )
    from verimove.movement.job import (
        NONE_REFUSED,
        TICKET_WORDS,
        MoveJob,
        WorkShare,
        play_frame,
        play_one,
        shared_range,
    )
    from verimove.movement.model import Model, game_with
    from verimove.movement.modules.loader import from_qvm
    from verimove.movement.modules.model import ModuleModel
    from verimove.movement.quake3 import codes
    from verimove.movement.quake3.model import Quake3
    from verimove.movement.runner import Workspace
    from verimove.movement.state_flags import StateBits, state_bits
    from verimove.movement.typed_inputs import pressed, script
    from verimove.movement.urban_terror.codes import BUTTON_SPRINT
    from verimove.movement.urban_terror.model import UrbanTerror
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
    "UrbanTerror",
    "codes",
    "from_qvm",
    "idle",
    "script",
    "wander",
]
