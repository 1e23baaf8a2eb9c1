"""Moving by the velocity: along walls and creases, and up steps."""

from typing import Annotated

from verimove.arithmetic import at_least, less, more
from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import cross, dot, f32, with_z, zero
from verimove.maps import normalize
from verimove.maps.collision import Hit
from verimove.movement.quake3 import codes
from verimove.movement.quake3.mover import Mover, add_event, touch, trace

_MAX_BUMPS = 4
_MAX_PLANES = 5
_CLEAR = f32(0.1)  # a velocity with this much along a normal leaves that plane alone
_SAME_PLANE = f32(0.99)
_STEPPABLE = f32(0.7)


class _Slide(Struct):
    """The planes that a move may not turn into."""

    planes: Annotated[Ptr[Vec], Inline(_MAX_PLANES)]
    count: int
    final: Vec  # the velocity at the end of the step, which under gravity is not the one that moves


@inline
def clip(velocity: Vec, normal: Vec, overclip: float) -> Vec:
    """Take out the part along a normal: a little more if it points in, a little less if out."""
    into = dot(velocity, normal)
    return velocity - normal * (into * overclip if less(into, f32(0)) else into / overclip)


@inline
def fall(pm: Mover, velocity: Vec) -> Vec:
    return with_z(velocity, velocity.z - f32(pm.ps.gravity) * pm.seconds)


@inline
def _add_plane(slide: _Slide, normal: Vec) -> None:
    slide.planes[slide.count] = normal
    slide.count += 1


@inline
def _next_entered(slide: _Slide, velocity: Vec, start: int, skip: int, skip_too: int) -> int:
    """The first plane from `start` on that the velocity runs into, or -1."""
    for index in range(start, slide.count):
        if index != skip and index != skip_too and not at_least(dot(velocity, slide.planes[index]), _CLEAR):
            return index
    return -1


@inline
def _deflect(pm: Mover, slide: _Slide, normal: Vec) -> bool:
    """Turn the velocity along a new plane and the old ones. False if that leaves nowhere to go."""
    if slide.count == _MAX_PLANES:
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
    velocity = clip(pm.velocity, wall, overclip)
    final = clip(slide.final, wall, overclip)
    second = _next_entered(slide, velocity, 0, first, -1)
    while second >= 0:
        other = slide.planes[second]
        velocity = clip(velocity, other, overclip)
        final = clip(final, other, overclip)
        if not at_least(dot(velocity, wall), f32(0)):
            crease, _ = normalize(cross(wall, other))
            velocity = crease * dot(crease, pm.velocity)
            final = crease * dot(crease, slide.final)
            if _next_entered(slide, velocity, 0, first, second) >= 0:
                return False
        second = _next_entered(slide, velocity, second + 1, first, -1)
    pm.velocity = velocity
    slide.final = final
    return True


@kernel
def slide_along(pm: Mover, gravity: bool) -> bool:
    """Move for one step's time. True if anything was in the way."""
    slide = local(_Slide)
    hit = local(Hit)
    ground = pm.memory.ground.normal
    slide.final = unclipped = fall(pm, pm.velocity) if gravity else pm.velocity
    if gravity:
        pm.velocity = with_z(pm.velocity, (pm.velocity.z + unclipped.z) * f32(0.5))
        if pm.on_plane:
            pm.velocity = clip(pm.velocity, ground, pm.rules.overclip)
    left = pm.seconds
    bumps = 0
    while bumps < _MAX_BUMPS:
        trace(pm, hit, pm.origin, pm.origin + pm.velocity * left)
        if hit.allsolid:
            pm.velocity = with_z(pm.velocity, f32(0))
            return True
        if more(hit.fraction, f32(0)):
            pm.origin = hit.endpos
        if hit.fraction == f32(1):
            break
        if bumps == 0:  # never turn into the ground, or back against the first direction
            slide.count = 0
            if pm.on_plane:
                _add_plane(slide, ground)
            _add_plane(slide, normalize(pm.velocity)[0])
        touch(pm, hit.entity)
        left -= left * hit.fraction
        if not _deflect(pm, slide, hit.normal):
            pm.velocity = zero()
            return True
        bumps += 1
    if pm.ps.pm_time:  # any timer at all keeps the velocity from before the walls
        pm.velocity = unclipped
    elif gravity:
        pm.velocity = slide.final
    return bumps > 0


@kernel
def step_up(pm: Mover, start: Vec, velocity: Vec, gravity: bool) -> None:
    """Try a blocked move again from one step higher, and come back down."""
    hit = local(Hit)
    height = pm.rules.step_size
    if more(pm.velocity.z, f32(0)):  # while rising, only from just above level ground
        trace(pm, hit, start, with_z(start, start.z - height))
        if hit.fraction == f32(1) or less(hit.normal.z, _STEPPABLE):
            return
    if trace(pm, hit, start, with_z(start, start.z + height)).allsolid:
        return
    height = hit.endpos.z - start.z
    pm.origin = hit.endpos
    pm.velocity = velocity
    slide_along(pm, gravity)
    if not trace(pm, hit, pm.origin, with_z(pm.origin, pm.origin.z - height)).allsolid:
        pm.origin = hit.endpos
    if less(hit.fraction, f32(1)):
        pm.velocity = clip(pm.velocity, hit.normal, pm.rules.overclip)
    rise = pm.origin.z - start.z
    if more(rise, f32(2)):
        add_event(pm.ps, codes.EV_STEP_4 + int(rise >= f32(7)) + int(rise >= f32(11)) + int(rise >= f32(15)))
