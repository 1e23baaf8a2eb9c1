"""The gap between a body and its partner at one time, and how it is changing.

One measurement serves spheres, planes, facets and tethers, and both the search for an event and its response.
So the two never disagree on whether a pair is closing.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Double, Struct, Triple
from verimove.lowlevel.triples import along, dot, extent, greater, lesser, nearest, norm, nought
from verimove.space.engine.facets import FACE, corner_of, facet_of, from_nearest, height_above
from verimove.space.engine.motion import Pose, pose
from verimove.space.engine.records import (
    EPSILON,
    FIRST_PLANE,
    FIRST_TETHER,
    NEVER,
    NOBODY,
    Engine,
)

_SPEED_ROUNDING = 4 * EPSILON


class Gauge(Struct):
    a: int
    b: int  # NOBODY for a plane
    partner: int
    image: Triple  # how many periods b is shifted by
    reach: Double  # the distance between the centres, or from the plane, at a touch
    side: Double  # 1 if they are further apart than that, -1 if nearer

    first: Pose
    second: Pose
    apart: Triple  # from b to a
    velocity: Triple  # of a, seen from b
    normal: Triple  # the way in which a widens the gap
    gap: Double
    rate: Double
    curve: Double  # the gap stays above the parabola with this second derivative
    bend: Double  # at most its true second derivative now
    noise: Double  # a gap smaller than this is rounding
    slow: Double  # and so is a rate
    curvature: Double  # how fast the normal turns with motion across it
    axis: Triple  # and the direction, if there is one, in which it does not


@inline
def is_plane(partner: int) -> bool:
    """Or a facet."""
    return FIRST_TETHER < partner <= FIRST_PLANE


@inline
def is_facet(e: Engine, partner: int) -> bool:
    return FIRST_TETHER < partner <= FIRST_PLANE - e.plane_count


@inline
def surface_of(e: Engine, partner: int) -> int:
    """The row of a plane, or of a facet's obstacle."""
    return facet_of(e, partner).surface if is_facet(e, partner) else FIRST_PLANE - partner


@inline
def aim_at_body(e: Engine, g: Gauge, one: int, other: int) -> None:
    """The lower slot is always `a`, so that it does not matter which of the two asks."""
    g.a = min(one, other)
    g.b = max(one, other)
    g.partner, g.image = g.b, nought()
    g.reach = e.balls[g.a].radius + e.balls[g.b].radius
    g.side = 1.0


@inline
def aim(e: Engine, g: Gauge, slot: int, partner: int) -> None:
    if partner > 0:
        aim_at_body(e, g, slot, partner)
    elif is_plane(partner):
        g.a, g.b, g.partner, g.image = slot, NOBODY, partner, nought()
        thickness = facet_of(e, partner).radius if is_facet(e, partner) else 0.0
        g.reach = e.balls[slot].radius + thickness
        g.side = 1.0
    else:
        tether = e.tethers[FIRST_TETHER - partner]
        g.a = tether.ends[0]
        g.b = tether.ends[1]
        g.partner = partner
        g.image = tether.image
        g.reach = tether.length
        g.side = -1.0


@inline
def nearest_image(e: Engine, apart: Triple) -> Triple:
    return nearest(apart * e.per_period)


@inline
def passes_through(e: Engine, g: Gauge) -> bool:
    """Whether the pair's events change no motion. Slot 0 is immovable, as a plane is."""
    a = e.balls[g.a]
    b = e.balls[g.b]
    return (a.mass == NEVER and b.mass == NEVER) or senses(e, g)


@inline
def senses(e: Engine, g: Gauge) -> bool:
    return g.partner > 0 and (e.traits[e.balls[g.a].traits].sensor or e.traits[e.balls[g.b].traits].sensor)


@inline
def may_meet(e: Engine, one: int, other: int) -> bool:
    a = e.traits[e.balls[one].traits]
    b = e.traits[e.balls[other].traits]
    return a.layer & b.mask != 0 and b.layer & a.mask != 0 and (a.root == 0 or a.root != b.root)


@inline
def stops(e: Engine, plane: int, slot: int) -> bool:
    wall = e.planes[plane]
    traits = e.traits[e.balls[slot].traits]
    if wall.mask < 0:  # a box holds even a body that is on no layer
        return not traits.sensor
    return wall.layer & traits.mask != 0 and traits.layer & wall.mask != 0 and not traits.sensor


@inline
def locate(e: Engine, g: Gauge, time: float, span: float, plain: bool) -> None:
    pose(e, g.a, time, span, g.first, plain)
    pose(e, g.b, time, span, g.second, plain)


@inline
def compare_spheres(e: Engine, g: Gauge) -> None:
    apart = g.apart = g.first.position - g.second.position - g.image * e.period
    velocity = g.velocity = g.first.velocity - g.second.velocity
    _bound_rounding(g, g.second.size)
    pull = g.first.pull - g.second.pull
    wobble = g.first.wobble + g.second.wobble
    # A part that circles at a steady distance must not be closing by the rounding of its place.
    if wobble > 0.0:
        g.slow += 4.0 * extent(velocity) * g.noise / g.reach
    distance = norm(apart)
    g.curvature, g.axis = g.side / distance, nought()
    g.normal = apart * g.curvature
    squared_speed = dot(velocity, velocity)
    rate = dot(g.normal, velocity)
    g.bend = g.side * (squared_speed - rate * rate) / distance + dot(g.normal, pull) - wobble
    if g.side > 0.0:  # they cannot touch before they cross the plane that parts them now
        g.gap = distance - g.reach
        g.rate = rate
        g.curve = dot(g.normal, pull) - wobble
    else:
        _bound_from_inside(g, distance, norm(pull) + wobble)


@inline
def _bound_from_inside(g: Gauge, distance: float, pull: float) -> None:
    """A distance d is at most (d² + reach²) / (2 reach)."""
    g.gap = 0.5 * (g.reach - distance) * (1.0 + distance / g.reach)
    g.rate = -dot(g.apart, g.velocity) / g.reach
    g.curve = -(dot(g.velocity, g.velocity) / g.reach + pull)


@inline
def compare_with_plane(e: Engine, g: Gauge) -> None:
    plane = e.planes[FIRST_PLANE - g.partner]
    g.apart = g.first.position - plane.point
    g.velocity = g.first.velocity
    g.normal = plane.normal * g.side
    _bound_rounding(g, extent(plane.point * plane.normal))
    g.gap = dot(g.normal, g.apart) - g.side * g.reach
    g.rate = dot(g.normal, g.velocity)
    g.curve = g.bend = _lean(g)
    g.curvature, g.axis = 0.0, nought()


@inline
def _lean(g: Gauge) -> float:
    """Gravity along a tilted wall must not press on it by rounding."""
    lean = dot(g.normal, g.first.pull)
    return (lean if abs(lean) > _SPEED_ROUNDING * extent(g.first.pull) else 0.0) - g.first.wobble


@kernel
def _compare_with_facet(e: Engine, g: Gauge) -> None:
    """A facet is convex, so it lies behind the plane through its nearest point."""
    facet = facet_of(e, g.partner)
    apart, feature = from_nearest(e, facet, g.first.position)
    distance = norm(apart)
    velocity = g.first.velocity
    flat = feature == FACE
    g.apart = apart
    g.velocity = velocity
    _bound_rounding(g, facet.size)
    if flat or distance == 0.0:
        g.normal = facet.normal * (g.side if dot(apart, facet.normal) >= 0.0 else -g.side)
        g.curvature = 0.0
    else:
        g.normal = apart * (g.side / distance)
        g.curvature = g.side / distance
    g.axis = corner_of(e, facet, feature >> 1).along if feature & 1 and not flat else nought()
    g.gap, g.rate, g.curve = distance - g.reach, dot(g.normal, velocity), _lean(g)
    g.bend = dot(turning(g), velocity) + g.curve
    if g.side < 0.0:
        _bound_from_inside(g, distance, norm(g.first.pull) + g.first.wobble)


@kernel
def _compare_with_tangent(e: Engine, g: Gauge) -> None:
    """The plane that rests on the facet, and has `g.image` as its normal."""
    facet = facet_of(e, g.partner)
    normal = g.image
    height = height_above(e, facet, g.first.position, normal)
    g.apart = normal * height
    g.velocity = g.first.velocity
    g.normal = normal
    _bound_rounding(g, facet.size)
    g.gap = height - g.reach
    g.rate = dot(normal, g.velocity)
    g.curve = g.bend = _lean(g)
    g.curvature, g.axis = 0.0, nought()


@inline
def turning(g: Gauge) -> Triple:
    """The rate of change of the normal."""
    across = along(g.velocity, g.normal, -dot(g.normal, g.velocity))
    return along(across, g.axis, -dot(g.axis, across)) * g.curvature


@inline
def least_radius(e: Engine, g: Gauge) -> float:
    """Of the pair's movable bodies, or a shorter tether's length: what a gap is small beside."""
    a = e.balls[g.a]
    b = e.balls[g.b]
    least = lesser(
        a.radius if a.mass < NEVER and a.radius else NEVER, b.radius if b.mass < NEVER and b.radius else NEVER
    )
    return lesser(least, g.reach)


@inline
def _bound_rounding(g: Gauge, other_size: float) -> None:
    g.noise = EPSILON * (greater(g.first.size, other_size) + g.reach)
    g.slow = _SPEED_ROUNDING * greater(extent(g.first.velocity), extent(g.second.velocity))


@kernel
def measure(e: Engine, g: Gauge, time: float, span: float) -> None:
    """`curve` holds for `span`."""
    locate(e, g, time, span, False)
    if g.b:
        compare_spheres(e, g)
    elif not is_facet(e, g.partner):
        compare_with_plane(e, g)
    elif extent(g.image):
        _compare_with_tangent(e, g)
    else:
        _compare_with_facet(e, g)
