"""Plastic projections of the velocities, over all that is joined to the bodies struck at an instant."""

import math

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import dot, load, norm
from verimove.oracles.space.blows import forget, relax
from verimove.oracles.space.gaps import partner
from verimove.oracles.space.records import Stepping, Watch, World

_NO_REBOUND = 1e-12  # of the energy that is to be restored: what is left of a projection onto nothing


@inline
def is_involved(work: Stepping, watch: Watch) -> bool:
    """Whether either body of a pair has been struck."""
    return work.shaken[watch.a].struck or work.shaken[partner(watch)].struck


@inline
def involve(world: World, work: Stepping, watch: Watch) -> None:
    """Mark the movable bodies of a pair as struck."""
    for row in (watch.a, partner(watch)):
        work.shaken[row].struck = world.motions[row].inverse_mass > 0


@kernel
def spread(world: World, work: Stepping) -> None:
    """Choose the pairs, and mark the bodies, that are joined to those struck."""
    for each in range(work.shut_count):
        work.touches[work.shut[each]].chosen = False
    growing = True
    while growing:
        growing = False
        for each in range(work.shut_count):
            watch = world.watches[work.shut[each]]
            touch = work.touches[work.shut[each]]
            if touch.in_touch and not touch.chosen and is_involved(work, watch):
                touch.chosen = growing = True
                involve(world, work, watch)


@kernel
def is_driven(world: World, work: Stepping) -> bool:
    """Whether a chosen pair has an immovable body that moves."""
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        for row in (watch.a, partner(watch)):
            moves = norm(load(world.early[row].velocity)) + norm(load(world.early[row].spin)) > 0
            if work.touches[work.shut[each]].chosen and moves and not world.motions[row].inverse_mass:
                return True
    return False


@kernel
def project(world: World, work: Stepping, speed: float, rough: bool) -> None:
    """Change `world.late` so that no chosen pair closes. With `rough`, there is friction."""
    for each in range(work.shut_count):
        work.touches[work.shut[each]].goal = 0.0
        forget(work.touches[work.shut[each]])
    relax(world, work, speed, rough)


@kernel
def restoring(world: World, work: Stepping) -> float:
    """How much of the rebound, which is in `world.late`, gives the plastic outcome the first energy."""
    lost = mixed = own = 0.0
    for row in range(world.bodies):
        if work.shaken[row].struck:
            mass = 1 / world.motions[row].inverse_mass
            first = load(world.early[row].velocity)
            plastic = load(work.shaken[row].plastic)
            rebound = load(world.late[row].velocity)
            lost += mass * (dot(first, first) - dot(plastic, plastic))
            mixed += mass * dot(plastic, rebound)
            own += mass * dot(rebound, rebound)
    if lost <= 0 or own <= _NO_REBOUND * lost:
        return 0.0
    return (math.sqrt(mixed * mixed + own * lost) - mixed) / own
