"""Jumps from the ground and from walls, and the kick that a jump can give."""

from verimove.arithmetic import at_most, less, more, wrap
from verimove.compiled import apart, inline
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import local
from verimove.lowlevel.vectors import f32, vec, with_z
from verimove.maps.collision import TraceHit
from verimove.movement.quake3 import physics
from verimove.movement.quake3.context import add_event, add_event_with
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.animation import force_jump_anim, force_legs_anim
from verimove.movement.urban_terror.context import (
    UrtContext,
    finds_body,
    has_flag,
    has_item,
    set_flag,
    trace_box,
)
from verimove.movement.urban_terror.directions import direction_byte
from verimove.movement.urban_terror.stamina import is_tireless

_JUMP_COST = 1800
_JUMP_COST_WITH_VEST = 3600
_LEAST_STAMINA_FOR_A_FULL_JUMP = 1500
_FASTEST_FALL = f32(450)  # from which a wall jump can be made
_WALL_REACH = f32(5)
_WALL_PUSH = f32(200)
_WEAK_WALL_PUSH = f32(100)
_WEAK_WALL_LOSS = f32(100)  # of upward speed
_KICK_HEIGHT = f32(30)
_KICK_REACH = f32(30)
_NO_MORE_WALL_JUMPS = 10  # as the count, which is past the usual limits


@inline
def _is_weak(ps: PlayerState) -> bool:
    return has_flag(ps, codes.SF_LIMPING) or ps.stats[codes.STAT_STAMINA] < _LEAST_STAMINA_FOR_A_FULL_JUMP


@inline
def take_off(pm: UrtContext) -> bool:
    """Leave the ground if the jump key has just gone down, and return whether it has."""
    return physics.take_off(pm, codes.PMF_RESPAWNED, codes.PMF_JUMP_HELD)


@apart
def _jump(pm: UrtContext) -> None:
    ps = pm.ps
    if _is_weak(ps):
        pm.velocity = with_z(pm.velocity * f32(0.5), pm.rules.jump_speed * f32(0.75))
    else:
        pm.velocity = with_z(pm.velocity, pm.rules.jump_speed)
    add_event(ps, codes.EV_JUMP)
    force_jump_anim(pm)
    if not is_tireless(pm):
        cost = _JUMP_COST_WITH_VEST if has_item(ps, codes.ITEM_VEST) else _JUMP_COST
        ps.stats[codes.STAT_STAMINA] = max(wrap(ps.stats[codes.STAT_STAMINA] - cost, 32), 0)


@inline
@reproduces("PM_CheckJump")
def check_jump(pm: UrtContext) -> bool:
    """`PM_CheckJump`: jump if the key has just gone down, and return whether the player did."""
    if not take_off(pm):
        return False
    _jump(pm)
    return True


@apart
@reproduces("PM_CheckWallJump")
def check_wall_jump(pm: UrtContext) -> None:
    """For a player who is at a wall: jump off it, if the key goes down early in a fall.

    `generic1` counts these jumps, and the last two numbers of `grapplePoint` are the wall's normal.
    """
    ps = pm.ps
    is_falling_slowly = less(pm.velocity.z, f32(0)) and more(pm.velocity.z, -_FASTEST_FALL)
    if not is_falling_slowly or ps.generic1 >= pm.settings.g_walljumps:
        return
    normal = vec(ps.grapplePoint.y, ps.grapplePoint.z, f32(0))
    chest = with_z(pm.hull.mins, f32(10))
    hit = trace_box(
        pm, local(TraceHit), chest, pm.hull.maxs, pm.origin, pm.origin - normal * _WALL_REACH, pm.mask
    )
    if not less(hit.fraction, f32(1)):
        ps.generic1 = _NO_MORE_WALL_JUMPS
    elif check_jump(pm):
        ps.generic1 += 1
        if _is_weak(ps):  # by now, after paying for the jump
            pm.velocity = with_z(pm.velocity + normal * _WEAK_WALL_PUSH, pm.velocity.z - _WEAK_WALL_LOSS)
        else:
            pm.velocity += normal * _WALL_PUSH
        add_event_with(ps, codes.EV_WALL_JUMP, direction_byte(pm.tables.directions, normal))
        force_legs_anim(ps, codes.LEGS_JUMP)


@inline
@reproduces("PM_CheckKick")
def check_kick(pm: UrtContext) -> None:
    """For a player with the jump key down: kick whoever is just ahead, once in a jump, on the way up."""
    ps = pm.ps
    if pm.forwardmove < 10 or pm.settings.pmove_232 or pm.buttons & codes.BUTTON_BANDAGE:
        return
    if has_flag(ps, codes.SF_KICKED) or at_most(pm.velocity.z, f32(0)):
        return
    hit = local(TraceHit)
    start = with_z(pm.origin, pm.origin.z + _KICK_HEIGHT)
    if finds_body(pm, hit, start, start + pm.forward * _KICK_REACH):
        set_flag(ps, codes.SF_KICKED)
        add_event_with(ps, codes.EV_KICK, hit.entity)
