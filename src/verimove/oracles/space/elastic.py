"""Elastic impacts keep their energy: what is trapped at an instant goes to the pairs that part."""

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import add, dot, load, scale, store, subtract
from verimove.oracles.space.projections import is_driven, is_involved, project, restoring, spread
from verimove.oracles.space.records import NONE, Stepping, Touch, Watch, World
from verimove.scene import ZERO


@inline
def _stays_shut(world: World, watch: Watch, touch: Touch) -> bool:
    """Whether it is pressed, and parts too slowly to bounce out of touch."""
    other = ZERO if watch.b == NONE else load(world.early[watch.b].acceleration)
    opening = dot(subtract(load(world.early[watch.a].acceleration), other), load(touch.normal))
    return (touch.borne > 0 or opening < 0) and touch.opening <= touch.slow


@kernel
def _traps_energy(world: World, work: Stepping, endless: bool) -> bool:
    """Whether the impacts were all elastic, and either did not end or leave a rebound that is dropped."""
    traps = endless
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        if touch.hits and (watch.restitution < 1 or watch.friction):
            return False
        if touch.supports and is_involved(work, watch):
            return False
        traps = traps or (touch.hits > 0 and _stays_shut(world, watch, touch))
    return traps


@kernel
def keep_energy(world: World, work: Stepping, speed: float, endless: bool) -> None:
    """`world.early` has the velocities before the instant, and `world.late` those after its impacts."""
    if not _traps_energy(world, work, endless):
        return
    spread(world, work)
    if is_driven(world, work):
        return
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        touch.pinned = _stays_shut(world, watch, touch)
    project(world, work, speed, False)
    for row in range(world.bodies):
        if work.shaken[row].struck:
            store(work.shaken[row].plastic, load(world.late[row].velocity))
            store(world.late[row].velocity, scale(load(world.late[row].velocity), -1.0))
    project(world, work, speed, False)
    for each in range(work.shut_count):
        work.touches[work.shut[each]].pinned = False
    _add_plastic(world, work, 1.0)  # which leaves the part of the motion that opens the pairs
    _add_plastic(world, work, restoring(world, work))


@kernel
def _add_plastic(world: World, work: Stepping, share: float) -> None:
    """Make each velocity its plastic outcome and a share of what it was."""
    for row in range(world.bodies):
        if work.shaken[row].struck:
            late = world.late[row]
            store(late.velocity, add(load(work.shaken[row].plastic), scale(load(late.velocity), share)))
