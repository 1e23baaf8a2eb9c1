"""The entry points that move a batch of Urban Terror's players."""

from typing import Annotated

from verimove.compiled import entry, inline
from verimove.layouts import MASK_PLAYERSOLID, URBAN_TERROR_PITCH_OFFSET, Command
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Elsewhere, Inline, Ptr, Struct
from verimove.movement.job import MoveJob, setting_of
from verimove.movement.quake3.player_loop import ModelData, play_players
from verimove.movement.urban_terror import weapon_table as table
from verimove.movement.urban_terror.context import Settings, Tables, UrtContext
from verimove.movement.urban_terror.pmove import pmove_frame
from verimove.movement.urban_terror.triggers import touch_triggers

# Each word of `Settings` with its default. Every model takes SETTINGS, and one may also take some SWITCHES.
SETTINGS = {"tracemask": MASK_PLAYERSOLID, "physics": 1}
CVARS = {"g_walljumps": 3, "g_stamina": 0}
SWITCHES = {name: CVARS.get(name, 0) for name in Settings.__annotations__ if name not in SETTINGS}
_WORDS = len(Settings.__annotations__)


class _SettingWords(Struct):
    each: Annotated[Ptr[int], Inline(_WORDS)]


class UrtData(ModelData):
    """What `MoveJob.model_data` points to."""

    tables: Annotated[Tables, Elsewhere()]
    settings: Settings  # the model's own
    varied_count: int
    varied: Annotated[Ptr[int], Inline(_WORDS)]  # for each of a job's settings, the word that it replaces


@inline
def _begin_player(pm: UrtContext, job: MoveJob, player: int) -> bool:
    data = view(UrtData, job.model_data)
    pm.tables = data.tables
    pm.settings = data.settings
    for index in range(data.varied_count):
        view(_SettingWords, pm.settings).each[data.varied[index]] = setting_of(job, player, index)
    ps = pm.ps
    pm.is_playable = table.NO_SLOT <= ps.weapon < table.SLOTS and table.is_known(table.slot_at(ps, ps.weapon))
    return pm.is_playable


@inline
def _play_frame(pm: UrtContext, job: MoveJob, command: Command) -> bool:
    pmove_frame(pm, command)
    return pm.is_playable


@inline
def _play_frame_with_triggers(pm: UrtContext, job: MoveJob, command: Command) -> bool:
    began = pm.ps.commandTime
    pmove_frame(pm, command)
    touch_triggers(pm, job.triggers, command, began)
    return pm.is_playable


@entry("Urban Terror's movement")
def move_all(job: MoveJob, begin: int, end: int) -> int:
    """Play the players from `begin` up to `end`. Return NONE_REFUSED, or one that cannot be played."""
    pm = local(UrtContext)
    return play_players(pm, job, begin, end, URBAN_TERROR_PITCH_OFFSET, _begin_player, _play_frame)


@entry("Urban Terror's movement with triggers")
def move_all_with_triggers(job: MoveJob, begin: int, end: int) -> int:
    """The same, with `G_TouchTriggers` after each command."""
    pm = local(UrtContext)
    return play_players(
        pm, job, begin, end, URBAN_TERROR_PITCH_OFFSET, _begin_player, _play_frame_with_triggers
    )
