"""Every body that is not plain: too wide for a cell, immovable, a sensor, or in lasting contact.

Such a body is held in a cage, which is listed as a tenant of each cell that it reaches. The bodies that come
near the cage are its visitors, and only they need a new look when it is struck.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import dot, extent, greater, lesser, norm, whole
from verimove.space.engine import costs, links
from verimove.space.engine.grid import OVERHANG, RING, in_grid, list_cell
from verimove.space.engine.motion import Pose, history, pose
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import EPSILON, NEVER, NOBODY, Cage, Engine

ROUNDING = 2.0**-44  # of a coordinate: room for the rounding of the motion, the clock and the grid's drift
_MOST_LAPS = 8.0  # of a periodic box, that this may come to. Each image within it has to be met
_LEAST_SLACK = 2.0**-12  # of the most


@inline
def _span(centre: float, radius: float, side: float) -> tuple[int, int]:
    """The first cell within a radius of a centre, both in edges, and how many. No cell comes twice."""
    if not 2.0 * radius + 1.0 < side or not abs(centre) < 2.0**60:
        return 0, whole(side)
    first = math.floor(centre - radius)
    return first, min(math.floor(centre + radius) - first + 1, whole(side))


@inline
def _distance(centre: float, cell: int, count: int, side: float) -> float:
    return 0.0 if count == whole(side) else greater(abs(centre - cell - 0.5) - 0.5, 0.0)


@kernel
def collect(e: Engine, centre: Triple, radius: float, tenant: int) -> int:
    """List in `e.found` every body that may be within a ball in the grid. `tenant` moves into its cells."""
    reach = radius + e.widest + 2.0 * OVERHANG * extent(e.edges)
    # A tenant is listed as far round as the widest plain body reaches, so the inner cells have them all.
    inner = greater(radius - e.widest, 0.0) + OVERHANG * extent(e.edges)
    middle = centre * e.per_edge
    sides = e.sides
    count = 0
    rim = reach * reach - inner * inner
    e.mark += 1
    z_first, z_count = _span(middle.z, reach * e.per_edge.z, sides.z)
    y_first, y_count = _span(middle.y, reach * e.per_edge.y, sides.y)
    for z in range(z_first, z_first + z_count):
        layer = e.rings[2 * RING + 1 + z % whole(sides.z)]
        left = reach * reach - (_distance(middle.z, z, z_count, sides.z) * e.edges.z) ** 2
        for y in range(y_first, y_first + y_count):
            row = layer + e.rings[RING + 1 + y % whole(sides.y)]
            chord = left - (_distance(middle.y, y, y_count, sides.y) * e.edges.y) ** 2
            if chord < 0.0:
                continue
            x_first, x_count = _span(middle.x, math.sqrt(chord) * e.per_edge.x, sides.x)
            x = x_first % whole(sides.x)
            e.work += costs.CELL * x_count
            for unwrapped in range(x_first, x_first + x_count):
                across = _distance(middle.x, unwrapped, x_count, sides.x) * e.edges.x
                is_inner = chord - across * across >= rim - ROUNDING * reach * reach
                count = _collect_cell(e, row + x, count, tenant, is_inner)
                x = e.rings[x + 2]
    e.work += count
    return count


@inline
def _collect_cell(e: Engine, number: int, count: int, tenant: int, is_inner: bool) -> int:
    list_cell(e, e.cells[number], e.found + count)
    count += e.cells[number].count
    if e.has_cages and (is_inner or tenant):
        slot, rest = links.follow(e, e.tenants + number)  # which also drops the tenant's own last link
        while slot and is_inner:
            if e.marks[slot] != e.mark:
                e.marks[slot] = e.mark
                e.found[count] = slot
                count += 1
            slot, rest = links.follow(e, rest)
            e.work += 2
        if tenant:
            links.add(e, e.tenants + number, tenant)
    return count


@inline
def adapt(e: Engine, cage: Cage) -> None:
    """A wider cage lasts longer, and a tighter one has fewer visitors."""
    slack = cage.slack * (0.6 if cage.spent > cage.cost else 4.0 if cage.runaway and cage.outrun else 1.25)
    cage.slack = greater(slack if cage.runaway else lesser(slack, e.most_slack), _LEAST_SLACK * e.most_slack)


@kernel
def lodge(e: Engine, slot: int) -> int:
    """Build a body's cage around where it is now. Its neighbours are left in `e.found`."""
    ball = e.balls[slot]
    now = local(Pose)
    cage = e.cages[slot]
    pose(e, slot, e.now, 0.0, now, False)
    cage.centre, velocity = in_grid(e, now.position, now.velocity)
    rounding = ROUNDING * (now.size + extent(cage.centre) + (extent(now.velocity) + extent(velocity)) * e.now)
    if rounding * extent(e.per_period) > _MOST_LAPS:
        e.lost = slot
        e.broken = True
        rounding = 0.0
    still = extent(velocity) + extent(now.pull - e.drift_pull) + now.wobble == 0.0
    fixed = still and ball.mass == NEVER and not e.traits[ball.traits].parent
    cage.room = 0.0 if fixed else greater(cage.slack, rounding)
    cage.radius = (ball.radius + cage.room) * (1.0 + ROUNDING) + rounding
    ball.round += 1
    links.clear(e, cage.visitors)
    return collect(e, cage.centre, cage.radius, slot)


@kernel
def find_cage_exit(e: Engine, slot: int) -> None:
    """It may be early, since nothing but a new cage comes of it."""
    ball = e.balls[slot]
    now = local(Pose)
    cage = e.cages[slot]
    _, turning = history(e, slot)
    span = 1.0 / turning
    pose(e, slot, e.now, span if turning else 0.0, now, False)
    place, velocity = in_grid(e, now.position, now.velocity)
    off = place - cage.centre
    room = cage.room
    curve = -(dot(velocity, velocity) / room + norm(now.pull - e.drift_pull) + now.wobble)
    gap = greater(0.5 * (room - dot(off, off) / room), 0.0)
    step = safe_step(gap, -dot(off, velocity) / room, curve, 0.0, 0.0) if room else NEVER
    cage.outrun = step < span
    ball.exit = greater(e.now + lesser(step, span), e.now * (1.0 + EPSILON))


@inline
def neighbours(e: Engine, centre: Triple, radius: float) -> int:
    return collect(e, centre, radius, NOBODY)
