"""Which facets concern a body: those on its way, and the solid that it is in."""

from verimove.compiled import kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, extent, greater, highest, lesser, lowest, norm, triple
from verimove.space.engine import facets
from verimove.space.engine.gauge import Gauge, stops, surface_of
from verimove.space.engine.motion import Pose, flown, history, pose
from verimove.space.engine.overlaps import recall
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import EPSILON, INSIDE, NEVER, Engine

_FEW = 12  # facets, past which it is cheaper to look less far ahead
_ROUNDING = 64 * EPSILON


@kernel
def ahead(e: Engine, slot: int, horizon: float) -> tuple[int, float]:
    """List in `e.near_facets` all that the body may touch up to some time. Returns their count, and when."""
    now, radius, world = local(Pose), e.balls[slot].radius, e.bounds[1]
    _, turning = history(e, slot)
    pose(e, slot, e.now, 1.0 / turning if turning else 0.0, now, False)
    speed, pull = norm(now.velocity), norm(now.pull) + now.wobble
    across = extent(world.high - now.position) + extent(world.low - now.position) + radius
    crossing = safe_step(across, -speed, -pull, 0.0, 0.0)
    shortest = greater(safe_step(radius, -speed, -pull, 0.0, 0.0), _ROUNDING * e.now)
    span = lesser(lesser(greater(crossing, shortest), horizon - e.now), 1.0 / turning)
    if span == NEVER:
        return facets.near(e, now.position, radius + _ROUNDING * now.size), NEVER
    while True:
        # A parabola lies in the triangle of its ends and the point where their tangents meet.
        middle, (end, _) = (
            along(now.position, now.velocity, 0.5 * span),
            flown(now.position, now.velocity, now.pull, span),
        )
        margin = (
            radius + 0.5 * now.wobble * span * span + _ROUNDING * (now.size + extent(end) + speed * e.now)
        )
        low, high = lowest(lowest(now.position, middle), end), highest(highest(now.position, middle), end)
        count = facets.in_box(e, low - margin, high + margin, _FEW + 1 if span > shortest else e.facet_count)
        if count <= _FEW or not span > shortest:
            return count, horizon if span == horizon - e.now else e.now + span
        span *= 0.25


@kernel
def solid_around(e: Engine, slot: int, point: Triple) -> tuple[int, float]:
    """The surface of a solid that stops the body and has this point inside, or -1; and how deep."""
    for at in range(facets.in_box(e, point, triple(point.x, point.y, NEVER), e.facet_count)):
        facet = e.facets[e.near_facets[at]]
        if facet.end_face and stops(e, facet.surface, slot):
            depth = facets.depth_in_solid(e, facet, point)
            if depth > 0.0:
                return facet.surface, depth
    return -1, 0.0


@kernel
def is_within_already(e: Engine, g: Gauge) -> bool:
    """Whether an immovable body that has come to overlap a facet was in its obstacle before."""
    surface = surface_of(e, g.partner)
    for at in range(facets.near(e, g.first.position, e.balls[g.a].radius + 16.0 * g.noise)):
        code = facets.facet_code(e, e.near_facets[at])
        state, _ = recall(e, g.a, code, g.image)
        if code != g.partner and state == INSIDE and surface_of(e, code) == surface:
            return True
    around, _ = solid_around(e, g.a, g.first.position)
    return around == surface
