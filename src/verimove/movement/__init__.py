"""Player movement: a state and a command go in, and a state comes out."""

import pkgutil
from typing import TYPE_CHECKING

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

_ON_FIRST_USE = {"ModuleModel": "modules.model:ModuleModel", "from_qvm": "modules.opening:from_qvm"}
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


def __getattr__(name: str) -> object:
    """Import the movement of modules on first use, so that the built-in one does not wait for it."""
    if name in _ON_FIRST_USE:
        return pkgutil.resolve_name(f"{__name__}.{_ON_FIRST_USE[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals().keys() | _ON_FIRST_USE.keys()]
