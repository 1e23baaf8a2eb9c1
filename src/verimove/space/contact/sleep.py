"""Breaking a pile up: what is still goes to sleep, and the rest goes back to exact events."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import extent, nought
from verimove.space.contact import island
from verimove.space.contact.records import FEW, Workshop
from verimove.space.contact.touches import is_loaded
from verimove.space.engine import bonds
from verimove.space.engine.records import NEVER, REST

# In the units of a body's radius and the pile's acceleration
_STILL = 2e-3  # a speed
_PATIENCE = 2.0  # a time


@inline
def _still(w: Workshop, radius: float) -> float:
    return _STILL * math.sqrt(w.pull * radius)


@kernel
def note_calm(w: Workshop) -> None:
    """A body may spin and be calm, if nothing rubs on it."""
    e = w.e
    for at in range(e.members + 1):
        w.members[at].load = NEVER  # its size, which one with no radius takes from its tethers
    for at in range(w.count):
        touch, row, brake = w.touches[at], w.rows[at], w.brakes[at]
        rubbing = extent(touch.slip) if row.friction > 0.0 else 0.0
        if w.resists and brake.lever > 0.0:
            rubbing += extent(touch.roll) * touch.size * (brake.rolling_share > 0.0)
            rubbing += abs(touch.twist) * touch.size * (brake.twisting_share > 0.0)
        stirs = is_loaded(e.bonds[touch.bond]) and (touch.driven or rubbing > _still(w, touch.size))
        for end in (row.a, row.b):
            w.members[end].load = min(w.members[end].load, touch.size)
            if stirs and end:
                island.traits_at(e, e.island[end]).calm = 0.0
    for at in range(1, e.members + 1):
        (ball, traits), size = island.member(e, at), w.members[at].load
        if not (size < NEVER and extent(ball.velocity) <= _still(w, size)):
            traits.calm = 0.0
        w.members[at].restless = not traits.calm * math.sqrt(w.pull / size) >= _PATIENCE


@inline
def _group_of(w: Workshop, at: int) -> int:
    members = w.members
    while members[at].group != at:
        members[at].group = members[members[at].group].group
        at = members[at].group
    return at


@kernel
def _form_groups(w: Workshop) -> bool:
    """Join the members that push on each other. Returns whether a large group is restless."""
    members = w.members
    for at in range(w.e.members + 1):
        members[at].group, members[at].size = at, 1
    for at in range(w.count):
        row = w.rows[at]
        if row.a and row.b and is_loaded(w.e.bonds[w.touches[at].bond]):
            one, other = _group_of(w, row.a), _group_of(w, row.b)
            if one != other:
                top, under = members[min(one, other)], members[max(one, other)]
                under.group, top.size, top.restless = (
                    top.group,
                    top.size + under.size,
                    top.restless or under.restless,
                )
                if top.restless and top.size > FEW:
                    return True
    return False


@kernel
def break_up(w: Workshop) -> bool:
    """Returns False, and changes nothing, if the pile must go on."""
    e = w.e
    if _form_groups(w):
        return False
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        bond, one, other = e.bonds[touch.bond], _group_of(w, row.a), _group_of(w, row.b)
        sleeps = not w.members[max(one, other)].restless
        if not is_loaded(bond):
            if touch.driven or (one and other and one != other) or not sleeps:
                bonds.drop(e, touch.bond)
        elif sleeps and bond.bounced:
            bond.kind, bond.news, bond.impulse, bond.bounced = REST, e.now, 0.0, False
    for at in range(1, e.members + 1):
        ball, traits = island.member(e, at)
        traits.stay = 0
        if w.members[_group_of(w, at)].restless:
            traits.piled, traits.until = False, e.now
        else:
            ball.velocity, traits.until = nought(), NEVER
            if extent(traits.spin) * ball.radius <= 4.0 * _still(w, ball.radius):
                traits.spin = nought()
    return True
