"""The player movement of Urban Terror 4.3.4, bit for bit. docs/urban-terror.md gives the rules in words.

    pmove.py         a frame and its steps: the keys, the view and the choice of a move
    moves.py         walking, the air, swimming and flying; friction
    jumps.py         jumps, wall jumps and kicks
    stamina.py       sprinting, and what it costs
    slidemove.py     sliding along walls and stepping up
    ground.py        the posture and the ground
    landing.py       fall damage, stomps, and the start of a power slide
    ladders.py       finding and climbing ladders
    ledges.py        grabbing and climbing ledges
    animation.py     the legs and the torso, footsteps and water events
    weapons.py       changing and reloading weapons; bandaging
    firing.py        shots, bursts, throws and recoil
    weapon_table.py  each weapon's numbers, and how a state stores a weapon
    directions.py    a wall's normal as an event's parameter
    triggers.py      jump pads, teleporters and deadly triggers, which are no part of `Pmove`
    context.py       what the kernels work on, and how this game rounds
    codes.py         the numbers in a state and a command
    batch.py         the compiled entry point, which `UrbanTerror` in model.py calls

The game is a mod of Quake 3, and whatever it has kept comes from `movement/quake3/`. The same rules hold
for these kernels, since `verify port` translates them too. The game's source is closed, so a function or a
constant has id's name if it has a counterpart in Quake 3, and otherwise one of ours in the same style.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.movement.urban_terror import codes
    from verimove.movement.urban_terror.batch import CVARS, SETTINGS, SWITCHES
    from verimove.movement.urban_terror.context import (
        Settings,
        Tables,
        UrtContext,
        make_tables,
        normalize,
    )
    from verimove.movement.urban_terror.ground import check_duck
    from verimove.movement.urban_terror.model import MODULE_SHA256, movement_cvars, settings_shown
    from verimove.movement.urban_terror.pmove import pmove_frame
    from verimove.movement.urban_terror.weapon_table import playable_slots
else:
    __getattr__, __dir__ = on_first_use(__name__)
