"""How a pile stands on a fine mesh: on a few tangent planes, which are found again for each step.

A ball may be near thousands of facets. Contacts with all would be slow, and the edges ahead would brake it.
So its contact is with the plane at the mesh's nearest point. It gets another plane only where those that it
has do not keep it out: at a point that is about as near, as in a groove, or in the way of the next step.
"""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Double, Inline, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, dot, extent, lesser, norm, nought
from verimove.space.contact.budget import TRAVEL
from verimove.space.contact.touches import measure_contact
from verimove.space.engine import contacts, facets, tree
from verimove.space.engine.gauge import Gauge, aim, is_facet, stops
from verimove.space.engine.obstacles import SINKING, is_tangent
from verimove.space.engine.records import NEVER, Bounds, Engine

_MOST = 16  # planes for one body
_TURNED = 0.5  # radians: a plane is the same contact as one of the last step that is within this

# As shares of the radius
_RANGE = 0.35  # the gap within which the nearest point gets a plane
_SWAY = 7e-3  # another point gets one if the body, on moving this far along a plane,
_SLACK = 5e-5  # could be nearer to that point than to the plane by this
# A plane in the way of the next step brakes a little, so the mesh may first rise this far above the others.
_BULGE = 3e-4
_DEEP_BULGE = 2e-5  # once the body has sunk: steps mend no more than this where mending would add energy


class _Plane(Struct):
    facet: int
    contact: int
    normal: Triple
    height: Double  # of the search's point above it


class _Search(Struct):
    slot: int
    radius: Double
    point: Triple
    count: int
    planes: Annotated[Ptr[_Plane], Inline(_MOST)]


@inline
def _is_covered(search: _Search, known: int, direction: Triple, spread: float) -> bool:
    """Whether one of the first planes keeps the body from all that is within `spread` of a point."""
    distance = norm(direction)
    for at in range(known):
        plane = search.planes[at]
        turn = (norm(along(direction, plane.normal, -distance)) + 2.0 * spread) / distance
        if distance - plane.height >= (_SWAY * lesser(turn, 2.0) - _SLACK) * search.radius:
            return True
    return False


@inline
def _key(search: _Search, known: int, bounds: Bounds) -> float:
    """The distance to a node, or NEVER if nothing in it can need a plane."""
    direction = tree.from_bounds(bounds, search.point, search.radius)
    if not facets.is_fine(bounds.narrowest, search.radius):
        return NEVER
    return NEVER if _is_covered(search, known, direction, norm(bounds.high - bounds.low)) else norm(direction)


@kernel
def _find_nearest(e: Engine, search: _Search, known: int, limit: float) -> bool:
    """By branch and bound, the next plane: at the nearest point within `limit` that `known` do not cover."""
    stack = local(tree.Stack)
    plane = search.planes[search.count]
    stack.count = 0
    plane.facet = -1
    plane.height = limit
    tree.push(stack, 1, 0.0)
    while stack.count:
        node, distance = tree.pop(stack)
        if distance > plane.height:
            continue
        e.work += 2
        if node < e.first_leaf:
            left = _key(search, known, e.bounds[2 * node])
            tree.push_children(stack, node, left, _key(search, known, e.bounds[2 * node + 1]))
            continue
        for at in range(tree.list_leaf(e, node, 0)):
            number = e.near_facets[at]
            facet = e.facets[number]
            if not (facets.is_fine(facet.width, search.radius) and stops(e, facet.surface, search.slot)):
                continue
            direction, _ = facets.from_nearest(e, facet, search.point)
            distance = norm(direction)
            if 0.0 < distance < plane.height and not _is_covered(search, known, direction, 0.0):
                plane.facet = number
                plane.normal = direction / distance
                plane.height = distance
    return plane.facet >= 0


@kernel
def _depth(e: Engine, search: _Search) -> float:
    """Of the body in the mesh now, if that comes near to what would give it an event; otherwise 0."""
    search.point = e.balls[search.slot].position
    search.count = 0
    sunk = _find_nearest(e, search, 0, search.radius * (1.0 - 0.75 * SINKING))
    return search.radius - search.planes[0].height if sunk else 0.0


@kernel
def _find_planes(e: Engine, search: _Search, step: float, bulge: float) -> None:
    """At the body's lead (see `steps.py`), and then at the next lead as it would be with no force."""
    ball = e.balls[search.slot]
    radius = search.radius
    travel = ball.velocity * lesser(step, TRAVEL * radius / norm(ball.velocity))
    search.point = along(ball.position, travel, 0.5)
    search.count = 0
    least = radius
    while search.count < _MOST - 1 and _find_nearest(e, search, search.count, radius * (1.0 + _RANGE)):
        plane = search.planes[search.count]
        least = lesser(least, plane.height + dot(plane.normal, travel))
        search.count += 1
    search.point += travel
    if search.count and extent(travel) > _SWAY * radius:
        search.count += _find_nearest(e, search, 0, least - bulge * radius)


@kernel
def _hand_over(e: Engine, search: _Search, row: int) -> None:
    """Drop a contact, unless it is a new plane's. Its force and its event go to the plane most like it."""
    g = local(Gauge)
    old = e.contacts[row]
    best = 0
    least = _TURNED
    measure_contact(e, g, old, e.now)
    for at in range(search.count):
        plane = search.planes[at]
        if plane.contact == row:
            return
        if norm(plane.normal - g.normal) < least:
            best = plane.contact
            least = norm(plane.normal - g.normal)
    if best:
        heir = e.contacts[best]
        heir.force = heir.force + old.force
        heir.torque = heir.torque + old.torque
        heir.bounced |= old.bounced
        if old.peak > heir.peak:
            heir.peak = old.peak
        if old.news < heir.news:
            heir.news = old.news
            heir.kind = old.kind
            heir.impulse = old.impulse
    contacts.drop(e, row)


@kernel
def renew(e: Engine, slot: int, step: float) -> None:
    """Replace a piled body's contacts with fine facets, for a step of this length."""
    search = local(_Search)
    g = local(Gauge)
    radius = e.balls[slot].radius
    if not facets.is_fine(e.bounds[1].narrowest, radius):
        return
    search.slot = slot
    search.radius = radius
    depth = _depth(e, search)
    _find_planes(e, search, step, _DEEP_BULGE if depth > SINKING * radius else _BULGE)
    for at in range(search.count):
        plane = search.planes[at]
        aim(e, g, slot, facets.facet_code(e, plane.facet))
        # which is kept as the contact's level
        g.image = plane.normal
        g.gap = -depth
        plane.contact = contacts.make(e, g)
    row = contacts.first(e, slot)
    while row:
        partner = e.contacts[row].partner
        following = contacts.after(e, row, slot)
        if is_facet(e, partner) and facets.is_fine(facets.facet_of(e, partner).width, radius):
            _hand_over(e, search, row)
        row = following


@kernel
def give_up(e: Engine, slot: int) -> None:
    """For a body that leaves its pile: each plane's contact becomes one with the facet that it rests on."""
    g = local(Gauge)
    row = contacts.first(e, slot)
    while row:
        contact = e.contacts[row]
        following = contacts.after(e, row, slot)
        if is_tangent(e, contact):
            aim(e, g, slot, contact.partner)
            if contacts.find(e, g):
                contacts.drop(e, row)
            else:
                contact.image = nought()
        row = following
