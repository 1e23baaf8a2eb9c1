"""Telling when impacts are dying out, or crowding, so that they must give way to lasting contact."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import extent, greater, norm
from verimove.space.engine.contacts import is_held
from verimove.space.engine.gauge import Gauge, least_radius
from verimove.space.engine.materials import is_elastic, material
from verimove.space.engine.motion import Pose
from verimove.space.engine.records import EPSILON, FRICTION, NEVER, RESTITUTION, Chatter, Engine

CLEARANCE = 16.0  # times the noise: a flight that gets no further is not told from staying in touch
# An impact that loses energy counts for this many that do not, whose runs can be long and still end.
LOSSY = 16
COLLAPSING = 8 * LOSSY
CROWDED = 32 * LOSSY
_MOST = 1 << 28
# Lone bounces die out once their losses of restitution add up to about 7.
ENDLESS = 300.0
_LEAST_LOSS = ENDLESS / (1 << 20)


@inline
def _is_driven(e: Engine, slot: int, now: Pose) -> bool:
    """Whether it is held, or is immovable and moves: either can squeeze."""
    if e.balls[slot].mass < NEVER:
        return is_held(e.traits[e.balls[slot].traits])
    return extent(now.velocity) > 0.0


@inline
def end(run: Chatter) -> None:
    run.count = 0
    run.heard = 0
    run.spent = 0.0


@inline
def note(e: Engine, g: Gauge, closing: float, cramped: bool) -> None:
    """Count an impact. Elastic ones between free bodies crowd only if `cramped`, with no flight."""
    loss = 1.0 - material(e, g.a, g.partner, RESTITUTION)
    if loss > 0.0 or cramped or material(e, g.a, g.partner, FRICTION) > 0.0:
        weight = LOSSY
    elif _is_driven(e, g.a, g.first) or _is_driven(e, g.b, g.second):
        weight = 1
    else:
        return
    add_to_runs(e, g, closing, weight, greater(loss, max(weight, 4) * _LEAST_LOSS))


@inline
def add_to_runs(e: Engine, g: Gauge, closing: float, weight: int, loss: float) -> None:
    """A body's run ends once it has travelled, even along its partner, as across the seams of a mesh."""
    short = e.scene_turn * least_radius(e, g)
    speed = norm(g.velocity)
    e.lossy = True
    for slot in (g.a, g.b):
        run = e.chatters[slot]
        if e.balls[slot].mass == NEVER:
            continue
        if speed * (e.now - run.time) <= short:
            run.count = min(run.count + weight, _MOST)
            run.spent = run.spent + loss
            run.vigour = greater(run.vigour, closing)
        else:
            end(run)
            run.vigour = closing
        run.time = e.now


@inline
def is_collapsing(e: Engine, one: int, other: int) -> bool:
    return e.lossy and max(e.chatters[one].count, e.chatters[other].count) >= COLLAPSING


@inline
def skin(e: Engine, g: Gauge) -> float:
    """The gap below which the pair is in touch. So is one that it closes sooner than the clock can tell."""
    return greater(e.skin * least_radius(e, g) + CLEARANCE * g.noise, -4.0 * EPSILON * e.now * g.rate)


@inline
def _pressing(e: Engine, slot: int, now: Pose) -> float:
    traits = e.traits[e.balls[slot].traits]
    return norm(traits.weight + traits.acceleration) + norm(now.pull) + now.wobble


@inline
def _is_in_lasting_contact(e: Engine, g: Gauge) -> bool:
    return is_held(e.traits[e.balls[g.a].traits]) or is_held(e.traits[e.balls[g.b].traits])


@kernel
def restitution_threshold(e: Engine, g: Gauge) -> float:
    """The speed below which the pair cannot bounce out of touch.

    Where there are contacts, it takes solving to know what presses them together, so any force at hand may.
    """
    pressing = greater(-g.bend, 0.0)
    if _is_in_lasting_contact(e, g):
        pressing += _pressing(e, g.a, g.first) + _pressing(e, g.b, g.second)
    clock = 4.0 * EPSILON * e.now * pressing
    height = skin(e, g)
    if g.gap < -height and not is_elastic(e, g.a, g.partner):  # it must clear the overlap that a pile left
        height -= g.gap
    speed = math.sqrt(clock * clock + 2.0 * pressing * height) + CLEARANCE * g.slow
    if is_collapsing(e, g.a, g.b):  # a collapse needs no force
        speed += e.skin * greater(e.chatters[g.a].vigour, e.chatters[g.b].vigour)
    return speed


@inline
def dies_out(e: Engine, g: Gauge) -> bool:
    """Whether the pair stays in touch after this impact."""
    if not (g.bend < 0.0 or _is_in_lasting_contact(e, g) or is_collapsing(e, g.a, g.b)):
        return False
    return material(e, g.a, g.partner, RESTITUTION) * abs(g.rate) <= restitution_threshold(e, g)


@inline
def may_be_crowded(e: Engine, slot: int) -> bool:
    """Each look for a crowd that finds none doubles the wait for the next."""
    run = e.chatters[slot]
    return run.count >= 2 * run.heard + CROWDED or run.spent >= ENDLESS


@inline
def needs_solver(e: Engine, g: Gauge) -> bool:
    """Whether an impact is for the code for lasting contact."""
    return _is_in_lasting_contact(e, g) or may_be_crowded(e, g.a) or may_be_crowded(e, g.b) or dies_out(e, g)
