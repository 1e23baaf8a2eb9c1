"""The entry points that move a batch of Quake 3's players."""

from verimove.compiled import entry, inline
from verimove.layouts import MASK_PLAYERSOLID, Command
from verimove.lowlevel.pointers import local
from verimove.movement.job import MoveJob, setting_of
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import Quake3Context
from verimove.movement.quake3.frame import USUAL_STEP_MSEC
from verimove.movement.quake3.player_loop import play_players
from verimove.movement.quake3.pmove import pmove_frame
from verimove.movement.quake3.triggers import touch_triggers
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS

# The settings with their defaults, and the place of each in a job.
SETTINGS = {"tracemask": MASK_PLAYERSOLID, "pmove_fixed": 0, "pmove_msec": 8}
SETTINGS |= {"no_footsteps": 0, "gauntlet_hit": 0}
_TRACEMASK, _PMOVE_FIXED, _PMOVE_MSEC, _NO_FOOTSTEPS, _GAUNTLET_HIT = range(len(SETTINGS))


@inline
def _begin_player(pm: Quake3Context, job: MoveJob, player: int) -> bool:
    """Read the settings. Out of range, the game would read outside its tables or never end the frame."""
    fixed = setting_of(job, player, _PMOVE_FIXED)
    pm.step_msec = setting_of(job, player, _PMOVE_MSEC) if fixed else USUAL_STEP_MSEC
    pm.tracemask = setting_of(job, player, _TRACEMASK)
    pm.no_footsteps = setting_of(job, player, _NO_FOOTSTEPS)
    pm.gauntlet_hit = setting_of(job, player, _GAUNTLET_HIT)
    item = pm.ps.stats[codes.STAT_HOLDABLE_ITEM]
    return 0 <= pm.ps.weapon < AMMO_SLOTS and 0 <= item < len(ITEM_TAGS) and pm.step_msec > 0


@inline
def _play_frame(pm: Quake3Context, job: MoveJob, command: Command) -> bool:
    pmove_frame(pm, command)
    return True


@inline
def _play_frame_with_triggers(pm: Quake3Context, job: MoveJob, command: Command) -> bool:
    began = pm.ps.commandTime
    pmove_frame(pm, command)
    touch_triggers(pm, job.triggers, command, began)
    return True


@entry("Quake 3 movement")
def move_all(job: MoveJob, begin: int, end: int) -> int:
    """Play the players from `begin` up to `end`. Return NONE_REFUSED, or one that cannot be played."""
    return play_players(local(Quake3Context), job, begin, end, 0, _begin_player, _play_frame)


@entry("Quake 3 movement with triggers")
def move_all_with_triggers(job: MoveJob, begin: int, end: int) -> int:
    """The same, with `G_TouchTriggers` after each command. A test at run time would slow the other."""
    return play_players(local(Quake3Context), job, begin, end, 0, _begin_player, _play_frame_with_triggers)
