"""Grabbing a ledge, climbing it and letting go."""

from verimove.arithmetic import more, truncate, wrap
from verimove.compiled import apart, inline
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import f32, vec, with_z, zero
from verimove.maps.collision import TraceHit
from verimove.movement.quake3 import physics
from verimove.movement.quake3.context import add_event
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.animation import start_torso_anim
from verimove.movement.urban_terror.context import (
    MASK_WALLS,
    UrtContext,
    clear_flag,
    has_flag,
    set_flag,
    trace_box,
)
from verimove.movement.urban_terror.moves import friction
from verimove.movement.urban_terror.slidemove import slide_move
from verimove.movement.urban_terror.weapons import delay_weapon

_HALF_THICKNESS = f32(4)  # of the slab and the hands that feel for a ledge
_REACH = f32(4)  # of the slab, to the wall
_HAND_HEIGHT = 28
_MOST_SLIP = f32(5)  # below the height of the grab
_CLIMB_HEIGHT = f32(50)  # above it
_PUSH_OFF_SPEED = f32(25)
_CLIMB_SPEED = f32(70)
_CLIMB_ACCELERATE = f32(10)


@inline
def _hits(pm: UrtContext, mins: Vec, maxs: Vec, start: Vec, distance: float) -> bool:
    """Whether a box that moves straight ahead hits a wall."""
    end = start + pm.level_forward * distance
    return trace_box(pm, local(TraceHit), mins, maxs, start, end, MASK_WALLS).fraction != f32(1)


@inline
def _slab_hits(pm: UrtContext, height: float, distance: float) -> bool:
    """The slab is a thin box as wide as the player."""
    mins = with_z(pm.hull.mins, -_HALF_THICKNESS)
    maxs = with_z(pm.hull.maxs, _HALF_THICKNESS)
    return _hits(pm, mins, maxs, with_z(pm.origin, height), distance)


@apart
def _has_grip_for_both_hands(pm: UrtContext) -> bool:
    corner = vec(_HALF_THICKNESS, _HALF_THICKNESS, _HALF_THICKNESS)
    shoulder = pm.level_right * f32(12)
    right_hand = with_z(pm.origin, pm.origin.z + f32(_HAND_HEIGHT)) + shoulder
    left_hand = right_hand + shoulder * f32(-2)
    arm = f32(20)
    return _hits(pm, zero() - corner, corner, right_hand, arm) and _hits(
        pm, zero() - corner, corner, left_hand, arm
    )


@inline
def _try_to_grab(pm: UrtContext) -> None:
    """A ledge is a wall before the eyes, with free space just above them."""
    ps = pm.ps
    eyes = pm.origin.z + f32(ps.viewheight)
    if not _slab_hits(pm, eyes, _REACH) or _slab_hits(pm, eyes + f32(8), f32(8)):
        return
    if _has_grip_for_both_hands(pm):
        pm.velocity = with_z(pm.velocity, f32(0))
        ps.stats[codes.STAT_LEDGE_HEIGHT] = truncate(pm.origin.z)
        set_flag(ps, codes.SF_ON_LEDGE)
        start_torso_anim(ps, codes.TORSO_DROP)
        add_event(ps, codes.EV_GRAB_LEDGE)


@inline
def _leave_ledge(ps: PlayerState) -> None:
    ps.stats[codes.STAT_LEDGE_HEIGHT] = 0
    clear_flag(ps, codes.SF_ON_LEDGE)
    delay_weapon(ps)


@apart
def _end_climb_if_due(pm: UrtContext) -> None:
    """End the climb if the player lets go, slips, has reached the top or has turned away."""
    ps = pm.ps
    grabbed_at = ps.stats[codes.STAT_LEDGE_HEIGHT]
    if (
        pm.forwardmove <= 0
        or ps.pm_flags & codes.PMF_DUCKED
        or more(f32(grabbed_at) - pm.origin.z, _MOST_SLIP)
    ):
        away = with_z(pm.level_forward * f32(-1), f32(-0.2))
        pm.velocity += pm.normalize(away)[0] * _PUSH_OFF_SPEED
        _leave_ledge(ps)
    elif more(pm.origin.z - f32(grabbed_at), _CLIMB_HEIGHT):
        _leave_ledge(ps)
        ps.pm_flags |= codes.PMF_MUST_DUCK
    elif ps.groundEntityNum == ENTITY_NONE and not _slab_hits(
        pm, f32(wrap(grabbed_at + _HAND_HEIGHT, 32)), _REACH
    ):
        _leave_ledge(ps)
        ps.pm_flags |= codes.PMF_MUST_DUCK
        start_torso_anim(ps, codes.TORSO_RAISE)


@inline
@reproduces("PM_CheckLedge")
def check_ledge(pm: UrtContext) -> None:
    """Grab a ledge, or see whether the player still holds one."""
    ps = pm.ps
    if has_flag(ps, codes.SF_ON_LEDGE):
        _end_climb_if_due(pm)
    elif ps.pm_flags & codes.PMF_BLOCKED and pm.forwardmove > 0 and ps.groundEntityNum == ENTITY_NONE:
        _try_to_grab(pm)


@apart
@reproduces("PM_LedgeMove")
def ledge_move(pm: UrtContext) -> None:
    """Rise straight up."""
    friction(pm)
    pm.velocity = with_z(zero(), pm.velocity.z)
    wishdir, wishspeed = pm.normalize(with_z(zero(), _CLIMB_SPEED))
    physics.accelerate(pm, wishdir, wishspeed, _CLIMB_ACCELERATE)
    slide_move(pm, False)
