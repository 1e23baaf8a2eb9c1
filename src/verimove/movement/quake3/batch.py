"""The entry point that moves a batch of players. Each thread calls it, and they share out the players."""

from verimove.compiled import entry, inline
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import copy, local, prefetch, shift, take_ticket
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.vectors import zero
from verimove.maps.collision.tables import Tracer
from verimove.movement.quake3 import codes
from verimove.movement.quake3.frame import play_frame
from verimove.movement.quake3.mover import MAX_TOUCHED, Details, Memory, Mover, Rules, Settings
from verimove.movement.quake3.stance import STANDING_TOP, reshape
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS

FINAL, EVERY_FRAME, WITH_DETAILS = range(3)  # what to keep
_FRAMES_A_TICKET = 256


@inline
def _is_playable(ps: PlayerState) -> bool:
    """The game would read outside its tables for any other."""
    return 0 <= ps.weapon < AMMO_SLOTS and 0 <= ps.stats[codes.STAT_HOLDABLE_ITEM] < len(ITEM_TAGS)


@inline
def _report(details: Details, pm: Mover) -> None:
    details.waterlevel, details.watertype, details.xyspeed = pm.waterlevel, pm.watertype, pm.xyspeed
    details.mins, details.maxs = (pm.hull.mins, pm.hull.maxs) if pm.has_box else (zero(), zero())
    details.numtouch = pm.numtouch
    for index in range(MAX_TOUCHED):
        details.touchents[index] = pm.touchents[index] if index < pm.numtouch else 0


@entry("Quake 3 movement")
def move_all(
    tracer: Tracer,
    memories: Ptr[Memory],
    memory_step: int,
    tickets: Ptr[int],
    rules: Rules,
    turns: Ptr[float],
    settings: Ptr[Settings],
    settings_step: int,
    states: Ptr[PlayerState],
    commands: Ptr[Command],
    state_stride: int,
    player_stride: int,
    frame_stride: int,
    frames: int,
    keep: int,
    results: Ptr[PlayerState],
    details: Ptr[Details],
    begin: int,
    end: int,
) -> int:
    """Move the players from begin to end. Return -1, or the number of a player whose state cannot be played."""
    pm, own = local(Mover), local(PlayerState)
    pm.tracer, pm.rules, pm.turns = tracer, rules, turns
    reshape(pm, STANDING_TOP)
    share = _FRAMES_A_TICKET // (frames + 1) + 1
    while True:
        first = begin + take_ticket(tickets) * share
        if first >= end:
            return -1
        for player in range(first, min(first + share, end)):
            pm.ps = ps = results[player] if keep == FINAL else own
            copy(ps, shift(states, player * state_stride)[0])
            if not _is_playable(ps):
                return player
            pm.settings, pm.memory = settings[player * settings_step], memories[player * memory_step]
            pm.origin, pm.velocity = ps.origin, ps.velocity
            for frame in range(frames):
                play_frame(pm, shift(commands, player * player_stride + frame * frame_stride)[0])
                ps.origin, ps.velocity = pm.origin, pm.velocity
                if keep != FINAL:
                    results[player * frames + frame] = ps
                if keep == WITH_DETAILS:
                    _report(details[player * frames + frame], pm)
