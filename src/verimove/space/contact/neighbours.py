"""Giving a body contacts with what is near it, before the event engine would bring them together."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import extent, lesser, norm
from verimove.space.contact import tangents
from verimove.space.contact.island import is_listed, traits_at
from verimove.space.contact.records import SolverContext
from verimove.space.engine import cages, chatter, contacts, facets, grid, tree
from verimove.space.engine.gauge import (
    Gauge,
    aim,
    least_radius,
    may_meet,
    measure,
    nearest_image,
    passes_through,
    stops,
)
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import Pose, pose
from verimove.space.engine.records import FIRST_PLANE, FIRST_TETHER, GONE, NEVER, Engine

_RANGE = 0.35  # of the smaller radius: in a pile, pairs this near have a contact
_SIGHT = 1.2  # and these, if they are to meet within some steps
_WARNING = 8.0
CLOSE = 0.02  # and these are in one crowd
_LEAST_STEPS = 2.0  # that a newcomer must take to cross its own radius; a faster one has its exact event
_NOW = -1.0  # in place of a step: only what is in touch


@inline
def _facets_in_touch(e: Engine, slot: int) -> int:
    """List in `e.near_facets` all that may be within `chatter.skin` of a body, and count them."""
    ball = e.balls[slot]
    size = extent(ball.position) + ball.radius + extent(ball.velocity) * e.now
    return tree.near(e, ball.position, ball.radius * (1.0 + e.skin) + tree.ROUNDING * size)


@inline
def _add_if_flush(e: Engine, slot: int, surface: int, code: int) -> None:
    g = local(Gauge)
    if stops(e, surface, slot) and not contacts.rests_on(e, slot, code):
        aim(e, g, slot, code)
        measure(e, g, e.now, 0.0)
        if g.gap <= 0.25 * chatter.skin(e, g) and abs(g.rate) <= chatter.restitution_threshold(e, g):
            contacts.make(e, g)


@kernel
def add_flush_facets(e: Engine, slot: int) -> None:
    """Those that a body has come to touch with no impact, as across a seam."""
    tangents.give_up(e, slot)
    for at in range(_facets_in_touch(e, slot)):
        code = facets.facet_code(e, e.near_facets[at])
        _add_if_flush(e, slot, facets.facet_of(e, code).surface, code)


@kernel
def add_flush_planes(e: Engine, slot: int) -> None:
    """The same for planes, as when a body starts in a groove."""
    for plane in range(e.plane_count):
        _add_if_flush(e, slot, plane, FIRST_PLANE - plane)


@inline
def is_near(gap: float, opening: float, size: float) -> bool:
    """With the amount by which the gap opens in a step."""
    return gap < _RANGE * size or (gap < _SIGHT * size and gap + _WARNING * opening < 0.0)


@kernel
def _add_if_near(e: Engine, g: Gauge, step: float) -> None:
    if passes_through(e, g) or contacts.find(e, g):
        return
    measure(e, g, e.now, 0.0)
    if step == _NOW:
        if g.gap <= chatter.skin(e, g):
            e.contacts[contacts.make(e, g)].found = True
        return
    size = least_radius(e, g)
    slow = not _LEAST_STEPS * norm(g.velocity) * step > size
    if g.gap < CLOSE * size or (is_near(g.gap, g.rate * step, size) and (slow or not g.b)):
        contacts.make(e, g)


@kernel
def _add_facets_near(e: Engine, slot: int, step: float) -> None:
    """A pile leaves the fine ones to `tangents.py`."""
    ball = e.balls[slot]
    g = local(Gauge)
    if step == _NOW:
        width = 0.0
        count = _facets_in_touch(e, slot)
    else:
        width = facets.FINE * ball.radius
        count = tree.near_and_wide(e, ball.position, ball.radius * (1.0 + e.turn + _SIGHT), width)
    for at in range(count):
        facet = e.facets[e.near_facets[at]]
        if facet.width >= width and stops(e, facet.surface, slot):
            aim(e, g, slot, facets.facet_code(e, e.near_facets[at]))
            _add_if_near(e, g, step)


@inline
def _bodies_near(e: Engine, slot: int, now: Pose, share: float) -> int:
    pose(e, slot, e.now, 0.0, now, False)
    place, _ = grid.in_grid(e, now.position, now.velocity)
    return cages.neighbours(e, place, e.balls[slot].radius * (1.01 + share) + cages.ROUNDING * now.size)


@inline
def add_touching(e: Engine, slot: int) -> None:
    """For a body that is struck. The new contacts are marked as found."""
    add_contacts_near(e, slot, _NOW)


@kernel
def add_contacts_near(e: Engine, slot: int, step: float) -> None:
    """For a body in a pile whose steps are `step` long, or 0 if that is not known."""
    ball = e.balls[slot]
    g = local(Gauge)
    now = local(Pose)
    there = local(Pose)
    images = local(Images)
    end = traits_at(e, slot).first_tether
    sight = 0.0 if step == _NOW else _SIGHT
    while end >= 0:
        aim(e, g, slot, FIRST_TETHER - (end >> 1))
        if e.balls[g.a].style != GONE and e.balls[g.b].style != GONE:
            _add_if_near(e, g, step)
        end = e.tethers[end >> 1].next[end & 1]
    if ball.radius == 0.0 or traits_at(e, slot).sensor:
        return
    for plane in range(e.plane_count):
        if stops(e, plane, slot):
            aim(e, g, slot, FIRST_PLANE - plane)
            _add_if_near(e, g, step)
    if e.facet_count:
        _add_facets_near(e, slot, step)
    for at in range(_bodies_near(e, slot, now, sight)):
        other = e.found[at]
        if other == slot or not may_meet(e, slot, other):
            continue
        pose(e, other, e.now, 0.0, there, False)
        apart = now.position - there.position if slot < other else there.position - now.position
        reach = ball.radius * (1.01 + sight) + e.balls[other].radius
        opening = -norm(now.velocity - there.velocity) * step
        touching = ball.radius + e.balls[other].radius
        for number in range(count_images(e, images, apart, reach)):
            gap = norm(apart - image(images, number) * e.period) - touching
            if gap < CLOSE * ball.radius or (sight and is_near(gap, opening, 1.01 * ball.radius)):
                aim(e, g, slot, other)
                g.image = image(images, number)
                _add_if_near(e, g, step)


@kernel
def is_in_crowd(ctx: SolverContext, slot: int, share: float, most: int) -> bool:
    """Whether over `most` movable bodies are joined to this one by gaps of under that share of a radius."""
    e = ctx.e
    now = local(Pose)
    there = local(Pose)
    crowd = ctx.stirred
    count = 1
    done = 0
    crowd[0] = slot
    while done < count:
        one = crowd[done]
        done = done + 1
        for at in range(_bodies_near(e, one, now, share)):
            other = e.found[at]
            a = e.balls[one]
            b = e.balls[other]
            pose(e, other, e.now, 0.0, there, False)
            apart = now.position - there.position
            gap = norm(apart - nearest_image(e, apart) * e.period) - a.radius - b.radius
            joins = b.mass < NEVER and not traits_at(e, other).sensor and may_meet(e, one, other)
            joins &= gap < share * lesser(a.radius, b.radius)
            joins = joins and not is_listed(crowd, count, other)
            if joins and count == most:
                return True
            crowd[count] = other
            count += joins
    return False
