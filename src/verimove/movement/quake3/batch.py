"""The entry point that moves a batch of players. Each thread calls it, and they share out the players."""

from verimove.arithmetic import prefetch_sines
from verimove.compiled import entry, inline
from verimove.layouts import MASK_PLAYERSOLID, Command, PlayerState
from verimove.lowlevel.pointers import copy, local, prefetch, shift, view
from verimove.lowlevel.structs import CACHE_LINE, Ptr, Struct, T
from verimove.movement import job as jobs
from verimove.movement.clock import overflows
from verimove.movement.job import FINAL, MoveJob, player_at, setting_of, trace_cache_of
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import PmoveContext, Quake3Rules, write_details
from verimove.movement.quake3.ground import STANDING_TOP, set_box
from verimove.movement.quake3.pmove import USUAL_STEP_MSEC, pmove_frame
from verimove.movement.quake3.triggers import touch_triggers
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS

# The settings with their defaults, and the place of each in a job.
SETTINGS = {"tracemask": MASK_PLAYERSOLID, "pmove_fixed": 0, "pmove_msec": 8}
SETTINGS |= {"no_footsteps": 0, "gauntlet_hit": 0}
_TRACEMASK, _PMOVE_FIXED, _PMOVE_MSEC, _NO_FOOTSTEPS, _GAUNTLET_HIT = range(len(SETTINGS))
_AHEAD = 3  # the memory of the player so many places ahead is prefetched
_STATE_BYTES = PlayerState.dtype.itemsize
_COMMAND_BYTES = Command.dtype.itemsize
_HOT_CACHE_BYTES = 5 * CACHE_LINE  # the ground trace, and the start of the list of nearby shapes


class Quake3Data(Struct):
    """What `MoveJob.model_data` points to."""

    rules: Quake3Rules
    sines: Ptr[float]  # the table of sines and cosines


@inline
def _is_playable(pm: PmoveContext) -> bool:
    """Whether the state is in range. If not, the game reads outside its tables or never ends the frame."""
    ps = pm.ps
    item = ps.stats[codes.STAT_HOLDABLE_ITEM]
    return 0 <= ps.weapon < AMMO_SLOTS and 0 <= item < len(ITEM_TAGS) and pm.settings.step_msec > 0


@inline
def _prefetch(row: Ptr[T], size: int) -> None:
    for offset in range(0, size, CACHE_LINE):
        prefetch(shift(row, offset))


@entry("Quake 3 movement")
def move_all(job: MoveJob, begin: int, end: int) -> int:
    """Play the players from `begin` up to `end`. Return NONE_REFUSED, or one that cannot be played."""
    return _move_all(job, begin, end, False)


@entry("Quake 3 movement with triggers")
def move_all_with_triggers(job: MoveJob, begin: int, end: int) -> int:
    """The same, with `G_TouchTriggers` after each command. A test at run time would slow the other."""
    return _move_all(job, begin, end, True)


@inline
def _move_all(job: MoveJob, begin: int, end: int, has_triggers: bool) -> int:
    data = view(Quake3Data, job.model_data)
    sines = data.sines
    frames = job.frames
    keep = job.keep
    pm = local(PmoveContext)
    local_state = local(PlayerState)
    pm.tracer = job.tracer
    pm.rules = data.rules
    pm.sines = sines
    settings = pm.settings
    set_box(pm, STANDING_TOP)
    share = local(jobs.WorkShare)
    for index in jobs.shared_range(share, job.tickets, job.parts, job.thread, end - begin, frames):
        player = player_at(job, begin + index)
        state = shift(job.states, player * job.state_stride)
        commands = shift(job.commands, player * job.player_stride)
        if frames and player + _AHEAD < end:  # in a call of one frame, waiting for memory would take a tenth
            _prefetch(shift(state, _AHEAD * job.state_stride), _STATE_BYTES + CACHE_LINE)
            _prefetch(shift(commands, _AHEAD * job.player_stride), 1)
            _prefetch(shift(commands, _AHEAD * job.player_stride + _COMMAND_BYTES - 1), 1)
            _prefetch(trace_cache_of(job, player + 1), _HOT_CACHE_BYTES)
            _prefetch(job.results + (player + 1), _STATE_BYTES)
            prefetch_sines(sines, shift(state, job.state_stride)[0], shift(commands, job.player_stride)[0], 0)
        ps = job.results[player] if keep == FINAL else local_state
        copy(ps, state[0])
        pm.ps = ps
        pm.cache = trace_cache_of(job, player)[0]
        fixed = setting_of(job, player, _PMOVE_FIXED)
        settings.step_msec = setting_of(job, player, _PMOVE_MSEC) if fixed else USUAL_STEP_MSEC
        settings.tracemask = setting_of(job, player, _TRACEMASK)
        settings.no_footsteps = setting_of(job, player, _NO_FOOTSTEPS)
        settings.gauntlet_hit = setting_of(job, player, _GAUNTLET_HIT)
        if not _is_playable(pm):
            return player
        time = ps.commandTime
        for frame in range(frames):
            command = shift(commands, frame * job.frame_stride)[0]
            if overflows(time, command.server_time) and not job.may_overflow:
                return player
            time = command.server_time
            prefetch_sines(sines, ps, shift(commands, min(frame + 1, frames - 1) * job.frame_stride)[0], 0)
            began = ps.commandTime
            pmove_frame(pm, command)
            if has_triggers:
                touch_triggers(pm, job.triggers, command, began)
            if keep != FINAL:
                job.results[player * frames + frame] = ps
            if keep == jobs.WITH_DETAILS:
                write_details(job.details[player * frames + frame], pm)
    return jobs.NONE_REFUSED
