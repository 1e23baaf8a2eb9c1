"""Moving by the velocity: Quake 3's slide with a note of the wall that it hit, and this game's own step."""

from verimove.arithmetic import less, more, truncate
from verimove.compiled import inline, kernel
from verimove.layouts import CONTENTS_BODY, SURF_SKY, SURF_SLICK
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import f32, vec, with_z
from verimove.maps.collision import TraceHit, init_hull
from verimove.movement.quake3.context import add_touch_ent, trace
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.quake3.slidemove import STOPPED, UNHINDERED, slide_along
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.context import UrtContext

_WALL_LEAN = f32(0.3)  # the normal of a wall that can be jumped from has a z within this of 0


@inline
def _note_hit(pm: UrtContext, hit: TraceHit, gravity: bool) -> None:
    """Keep the normal of a wall that a falling player could jump from."""
    is_upright = less(hit.normal.z, _WALL_LEAN) and more(hit.normal.z, -_WALL_LEAN)
    has_grip = not hit.surface_flags & (SURF_SKY | SURF_SLICK) and not hit.contents & CONTENTS_BODY
    if gravity and is_upright and has_grip:
        pm.hit_wall = True
        pm.ps.pm_flags |= codes.PMF_AT_WALL
        pm.ps.grapplePoint = vec(pm.ps.grapplePoint.x, hit.normal.x, hit.normal.y)
    add_touch_ent(pm, hit.entity)


@kernel
@reproduces("PM_SlideMove")
def slide_move(pm: UrtContext, gravity: bool) -> bool:
    """`PM_SlideMove`: slide, and return whether anything was in the way."""
    pm.hit_wall = False
    outcome = slide_along(pm, gravity, _note_hit)
    if outcome != STOPPED and not pm.hit_wall:
        pm.ps.pm_flags &= ~codes.PMF_AT_WALL
    return outcome != UNHINDERED


@inline
def _move_top(pm: UrtContext, top: float) -> None:
    init_hull(pm.hull, pm.hull.mins, with_z(pm.hull.maxs, top), False)


@inline
def _slide_from_above(pm: UrtContext, start: Vec, velocity: Vec, gravity: bool) -> bool:
    """Slide with the feet one step higher, and come down again. Return False if there is no room."""
    hit = local(TraceHit)
    height = pm.rules.step_size
    top = pm.hull.maxs.z
    _move_top(pm, top - height)
    pm.origin = with_z(start, start.z + height)
    pm.velocity = velocity
    if slide_move(pm, gravity):
        pm.ps.pm_flags |= codes.PMF_BLOCKED
    trace(pm, hit, pm.origin, with_z(pm.origin, pm.origin.z - height))
    _move_top(pm, top)
    if hit.allsolid or hit.startsolid:
        return False
    if less(hit.fraction, f32(1)):
        pm.velocity = pm.clip_velocity(pm.velocity, hit.normal, pm.rules.overclip)
    pm.origin = hit.endpos
    trace(pm, hit, pm.origin, pm.origin)
    return not (hit.allsolid or hit.startsolid)


@kernel
def _step_up(pm: UrtContext, start: Vec, velocity: Vec, gravity: bool) -> None:
    """Try a hindered move again from a step higher. Unlike in Quake 3, that needs no ground."""
    slid_to = pm.origin
    slid_velocity = pm.velocity
    if not _slide_from_above(pm, start, velocity, gravity):
        pm.origin = slid_to
        pm.velocity = slid_velocity
        pm.ps.pm_flags |= codes.PMF_BLOCKED
    rise = pm.origin.z - start.z
    if more(rise, f32(2)):
        pm.step_height = truncate(rise)


@inline
@reproduces("PM_StepSlideMove")
def step_slide_move(pm: UrtContext, gravity: bool) -> None:
    """`PM_StepSlideMove`: slide, and step over whatever is low enough."""
    start = pm.origin
    velocity = pm.velocity
    pm.ps.pm_flags &= ~codes.PMF_BLOCKED
    if slide_move(pm, gravity):
        _step_up(pm, start, velocity, gravity)
