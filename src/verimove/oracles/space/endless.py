"""The outcome of impacts that do not end pair by pair: a blend of a plastic and an elastic one."""

import math

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import add, dot, load, norm, scale, store, subtract
from verimove.oracles.space.blows import forget, relax
from verimove.oracles.space.gaps import partner
from verimove.oracles.space.records import Stepping, Watch, World

_NO_REBOUND = 1e-12  # of the energy that is to be restored: what is left of a projection onto nothing


@inline
def is_involved(work: Stepping, watch: Watch) -> bool:
    return work.shaken[watch.a].struck or work.shaken[partner(watch)].struck


@inline
def involve(world: World, work: Stepping, watch: Watch) -> None:
    for row in (watch.a, partner(watch)):
        work.shaken[row].struck = world.motions[row].inverse_mass > 0


@kernel
def _spread(world: World, work: Stepping) -> None:
    """Choose the pairs, and mark the bodies, that are joined to those struck."""
    for each in range(work.shut_count):
        work.touches[work.shut[each]].chosen = False
    growing = True
    while growing:
        growing = False
        for each in range(work.shut_count):
            watch, touch = world.watches[work.shut[each]], work.touches[work.shut[each]]
            if touch.in_touch and not touch.chosen and is_involved(work, watch):
                touch.chosen = growing = True
                involve(world, work, watch)


@kernel
def _elastic_share(world: World, work: Stepping) -> float:
    share = 1.0
    for each in range(work.shut_count):
        watch, touch = world.watches[work.shut[each]], work.touches[work.shut[each]]
        if touch.chosen:
            share = min(share, watch.restitution ** float(touch.hits))
            for row in (watch.a, partner(watch)):
                pose = world.early[row]
                if not world.motions[row].inverse_mass and norm(load(pose.velocity)) + norm(load(pose.spin)):
                    return 0.0
    return share


@kernel
def _project(world: World, work: Stepping, speed: float, rough: bool) -> None:
    for each in range(work.shut_count):
        work.touches[work.shut[each]].goal = 0.0
        forget(work.touches[work.shut[each]])
    relax(world, work, speed, rough)


@kernel
def _restoring(world: World, work: Stepping) -> float:
    """How much of the rebound, which is in `world.late`, gives the plastic outcome the first energy."""
    lost = mixed = own = 0.0
    for row in range(world.bodies):
        if work.shaken[row].struck:
            mass, first = 1 / world.motions[row].inverse_mass, load(world.early[row].velocity)
            plastic, rebound = load(work.shaken[row].plastic), load(world.late[row].velocity)
            lost += mass * (dot(first, first) - dot(plastic, plastic))
            mixed += mass * dot(plastic, rebound)
            own += mass * dot(rebound, rebound)
    if lost <= 0 or own <= _NO_REBOUND * lost:
        return 0.0
    return (math.sqrt(mixed * mixed + own * lost) - mixed) / own


@kernel
def end_impacts(world: World, work: Stepping, speed: float) -> None:
    """`world.early` has the velocities before the instant, and `world.late` those where it was stopped."""
    _spread(world, work)
    elastic = _elastic_share(world, work)
    _project(world, work, speed, True)
    if not elastic:
        return
    for row in range(world.bodies):
        if work.shaken[row].struck:
            store(work.shaken[row].stopped, load(world.late[row].velocity))
            store(world.late[row].velocity, load(world.early[row].velocity))
    _project(world, work, speed, False)
    for row in range(world.bodies):
        if work.shaken[row].struck:
            plastic = load(world.late[row].velocity)
            store(work.shaken[row].plastic, plastic)
            store(world.late[row].velocity, subtract(plastic, load(world.early[row].velocity)))
    _project(world, work, speed, False)
    restoring = _restoring(world, work)
    for row in range(world.bodies):
        if work.shaken[row].struck:
            shaken, late = work.shaken[row], world.late[row]
            bounced = add(load(shaken.plastic), scale(load(late.velocity), restoring))
            store(late.velocity, add(scale(load(shaken.stopped), 1 - elastic), scale(bounced, elastic)))
            store(
                late.spin,
                add(scale(load(late.spin), 1 - elastic), scale(load(world.early[row].spin), elastic)),
            )
