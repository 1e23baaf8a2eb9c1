"""What the player touches: finding the ground, losing it, landing on it, and meeting other entities."""

import itertools

import numpy as np

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.duck_and_water import SLIDE_SPEED
from verimove.oracles.urt.pmove_memory import PmoveMemory
from verimove.oracles.urt.vector_math import Vector, dot, f32, length, truncated, vector, with_z

_GROUND_TRACE_DEPTH = 0.25
_LONG_DROP = 64
_TAKE_OFF_SPEED = 10
_MIN_WALK_NORMAL = f32(0.7)
_HEAVY_LANDING = -200
_RECOVERY_MSEC = 250
_LANDING_MSEC = 130
_STOMP_BOUNCE = 300
_SEVERITY_PER_SQUARED_SPEED = f32(0.0001)
_SEVERITY_BY_WATER_LEVEL = {1: f32(0.5), 2: f32(0.25), 3: f32(0)}
_LEAST_SEVERITY = 1
_AUDIBLE_SEVERITY = 7
_MEDIUM_FALL_SEVERITY = 30
_FAR_FALL_SEVERITY = 45
_MEDIUM_FALL_DAMAGE = 30
_MEDIUM_FALL_SCALE = 40  # the severity that does that damage
_FAR_FALL_DAMAGE = 110
_FAR_FALL_SCALE = 65
PRESSED = 10  # the least move that counts as a key held down
_MAXTOUCH = 32
_KICK_HEIGHT = 30
_KICK_REACH = 30
_KICK_MASK = codes.CONTENTS_SOLID | codes.CONTENTS_BODY | codes.CONTENTS_CORPSE


def _below(pm: PmoveMemory, depth: float) -> Vector:
    return with_z(pm.position, pm.position[2] - f32(depth))


def leave_ground(pm: PmoveMemory, on_plane: int = 0) -> None:
    """Note that the player is in the air, or with `on_plane` on a plane that it cannot stand on."""
    pm.ground = codes.ENTITYNUM_NONE
    pm.on_plane = on_plane
    pm.walking = 0


def animate_jump(pm: PmoveMemory) -> None:
    """Start the legs' animation of a jump. The feet take turns."""
    pm.flags ^= codes.PMF_OTHER_FOOT
    if pm.flags & codes.PMF_OTHER_FOOT:
        animation = codes.LEGS_OTHER_JUMP_BACK if pm.forward_move < 0 else codes.LEGS_OTHER_JUMP
    else:
        animation = codes.LEGS_JUMP_BACK if pm.forward_move < 0 else codes.LEGS_JUMP
    pm.call(functions.ANIMATE_LEGS, animation)


def ground_trace(pm: PmoveMemory) -> None:
    """PM_GroundTrace."""
    hit = pm.trace(pm.position, _below(pm, _GROUND_TRACE_DEPTH))
    pm.ground_trace = hit
    if hit.all_solid:
        escaped, hit = pm.call(functions.ESCAPE_SOLID, None)
        if not escaped:
            return
    if hit.fraction == 1:
        pm.call(functions.LOSE_GROUND)
        pm.on_plane = 0
        pm.walking = 0
    elif pm.velocity[2] > 0 and dot(pm.velocity, hit.normal) > _TAKE_OFF_SPEED:
        pm.log()
        animate_jump(pm)
        leave_ground(pm)
    elif hit.normal[2] < _MIN_WALK_NORMAL:
        pm.log()
        leave_ground(pm, on_plane=1)
    elif pm.water_level > 2:
        leave_ground(pm, on_plane=1)
    else:
        _stand_on(pm, hit.entity)


def _stand_on(pm: PmoveMemory, entity: int) -> None:
    if pm.flags & codes.PMF_TIME_WATERJUMP:
        pm.timer = 0
    pm.flags &= ~(codes.PMF_LEFT_LADDER | codes.PMF_MUST_DUCK | codes.PMF_TIME_WATERJUMP)
    pm.on_plane = 1
    pm.walking = 1
    if pm.ground == codes.ENTITYNUM_NONE:
        pm.log()
        pm.call(functions.LAND, entity)
        if pm.earlier_velocity[2] < _HEAVY_LANDING:
            pm.timer = _RECOVERY_MSEC
    pm.ground = entity
    pm.call(functions.TOUCH, entity)


def correct_all_solid(pm: PmoveMemory, answer: int) -> int:
    """PM_CorrectAllSolid. It looks for room within a unit, but only to trace for the ground again.

    `answer` is the address of the caller's trace_t.
    """
    pm.log()
    for offset in itertools.product((-1, 0, 1), repeat=3):
        nearby = pm.position + vector(*offset)
        if not pm.trace(nearby, nearby, into=answer).all_solid:
            pm.ground_trace = pm.trace(pm.position, _below(pm, _GROUND_TRACE_DEPTH), into=answer)
            return 1
    leave_ground(pm)
    return 0


def ground_trace_missed(pm: PmoveMemory) -> None:
    """PM_GroundTraceMissed. Over a short drop the ground entity stays, so stepping down is no landing."""
    if pm.flags & codes.PMF_ON_LADDER:
        leave_ground(pm)
        return
    pm.flags |= codes.PMF_BLOCKED
    pm.call(functions.FIND_LADDER, 1)
    if pm.ground != codes.ENTITYNUM_NONE:
        pm.log()
        if pm.flags & codes.PMF_ON_LADDER:
            return
        if pm.trace(pm.position, _below(pm, _LONG_DROP)).fraction == 1:
            animate_jump(pm)
            leave_ground(pm)
    pm.on_plane = 0


def _impact_speed(pm: PmoveMemory) -> f32 | None:
    """The vertical speed at this height, on the parabola that began the sub-step, if it gets here."""
    rise = pm.position[2] - pm.earlier_position[2]
    start = pm.earlier_velocity[2]
    acceleration = f32(-pm.gravity)
    discriminant = start * start + 2 * acceleration * rise
    if discriminant < 0:
        return None
    return f32(start + (-start - np.sqrt(discriminant)) / acceleration * acceleration)


def crash_land(pm: PmoveMemory, entity: int) -> None:
    """PM_CrashLand, on this entity."""
    pm.wall_jumps = 0
    pm.more_flags &= ~codes.HAS_KICKED
    speed = _impact_speed(pm)
    if speed is None:
        return
    if speed < _HEAVY_LANDING and not pm.flags & codes.PMF_DUCKED:
        pm.legs_timer = _LANDING_MSEC
        pm.call(functions.ANIMATE_LEGS, codes.LEGS_LAND)
    softening = _SEVERITY_BY_WATER_LEVEL.get(pm.water_level, f32(1))
    severity = speed * speed * _SEVERITY_PER_SQUARED_SPEED * softening
    if severity < _LEAST_SEVERITY:
        return
    if pm.health > 0 and not pm.ground_surface & codes.SURF_NODAMAGE:
        _fall_effects(pm, entity, severity)
    pm.bob = 0
    if pm.flags & codes.PMF_DUCKED and length(with_z(pm.velocity, 0)) > SLIDE_SPEED:
        pm.entity_flags |= codes.EF_SLIDING


def _fall_effects(pm: PmoveMemory, entity: int, severity: f32) -> None:
    if severity > _MEDIUM_FALL_SEVERITY and entity < codes.MAX_CLIENTS:
        pm.call(functions.EVENT_WITH, codes.EV_STOMP, entity, pm.state)
        pm.velocity = with_z(pm.velocity, _STOMP_BOUNCE)
    elif severity > _FAR_FALL_SEVERITY:
        pm.call(functions.EVENT, codes.EV_FALL_FAR)
        pm.fall_damage = truncated(severity * f32(1 / _FAR_FALL_SCALE) * _FAR_FALL_DAMAGE)
    elif severity > _MEDIUM_FALL_SEVERITY:
        pm.call(functions.EVENT, codes.EV_FALL_MEDIUM)
        pm.fall_damage = truncated(severity * f32(1 / _MEDIUM_FALL_SCALE) * _MEDIUM_FALL_DAMAGE)
    elif severity > _AUDIBLE_SEVERITY:
        pm.call(functions.LANDING_SOUND)


def add_touch_entity(pm: PmoveMemory, entity: int) -> None:
    """PM_AddTouchEnt."""
    count = pm.touch_count
    touched = pm.touched
    if entity != codes.ENTITYNUM_WORLD and count != _MAXTOUCH and entity not in touched[:count]:
        touched[count] = entity
        pm.touched = touched
        pm.touch_count = count + 1


def check_kick(pm: PmoveMemory) -> None:
    """Kick a player ahead while rising, once between landings. This also notes the jump key's release."""
    if pm.water_level > 1 or pm.type in (codes.PM_SPECTATOR, codes.PM_DEAD):
        return
    if pm.up_move < PRESSED:
        pm.flags &= ~codes.PMF_JUMP_HELD
        return
    barred = pm.restraint or pm.more_flags & codes.HAS_KICKED or pm.buttons & codes.BUTTON_NO_KICK
    if barred or pm.forward_move < PRESSED or pm.velocity[2] <= 0:
        return
    start = with_z(pm.position, pm.position[2] + _KICK_HEIGHT)
    hit = pm.trace(start, start + pm.forward * _KICK_REACH, _KICK_MASK)
    if hit.contents & codes.CONTENTS_BODY:
        pm.more_flags |= codes.HAS_KICKED
        pm.call(functions.EVENT_WITH, codes.EV_KICK, hit.entity, pm.state)
