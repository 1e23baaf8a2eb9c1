"""How a player stands in the world: the size of the box, the water level, and the ground."""

from verimove.arithmetic import less, more, wrap
from verimove.compiled import inline, kernel
from verimove.layouts import ENTITY_NONE, MASK_WATER, SURF_NODAMAGE
from verimove.lowlevel.pointers import local
from verimove.lowlevel.vectors import all_lanes, dot, f32, same_bits, sqrt, vec, with_lane, with_z
from verimove.maps.collision import GROUND_REACH, Hit, shape_hull
from verimove.movement.quake3 import codes
from verimove.movement.quake3.animation import footstep_event, force_legs, leap
from verimove.movement.quake3.mover import (
    EYES,
    FEET,
    WAIST,
    Mover,
    add_event,
    contents,
    is_surely_dry,
    touch,
    trace,
)

HALF_WIDTH = f32(15)
SOLES = -24
STANDING_TOP = f32(32)
CROUCHING_TOP = f32(16)
DEAD_TOP = f32(-8)
BUBBLE_RADIUS = f32(42)
STANDING_EYES = 26
CROUCHING_EYES = 12
DEAD_EYES = -16
_LONG_DROP = f32(64)
_LANDING_ANIMATION_MSEC = 130
_HARD_LANDING_MSEC = 250


@kernel
def reshape(pm: Mover, top: float) -> None:
    if top == BUBBLE_RADIUS:
        shape_hull(pm.hull, vec(-top, -top, -top), vec(top, top, top), False)
    else:
        shape_hull(
            pm.hull, vec(-HALF_WIDTH, -HALF_WIDTH, f32(SOLES)), vec(HALF_WIDTH, HALF_WIDTH, top), False
        )


@inline
def _set_top(pm: Mover, top: float) -> None:
    if pm.hull.maxs.z != top:
        reshape(pm, top)


@inline
def choose_box(pm: Mover) -> None:
    ps = pm.ps
    pm.has_box = True
    if ps.powerups[codes.PW_INVULNERABILITY]:
        _set_top(pm, BUBBLE_RADIUS if ps.pm_flags & codes.PMF_INVULEXPAND else CROUCHING_TOP)
        ps.pm_flags |= codes.PMF_DUCKED
        ps.viewheight = CROUCHING_EYES
        return
    ps.pm_flags &= ~codes.PMF_INVULEXPAND
    if ps.pm_type == codes.PM_DEAD:
        _set_top(pm, DEAD_TOP)
        ps.viewheight = DEAD_EYES
        return
    if pm.upmove < 0:
        ps.pm_flags |= codes.PMF_DUCKED
    elif ps.pm_flags & codes.PMF_DUCKED:
        _set_top(pm, STANDING_TOP)
        if not trace(pm, local(Hit), pm.origin, pm.origin).allsolid:
            ps.pm_flags &= ~codes.PMF_DUCKED
    ducked = ps.pm_flags & codes.PMF_DUCKED
    _set_top(pm, CROUCHING_TOP if ducked else STANDING_TOP)
    ps.viewheight = CROUCHING_EYES if ducked else STANDING_EYES


@inline
def find_water_level(pm: Mover) -> None:
    """The first call of a step still sees the view height of the step before."""
    soles = pm.origin.z + f32(SOLES)
    feet = with_z(pm.origin, soles + f32(1))
    pm.waterlevel = pm.watertype = 0
    if is_surely_dry(pm, feet):
        return
    kinds = contents(pm, feet, FEET)
    if kinds & MASK_WATER:
        eyes = wrap(pm.ps.viewheight - SOLES, 32)
        pm.waterlevel = 1
        pm.watertype = kinds
        if contents(pm, with_z(feet, soles + f32((eyes + (eyes < 0)) >> 1)), WAIST) & MASK_WATER:
            pm.waterlevel = 3 if contents(pm, with_z(feet, soles + f32(eyes)), EYES) & MASK_WATER else 2


@kernel
def _is_wedged(pm: Mover) -> bool:
    """The game looks for a free place nearby, but only to decide whether the player has ground."""
    for place in range(27):
        point = pm.origin + vec(f32(place // 9 - 1), f32(place // 3 % 3 - 1), f32(place % 3 - 1))
        if not trace(pm, local(Hit), point, point).allsolid:
            return False
    return True


@inline
def _look_down(pm: Mover) -> None:
    """A step starts where the last one ended, so half of these are already known."""
    memory = pm.memory
    question = with_lane(pm.origin, 3, pm.hull.maxs.z)
    if not (all_lanes(same_bits(question, memory.ground_asked)) and pm.mask == memory.ground_mask):
        trace(pm, memory.ground, pm.origin, with_z(pm.origin, pm.origin.z - GROUND_REACH))
        memory.wedged = memory.ground.allsolid and _is_wedged(pm)
        memory.ground_asked = question
        memory.ground_mask = pm.mask


@inline
def _impact(pm: Mover) -> float:
    """How hard a landing is, from the speed at the moment of contact."""
    fallen = pm.origin.z - pm.start_height
    speed = pm.start_climb
    pull = f32(wrap(-pm.ps.gravity, 32))
    half = pull / f32(2)
    discriminant = speed * speed - f32(4) * half * -fallen
    speed += (-speed - sqrt(discriminant)) / (f32(2) * half) * pull  # NaN if there is no such moment
    impact = speed * speed * f32(0.0001)
    if pm.ps.pm_flags & codes.PMF_DUCKED:
        impact *= f32(2)
    return impact * (f32(1), f32(0.5), f32(0.25), f32(0))[pm.waterlevel]


@kernel
def _land(pm: Mover) -> None:
    ps = pm.ps
    impact = _impact(pm)
    force_legs(ps, codes.LEGS_LANDB if ps.pm_flags & codes.PMF_BACKWARDS_JUMP else codes.LEGS_LAND)
    ps.legsTimer = _LANDING_ANIMATION_MSEC
    if less(pm.start_climb, f32(-200)):
        ps.pm_flags |= codes.PMF_TIME_LAND
        ps.pm_time = _HARD_LANDING_MSEC
    if less(impact, f32(1)):
        return
    ps.bobCycle = 0
    if pm.memory.ground.surface_flags & SURF_NODAMAGE:
        return
    if impact > f32(60):
        add_event(ps, codes.EV_FALL_FAR)
    elif impact <= f32(40):
        add_event(ps, codes.EV_FALL_SHORT if impact > f32(7) else footstep_event(pm))
    elif ps.stats[codes.STAT_HEALTH] > 0:
        add_event(ps, codes.EV_FALL_MEDIUM)


@inline
def _has_long_drop(pm: Mover) -> bool:
    return trace(pm, local(Hit), pm.origin, with_z(pm.origin, pm.origin.z - _LONG_DROP)).fraction == f32(1)


@inline
def find_ground(pm: Mover) -> None:
    _look_down(pm)
    ps = pm.ps
    ground = pm.memory.ground
    airborne = ps.groundEntityNum == ENTITY_NONE
    ps.groundEntityNum = ENTITY_NONE
    pm.on_plane = pm.walking = False
    if pm.memory.wedged:
        return
    if ground.fraction == f32(1):
        if not airborne and _has_long_drop(pm):
            leap(pm)
        return
    if more(pm.velocity.z, f32(0)) and more(dot(pm.velocity, ground.normal), f32(10)):  # thrown off
        leap(pm)
        return
    pm.on_plane = True
    if less(ground.normal.z, pm.rules.min_walk_normal):
        return
    pm.walking = True
    ps.groundEntityNum = ground.entity
    if ps.pm_flags & codes.PMF_TIME_WATERJUMP:
        ps.pm_flags &= ~(codes.PMF_TIME_WATERJUMP | codes.PMF_TIME_LAND)
        ps.pm_time = 0
    if airborne:
        _land(pm)
    touch(pm, ground.entity)
