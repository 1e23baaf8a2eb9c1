"""The movement of baseq3, with the arithmetic of its bytecode."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.movement.quake3 import batch, codes, frame, mover, stance
    from verimove.movement.quake3.codes import PM_NORMAL, PMF_DUCKED
    from verimove.movement.quake3.mover import Mover
    from verimove.movement.quake3.steering import JUMP_KEY
    from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS
else:
    __getattr__, __dir__ = on_first_use(__name__)
