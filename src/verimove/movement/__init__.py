"""Player movement: a state and a command go in, and a state comes out."""

from verimove.movement.arguments import COMMAND, PLAYER_STATE
from verimove.movement.commands import idle, wander
from verimove.movement.quake3 import codes
from verimove.movement.quake3.model import DETAILS, Quake3
from verimove.movement.typed import script

__all__ = ["COMMAND", "DETAILS", "PLAYER_STATE", "Quake3", "codes", "idle", "script", "wander"]
