"""Questions about the present, which change no state: poses, and overlaps at the start."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Ptr, Triple
from verimove.space.engine import cages, facets, grid, obstacles, overlaps, tree
from verimove.space.engine.gauge import (
    Gauge,
    aim,
    is_facet,
    may_meet,
    measure,
    passes_through,
    senses,
    stops,
    surface_of,
)
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import Pose, kinetic_integral, moved, pose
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
START_ROUNDING = 16.0  # times the noise, since a start is the result of the user's own arithmetic


@entry("the event engine's readings")
def read(e: Engine, first: int, end: int, what: int, out: Ptr[Triple]) -> None:
    """A row for each body in these slots that is not gone."""
    now = local(Pose)
    row = 0
    for slot in range(first, end):
        if e.balls[slot].style != GONE:
            pose(e, slot, e.now, 0.0, now, False)
            out[row] = now.position if what == POSITION else now.velocity if what == VELOCITY else now.spin
            row += 1


@entry("the event engine's pressure")
def kinetic_until_now(e: Engine) -> float:
    total = e.kinetic
    for slot in range(1, e.slots):
        ball = e.balls[slot]
        if ball.style != GONE and ball.mass < NEVER:
            pull = e.traits[ball.traits].pull
            _, velocity = moved(ball, pull, e.now)
            total += kinetic_integral(e, ball, velocity, pull)
    return total


@entry("the event engine's overlaps")
def remember_all(e: Engine, rows: Ptr[Overlap], count: int) -> None:
    for at in range(count):
        row = rows[at]
        overlaps.remember(e, row.a, row.partner, row.image, row.state, row.since)


@kernel
def _start(e: Engine, g: Gauge) -> int:
    """Note an overlap that is allowed, or leave the pair and the depth in `e.last`."""
    measure(e, g, e.now, 0.0)
    if not g.gap < -START_ROUNDING * g.noise:
        return FITS
    e.last.a = g.a
    e.last.b = g.partner
    e.last.impulse = -g.gap
    if is_facet(e, g.partner):
        e.last.b = FIRST_PLANE - surface_of(e, g.partner)
    if not passes_through(e, g):
        return CLASH
    if overlaps.is_full(e):
        return CRAMMED
    overlaps.remember(e, g.a, g.partner, g.image, ARRIVING if senses(e, g) else INSIDE, e.now)
    return FITS


@kernel
def _admit_among_obstacles(e: Engine, slot: int, position: Triple) -> int:
    g = local(Gauge)
    ball = e.balls[slot]
    surface, depth = obstacles.solid_around(e, slot, position)
    if surface >= 0 and ball.mass < NEVER:
        e.last.a = slot
        e.last.b = FIRST_PLANE - surface
        e.last.impulse = depth + ball.radius
        return CLASH
    for at in range(tree.near(e, position, ball.radius)):
        aim(e, g, slot, facets.facet_code(e, e.near_facets[at]))
        status = _start(e, g) if stops(e, surface_of(e, g.partner), slot) else FITS
        if status:
            return status
    return FITS


@inline
def _admit_body(e: Engine, slot: int) -> int:
    g = local(Gauge)
    images = local(Images)
    now = local(Pose)
    there = local(Pose)
    for plane in range(e.plane_count):
        aim(e, g, slot, FIRST_PLANE - plane)
        status = _start(e, g) if stops(e, plane, slot) else FITS
        if status:
            return status
    pose(e, slot, e.now, 0.0, now, False)
    status = _admit_among_obstacles(e, slot, now.position) if e.facet_count else FITS
    if status:
        return status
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
