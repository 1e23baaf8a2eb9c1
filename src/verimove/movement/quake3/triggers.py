"""What baseq3's jump pads, teleporters and deadly triggers do to a player. A mod may share the parts."""

import math

from verimove import maps
from verimove.arithmetic import sin_cos_degrees, truncate
from verimove.compiled import apart, inline, kernel
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import all_lanes, f32, f64, sqrt, vec, with_z
from verimove.maps import TRIGGER_PUSH, TRIGGER_TELEPORT, MapTrigger, TriggerTable
from verimove.movement.quake3 import codes, touching
from verimove.movement.quake3.context import PmoveContext, Quake3Context, add_event_with

_POWERUPS = 16
_TELEPORT_SPEED = f32(400)
_TELEPORT_HOLD_MSEC = 160
_KEEP_VIEW_PITCH = f32(999999)  # a destination with a greater pitch leaves the view and the velocity alone
_STEEP_PITCH = ANGLES // 8  # from which a pad's event has the parameter 1
_ARMOR_PROTECTION = f32(0.66)
_LEAST_HEALTH = -999


@inline
def touch_triggers(pm: Quake3Context, table: TriggerTable, command: Command, began: int) -> None:
    """End a frame that `began` at this time, and that `Pmove` has just played."""
    ps = pm.ps
    touching.touch_triggers(pm, table, command, ps.stats[codes.STAT_HEALTH], _touch_near)
    touching.run_down_waits(ps.stats + codes.STAT_TRIGGER_WAITS, 1, began, ps.commandTime)


@apart
def _touch_near(pm: Quake3Context, table: TriggerTable, runs: int, command: Command) -> None:
    touching.fire_touched(pm, table, runs, command, pm.ps.stats + codes.STAT_TRIGGER_WAITS, 1, _fire)


@kernel
def _fire(pm: Quake3Context, trigger: MapTrigger, command: Command) -> None:
    ps = pm.ps
    if trigger.kind == TRIGGER_PUSH:
        may_be_pushed = ps.pm_type == codes.PM_NORMAL and not ps.powerups[codes.PW_FLIGHT]
        if may_be_pushed and push(pm, trigger) and not trigger.is_relayed:
            _note_pad(ps, trigger)
    elif trigger.kind == TRIGGER_TELEPORT:
        if ps.pm_type == codes.PM_NORMAL or trigger.is_relayed:
            _teleport(pm, trigger, command)
    else:
        _damage(ps, trigger.damage)


@inline
def push(pm: PmoveContext, trigger: MapTrigger) -> bool:
    """Set the velocity, or return False: with no gravity there is no apex, and the game gives NaN."""
    ps = pm.ps
    if trigger.speed != f32(0):
        ps.velocity = _move_direction(trigger.angles, pm.rules.trig) * trigger.speed
    elif ps.gravity > 0:
        ps.velocity = _aim_at_target(pm, trigger, f32(ps.gravity))
    else:
        return False
    return True


@inline
def _note_pad(ps: PlayerState, trigger: MapTrigger) -> None:
    """The rest of `BG_TouchJumpPad`."""
    if ps.jumppad_ent != trigger.entity:
        add_event_with(ps, codes.EV_JUMP_PAD, 1 if _is_steep(ps.velocity) else 0)
    ps.jumppad_ent = trigger.entity
    ps.jumppad_frame = ps.pmove_framecount


@inline
def _aim_at_target(pm: PmoveContext, trigger: MapTrigger, gravity: float) -> Vec:
    """`AimAtTarget`: the velocity with which the top of the flight is at the target."""
    offset = trigger.target - trigger.source
    seconds = sqrt(offset.z / (f32(0.5) * gravity))
    direction, distance = pm.normalize(with_z(offset, f32(0)))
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
def move_to_destination(ps: PlayerState, trigger: MapTrigger, teleport_bit: int) -> None:
    """The start of `TeleportPlayer`."""
    ps.origin = with_z(trigger.target, trigger.target.z + f32(1))
    ps.eFlags ^= teleport_bit


@inline
def throw_from_destination(pm: PmoveContext, trigger: MapTrigger) -> None:
    """Face the way that a teleporter's destination does, and fly out along it."""
    ps = pm.ps
    ps.velocity = _forward(trigger.angles, pm.rules.trig) * _TELEPORT_SPEED
    ps.pm_time = _TELEPORT_HOLD_MSEC
    ps.pm_flags |= codes.PMF_TIME_KNOCKBACK
    ps.viewangles = trigger.angles


@inline
def _teleport(pm: Quake3Context, trigger: MapTrigger, command: Command) -> None:
    """`TeleportPlayer`, with its `SetClientViewAngle`."""
    move_to_destination(pm.ps, trigger, codes.EF_TELEPORT_BIT)
    if trigger.angles.x <= _KEEP_VIEW_PITCH:
        throw_from_destination(pm, trigger)
        for axis in range(3):
            steps = truncate(trigger.angles[axis] * f32(ANGLES) / f32(360)) & ANGLES - 1
            pm.ps.delta_angles[axis] = steps - command.angles[axis]


@inline
def take_health(ps: PlayerState, health_stat: int, damage: int) -> bool:
    """Return whether the player dies of it. Of `player_die`, this does what movement depends on."""
    ps.stats[health_stat] = max(ps.stats[health_stat] - damage, _LEAST_HEALTH)
    if ps.stats[health_stat] > 0 or ps.pm_type == codes.PM_DEAD:
        return False
    ps.pm_type = codes.PM_DEAD
    ps.viewangles = vec(f32(0), ps.viewangles.y, f32(0))
    return True


@inline
def _damage(ps: PlayerState, damage: int) -> None:
    """`G_Damage` and `CheckArmor`."""
    if ps.powerups[codes.PW_BATTLESUIT]:
        damage = max(truncate(f32(damage) * f32(0.5)), 1)
    saved = min(math.ceil(f32(damage) * _ARMOR_PROTECTION), ps.stats[codes.STAT_ARMOR])
    ps.stats[codes.STAT_ARMOR] -= saved
    if take_health(ps, codes.STAT_HEALTH, damage - saved):
        for powerup in range(_POWERUPS):
            ps.powerups[powerup] = 0
