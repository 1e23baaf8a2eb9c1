"""Sleep in a pile, body by body; and breaking a pile up, so that what still moves has exact events again.

A sleeper keeps the forces of its contacts, which balance its weight. It wakes when they no longer do. Sleep
takes away momentum, so it needs something outside that could have: friction, or walls in the way.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, lesser, norm, nought
from verimove.space.contact import island
from verimove.space.contact.neighbours import CLOSE
from verimove.space.contact.records import FEW, Group, SolverContext
from verimove.space.contact.touches import is_loaded, measure_contact
from verimove.space.engine import contacts
from verimove.space.engine.gauge import Gauge
from verimove.space.engine.records import NEVER, REST, Engine, PersistentContact

# In the units of a body's radius and the pile's acceleration
# the speed below which it is calm, and the time after which it may then sleep
_STILL = 2e-3
_PATIENCE = 2.0

_DROWSY = 0.75  # of that time, which a body that has been woken need not wait again
_DRIFTING = 1e-9  # of that speed: the mean velocity of a group that nothing holds
# if it is elastic: of its peak energy; and the least share of that speed
_FORFEIT = 1e-5
_STILLEST = 0.01
_ASKEW = 1e-3  # radians, by which a normal must leave the others' span to hold a new direction
_WHOLE = 100  # bodies: a pile of no more sleeps and wakes as one

# A sleeper's net force or torque, as a share of all the forces on it
STRAIN = 0.08  # it wakes for the next step
KNOCK = 0.5  # it wakes, and this step is solved again


@inline
def _still(ctx: SolverContext, radius: float) -> float:
    """An elastic pile loses energy in no other way, so its sleep must cost little."""
    usual = _STILL * math.sqrt(ctx.pull * radius)
    if not ctx.elastic:
        return usual
    return lesser(greater(math.sqrt(_FORFEIT * ctx.peak / ctx.mass), _STILLEST * usual), usual)


@kernel
def note_calm(ctx: SolverContext) -> None:
    """A body may spin and be calm, if nothing rubs on it."""
    e = ctx.e
    for at in range(e.members + 1):
        ctx.members[at].load = NEVER  # its size, which one with no radius takes from its tethers
    for at in range(ctx.count):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        rolling_row = ctx.rolling_rows[at]
        rubbing = extent(touch.slip) if row.friction > 0.0 else 0.0
        if ctx.resists and rolling_row.lever > 0.0:
            rubbing += extent(touch.roll) * touch.size * (rolling_row.rolling_share > 0.0)
            rubbing += abs(touch.twist) * touch.size * (rolling_row.twisting_share > 0.0)
        stirs = touch.loaded and (touch.driven or rubbing > _still(ctx, touch.size))
        for end in (row.a, row.b):
            ctx.members[end].load = min(ctx.members[end].load, touch.size)
            if stirs and end:
                island.traits_at(e, e.island[end]).calm = 0.0
    for at in range(1, e.members + 1):
        (ball, traits) = island.member(e, at)
        size = ctx.members[at].load
        if not (size < NEVER and extent(ball.velocity) <= _still(ctx, size)):
            traits.calm = 0.0
        ctx.members[at].restless = not traits.calm * math.sqrt(ctx.pull / size) >= _PATIENCE


@kernel
def is_calm(ctx: SolverContext) -> bool:
    calm = True
    for at in range(1, ctx.e.members + 1):
        calm &= not ctx.members[at].restless
    return calm


@inline
def sleeper(e: Engine, contact: PersistentContact) -> int:
    """The dormant end, or 0."""
    if island.is_dormant(island.traits_at(e, contact.a)):
        return contact.a
    return contact.b if island.is_dormant(island.traits_at(e, contact.b)) else 0


@inline
def _group_of(ctx: SolverContext, at: int) -> int:
    members = ctx.members
    while members[at].group != at:
        members[at].group = members[members[at].group].group
        at = members[at].group
    return at


@inline
def _beyond(group: Group, vector: Triple) -> Triple:
    """Its part in the directions in which nothing holds the group."""
    for direction in range(group.directions):
        vector = along(vector, group.held[direction], -dot(vector, group.held[direction]))
    return vector


@kernel
def _note_drift(ctx: SolverContext) -> None:
    """A group that moves as a whole in a direction in which nothing holds it is restless, however slow."""
    e = ctx.e
    for at in range(1, e.members + 1):
        ctx.groups[at].momentum = nought()
        ctx.groups[at].mass = 0.0
        ctx.groups[at].directions = 0
    for at in range(1, e.members + 1):
        (ball, _) = island.member(e, at)
        group = ctx.groups[_group_of(ctx, at)]
        group.momentum = along(group.momentum, ball.velocity, ball.mass)
        group.mass = group.mass + ball.mass
    for at in range(ctx.count):
        row = ctx.rows[at]
        if ctx.touches[at].loaded and not (row.a and row.b):
            group = ctx.groups[_group_of(ctx, row.a + row.b)]
            normal = _beyond(group, row.normal) if group.directions < 3 else nought()
            if row.friction > 0.0:
                group.directions = 3
            elif norm(normal) > _ASKEW:
                group.held[group.directions] = normal / norm(normal)
                group.directions += 1
    for at in range(1, e.members + 1):
        (ball, _) = island.member(e, at)
        group = ctx.groups[at]
        if ctx.members[at].group == at and group.directions < 3:
            speed = norm(_beyond(group, group.momentum)) / group.mass
            ctx.members[at].restless |= speed > _DRIFTING * _still(ctx, ball.radius)


@kernel
def _form_groups(ctx: SolverContext) -> bool:
    """Join the members that push on each other. Says if a large group is restless, or one on a sleeper."""
    members = ctx.members
    for at in range(ctx.e.members + 1):
        members[at].group = at
        members[at].size = 1
    for at in range(ctx.count):
        row = ctx.rows[at]
        if not ctx.touches[at].loaded:
            continue
        if not (row.a and row.b) and sleeper(ctx.e, ctx.e.contacts[ctx.touches[at].contact]):
            if members[row.a + row.b].restless:
                return True
            members[_group_of(ctx, row.a + row.b)].size += FEW
        elif row.a and row.b:
            one = _group_of(ctx, row.a)
            other = _group_of(ctx, row.b)
            if one != other:
                top = members[min(one, other)]
                under = members[max(one, other)]
                under.group = top.group
                top.size = top.size + under.size
                top.restless |= under.restless
    _note_drift(ctx)
    for at in range(1, ctx.e.members + 1):  # noqa: SIM110 (kernels have no generators)
        if members[at].restless and members[at].size > FEW:
            return True
    return False


@kernel
def break_up(ctx: SolverContext) -> bool:
    """Returns False, and changes no body, if the pile must go on."""
    e = ctx.e
    if _form_groups(ctx):
        return False
    for at in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[at])
        ctx.members[at].restless = ctx.members[_group_of(ctx, at)].restless
        traits.rooted = ctx.groups[_group_of(ctx, at)].directions == 3
        if ctx.members[at].restless:
            traits.piled = False
            traits.until = e.now
            traits.stay = 0
    _put_to_sleep(ctx, e.members)
    return True


@kernel
def _put_to_sleep(ctx: SolverContext, count: int) -> None:
    """Those of the first members that are not restless."""
    e = ctx.e
    for at in range(1, count + 1):
        ball, traits = island.member(e, at)
        if not ctx.members[at].restless:
            ball.velocity = traits.pull = traits.whirl = nought()
            traits.until = NEVER
            traits.stay = 0
            traits.anchor = ball.position + 2.0 * ball.radius
            if extent(traits.spin) * ball.radius <= 4.0 * _still(ctx, ball.radius):
                traits.spin = nought()
    for at in range(ctx.count):
        touch = ctx.touches[at]
        contact = e.contacts[touch.contact]
        a = island.traits_at(e, contact.a)
        b = island.traits_at(e, contact.b)
        leaves = a.until < NEVER and not a.piled
        sleeps = a.until == NEVER and b.until == NEVER
        leaves |= b.until < NEVER and not b.piled
        if not is_loaded(contact):
            if leaves or (sleeps and (touch.driven or touch.gap > CLOSE * touch.size)):
                contacts.drop(e, touch.contact)
        elif sleeps and contact.bounced:
            contact.kind = REST
            contact.news = e.now
            contact.impulse = 0.0
            contact.bounced = False


@kernel
def doze(ctx: SolverContext, count: int, step: float) -> None:
    """After a step has been solved for the first members: those that stay calm, among calm ones, sleep.

    Only friction can hold a part of a pile while the rest moves.
    """
    e = ctx.e
    members = ctx.members
    drowsy = False
    for at in range(1, e.members + 1):
        ball, traits = island.member(e, at)
        members[at].group = at > count or members[at].restless
        stays = extent(along(ball.velocity, traits.pull, step)) <= _still(ctx, ball.radius)
        members[at].restless |= not (stays and extent(traits.pull) < 0.25 * STRAIN * members[at].load)
    members[0].group = 0
    large = count > _WHOLE
    rooted = False
    for at in range(ctx.count):
        row = ctx.rows[at]
        large = large or (not (row.a and row.b) and sleeper(e, e.contacts[ctx.touches[at].contact]) != 0)
        if extent(row.force.value) > 0.0:
            rooted |= row.friction > 0.0 and not (row.a and row.b)
            stirs = members[row.a].group or members[row.b].group or row.friction == 0.0
            stirs = stirs or ctx.touches[at].driven
            members[row.a].restless |= stirs != 0
            members[row.b].restless |= stirs != 0
    for at in range(1, count + 1):
        drowsy |= not members[at].restless
        island.traits_at(e, e.island[at]).rooted = rooted
    if drowsy and large and rooted:
        _put_to_sleep(ctx, count)


@inline
def _normal(e: Engine, contact: PersistentContact) -> Triple:
    """Of a sleeper's contact. A movable partner is asleep too, or has just been renewed."""
    a = e.balls[contact.a]
    b = e.balls[contact.b]
    g = local(Gauge)
    if contact.partner > 0 and a.mass + b.mass < NEVER:
        return (a.position - b.position - contact.image * e.period) / (a.radius + b.radius)
    measure_contact(e, g, contact, e.now)
    return g.normal


@kernel
def _is_strained(e: Engine, slot: int, number: int, change: Triple, limit: float) -> bool:
    """Whether a change of one contact's force leaves that share of all as a net force or torque."""
    ball = e.balls[slot]
    net = island.free_pull(island.traits_at(e, slot)) * ball.mass
    torque = nought()
    total = norm(net)
    row = contacts.first(e, slot)
    while row:
        contact = e.contacts[row]
        force = along(contact.force, change, 1.0 * (row == number))
        side = 1.0 if contact.a == slot else -1.0
        if extent(force) > 0.0:
            net = along(net, force, side)
            total = total + extent(contact.force)
            if limit == STRAIN and ball.radius:
                torque += along(cross(force, _normal(e, contact)), contact.torque, side / ball.radius)
        row = contacts.after(e, row, slot)
    return greater(dot(net, net), dot(torque, torque)) > (limit * total) ** 2


@kernel
def rouse_nearest(ctx: SolverContext, struck: bool) -> None:
    """After a change from outside, or a blow that is more than a touch."""
    e = ctx.e
    at = 1
    stirred = not struck
    for each in range(1, min(e.members, _WHOLE) + 1):
        ball, _ = island.member(e, each)
        stirred |= extent(ball.velocity) > _still(ctx, ball.radius)
    while stirred and at <= e.members <= _WHOLE:
        island.enrol_partners(ctx, e.island[at], True)
        at += 1


@kernel
def rouse(ctx: SolverContext, time: float, limit: float, rings: int) -> bool:
    """Enrol the sleepers that the solver's forces strain past a limit, and rings round them. Says if any.

    If it has found impulses, they count as spread over `time`, which is otherwise 0.
    """
    e = ctx.e
    first = ctx.e.members + 1
    for at in range(ctx.count):
        row = ctx.rows[at]
        if row.a and row.b:
            continue
        if not (ctx.touches[at].loaded or extent(row.force.value) > 0.0):
            continue
        contact = e.contacts[ctx.touches[at].contact]
        slot = sleeper(e, contact)
        if not slot:
            continue
        change = row.force.value / time if time else row.force.value - contact.force
        if limit == KNOCK and extent(change) < (KNOCK - STRAIN) * extent(contact.force):
            continue
        dragged = (
            limit == STRAIN
            and is_loaded(contact)
            and island.traits_at(e, contact.a + contact.b - slot).calm == 0.0
        )
        if dragged or _is_strained(e, slot, ctx.touches[at].contact, change, limit):
            island.enrol(ctx, slot)
    done = first
    for _ in range(rings - 1):
        start = done
        done = e.members + 1
        for at in range(start, done):
            island.enrol_partners(ctx, e.island[at], True)
        if done > e.members:
            break
    for at in range(first, e.members + 1):
        ball, traits = island.member(e, at)
        traits.calm = lesser(traits.calm, _DROWSY * _PATIENCE * math.sqrt(ball.radius / ctx.pull))
    return e.members >= first
