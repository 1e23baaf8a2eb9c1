"""Rays and spheres swept through the index."""

import math

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, lesser, norm, nought, triple
from verimove.space.engine import cages, facets, grid
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import Pose, pose
from verimove.space.engine.records import (
    EPSILON,
    FIRST_PLANE,
    MOST_PERIODS,
    NEVER,
    NOBODY,
    Engine,
    Facet,
)

LAPS = 100  # of a periodic box
_MOST_STEPS = 100


class Cast(Struct):
    origin: Triple
    direction: Triple  # of length 1
    radius: Double
    distance: Double  # the limit, and then the answer
    mask: Int64
    body: Int64
    point: Triple
    normal: Triple


@inline
def _hit(cast: Cast, body: int, distance: float, normal: Triple) -> None:
    if distance < cast.distance or (distance == cast.distance and (body < cast.body or not cast.body)):
        cast.body, cast.distance, cast.normal = body, distance, normal


@inline
def _cast_at_body(e: Engine, cast: Cast, slot: int, middle: Triple, radius: float) -> None:
    """Against the images that are within `radius` of `middle`."""
    now, images, reach = local(Pose), local(Images), cast.radius + e.balls[slot].radius
    pose(e, slot, e.now, 0.0, now, False)
    for number in range(count_images(e, images, middle - now.position, lesser(radius, 1e150) + reach)):
        apart = cast.origin - now.position - image(images, number) * e.period
        ahead, across = -dot(apart, cast.direction), cross(apart, cast.direction)
        excess, squared_chord = dot(apart, apart) - reach * reach, reach * reach - dot(across, across)
        if ahead > 0.0 and excess >= 0.0 and squared_chord >= 0.0:
            chord = math.sqrt(squared_chord)
            normal = along(cross(cast.direction, across), cast.direction, -chord) / reach
            _hit(cast, slot, excess / (ahead + chord), normal)


@inline
def _cast_at_facet(e: Engine, cast: Cast, facet: Facet) -> None:
    """Newton's steps, which cannot pass a convex thing."""
    reach, distance = cast.radius + facet.radius, 0.0
    normal = -cast.direction
    for step in range(_MOST_STEPS):
        centre = along(cast.origin, cast.direction, distance)
        apart, feature = facets.from_nearest(e, facet, centre)
        gap, noise = (
            norm(apart) - reach,
            4.0 * EPSILON * (extent(cast.origin) + distance + facet.size + reach),
        )
        if gap < -noise and step == 0:
            return
        if norm(apart) > 16.0 * noise:
            normal = apart / norm(apart)
        elif facet.corners > 2:  # a ray has no nearest direction left
            front = facet.end_face > 0 or dot(facet.normal, cast.direction) < 0.0
            normal = facet.normal if front else -facet.normal
        rate = dot(normal, cast.direction)
        if not rate < 0.0 or distance > cast.distance:
            return
        if gap <= noise:
            # One that only skims an edge, as at the seam of a floor that it rests on, goes by.
            if feature == facets.FACE or rate * rate * reach > 4.0 * noise or reach == 0.0:
                _hit(cast, FIRST_PLANE - facet.surface, distance, normal)
            return
        distance += gap / -rate


@kernel
def _cast_at_obstacles(e: Engine, cast: Cast) -> None:
    node, per_direction = 1, triple(1.0, 1.0, 1.0) / cast.direction
    while node:
        passes = facets.is_on_ray(e.bounds[node], cast.origin, per_direction, cast.radius, cast.distance)
        if passes and node >= e.first_leaf:
            facet = e.facets[e.leaves[node - e.first_leaf]]
            inside = facet.end_face > 0 and facets.depth_in_solid(e, facet, cast.origin) > 0.0
            if e.planes[facet.surface].layer & cast.mask and not inside:
                _cast_at_facet(e, cast, facet)
        node = facets.next_node(e, node, passes)


@inline
def _cast_one(e: Engine, cast: Cast, sensors: bool) -> None:
    for number in range(e.plane_count):
        plane = e.planes[number]
        gap, rate = (
            dot(plane.normal, cast.origin - plane.point) - cast.radius,
            dot(plane.normal, cast.direction),
        )
        if (plane.layer & cast.mask or plane.mask < 0) and gap >= 0.0 and rate < 0.0:
            _hit(cast, FIRST_PLANE - number, gap / -rate, plane.normal)
    if e.facet_count:
        _cast_at_obstacles(e, cast)
    done, stride, before = 0.0, 2.0 * (extent(e.edges) + cast.radius), e.work
    stride = lesser(stride, 1.0 / extent(e.per_period))
    while done <= cast.distance and done < NEVER:
        if e.work - before > 8 * e.slots:  # walking has now cost as much as asking everyone
            stride = 1.0 / extent(e.per_period)
        middle = along(cast.origin, cast.direction, done + 0.5 * stride if stride < NEVER else 0.0)
        place, _ = grid.in_grid(e, middle, nought())
        radius = 0.51 * stride + cages.ROUNDING * (extent(middle) + extent(place))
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
        cast.direction, cast.body = direction / norm(direction), NOBODY
        cast.distance = lesser(cast.distance, LAPS / extent(e.per_period))
        _cast_one(e, cast, sensors)
        if not cast.body:
            cast.distance, cast.normal = NEVER, nought() * NEVER
        cast.body = ids[cast.body] if cast.body >= 0 else cast.body
        cast.point = along(along(cast.origin, cast.direction, cast.distance), cast.normal, -cast.radius)
    return end
