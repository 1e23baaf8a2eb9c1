"""The player movement of baseq3 (id's `bg_pmove.c` and `bg_slidemove.c`), with its bytecode's arithmetic.

    pmove.py      Pmove and PmoveSingle
    frame.py      their clock, view, keys and timers
    moves.py      PM_WalkMove, PM_AirMove, PM_WaterMove and the other moves
    physics.py    what those are made of: PM_Accelerate, PM_CmdScale, friction, swimming
    slidemove.py  PM_SlideMove, PM_StepSlideMove
    ground.py     PM_CheckDuck, PM_SetWaterLevel, PM_GroundTrace, PM_CrashLand
    weapons.py    PM_Weapon
    animation.py  PM_Footsteps, PM_WaterEvents, and the animations of the legs and torso
    touching.py   G_TouchTriggers, which follows Pmove in the game, for a model that has `triggers`
    triggers.py   what each of those does
    context.py    pmove_t and pml_t, PM_ClipVelocity, and the two queries of the world
    codes.py      the numbers of bg_public.h
    batch.py      the compiled entry point, which `Quake3` in model.py calls, around player_loop.py

`movement/urban_terror/` uses every kernel here that its game has kept.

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
    from verimove.movement.quake3.context import PmoveContext, Quake3Context, write_details
    from verimove.movement.quake3.frame import MAX_PITCH, USUAL_STEP_MSEC
    from verimove.movement.quake3.ground import check_duck
    from verimove.movement.quake3.hooks import Hook, hook_of, id_name_of
    from verimove.movement.quake3.physics import JUMP_KEY
    from verimove.movement.quake3.pmove import pmove_frame
    from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS
else:
    __getattr__, __dir__ = on_first_use(__name__)
