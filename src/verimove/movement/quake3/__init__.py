"""The player movement of baseq3 (id's `bg_pmove.c` and `bg_slidemove.c`), with its bytecode's arithmetic.

    pmove.py      Pmove, PmoveSingle, PM_UpdateViewAngles, PM_DropTimers
    moves.py      PM_WalkMove, PM_AirMove, PM_WaterMove and the other moves; PM_Friction, PM_Accelerate
    slidemove.py  PM_SlideMove, PM_StepSlideMove, PM_ClipVelocity
    ground.py     PM_CheckDuck, PM_SetWaterLevel, PM_GroundTrace, PM_CrashLand
    weapons.py    PM_Weapon
    animation.py  PM_Footsteps, PM_WaterEvents, and the animations of the legs and torso
    triggers.py   G_TouchTriggers, which follows Pmove in the game, for a model that has `triggers`
    context.py    pmove_t and pml_t, and the two queries of the world
    codes.py      the numbers of bg_public.h
    batch.py      the compiled entry point, which `Quake3` in model.py calls

`verify port` also translates these kernels to bytecode. So they must keep to the subset of Python that
docs/ports.md lists, and they declare what the translator needs with the decorators of hooks.py. A number
that id's source writes in place stays inside its kernel here too, because `verify port` then reports it
with its function, as in "the 350 in PM_CheckWaterJump".
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.movement.quake3 import codes
    from verimove.movement.quake3.codes import PM_NORMAL, PMF_DUCKED
    from verimove.movement.quake3.context import PmoveContext, write_details
    from verimove.movement.quake3.ground import check_duck
    from verimove.movement.quake3.hooks import Hook, hook_of, id_name_of
    from verimove.movement.quake3.moves import JUMP_KEY
    from verimove.movement.quake3.pmove import MAX_PITCH, USUAL_STEP_MSEC, pmove_frame
    from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS
else:
    __getattr__, __dir__ = on_first_use(__name__)
