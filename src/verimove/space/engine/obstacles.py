"""Which facets concern a body: those on its way, and the solid that it is in."""

from verimove.compiled import apart, inline, kernel
from verimove.lowlevel.structs import Double, Struct, Triple
from verimove.lowlevel.triples import along, dot, extent, greater, highest, lesser, lowest, norm, triple
from verimove.space.engine import contacts, facets, tree
from verimove.space.engine.gauge import Gauge, is_facet, stops, surface_of
from verimove.space.engine.motion import Pose, flown, history, pose
from verimove.space.engine.overlaps import recall
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import INSIDE, NEVER, Engine, PersistentContact

_FEW = 12  # facets, past which it is cheaper to look less far ahead
_MANY = 128  # and past this, to search them in the order in which the body may reach them
# As shares of its radius, a body on tangent planes has no event with their mesh until it is this deep in it,
SINKING = 6e-4
_FURTHER = 1e-4  # and this much deeper than at the start of its step


class Sweep(Struct):
    """A search along a body's path. Among many facets it takes first those that the body may reach sooner."""

    now: Pose
    radius: Double
    sinking: Double  # into fine facets, before it touches them
    stack: tree.Stack  # the keys are times from now


@inline
def is_tangent(e: Engine, contact: PersistentContact) -> bool:
    """Whether a contact is with a tangent plane of a fine mesh."""
    return is_facet(e, contact.partner) and extent(contact.image) > 0.0


@inline
def _sinking(e: Engine, slot: int) -> float:
    """A body that overlaps a tangent plane overlaps the facets around it too, and must not strike them."""
    row = contacts.first(e, slot)
    radius = e.balls[slot].radius
    depth = 0.0
    while row:
        if is_tangent(e, e.contacts[row]):
            depth = greater(SINKING * radius, _FURTHER * radius - e.contacts[row].level)
        row = contacts.after(e, row, slot)
    return depth


@inline
def sinking_into(sweep: Sweep, width: float) -> float:
    """How deep the body goes into a facet of this width before it touches that."""
    return sweep.sinking if facets.is_fine(width, sweep.radius) else 0.0


@inline
def _in_box_of_path(e: Engine, sweep: Sweep, span: float, most: int) -> int:
    """A parabola lies in the triangle of its ends and the point where their tangents meet."""
    now = sweep.now
    middle = along(now.position, now.velocity, 0.5 * span)
    end, _ = flown(now.position, now.velocity, now.pull, span)
    size = now.size + sweep.radius + extent(middle) + extent(end) + extent(now.velocity) * e.now
    margin = sweep.radius + 0.5 * now.wobble * span * span + tree.ROUNDING * size
    low = lowest(lowest(now.position, middle), end)
    high = highest(highest(now.position, middle), end)
    return tree.in_box(e, low - margin, high + margin, most + 1)


@inline
def _arrival(e: Engine, sweep: Sweep, node: int, time: float, span: float) -> float:
    """By conservative advancement: a time before which the body does not reach a node, or NEVER."""
    now = sweep.now
    bounds = e.bounds[node]
    radius = sweep.radius - sinking_into(sweep, bounds.widest)
    position, velocity = flown(now.position, now.velocity, now.pull, time)
    way = tree.from_bounds(bounds, position, sweep.radius)
    rounding = tree.ROUNDING * (now.size + radius + extent(position) + extent(velocity) * (e.now + time))
    distance = norm(way)
    gap = distance - radius - rounding - 0.5 * now.wobble * time * time
    e.work += 1
    if gap > 0.0:
        rate = dot(way, velocity) / distance
        curve = dot(way, now.pull) / distance
        time += safe_step(gap, rate - now.wobble * time, curve - now.wobble, 0.0, 0.0)
    return time if time < span else NEVER


@inline
def begin_sweep(e: Engine, sweep: Sweep, slot: int, horizon: float) -> tuple[int, float]:
    """List in `e.near_facets` all that the body may touch up to some time. Returns their count, and when.

    If they are many however soon that is, it lists none and leaves them to `next_facets`.
    """
    now = sweep.now
    radius = e.balls[slot].radius
    world = e.bounds[1]
    _, turning = history(e, slot)
    pose(e, slot, e.now, 1.0 / turning if turning else 0.0, now, False)
    sweep.radius = radius
    sweep.stack.count = 0
    sweep.sinking = _sinking(e, slot) if facets.is_fine(world.narrowest, radius) else 0.0
    speed = norm(now.velocity)
    pull = norm(now.pull) + now.wobble
    across = extent(world.high - now.position) + extent(world.low - now.position) + radius
    crossing = safe_step(across, -speed, -pull, 0.0, 0.0)
    shortest = greater(safe_step(radius, -speed, -pull, 0.0, 0.0), tree.ROUNDING * e.now)
    span = lesser(lesser(greater(crossing, shortest), horizon - e.now), 1.0 / turning)
    while span < NEVER:
        most = _FEW if span > shortest else _MANY
        count = _in_box_of_path(e, sweep, span, most)
        if count <= most:
            return count, horizon if span == horizon - e.now else e.now + span
        span = 0.25 * span if span > shortest else NEVER
    tree.push(sweep.stack, 1, 0.0)
    return 0, lesser(horizon, e.now + 1.0 / turning)


@apart
def next_facets(e: Engine, sweep: Sweep, end: float) -> int:
    """List in `e.near_facets` some more that the body may touch by `end`. Returns their count."""
    span = end * (1.0 + tree.ROUNDING) - e.now + 1e-300
    while sweep.stack.count:
        node, time = tree.pop(sweep.stack)
        if time >= span:
            continue
        if node >= e.first_leaf:
            return tree.list_leaf(e, node, 0)
        left = _arrival(e, sweep, 2 * node, time, span)
        right = _arrival(e, sweep, 2 * node + 1, time, span)
        tree.push_children(sweep.stack, node, left, right)
    return 0


@kernel
def solid_around(e: Engine, slot: int, point: Triple) -> tuple[int, float]:
    """The surface of a solid that stops the body and has this point inside, or -1; and how deep."""
    for at in range(tree.in_box(e, point, triple(point.x, point.y, NEVER), e.facet_count)):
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
    for at in range(tree.near(e, g.first.position, e.balls[g.a].radius + 16.0 * g.noise)):
        code = facets.facet_code(e, e.near_facets[at])
        state, _ = recall(e, g.a, code, g.image)
        if code != g.partner and state == INSIDE and surface_of(e, code) == surface:
            return True
    around, _ = solid_around(e, g.a, g.first.position)
    return around == surface
