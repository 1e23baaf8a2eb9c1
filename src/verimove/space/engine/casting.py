"""Rays and spheres swept through the index.

A sphere hits what a body on its path would: what it touches at the start if it is closing on that, and
nothing that it only grazes to within rounding.
"""

import math

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, lesser, norm, nought, triple
from verimove.space.engine import cages, facets, grid, tree
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import Pose, pose
from verimove.space.engine.queries import START_ROUNDING
from verimove.space.engine.records import (
    EPSILON,
    FIRST_PLANE,
    MOST_PERIODS,
    NEVER,
    NOBODY,
    Engine,
    Facet,
    Plane,
)

LAPS = 100  # of a periodic box
_MOST_STEPS = 100
_EVERYWHERE = 1e150  # a radius whose square is still finite
_SINKING = 1e-3  # of a radius: a body in a pile overlaps what it touches by up to this
_PARALLEL = 16.0 * EPSILON  # the rounding of the product of two unit vectors


class Cast(Struct):
    origin: Triple
    direction: Triple  # of length 1
    radius: Double
    distance: Double  # the limit, and then the answer
    mask: Int64
    body: Int64
    vertex: Int64  # the first of the facet that is hit, which decides between two that are met at once
    point: Triple
    normal: Triple


@inline
def _hit(cast: Cast, body: int, distance: float, normal: Triple, vertex: int) -> None:
    earlier = body < cast.body or not cast.body or (body == cast.body and vertex < cast.vertex)
    if distance < cast.distance or (distance == cast.distance and earlier):
        cast.body = body
        cast.vertex = vertex
        cast.distance = distance
        cast.normal = normal


@inline
def _deepest_touch(radius: float, size: float) -> float:
    """A cast that overlaps something by more than this, at coordinates of this size, starts inside it."""
    return greater(_SINKING * radius, START_ROUNDING * EPSILON * size)


@inline
def _cast_at_body(e: Engine, cast: Cast, slot: int, middle: Triple, radius: float) -> None:
    """Against the images that are within `radius` of `middle`."""
    now = local(Pose)
    images = local(Images)
    reach = cast.radius + e.balls[slot].radius
    pose(e, slot, e.now, 0.0, now, False)
    for number in range(count_images(e, images, middle - now.position, radius + reach)):
        apart = cast.origin - now.position - image(images, number) * e.period
        ahead = -dot(apart, cast.direction)
        across = cross(apart, cast.direction)
        squared_chord = reach * reach - dot(across, across)
        if not (ahead > 0.0 and squared_chord >= 0.0):
            continue
        size = greater(extent(cast.origin), now.size) + reach
        graze = 2.0 * reach * EPSILON * size  # the squared half chord of one as deep as the rounding
        if ahead * ahead <= graze or (squared_chord <= graze and cast.radius > 0.0):
            continue
        excess = dot(apart, apart) - reach * reach
        chord = math.sqrt(squared_chord)
        if excess >= 0.0:
            normal = along(cross(cast.direction, across), cast.direction, -chord) / reach
            _hit(cast, slot, excess / (ahead + chord), normal, 0)
        elif reach - norm(apart) <= _deepest_touch(lesser(cast.radius, e.balls[slot].radius), size):
            _hit(cast, slot, 0.0, apart / norm(apart), 0)


@inline
def _gap_to_plane(cast: Cast, plane: Plane) -> float:
    """At the start. It is NEVER if the cast is behind the plane, or does not heed it."""
    gap = dot(plane.normal, cast.origin - plane.point) - cast.radius
    size = greater(extent(cast.origin), extent(plane.point * plane.normal)) + cast.radius
    heeded = plane.layer & cast.mask != 0 or plane.mask < 0
    return gap if heeded and gap >= -_deepest_touch(cast.radius, size) else NEVER


@kernel
def _gap_to_facet(e: Engine, cast: Cast, facet: Facet) -> float:
    """At the start. It is NEVER if the cast is inside the facet."""
    apart, _ = facets.from_nearest(e, facet, cast.origin)
    reach = cast.radius + facet.radius
    gap = norm(apart) - reach
    return gap if gap >= -_deepest_touch(cast.radius, extent(cast.origin) + facet.size + reach) else NEVER


@kernel
def _starts_inside(e: Engine, cast: Cast, facet: Facet) -> bool:
    """The facet, or the solid that has it as a face."""
    if not facet.end_face:
        return _gap_to_facet(e, cast, facet) == NEVER
    depth = facets.depth_in_solid(e, facet, cast.origin)
    for number in range(facet.first_face, facet.end_face if -cast.radius < depth else 0):
        if _gap_to_facet(e, cast, e.facets[number]) == NEVER:
            return True
    return depth > _deepest_touch(0.0, extent(cast.origin) + facet.size)


@kernel
def _sunk(e: Engine, cast: Cast) -> float:
    """How deep the cast starts in the surfaces that it touches."""
    gap = 0.0
    for number in range(e.plane_count):
        gap = lesser(gap, _gap_to_plane(cast, e.planes[number]))
    for at in range(tree.near(e, cast.origin, cast.radius)):
        facet = e.facets[e.near_facets[at]]
        if e.planes[facet.surface].layer & cast.mask:
            gap = lesser(gap, _gap_to_facet(e, cast, facet))
    return -gap


@inline
def _noise(cast: Cast, facet: Facet, distance: float) -> float:
    return 4.0 * EPSILON * (extent(cast.origin) + distance + facet.size + cast.radius + facet.radius)


@inline
def _approach(
    e: Engine, cast: Cast, facet: Facet, reach: float, distance: float, limit: float
) -> tuple[float, Triple]:
    """The distance at which the centre comes within `reach` of the facet, or NEVER; and the normal there.

    These are Newton's steps, which cannot pass a convex thing.
    """
    normal = -cast.direction
    for _step in range(_MOST_STEPS):
        apart, _ = facets.from_nearest(e, facet, along(cast.origin, cast.direction, distance))
        gap = norm(apart) - reach
        noise = _noise(cast, facet, distance)
        if norm(apart) > 16.0 * noise:
            normal = apart / norm(apart)
        elif facet.corners > 2:  # a ray has no nearest direction left
            front = facet.end_face > 0 or dot(facet.normal, cast.direction) < 0.0
            normal = facet.normal if front else -facet.normal
        rate = dot(normal, cast.direction)
        if not rate < -_PARALLEL or distance > limit:
            break
        if gap <= noise:
            return distance, normal
        distance += gap / -rate
    return NEVER, normal


@kernel
def _goes_deeper(e: Engine, cast: Cast, facet: Facet, distance: float) -> bool:
    """Whether a cast that touches the facet here goes on to sink further than it has at its start.

    If not, the facet is flush with what the cast glides on, or is that itself.
    """
    noise = _noise(cast, facet, distance)
    reach = cast.radius + facet.radius - _sunk(e, cast) - 2.0 * noise
    further, _ = _approach(e, cast, facet, reach, distance, NEVER)
    return further < NEVER or reach <= 16.0 * noise


@inline
def _cast_at_facet(e: Engine, cast: Cast, facet: Facet) -> None:
    reach = cast.radius + facet.radius
    distance, normal = _approach(e, cast, facet, reach, 0.0, cast.distance)
    if distance == NEVER or _starts_inside(e, cast, facet):
        return
    rate = dot(normal, cast.direction)
    steep = rate * rate * reach > 4.0 * (_SINKING * cast.radius + _noise(cast, facet, distance))
    if steep or reach == 0.0 or _goes_deeper(e, cast, facet, distance):
        _hit(cast, FIRST_PLANE - facet.surface, distance, normal, facet.first)


@kernel
def _cast_at_obstacles(e: Engine, cast: Cast) -> None:
    node = 1
    per_direction = triple(1.0, 1.0, 1.0) / cast.direction
    while node:
        passes = tree.is_on_ray(e.bounds[node], cast.origin, per_direction, cast.radius, cast.distance)
        if passes and node >= e.first_leaf:
            first, end = tree.facet_range(node, e.first_leaf, e.facet_count)
            for at in range(first, end):
                facet = e.facets[e.leaves[at]]
                if e.planes[facet.surface].layer & cast.mask:
                    _cast_at_facet(e, cast, facet)
        node = tree.next_node(e, node, passes)


@inline
def _cast_one(e: Engine, cast: Cast, sensors: bool) -> None:
    before = e.work
    for number in range(e.plane_count):
        plane = e.planes[number]
        gap = _gap_to_plane(cast, plane)
        rate = dot(plane.normal, cast.direction)
        if gap < NEVER and rate < -_PARALLEL:
            _hit(cast, FIRST_PLANE - number, greater(gap, 0.0) / -rate, plane.normal, 0)
    if e.facet_count:
        _cast_at_obstacles(e, cast)
    done = 0.0
    stride = 2.0 * (extent(e.edges) + cast.radius)
    stride = lesser(stride, 1.0 / extent(e.per_period))
    while done <= cast.distance and done < NEVER:
        if e.work - before > 8 * e.slots:  # walking has now cost as much as asking everyone
            stride = 1.0 / extent(e.per_period)
        middle = along(cast.origin, cast.direction, done + 0.5 * stride if stride < NEVER else 0.0)
        place, _ = grid.in_grid(e, middle, nought())
        radius = lesser(0.51 * stride, _EVERYWHERE) + cages.ROUNDING * (extent(middle) + extent(place))
        for at in range(cages.neighbours(e, place, radius + cast.radius)):
            slot = e.found[at]
            traits = e.traits[e.balls[slot].traits]
            if traits.layer & cast.mask and (sensors or not traits.sensor):
                _cast_at_body(e, cast, slot, middle, radius)
        done += stride
    e.work = before


@inline
def _is_sound(e: Engine, cast: Cast) -> bool:
    numbers = dot(cast.origin, cast.origin) + dot(cast.direction, cast.direction) + cast.radius * cast.radius
    fits = greater(2.0 * cast.radius, extent(cast.origin) / MOST_PERIODS) * extent(e.per_period) <= 1.0
    return (
        numbers < 1e121
        and extent(cast.direction) > 0.0
        and cast.radius >= 0.0
        and cast.distance >= 0.0
        and fits
    )


@entry("the event engine's casts")
def cast_all(e: Engine, casts: Ptr[Cast], first: int, end: int, sensors: bool, ids: Ptr[Int64]) -> int:
    """Returns where it stopped, which is before `end` if a cast makes no sense."""
    for at in range(first, end):
        cast = casts[at]
        if not _is_sound(e, cast):
            return at
        direction = cast.direction / extent(cast.direction)
        cast.direction = direction / norm(direction)
        cast.body = NOBODY
        cast.distance = lesser(cast.distance, LAPS / extent(e.per_period))
        _cast_one(e, cast, sensors)
        if not cast.body:
            cast.distance, cast.normal = NEVER, nought() * NEVER
        cast.body = ids[cast.body] if cast.body >= 0 else cast.body
        cast.point = along(along(cast.origin, cast.direction, cast.distance), cast.normal, -cast.radius)
    return end
