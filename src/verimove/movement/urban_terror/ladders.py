"""Finding ladders and climbing them.

The search also runs after a move, which has replaced `forward`. So it levels that again, which may change
its last bits, and cannot use `level_forward`.
"""

from verimove.arithmetic import less
from verimove.compiled import apart, inline
from verimove.layouts import MASK_PLAYERSOLID, SURF_LADDER
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import f32, vec, with_z
from verimove.maps import collision, length
from verimove.maps.collision import TraceHit
from verimove.movement.quake3 import physics
from verimove.movement.quake3.ground import MINS_Z
from verimove.movement.quake3.hooks import Hook, hook, reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.context import MASK_WALLS, UrtContext, trace_box
from verimove.movement.urban_terror.jumps import take_off
from verimove.movement.urban_terror.landing import crash_land
from verimove.movement.urban_terror.moves import STANDING_VIEWHEIGHT, friction
from verimove.movement.urban_terror.slidemove import slide_move
from verimove.movement.urban_terror.stamina import cmd_scale, update_stamina

_PULL_DISTANCE = f32(10)
_MARGIN = f32(2)  # more than a trace's epsilon and its rounding
_CLIMB_WISH = f32(150)
_LADDER_SCALE = f32(0.5)  # of the top speed
_LADDER_ACCELERATE = f32(3000)  # which reaches the wish within any step


@inline
@hook(Hook.OPTIMISATION)
def _has_no_ladder_near(pm: UrtContext) -> bool:
    """Whether neither the pull from below nor the trace from the eyes can reach a ladder."""
    reach = _PULL_DISTANCE + _MARGIN
    lo = pm.origin + pm.hull.mins - vec(reach, reach, f32(-MINS_Z) + _MARGIN)
    hi = pm.origin + pm.hull.maxs + vec(reach, reach, f32(STANDING_VIEWHEIGHT) + _MARGIN)
    return collision.is_clear_of_ladders(pm.tracer, lo, hi)


@inline
def _hits_ladder(pm: UrtContext, hit: TraceHit, start: Vec, move: Vec, mask: int) -> bool:
    trace_box(pm, hit, pm.hull.mins, pm.hull.maxs, start, start + move, mask)
    return less(hit.fraction, f32(1)) and hit.surface_flags & SURF_LADDER != 0


@apart
def _feel_for_ladder(pm: UrtContext) -> None:
    """Set the flags for a ladder that is just ahead of the head, and of the body."""
    hit = local(TraceHit)
    ahead = physics.level(pm.forward)
    eyes = with_z(pm.origin, pm.origin.z + f32(pm.ps.viewheight))
    if _hits_ladder(pm, hit, eyes, ahead, MASK_WALLS):
        pm.ps.pm_flags |= codes.PMF_HEAD_ON_LADDER
    if _hits_ladder(pm, hit, pm.origin, ahead, MASK_PLAYERSOLID):
        pm.ps.pm_flags |= codes.PMF_BODY_ON_LADDER


@inline
@reproduces("PM_CheckLadder")
def check_ladder(pm: UrtContext) -> None:
    """Find out whether the player is on a ladder. On the ground, one must be walked into."""
    ps = pm.ps
    if ps.pm_flags & (codes.PMF_ON_LADDER | codes.PMF_BLOCKED):
        ps.pm_flags &= ~codes.PMF_ON_LADDER
        if not ps.pm_flags & codes.PMF_LEFT_LADDER and not _has_no_ladder_near(pm):
            _feel_for_ladder(pm)


@inline
@reproduces("PM_CheckLadder")
def pull_to_ladder(pm: UrtContext) -> None:
    """Move a falling player to a ladder that is a little ahead of the legs, as after backing off its top."""
    if pm.ps.pm_flags & codes.PMF_LEFT_LADDER or _has_no_ladder_near(pm):
        return
    hit = local(TraceHit)
    feet = with_z(pm.origin, pm.origin.z + f32(MINS_Z))
    if _hits_ladder(pm, hit, feet, physics.level(pm.forward) * _PULL_DISTANCE, MASK_PLAYERSOLID):
        pm.origin = with_z(hit.endpos, hit.endpos.z - f32(MINS_Z))
        _feel_for_ladder(pm)
        if pm.ps.pm_flags & codes.PMF_ON_LADDER:
            crash_land(pm, hit.entity)


@inline
def _climbing_wish(pm: UrtContext) -> Vec:
    """Forward climbs and back descends, whatever the pitch. Only on the ground do they also move that way."""
    scale = cmd_scale(pm)
    wish = pm.right * scale * f32(pm.rightmove)
    if pm.ground_plane:
        wish = physics.keys_along(pm, pm.forward * scale, pm.right * scale)
    if pm.forwardmove:
        wish = with_z(wish, _CLIMB_WISH if pm.forwardmove > 0 else -_CLIMB_WISH)
    return with_z(wish, wish.z * f32(0.25)) if abs(pm.forwardmove) < 100 else wish


@apart
@reproduces("PM_LadderMove")
def ladder_move(pm: UrtContext) -> None:
    """Climb, or jump off backwards."""
    ps = pm.ps
    if take_off(pm):
        pm.velocity += pm.level_forward * f32(-50)
        ps.pm_flags |= codes.PMF_LEFT_LADDER
        slide_move(pm, False)
        return
    friction(pm)
    wishdir, wishspeed = pm.normalize(_climbing_wish(pm))
    wishspeed = physics.capped(wishspeed, f32(ps.speed) * _LADDER_SCALE)
    physics.accelerate(pm, wishdir, wishspeed, _LADDER_ACCELERATE)
    physics.stay_above_ground(pm)
    slide_move(pm, False)
    update_stamina(pm, length(pm.velocity))
