"""Moving by the velocity, along walls and creases and up steps: id's `bg_slidemove.c`."""

from collections.abc import Callable
from typing import Annotated

from verimove.arithmetic import at_least, less, more
from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import cross, dot, f32, with_z, zero
from verimove.maps import normalize
from verimove.maps.collision import TraceHit
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import Context, PmoveContext, add_event, add_touch_ent, trace
from verimove.movement.quake3.hooks import reproduces

UNHINDERED, DEFLECTED, STOPPED = range(3)  # how a slide ends
_MAX_BUMPS = 4
_MAX_CLIP_PLANES = 5
_CLEAR = f32(0.1)  # a velocity with this much along a normal leaves that plane alone
_SAME_PLANE = f32(0.99)  # two normals whose dot product is more than this count as one plane
_STEPPABLE = f32(0.7)  # the least z of the normal under a rising player who steps up


class _Slide(Struct):
    """The planes that a move may not turn into."""

    planes: Annotated[Ptr[Vec], Inline(_MAX_CLIP_PLANES)]
    count: int
    end_velocity: Vec  # at the end of the step; under gravity, the player moves by the step's mean velocity


@inline
def with_gravity(pm: PmoveContext, velocity: Vec) -> Vec:
    """A velocity after one step of gravity, as in `PM_SlideMove`, `PM_WalkMove` and `PM_WaterJumpMove`."""
    return with_z(velocity, velocity.z - f32(pm.ps.gravity) * pm.frametime)


@inline
def _add_plane(slide: _Slide, normal: Vec) -> None:
    slide.planes[slide.count] = normal
    slide.count += 1


@inline
def _next_entered(slide: _Slide, velocity: Vec, start: int, skip: int, skip_too: int) -> int:
    """The first plane from `start` on that the velocity runs into, other than the two to skip, or -1."""
    for index in range(start, slide.count):
        if index != skip and index != skip_too and not at_least(dot(velocity, slide.planes[index]), _CLEAR):
            return index
    return -1


@inline
def _clip_to_planes(pm: PmoveContext, slide: _Slide, normal: Vec) -> bool:
    """Part of `PM_SlideMove`: turn the velocity along a new plane and the old ones.

    Return False if that leaves nowhere to go.
    """
    if slide.count == _MAX_CLIP_PLANES:
        return False
    for index in range(slide.count):
        if more(dot(normal, slide.planes[index]), _SAME_PLANE):
            pm.velocity = normal + pm.velocity  # the same plane again: nudge away from it
            return True
    _add_plane(slide, normal)
    first = _next_entered(slide, pm.velocity, 0, -1, -1)
    overclip = pm.rules.overclip
    if first < 0:
        return True
    wall = slide.planes[first]
    velocity = pm.clip_velocity(pm.velocity, wall, overclip)
    end_velocity = pm.clip_velocity(slide.end_velocity, wall, overclip)
    second = _next_entered(slide, velocity, 0, first, -1)
    while second >= 0:
        other = slide.planes[second]
        velocity = pm.clip_velocity(velocity, other, overclip)
        end_velocity = pm.clip_velocity(end_velocity, other, overclip)
        if not at_least(dot(velocity, wall), f32(0)):  # back into the first plane: slide along the crease
            crease, _ = normalize(cross(wall, other))
            velocity = crease * dot(crease, pm.velocity)
            end_velocity = crease * dot(crease, slide.end_velocity)
            if _next_entered(slide, velocity, 0, first, second) >= 0:
                return False
        second = _next_entered(slide, velocity, second + 1, first, -1)
    pm.velocity = velocity
    slide.end_velocity = end_velocity
    return True


@inline
@reproduces("PM_SlideMove")
def slide_along(pm: Context, gravity: bool, on_hit: Callable[[Context, TraceHit, bool], None]) -> int:
    """Move for one step's time along whatever is in the way, and return how that ended.

    `on_hit` is called with each trace that hits something, and with `gravity`.
    """
    slide = local(_Slide)
    hit = local(TraceHit)
    ground = pm.cache.ground.normal
    unclipped = with_gravity(pm, pm.velocity) if gravity else pm.velocity
    slide.end_velocity = unclipped
    if gravity:
        pm.velocity = with_z(pm.velocity, (pm.velocity.z + unclipped.z) * f32(0.5))
        if pm.ground_plane:
            pm.velocity = pm.clip_velocity(pm.velocity, ground, pm.rules.overclip)
    time_left = pm.frametime
    bumps = 0
    while bumps < _MAX_BUMPS:
        trace(pm, hit, pm.origin, pm.origin + pm.velocity * time_left)
        if hit.allsolid:
            pm.velocity = with_z(pm.velocity, f32(0))
            return STOPPED
        if more(hit.fraction, f32(0)):
            pm.origin = hit.endpos
        if hit.fraction == f32(1):
            break
        if bumps == 0:  # never turn into the ground, or back against the first direction
            slide.count = 0
            if pm.ground_plane:
                _add_plane(slide, ground)
            _add_plane(slide, normalize(pm.velocity)[0])
        on_hit(pm, hit, gravity)
        time_left -= time_left * hit.fraction
        if not _clip_to_planes(pm, slide, hit.normal):
            pm.velocity = zero()
            return STOPPED
        bumps += 1
    if pm.ps.pm_time:  # any timer at all keeps the velocity from before the walls
        pm.velocity = unclipped
    elif gravity:
        pm.velocity = slide.end_velocity
    return DEFLECTED if bumps > 0 else UNHINDERED


@inline
def _touch(pm: PmoveContext, hit: TraceHit, gravity: bool) -> None:
    add_touch_ent(pm, hit.entity)


@kernel
def slide_move(pm: PmoveContext, gravity: bool) -> bool:
    """`PM_SlideMove`: slide, and return whether anything was in the way."""
    return slide_along(pm, gravity, _touch) != UNHINDERED


@inline
def _step_event(rise: float) -> int:
    """The event for the nearest of the heights 4, 8, 12 and 16."""
    if rise >= f32(15):
        return codes.EV_STEP_16
    if rise >= f32(11):
        return codes.EV_STEP_12
    return codes.EV_STEP_8 if rise >= f32(7) else codes.EV_STEP_4


@kernel
@reproduces("PM_StepSlideMove")
def step_up(pm: PmoveContext, start: Vec, velocity: Vec, gravity: bool) -> None:
    """The rest of `PM_StepSlideMove`: try a blocked move again from one step higher, and come back down."""
    hit = local(TraceHit)
    height = pm.rules.step_size
    if more(pm.velocity.z, f32(0)):  # while rising, only from just above level ground
        trace(pm, hit, start, with_z(start, start.z - height))
        if hit.fraction == f32(1) or less(hit.normal.z, _STEPPABLE):
            return
    trace(pm, hit, start, with_z(start, start.z + height))
    if hit.allsolid:
        return
    height = hit.endpos.z - start.z
    pm.origin = hit.endpos
    pm.velocity = velocity
    slide_move(pm, gravity)
    trace(pm, hit, pm.origin, with_z(pm.origin, pm.origin.z - height))
    if not hit.allsolid:
        pm.origin = hit.endpos
    if less(hit.fraction, f32(1)):
        pm.velocity = pm.clip_velocity(pm.velocity, hit.normal, pm.rules.overclip)
    rise = pm.origin.z - start.z
    if more(rise, f32(2)):
        add_event(pm.ps, _step_event(rise))
