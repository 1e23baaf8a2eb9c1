"""The entry point that moves a batch of players. Each thread calls it, and they share out the players."""

from verimove.arithmetic import expect_turns
from verimove.compiled import entry, inline
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import copy, local, prefetch, shift
from verimove.lowlevel.structs import CACHE_LINE, Int64, Ptr, T
from verimove.lowlevel.vectors import zero
from verimove.maps.collision import Memory, Tracer
from verimove.movement.clock import overflows
from verimove.movement.quake3 import codes
from verimove.movement.quake3.frame import play_frame
from verimove.movement.quake3.mover import Mover, Rules
from verimove.movement.quake3.stance import STANDING_TOP, reshape
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS
from verimove.movement.records import FINAL, MAX_TOUCHED, WITH_DETAILS, Details
from verimove.movement.sharing import Share, my_turns

_AHEAD = 3  # players
_USUAL_STEP_MSEC = 66
_STATE_BYTES = PlayerState.dtype.itemsize
_COMMAND_BYTES = Command.dtype.itemsize
_BUSY_MEMORY_BYTES = 5 * CACHE_LINE  # the ground, and the list of what is near up to its first octet


@inline
def _is_playable(pm: Mover) -> bool:
    """For any other, the game would read outside its tables or never end the frame."""
    ps = pm.ps
    item = pm.ps.stats[codes.STAT_HOLDABLE_ITEM]
    return 0 <= ps.weapon < AMMO_SLOTS and 0 <= item < len(ITEM_TAGS) and pm.settings.step_msec > 0


@inline
def _report(details: Details, pm: Mover) -> None:
    details.waterlevel = pm.waterlevel
    details.watertype = pm.watertype
    details.xyspeed = pm.xyspeed
    details.mins, details.maxs = (pm.hull.mins, pm.hull.maxs) if pm.has_box else (zero(), zero())
    details.numtouch = pm.numtouch
    for index in range(MAX_TOUCHED):
        details.touchents[index] = pm.touchents[index] if index < pm.numtouch else 0


@inline
def _fetch(row: Ptr[T], size: int) -> None:
    for offset in range(0, size, CACHE_LINE):
        prefetch(shift(row, offset))


@entry("Quake 3 movement")
def move_all(
    thread: int,
    tracer: Tracer,
    threads: int,
    memories: Ptr[Memory],
    remembered: bool,
    tickets: Ptr[int],
    order: Ptr[Int64],
    ordered: bool,
    rules: Rules,
    turns: Ptr[float],
    tracemask: Ptr[int],
    pmove_fixed: Ptr[int],
    pmove_msec: Ptr[int],
    no_footsteps: Ptr[int],
    gauntlet_hit: Ptr[int],
    varied: int,
    states: Ptr[PlayerState],
    commands: Ptr[Command],
    state_stride: int,
    player_stride: int,
    frame_stride: int,
    frames: int,
    keep: int,
    may_overflow: bool,
    results: Ptr[PlayerState],
    details: Ptr[Details],
    begin: int,
    end: int,
) -> int:
    """Move the players from begin to end. Return -1, or the number of one that cannot be played.

    If `ordered`, the players take their turns as `order` lists them.
    `memories` has one for each player if they are `remembered`, and otherwise for each thread.
    Bit k of `varied` says that the kth setting has a value for each player.
    """
    pm = local(Mover)
    own = local(PlayerState)
    pm.tracer = tracer
    pm.rules = rules
    pm.turns = turns
    settings = pm.settings
    reshape(pm, STANDING_TOP)
    for turn in my_turns(local(Share), tickets, 1 if ordered else threads, thread, end - begin, frames):
        player = order[begin + turn] if ordered else begin + turn
        state = shift(states, player * state_stride)
        script = shift(commands, player * player_stride)
        if frames and player + _AHEAD < end:  # in a call of one frame, waiting for memory would take a tenth
            _fetch(shift(state, _AHEAD * state_stride), _STATE_BYTES + CACHE_LINE)
            _fetch(shift(script, _AHEAD * player_stride), 1)
            _fetch(shift(script, _AHEAD * player_stride + _COMMAND_BYTES - 1), 1)
            _fetch(memories + (player + 1 if remembered else thread), _BUSY_MEMORY_BYTES)
            _fetch(results + (player + 1), _STATE_BYTES)
            expect_turns(turns, shift(state, state_stride)[0], shift(script, player_stride)[0], 0)
        pm.ps = ps = results[player] if keep == FINAL else own
        copy(ps, state[0])
        pm.memory = memories[player if remembered else thread]
        fixed = pmove_fixed[player * (varied >> 1 & 1)]
        msec = pmove_msec[player * (varied >> 2 & 1)]
        settings.tracemask = tracemask[player * (varied & 1)]
        settings.step_msec = msec if fixed else _USUAL_STEP_MSEC
        settings.no_footsteps = no_footsteps[player * (varied >> 3 & 1)]
        settings.gauntlet_hit = gauntlet_hit[player * (varied >> 4 & 1)]
        if not _is_playable(pm):
            return player
        time = ps.commandTime
        for frame in range(frames):
            command = shift(script, frame * frame_stride)[0]
            if overflows(time, command.server_time) and not may_overflow:
                return player
            time = command.server_time
            expect_turns(turns, ps, shift(script, min(frame + 1, frames - 1) * frame_stride)[0], 0)
            play_frame(pm, command)
            if keep != FINAL:
                results[player * frames + frame] = ps
            if keep == WITH_DETAILS:
                _report(details[player * frames + frame], pm)
    return -1
