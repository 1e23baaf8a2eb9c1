"""`G_TouchTriggers`: what jump pads, teleporters and deadly triggers do to a player after a command.

The game keeps in each trigger the time at which it may fire again. Here the player's state is all that there
is, so each trigger that waits takes a pair of the `stats` that baseq3 leaves unused: its entity's number, and
the milliseconds that are left. They run down at each server frame, as `level.time` goes up.

These kernels are no part of `Pmove`, and are not translated to bytecode.
"""

import math

from verimove import maps
from verimove.arithmetic import sin_cos_degrees, truncate
from verimove.compiled import apart, inline, kernel
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import all_lanes, f32, f64, lowest_bit, sqrt, vec, with_z
from verimove.maps import ONCE, TRIGGER_PUSH, TRIGGER_TELEPORT, MapTrigger, TriggerTable
from verimove.movement.quake3 import codes
from verimove.movement.quake3.codes import STAT_TRIGGER_WAITS
from verimove.movement.quake3.context import PmoveContext, add_event_with

_STATS = 16
_SERVER_FRAME_MSEC = 50  # with the default sv_fps
_TELEPORT_SPEED = f32(400)
_TELEPORT_HOLD_MSEC = 160
_KEEP_VIEW_PITCH = f32(999999)  # a destination with a greater pitch leaves the view and the velocity alone
_STEEP_PITCH = ANGLES // 8  # from which a pad's event has the parameter 1
_ARMOR_PROTECTION = f32(0.66)
_LEAST_HEALTH = -999


@inline
def touch_triggers(pm: PmoveContext, table: TriggerTable, command: Command, began: int) -> None:
    """End a frame that `began` at this time, and that `Pmove` has just played."""
    ps = pm.ps
    if pm.has_box and ps.pm_type == codes.PM_NORMAL and ps.stats[codes.STAT_HEALTH] > 0:
        runs = maps.runs_near(table, pm.origin)
        if runs:
            _touch_near(pm, table, runs, command)
        if ps.jumppad_frame != ps.pmove_framecount:
            ps.jumppad_frame = 0
            ps.jumppad_ent = 0
    waiting = 0
    for slot in range(STAT_TRIGGER_WAITS, _STATS, 2):
        waiting |= ps.stats[slot]
    if waiting:
        _drop_waits(ps, began)


@apart
def _touch_near(pm: PmoveContext, table: TriggerTable, runs: int, command: Command) -> None:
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
                fires = is_touched and _begin_wait(pm.ps, trigger)
            if fires:
                _fire(pm.ps, trigger, command, pm.rules.trig)


@inline
def _begin_wait(ps: PlayerState, trigger: MapTrigger) -> bool:
    """Start a trigger's wait, unless it is waiting. If all slots are taken, the shortest wait ends early."""
    if not trigger.wait:
        return True
    shortest = STAT_TRIGGER_WAITS
    for slot in range(STAT_TRIGGER_WAITS, _STATS, 2):
        if ps.stats[slot] == trigger.entity:
            return False
        if ps.stats[slot + 1] < ps.stats[shortest + 1]:
            shortest = slot
    ps.stats[shortest] = trigger.entity
    ps.stats[shortest + 1] = trigger.wait
    return True


@apart
def _drop_waits(ps: PlayerState, began: int) -> None:
    """Run the server frames that fall due by the end of the command."""
    passed = (ps.commandTime // _SERVER_FRAME_MSEC - began // _SERVER_FRAME_MSEC) * _SERVER_FRAME_MSEC
    for slot in range(STAT_TRIGGER_WAITS, _STATS, 2):
        if ps.stats[slot + 1] != ONCE:
            ps.stats[slot + 1] = max(ps.stats[slot + 1] - passed, 0)
        if not ps.stats[slot + 1]:
            ps.stats[slot] = 0


@kernel
def _fire(ps: PlayerState, trigger: MapTrigger, command: Command, trig: int) -> None:
    if trigger.kind == TRIGGER_PUSH:
        if ps.pm_type == codes.PM_NORMAL and not ps.powerups[codes.PW_FLIGHT]:
            _push(ps, trigger, trig)
    elif trigger.kind == TRIGGER_TELEPORT:
        if ps.pm_type == codes.PM_NORMAL or trigger.is_relayed:
            _teleport(ps, trigger, command, trig)
    else:
        _damage(ps, trigger.damage)


@inline
def _push(ps: PlayerState, trigger: MapTrigger, trig: int) -> None:
    """`BG_TouchJumpPad`, or `Use_target_push`. With no gravity there is no apex, and the game gives NaN."""
    if trigger.speed != f32(0):
        ps.velocity = _move_direction(trigger.angles, trig) * trigger.speed
    elif ps.gravity > 0:
        ps.velocity = _aim_at_target(trigger, f32(ps.gravity))
        if not trigger.is_relayed:
            if ps.jumppad_ent != trigger.entity:
                add_event_with(ps, codes.EV_JUMP_PAD, 1 if _is_steep(ps.velocity) else 0)
            ps.jumppad_ent = trigger.entity
            ps.jumppad_frame = ps.pmove_framecount


@inline
def _aim_at_target(trigger: MapTrigger, gravity: float) -> Vec:
    """`AimAtTarget`: the velocity with which the top of the flight is at the target."""
    offset = trigger.target - trigger.source
    seconds = sqrt(offset.z / (f32(0.5) * gravity))
    direction, distance = maps.normalize(with_z(offset, f32(0)))
    return with_z(direction * (distance / seconds), seconds * gravity)


@inline
def _is_steep(velocity: Vec) -> bool:
    """Whether it rises at 45° or more, as `vectoangles` and `AngleNormalize180` round that."""
    across = sqrt(velocity.x * velocity.x + velocity.y * velocity.y)
    pitch = f32(math.atan2(f64(velocity.z), f64(across))) * f32(180) / f32(math.pi)
    return truncate(pitch * f32(ANGLES / 360)) >= _STEEP_PITCH


@inline
def _forward(angles: Vec, trig: int) -> Vec:
    """The first vector of `AngleVectors`."""
    yaw = sin_cos_degrees(angles.y, trig)
    return maps.view_axes(sin_cos_degrees(angles.x, trig), yaw, yaw)[0]


@inline
def _move_direction(angles: Vec, trig: int) -> Vec:
    """`G_SetMovedir`, in which a yaw of -1 means up and one of -2 down."""
    if all_lanes(angles == vec(f32(0), f32(-1), f32(0))):
        return vec(f32(0), f32(0), f32(1))
    if all_lanes(angles == vec(f32(0), f32(-2), f32(0))):
        return vec(f32(0), f32(0), f32(-1))
    return _forward(angles, trig)


@inline
def _teleport(ps: PlayerState, trigger: MapTrigger, command: Command, trig: int) -> None:
    """`TeleportPlayer`, with its `SetClientViewAngle`."""
    angles = trigger.angles
    ps.origin = with_z(trigger.target, trigger.target.z + f32(1))
    ps.eFlags ^= codes.EF_TELEPORT_BIT
    if angles.x <= _KEEP_VIEW_PITCH:
        ps.velocity = _forward(angles, trig) * _TELEPORT_SPEED
        ps.pm_time = _TELEPORT_HOLD_MSEC
        ps.pm_flags |= codes.PMF_TIME_KNOCKBACK
        ps.viewangles = angles
        for axis in range(3):
            steps = truncate(angles[axis] * f32(ANGLES) / f32(360)) & ANGLES - 1
            ps.delta_angles[axis] = steps - command.angles[axis]


@inline
def _damage(ps: PlayerState, damage: int) -> None:
    """`G_Damage` and `CheckArmor`, and of `player_die` what movement depends on."""
    if ps.powerups[codes.PW_BATTLESUIT]:
        damage = max(truncate(f32(damage) * f32(0.5)), 1)
    saved = min(math.ceil(f32(damage) * _ARMOR_PROTECTION), ps.stats[codes.STAT_ARMOR])
    ps.stats[codes.STAT_ARMOR] -= saved
    ps.stats[codes.STAT_HEALTH] = max(ps.stats[codes.STAT_HEALTH] - (damage - saved), _LEAST_HEALTH)
    if ps.stats[codes.STAT_HEALTH] <= 0 and ps.pm_type != codes.PM_DEAD:
        ps.pm_type = codes.PM_DEAD
        ps.viewangles = vec(f32(0), ps.viewangles.y, f32(0))
        for powerup in range(_STATS):
            ps.powerups[powerup] = 0
