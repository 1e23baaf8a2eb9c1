"""One brush or facet against one query: the engine's arithmetic, four planes at a time."""

from verimove.compiled import inline
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Ptr, Struct, Vec
from verimove.lowlevel.vectors import (
    any_lane,
    f32,
    f64,
    greatest,
    lane_numbers,
    least,
    maximum,
    minimum,
    splat,
    vec,
    where,
    with_lane,
    zero,
)
from verimove.maps.collision.query import Query
from verimove.maps.collision.tables import AXIAL_QUADS, FACET, GAP, Hit, Quad, Shape

# in place of the number of the plane that was hit
MISSED = -1
STARTS_INSIDE = -2
STAYS_INSIDE = -3
_NEVER = f32(99999)


class _Crossing(Struct):
    """What the planes so far say, lane by lane."""

    enter: Vec
    entered: Vec  # the number of the plane that `enter` came from
    leave: Vec
    start_height: Vec
    end_height: Vec


@inline
def along(quad: Quad, point: Vec) -> Vec:
    return quad.x * point.x + quad.y * point.y + quad.z * point.z


@inline
def _corner_along(quad: Quad, below: Vec, above: Vec) -> Vec:
    """How far the box's corner that meets each plane first is along its normal."""
    x = where(quad.x < f32(0), splat(above.x), splat(below.x))
    y = where(quad.y < f32(0), splat(above.y), splat(below.y))
    z = where(quad.z < f32(0), splat(above.z), splat(below.z))
    return x * quad.x + y * quad.y + z * quad.z


@inline
def _grown(quad: Quad, query: Query, facet: bool, index: int) -> Vec:
    """The planes' distances, moved out by the size of the hull."""
    if query.capsule:
        return quad.dist * quad.sign + query.radius
    corner = _corner_along(quad, query.below, query.above)
    if not facet:
        return quad.dist - corner
    border = lane_numbers() + f32(index) > f32(0)
    return quad.dist * quad.sign + where(border, abs(corner), -corner)


@inline
def _heights(quad: Quad, query: Query, facet: bool, index: int) -> tuple[Vec, Vec]:
    """How far in front of each plane the hull starts and ends."""
    start = along(quad, query.start)
    end = along(quad, query.end)
    if query.capsule:
        lower = along(quad, query.spine) * quad.sign > f32(0)
        start = where(lower, along(quad, query.start - query.spine), along(quad, query.start + query.spine))
        end = where(lower, along(quad, query.end - query.spine), along(quad, query.end + query.spine))
    if facet:
        start = start * quad.sign
        end = end * quad.sign
    dist = _grown(quad, query, facet, index)
    return start - dist, end - dist


@inline
def _stays_clear(start: Vec, end: Vec) -> Vec:
    """Positive in a lane whose plane the hull starts in front of and does not come near."""
    return where((end >= GAP) | (end >= start), start, splat(f32(0)))


@inline
def _fractions(start: Vec, gap: Vec, end: Vec, tame: bool) -> Vec:
    """The engine divides in double, which rounds to the same bits if the numerator is exact in binary32.

    From 1/16 to 2**21 it is. Below that the fraction is negative, and only its sign is used.
    """
    if tame:
        return (start - gap) / (start - end)
    fractions = start - end
    for lane in range(4):
        fractions = with_lane(fractions, lane, f32((f64(start[lane]) - gap[lane]) / fractions[lane]))
    return fractions


@inline
def _cross(crossing: _Crossing, start: Vec, end: Vec, numbers: Vec, tame: bool) -> None:
    crossed = ~((start <= f32(0)) & (end <= f32(0)))
    inwards = start > end
    fraction = _fractions(start, where(inwards, splat(GAP), splat(-GAP)), end, tame)
    enter = where(fraction < f32(0), splat(f32(0)), fraction)
    later = crossed & inwards & (enter > crossing.enter)
    crossing.enter = where(later, enter, crossing.enter)
    crossing.entered = where(later, numbers, crossing.entered)
    crossing.leave = where(crossed & ~inwards, minimum(fraction, crossing.leave), crossing.leave)
    crossing.start_height = maximum(crossing.start_height, start)
    crossing.end_height = maximum(crossing.end_height, end)


@inline
def _cross_axes(crossing: _Crossing, shape: Shape, query: Query) -> bool:
    """Begin with a brush's first six planes, for a tame box. False if one of them rules the move out.

    A product with an axial normal is one coordinate. On each axis, the move can only enter by the plane
    that it faces, and only leave by the other.
    """
    lo = shape.lo - query.above
    hi = shape.hi - query.below
    rising = query.start < query.end
    under = (lo - query.start, lo - query.end)
    over = (query.start - hi, query.end - hi)
    start = where(rising, under[0], over[0])
    end = where(rising, under[1], over[1])
    far_start = where(rising, over[0], under[0])
    far_end = where(rising, over[1], under[1])
    if any_lane(maximum(_stays_clear(start, end), far_start) > f32(0)):
        return False
    enter = (start - GAP) / (start - end)
    leave = (far_start + GAP) / (far_start - far_end)
    crossing.enter = where(start > f32(0), maximum(enter, zero()), splat(f32(-1)))
    crossing.entered = lane_numbers() * f32(2) + where(rising, zero(), splat(f32(1)))
    crossing.leave = where(far_end > f32(0), minimum(leave, splat(f32(1))), splat(f32(1)))
    crossing.start_height, crossing.end_height = start, maximum(end, far_end)
    return True


@inline
def within_reach(shape: Shape, query: Query) -> bool:
    return not any_lane((query.hi < shape.reach_lo) | (query.lo > shape.reach_hi))


@inline
def sweep_shape(quads: Ptr[Quad], shape: Shape, query: Query) -> tuple[int, float]:
    """The number of the plane that is hit and the fraction; or MISSED, STARTS_INSIDE or STAYS_INSIDE."""
    crossing = local(_Crossing)
    facet = shape.kind == FACET
    done = 0
    crossing.enter = crossing.entered = crossing.start_height = crossing.end_height = splat(f32(-1))
    crossing.leave = splat(f32(1))
    if query.tame and not (facet or query.capsule):
        if not _cross_axes(crossing, shape, query):
            return MISSED, f32(1)
        done = AXIAL_QUADS
    for index in range(done, shape.count):
        start, end = _heights(quads[shape.first + index], query, facet, index)
        if any_lane(_stays_clear(start, end) > f32(0)):
            return MISSED, f32(1)
        _cross(crossing, start, end, lane_numbers() + f32(4 * index), query.tame)
    if not (facet or greatest(crossing.start_height) > f32(0)):
        return (STARTS_INSIDE if greatest(crossing.end_height) > f32(0) else STAYS_INSIDE), f32(1)
    enter = greatest(crossing.enter)
    if not f32(0) <= enter < least(crossing.leave):
        return MISSED, f32(1)
    tied = where(crossing.enter == enter, crossing.entered, splat(f32(1 << 24)))
    number = int(least(tied))
    if enter == f32(0) and not query.tame:
        enter = greatest(where(crossing.entered == f32(number), crossing.enter, splat(f32(-1))))  # 0 or -0
    return (MISSED if number == shape.back else number), enter


@inline
def take_plane(hit: Hit, quads: Ptr[Quad], shape: Shape, number: int, query: Query) -> None:
    """Report a plane. The engine gives a facet's as it was after growing by the hull."""
    index = number >> 2
    lane = number & 3
    quad = quads[shape.first + index]
    hit.normal = vec(quad.x[lane], quad.y[lane], quad.z[lane])
    hit.dist = quad.dist[lane]
    if shape.kind == FACET:
        hit.normal = vec(
            hit.normal.x * quad.sign[lane], hit.normal.y * quad.sign[lane], hit.normal.z * quad.sign[lane]
        )
        hit.dist = _grown(quad, query, True, index)[lane]
    hit.surface_flags = quad.surface_flags[lane]
    hit.contents = shape.contents


@inline
def overlaps(quads: Ptr[Quad], shape: Shape, query: Query) -> bool:
    """Whether the hull is in a brush or a facet where it stands."""
    facet = shape.kind == FACET
    if not facet and (shape.count == 0 or any_lane((query.lo > shape.hi) | (query.hi < shape.lo))):
        return False
    for index in range(0 if facet else AXIAL_QUADS, shape.count):
        if any_lane(_heights(quads[shape.first + index], query, facet, index)[0] > f32(0)):
            return False
    return True


@inline
def _ray_heights(quad: Quad, query: Query) -> tuple[Vec, Vec, Vec]:
    corner = _corner_along(quad, query.below, query.above)
    start = along(quad, query.start) - quad.dist + corner
    end = along(quad, query.end) - quad.dist + corner
    crossing = start / (start - end)
    return start, end, where((start == end) | (crossing <= f32(0)), splat(_NEVER), crossing)


@inline
def ray_through_facet(hit: Hit, quads: Ptr[Quad], shape: Shape, query: Query) -> None:
    """A facet has no volume, so a point must cross its surface while inside every border."""
    surface = quads[shape.first]
    start, end, crossings = _ray_heights(surface, query)
    when = crossings.x
    if start.x <= f32(0) or when > hit.fraction:
        return
    for index in range(shape.count):
        quad = quads[shape.first + index]
        height, _, crossings = _ray_heights(quad, query)
        behind = height <= f32(0)
        turned = quad.sign < f32(0)
        outside = (behind & turned) | ~(behind | turned)
        if any_lane((outside & (crossings > when)) | (~outside & (crossings < when))):
            return
    fraction = _fractions(start, splat(GAP), end, query.tame).x
    hit.fraction = f32(0) if fraction < f32(0) else fraction
    hit.normal = vec(surface.x.x, surface.y.x, surface.z.x)
    hit.dist = surface.dist.x
