"""Where a player stands: `PM_CheckDuck`, `PM_SetWaterLevel`, `PM_GroundTrace` and `PM_CrashLand`."""

from verimove.arithmetic import halved, less, more, wrap
from verimove.compiled import inline, kernel
from verimove.layouts import ENTITY_NONE, MASK_WATER, SURF_NODAMAGE
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import all_lanes, dot, f32, same_bits, sqrt, vec, with_lane, with_z
from verimove.maps.collision import GROUND_TRACE_DEPTH, TraceHit, init_hull
from verimove.movement.quake3 import codes, context
from verimove.movement.quake3.animation import footstep_for_surface, force_jump_anim, force_legs_anim
from verimove.movement.quake3.context import EYES, FEET, WAIST, PmoveContext, add_event, contents, trace
from verimove.movement.quake3.hooks import Hook, hook, reproduces

# The player's box and the height of the eyes, measured from the origin.
HALF_WIDTH = f32(15)
MINS_Z = -24
STANDING_TOP = f32(32)
CROUCHING_TOP = f32(16)
DEAD_TOP = f32(-8)
BUBBLE_RADIUS = f32(42)  # of the invulnerability powerup
DEFAULT_VIEWHEIGHT = 26
CROUCH_VIEWHEIGHT = 12
DEAD_VIEWHEIGHT = -16

_LONG_DROP = f32(64)  # a player who leaves the ground this far above the next looks as if jumping
LANDING_ANIMATION_MSEC = 130
HARD_LANDING_MSEC = 250


@kernel
def set_box(pm: PmoveContext, top: float) -> None:
    """Part of `PM_CheckDuck`: give the player the box that has this top."""
    init_hull(pm.hull, vec(-HALF_WIDTH, -HALF_WIDTH, f32(MINS_Z)), vec(HALF_WIDTH, HALF_WIDTH, top), False)


@kernel
def _set_bubble(pm: PmoveContext) -> None:
    radius = BUBBLE_RADIUS
    init_hull(pm.hull, vec(-radius, -radius, -radius), vec(radius, radius, radius), False)


@inline
@hook(Hook.OPTIMISATION)
def _has_top(pm: PmoveContext, top: float) -> bool:
    return pm.hull.maxs.z == top


@inline
def set_top(pm: PmoveContext, top: float) -> None:
    """Give the player the box that has this top, unless it has that box already."""
    if not _has_top(pm, top):
        set_box(pm, top)


@inline
@reproduces("PM_CheckDuck")
def check_duck(pm: PmoveContext) -> None:
    """`PM_CheckDuck`: choose the box and the view height. A player stands up only where there is room."""
    ps = pm.ps
    pm.has_box = True
    if ps.powerups[codes.PW_INVULNERABILITY]:
        if ps.pm_flags & codes.PMF_INVULEXPAND:
            _set_bubble(pm)
        else:
            set_top(pm, CROUCHING_TOP)
        ps.pm_flags |= codes.PMF_DUCKED
        ps.viewheight = CROUCH_VIEWHEIGHT
        return
    ps.pm_flags &= ~codes.PMF_INVULEXPAND
    if ps.pm_type == codes.PM_DEAD:
        set_top(pm, DEAD_TOP)
        ps.viewheight = DEAD_VIEWHEIGHT
        return
    if pm.upmove < 0:
        ps.pm_flags |= codes.PMF_DUCKED
    elif ps.pm_flags & codes.PMF_DUCKED:
        set_top(pm, STANDING_TOP)
        if not trace(pm, local(TraceHit), pm.origin, pm.origin).allsolid:
            ps.pm_flags &= ~codes.PMF_DUCKED
    ducked = ps.pm_flags & codes.PMF_DUCKED
    set_top(pm, CROUCHING_TOP if ducked else STANDING_TOP)
    ps.viewheight = CROUCH_VIEWHEIGHT if ducked else DEFAULT_VIEWHEIGHT


@inline
@reproduces("PM_SetWaterLevel")
def set_water_level(pm: PmoveContext) -> None:
    """`PM_SetWaterLevel`: 1, 2 or 3 if the feet, the waist or the eyes are in a liquid, and otherwise 0.

    The first call of a step still sees the view height of the step before.
    """
    bottom = pm.origin.z + f32(MINS_Z)
    feet = with_z(pm.origin, bottom + f32(1))
    pm.waterlevel = 0
    pm.watertype = 0
    if context.is_surely_dry(pm, feet):
        return
    kinds = contents(pm, feet, FEET)
    if kinds & MASK_WATER:
        eyes = wrap(pm.ps.viewheight - MINS_Z, 32)
        waist = halved(eyes)
        pm.waterlevel = 1
        pm.watertype = kinds
        if contents(pm, with_z(feet, bottom + f32(waist)), WAIST) & MASK_WATER:
            pm.waterlevel = 3 if contents(pm, with_z(feet, bottom + f32(eyes)), EYES) & MASK_WATER else 2


@kernel
@reproduces("PM_CorrectAllSolid")
def _is_stuck(pm: PmoveContext) -> bool:
    """`PM_CorrectAllSolid`: whether all 3 x 3 x 3 places within a unit of the player are inside a solid.

    The game does not move the player to a free place. It only decides whether the player may have ground.
    """
    for place in range(27):
        point = pm.origin + vec(f32(place // 9 - 1), f32(place // 3 % 3 - 1), f32(place % 3 - 1))
        if not trace(pm, local(TraceHit), point, point).allsolid:
            return False
    return True


@inline
def _ground_key(pm: PmoveContext) -> Vec:
    """The origin, with the top of the box in the spare lane."""
    return with_lane(pm.origin, 3, pm.hull.maxs.z)


@inline
@hook(Hook.OPTIMISATION)
def _ground_is_cached(pm: PmoveContext) -> bool:
    """A step starts where the last one ended, so half of all ground traces repeat the one before."""
    return all_lanes(same_bits(_ground_key(pm), pm.cache.ground_key)) and pm.mask == pm.cache.ground_mask


@inline
@hook(Hook.OPTIMISATION)
def _cache_ground(pm: PmoveContext) -> None:
    pm.cache.ground_key = _ground_key(pm)
    pm.cache.ground_mask = pm.mask


@inline
def landing_speed(pm: PmoveContext) -> tuple[float, float]:
    """The vertical speed at the moment of contact, and the discriminant of the quadratic for that moment."""
    distance = pm.origin.z - pm.previous_origin_z
    speed = pm.previous_velocity_z
    acceleration = f32(wrap(-pm.ps.gravity, 32))
    half = acceleration / f32(2)
    discriminant = speed * speed - f32(4) * half * -distance
    speed += (-speed - sqrt(discriminant)) / (f32(2) * half) * acceleration  # NaN if there is no such moment
    return speed, discriminant


@inline
def impact_in_water(pm: PmoveContext, impact: float) -> float:
    """The part of a landing's impact that the water around the player leaves."""
    share_by_waterlevel = (f32(1), f32(0.5), f32(0.25), f32(0))
    return impact * share_by_waterlevel[pm.waterlevel]


@inline
def _landing_impact(pm: PmoveContext) -> float:
    speed, _ = landing_speed(pm)
    impact = speed * speed * f32(0.0001)
    if pm.ps.pm_flags & codes.PMF_DUCKED:
        impact *= f32(2)
    return impact_in_water(pm, impact)


@kernel
@reproduces("PM_CrashLand")
def _crash_land(pm: PmoveContext) -> None:
    """`PM_CrashLand`: start the landing animation, and add the event that says how hard the landing was."""
    ps = pm.ps
    impact = _landing_impact(pm)
    force_legs_anim(ps, codes.LEGS_LANDB if ps.pm_flags & codes.PMF_BACKWARDS_JUMP else codes.LEGS_LAND)
    ps.legsTimer = LANDING_ANIMATION_MSEC
    if less(impact, f32(1)):
        return
    ps.bobCycle = 0
    if pm.cache.ground.surface_flags & SURF_NODAMAGE:
        return
    if impact > f32(60):
        add_event(ps, codes.EV_FALL_FAR)
    elif impact <= f32(40):
        add_event(ps, codes.EV_FALL_SHORT if impact > f32(7) else footstep_for_surface(pm))
    elif ps.stats[codes.STAT_HEALTH] > 0:
        add_event(ps, codes.EV_FALL_MEDIUM)


@inline
def has_long_drop(pm: PmoveContext) -> bool:
    """Whether the next ground is far below."""
    below = with_z(pm.origin, pm.origin.z - _LONG_DROP)
    return trace(pm, local(TraceHit), pm.origin, below).fraction == f32(1)


@inline
def trace_for_ground(pm: PmoveContext) -> TraceHit:
    """Trace a little way down into `cache.ground`, and note in `cache.wedged` if the player is stuck."""
    cache = pm.cache
    if not _ground_is_cached(pm):
        trace(pm, cache.ground, pm.origin, with_z(pm.origin, pm.origin.z - GROUND_TRACE_DEPTH))
        cache.wedged = cache.ground.allsolid and _is_stuck(pm)
        _cache_ground(pm)
    return cache.ground


@inline
def is_thrown_off(pm: PmoveContext, ground: TraceHit) -> bool:
    """Whether the player is rising, and leaving the ground too fast to stand on it."""
    return more(pm.velocity.z, f32(0)) and more(dot(pm.velocity, ground.normal), f32(10))


@inline
def is_hard_landing(pm: PmoveContext) -> bool:
    """Whether the player fell fast enough for a landing to start the timer."""
    return less(pm.previous_velocity_z, f32(-200))


@inline
@reproduces("PM_GroundTraceMissed")
def _ground_trace_missed(pm: PmoveContext, airborne: bool) -> None:
    """`PM_GroundTraceMissed`: a player who has just run off a high edge gets the jumping animation."""
    if not airborne and has_long_drop(pm):
        force_jump_anim(pm)


@inline
@reproduces("PM_GroundTrace")
def ground_trace(pm: PmoveContext) -> None:
    """`PM_GroundTrace`: find the ground under the player, and set `ground_plane` and `walking`."""
    ps = pm.ps
    ground = trace_for_ground(pm)
    airborne = ps.groundEntityNum == ENTITY_NONE
    ps.groundEntityNum = ENTITY_NONE
    pm.ground_plane = False
    pm.walking = False
    if pm.cache.wedged:
        return
    if ground.fraction == f32(1):
        _ground_trace_missed(pm, airborne)
        return
    if is_thrown_off(pm, ground):
        force_jump_anim(pm)
        return
    pm.ground_plane = True
    if less(ground.normal.z, pm.rules.min_walk_normal):
        return
    pm.walking = True
    ps.groundEntityNum = ground.entity
    if ps.pm_flags & codes.PMF_TIME_WATERJUMP:
        ps.pm_flags &= ~(codes.PMF_TIME_WATERJUMP | codes.PMF_TIME_LAND)
        ps.pm_time = 0
    if airborne:
        _crash_land(pm)
        if is_hard_landing(pm):
            ps.pm_flags |= codes.PMF_TIME_LAND
            ps.pm_time = HARD_LANDING_MSEC
    context.add_touch_ent(pm, ground.entity)
