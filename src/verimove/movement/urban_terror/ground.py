"""Where and how a player stands: the posture and the ground."""

from verimove.arithmetic import less
from verimove.compiled import inline
from verimove.layouts import ENTITY_NONE
from verimove.lowlevel.pointers import local
from verimove.lowlevel.vectors import f32, vec
from verimove.maps.collision import TraceHit
from verimove.movement.quake3 import ground as quake3
from verimove.movement.quake3.animation import horizontal_speed
from verimove.movement.quake3.context import add_touch_ent, trace
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes, stamina
from verimove.movement.urban_terror.animation import force_jump_anim, force_legs_anim, is_swimming
from verimove.movement.urban_terror.context import UrtContext
from verimove.movement.urban_terror.ladders import pull_to_ladder
from verimove.movement.urban_terror.landing import POWER_SLIDE_SPEED, crash_land
from verimove.movement.urban_terror.moves import STANDING_VIEWHEIGHT

# The top of the player's box and the height of the eyes, measured from the origin.
STANDING_TOP = f32(45)
CROUCHING_TOP = f32(24)
SWIMMING_TOP = f32(10)
CROUCH_VIEWHEIGHT = 20
SWIM_VIEWHEIGHT = -5

_CROUCH_COST = f32(3000)
_POSTURE_MSEC = 200  # for which a change of posture holds the legs, and so the next change


@inline
def _crouch(pm: UrtContext) -> None:
    ps = pm.ps
    if ps.groundEntityNum != ENTITY_NONE:
        stamina.spend(ps, _CROUCH_COST)
    ps.pm_flags |= codes.PMF_DUCKED
    force_legs_anim(ps, codes.LEGS_DUCK)
    ps.legsTimer = _POSTURE_MSEC


@inline
def _stand_up_if_there_is_room(pm: UrtContext) -> None:
    ps = pm.ps
    quake3.set_top(pm, STANDING_TOP)
    if not trace(pm, local(TraceHit), pm.origin, pm.origin).allsolid:
        ps.pm_flags &= ~codes.PMF_DUCKED
        ps.grapplePoint = vec(f32(0), ps.grapplePoint.y, ps.grapplePoint.z)
        force_legs_anim(ps, codes.LEGS_RISE)
        ps.legsTimer = _POSTURE_MSEC


@inline
def _change_posture(pm: UrtContext) -> None:
    """Nobody crouches on a ladder or in deep water, or stands up in the air."""
    flags = pm.ps.pm_flags
    wants_to_crouch = pm.upmove < 0 or flags & codes.PMF_MUST_DUCK != 0
    if wants_to_crouch and not flags & codes.PMF_ON_LADDER and pm.waterlevel <= 1:
        if not flags & codes.PMF_DUCKED:
            _crouch(pm)
    elif flags & codes.PMF_DUCKED and (pm.ps.groundEntityNum != ENTITY_NONE or pm.waterlevel > 1):
        _stand_up_if_there_is_room(pm)


@inline
def _take_posture(pm: UrtContext, top: float, viewheight: int) -> None:
    quake3.set_top(pm, top)
    pm.ps.viewheight = viewheight


@inline
@reproduces("PM_CheckDuck")
def check_duck(pm: UrtContext) -> None:
    """`PM_CheckDuck`: choose the box and the view height, and end a power slide that is over."""
    ps = pm.ps
    pm.has_box = True
    if ps.pm_type == codes.PM_DEAD or pm.settings.pmove_240:
        _take_posture(pm, STANDING_TOP, quake3.DEAD_VIEWHEIGHT)
        return
    if not ps.legsTimer:
        _change_posture(pm)
    if ps.pm_flags & codes.PMF_DUCKED:
        _take_posture(pm, CROUCHING_TOP, CROUCH_VIEWHEIGHT)
    elif is_swimming(ps):
        _take_posture(pm, SWIMMING_TOP, SWIM_VIEWHEIGHT)
    else:
        _take_posture(pm, STANDING_TOP, STANDING_VIEWHEIGHT)
    if pm.upmove > -10 or horizontal_speed(pm) < POWER_SLIDE_SPEED:
        ps.eFlags &= ~codes.EF_POWER_SLIDE


@inline
@reproduces("PM_GroundTraceMissed")
def _ground_trace_missed(pm: UrtContext) -> None:
    """`PM_GroundTraceMissed`. The state keeps its ground as long as the next is near, as down a staircase."""
    ps = pm.ps
    if ps.pm_flags & codes.PMF_ON_LADDER:
        ps.groundEntityNum = ENTITY_NONE
        return
    ps.pm_flags |= codes.PMF_BLOCKED
    pull_to_ladder(pm)
    if (
        ps.groundEntityNum != ENTITY_NONE
        and not ps.pm_flags & codes.PMF_ON_LADDER
        and quake3.has_long_drop(pm)
    ):
        force_jump_anim(pm)
        ps.groundEntityNum = ENTITY_NONE


@inline
def _stand_on(pm: UrtContext, entity: int) -> None:
    ps = pm.ps
    pm.walking = True
    if ps.pm_flags & codes.PMF_TIME_WATERJUMP:
        ps.pm_time = 0
    ps.pm_flags &= ~(codes.PMF_LEFT_LADDER | codes.PMF_MUST_DUCK | codes.PMF_TIME_WATERJUMP)
    if ps.groundEntityNum == ENTITY_NONE:
        crash_land(pm, entity)
        if quake3.is_hard_landing(pm):
            ps.pm_time = quake3.HARD_LANDING_MSEC
    ps.groundEntityNum = entity
    add_touch_ent(pm, entity)


@inline
@reproduces("PM_GroundTrace")
def ground_trace(pm: UrtContext) -> None:
    """`PM_GroundTrace`: find the ground under the player, and set `ground_plane` and `walking`."""
    ps = pm.ps
    ground = quake3.trace_for_ground(pm)
    pm.ground_plane = False
    pm.walking = False
    if pm.cache.wedged:
        ps.groundEntityNum = ENTITY_NONE
    elif ground.fraction == f32(1):
        _ground_trace_missed(pm)
    elif quake3.is_thrown_off(pm, ground):
        force_jump_anim(pm)
        ps.groundEntityNum = ENTITY_NONE
    else:
        pm.ground_plane = True
        if less(ground.normal.z, pm.rules.min_walk_normal) or pm.waterlevel > 2:
            ps.groundEntityNum = ENTITY_NONE
        else:
            _stand_on(pm, ground.entity)
