"""Questions about the present, which change no state: poses, overlaps at the start, and casts."""

import math

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, cross, dot, extent, lesser, nought
from verimove.space.engine import cages, grid, overlaps
from verimove.space.engine.gauge import Gauge, aim, may_meet, measure, passes_through, senses, stops
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import Pose, pose
from verimove.space.engine.records import (
    ARRIVING,
    BARE,
    FIRST_PLANE,
    GONE,
    INSIDE,
    NEVER,
    Engine,
    Overlap,
)

FITS, CLASH, CRAMMED = range(3)
POSITION, VELOCITY, SPIN = range(3)
_START_ROUNDING = 16.0  # times the noise, since a start is the result of the user's own arithmetic


@entry("the event engine's readings")
def read(e: Engine, first: int, end: int, what: int, out: Ptr[Triple]) -> None:
    """A row for each body in these slots that is not gone."""
    now, row = local(Pose), 0
    for slot in range(first, end):
        if e.balls[slot].style != GONE:
            pose(e, slot, e.now, 0.0, now, False)
            out[row] = now.position if what == POSITION else now.velocity if what == VELOCITY else now.spin
            row += 1


@entry("the event engine's overlaps")
def remember_all(e: Engine, rows: Ptr[Overlap], count: int) -> None:
    for at in range(count):
        row = rows[at]
        overlaps.remember(e, row.a, row.partner, row.image, row.state, row.since)


@kernel
def _start(e: Engine, g: Gauge) -> int:
    """Note an overlap that is allowed, or leave the pair and the depth in `e.last`."""
    measure(e, g, e.now, 0.0)
    if not g.gap < -_START_ROUNDING * g.noise:
        return FITS
    e.last.a, e.last.b, e.last.impulse = g.a, g.partner, -g.gap
    if not passes_through(e, g):
        return CLASH
    if overlaps.is_full(e):
        return CRAMMED
    overlaps.remember(e, g.a, g.partner, g.image, ARRIVING if senses(e, g) else INSIDE, e.now)
    return FITS


@inline
def _admit_body(e: Engine, slot: int) -> int:
    g, images, now, there = local(Gauge), local(Images), local(Pose), local(Pose)
    for plane in range(e.plane_count):
        aim(e, g, slot, FIRST_PLANE - plane)
        status = _start(e, g) if stops(e, plane, slot) else FITS
        if status:
            return status
    pose(e, slot, e.now, 0.0, now, False)
    place, _ = grid.in_grid(e, now.position, now.velocity)
    for at in range(cages.neighbours(e, place, e.balls[slot].radius)):
        other = e.found[at]
        if other < slot and may_meet(e, slot, other):
            aim(e, g, slot, other)
            pose(e, other, e.now, 0.0, there, False)
            for number in range(count_images(e, images, there.position - now.position, g.reach)):
                g.image = image(images, number)
                status = _start(e, g)
                if status:
                    return status
    return FITS


@entry("the event engine's checks")
def admit(e: Engine, first: int, end: int) -> int:
    """Check how bodies in the index start, against planes and earlier slots; or tethers, by their codes."""
    g = local(Gauge)
    for each in range(first, end):
        status = FITS
        if each < 0:
            aim(e, g, 0, each)
            status = _start(e, g)
        elif e.balls[each].style < BARE:
            status = _admit_body(e, each)
        if status:
            return status
    return FITS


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
def _cast_one(e: Engine, cast: Cast, sensors: bool) -> None:
    for number in range(e.plane_count):
        plane = e.planes[number]
        gap, rate = (
            dot(plane.normal, cast.origin - plane.point) - cast.radius,
            dot(plane.normal, cast.direction),
        )
        if (plane.layer & cast.mask or plane.mask < 0) and gap >= 0.0 and rate < 0.0:
            _hit(cast, FIRST_PLANE - number, gap / -rate, plane.normal)
    done, stride, before = 0.0, 2.0 * (extent(e.edges) + cast.radius), e.work
    if extent(e.period) > 0.0:
        stride = lesser(stride, extent(e.period))
    while done <= cast.distance and done < NEVER:
        if e.work - before > 8 * e.slots:  # walking has now cost as much as asking everyone
            stride = extent(e.period) if extent(e.period) > 0.0 else NEVER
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


@entry("the event engine's casts")
def cast_all(e: Engine, casts: Ptr[Cast], count: int, sensors: bool) -> None:
    for at in range(count):
        cast = casts[at]
        _cast_one(e, cast, sensors)
        cast.point = along(along(cast.origin, cast.direction, cast.distance), cast.normal, -cast.radius)
