"""The outcome of impacts that do not end pair by pair: a blend of a plastic and an elastic one."""

from verimove.compiled import kernel
from verimove.oracles.space.algebra import add, load, scale, store, subtract
from verimove.oracles.space.projections import is_driven, project, restoring, spread
from verimove.oracles.space.records import Stepping, World


@kernel
def _elastic_share(world: World, work: Stepping) -> float:
    share = 0.0 if is_driven(world, work) else 1.0
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        if touch.chosen:
            share = min(share, watch.restitution ** float(touch.hits))
    return share


@kernel
def end_impacts(world: World, work: Stepping, speed: float) -> None:
    """`world.early` has the velocities before the instant, and `world.late` those where it was stopped."""
    spread(world, work)
    elastic = _elastic_share(world, work)
    project(world, work, speed, True)
    if not elastic:
        return
    for row in range(world.bodies):
        if work.shaken[row].struck:
            store(work.shaken[row].stopped, load(world.late[row].velocity))
            store(world.late[row].velocity, load(world.early[row].velocity))
    project(world, work, speed, False)
    for row in range(world.bodies):
        if work.shaken[row].struck:
            plastic = load(world.late[row].velocity)
            store(work.shaken[row].plastic, plastic)
            store(world.late[row].velocity, subtract(plastic, load(world.early[row].velocity)))
    project(world, work, speed, False)
    share = restoring(world, work)
    for row in range(world.bodies):
        if work.shaken[row].struck:
            shaken = work.shaken[row]
            late = world.late[row]
            bounced = add(load(shaken.plastic), scale(load(late.velocity), share))
            store(late.velocity, add(scale(load(shaken.stopped), 1 - elastic), scale(bounced, elastic)))
            store(
                late.spin,
                add(scale(load(late.spin), 1 - elastic), scale(load(world.early[row].spin), elastic)),
            )
