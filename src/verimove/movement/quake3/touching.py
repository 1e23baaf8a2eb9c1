"""`G_TouchTriggers`: which of a map's triggers fire for a player after a command.

The game keeps in each trigger the time at which it may fire again. Here the player's state is all that there
is, so each trigger that waits takes a pair of the words that the game leaves unused: its entity's number, and
the milliseconds that are left. They run down at each server frame, as `level.time` goes up.

`waits` is the first of those words, and each holds its number times a `unit`. Neither these kernels nor the
effects of triggers are part of `Pmove`, so they are not translated to bytecode.
"""

from collections.abc import Callable

from verimove import maps
from verimove.compiled import apart, inline
from verimove.layouts import Command
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.vectors import lowest_bit
from verimove.maps import ONCE, MapTrigger, TriggerTable
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import Context

_WAIT_WORDS = 8
_SERVER_FRAME_MSEC = 50  # with the default sv_fps


@inline
def touch_triggers(
    pm: Context,
    table: TriggerTable,
    command: Command,
    health: int,
    touch_near: Callable[[Context, TriggerTable, int, Command], None],
) -> None:
    """After `Pmove`, give `touch_near` the runs of triggers that a living player may touch, if any."""
    ps = pm.ps
    if pm.has_box and ps.pm_type == codes.PM_NORMAL and health > 0:
        runs = maps.runs_near(table, pm.origin)
        if runs:
            touch_near(pm, table, runs, command)
        if ps.jumppad_frame != ps.pmove_framecount:
            ps.jumppad_frame = 0
            ps.jumppad_ent = 0


@inline
def fire_touched(
    pm: Context,
    table: TriggerTable,
    runs: int,
    command: Command,
    waits: Ptr[int],
    unit: int,
    fire: Callable[[Context, MapTrigger, Command], None],
) -> None:
    """All are tested where `Pmove` left the player, even after one of them has teleported it."""
    entity = -1
    fires = False
    while runs:
        first = lowest_bit(runs) * table.run_length
        runs &= runs - 1
        for index in range(first, min(first + table.run_length, table.count)):
            trigger = table.triggers[index]
            if trigger.entity != entity:
                entity = trigger.entity
                is_touched = maps.touches_trigger(pm.tracer, table, index, pm.origin, pm.hull)
                fires = is_touched and _begin_wait(waits, unit, trigger)
            if fires:
                fire(pm, trigger, command)


@inline
def _begin_wait(waits: Ptr[int], unit: int, trigger: MapTrigger) -> bool:
    """Start a trigger's wait, unless it is waiting. If all slots are taken, the shortest wait ends early."""
    if not trigger.wait:
        return True
    shortest = 0
    for slot in range(0, _WAIT_WORDS, 2):
        if waits[slot] == trigger.entity * unit:
            return False
        if waits[slot + 1] < waits[shortest + 1]:
            shortest = slot
    waits[shortest] = trigger.entity * unit
    waits[shortest + 1] = trigger.wait * unit
    return True


@inline
def run_down_waits(waits: Ptr[int], unit: int, began: int, ended: int) -> None:
    """Run the server frames that fall due in a command that `began` and `ended` at these times."""
    waiting = 0
    for slot in range(0, _WAIT_WORDS, 2):
        waiting |= waits[slot]
    if waiting:
        _drop_waits(waits, unit, ended // _SERVER_FRAME_MSEC - began // _SERVER_FRAME_MSEC)


@apart
def _drop_waits(waits: Ptr[int], unit: int, server_frames: int) -> None:
    for slot in range(0, _WAIT_WORDS, 2):
        if waits[slot] % unit == 0:  # or else the word is the game's after all
            if waits[slot + 1] != ONCE * unit:
                waits[slot + 1] = max(waits[slot + 1] - server_frames * _SERVER_FRAME_MSEC * unit, 0)
            if not waits[slot + 1]:
                waits[slot] = 0
