"""verimove computes game motion exactly, fast, and shows that it is right."""

from typing import TYPE_CHECKING

from verimove.errors import BadInput
from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove import game, maps, movement, qvm, scene, space, tasks, verify, view
else:
    __getattr__, __dir__ = on_first_use(__name__)

__all__ = ["BadInput", "game", "maps", "movement", "qvm", "scene", "space", "tasks", "verify", "view"]
