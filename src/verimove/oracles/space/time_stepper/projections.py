"""Impulses of one instant that are solved together, and the two rules for impacts that rest on them.

A plastic projection applies the least impulses after which no selected pair is closing. Rule 3 (endless
impacts) and rule 4 (elastic impacts keep their energy) of docs/scenes.md are made of such projections.
`world.before` has the velocities before the instant, and all impulses change `world.after`.
"""

import math

from verimove.compiled import inline, kernel
from verimove.oracles.space.gaps import ROUNDING, second_body
from verimove.oracles.space.structs import NONE, PairRecord, TwinWorld
from verimove.oracles.space.time_stepper.contact_solver import end_rate, solve_friction, solve_normal
from verimove.oracles.space.time_stepper.contacts import PairContact, StepperContext
from verimove.oracles.space.vec3 import add, dot, load, norm, scale, store, subtract
from verimove.scene import ZERO

SOLVE_COST = 1 / 64  # of solving one pair once, in steps
_CONVERGED = 1e-11  # of the speed of the impact
_ITERATIONS = 2000  # for equal masses; a heavy body on a light one takes more, by the ratio of their masses
_MAX_ITERATIONS = 1e7
_NO_REBOUND = 1e-12  # a rebound with less than this share of the energy to be restored is rounding error


@inline
def clear_impulses(contact: PairContact) -> None:
    """Forget the accumulated impulses, without undoing their effect."""
    contact.normal_impulse = 0.0
    contact.rolling_limit = 0.0
    store(contact.friction_impulse, ZERO)


@inline
def rate_rounding(world: TwinWorld, pair: PairRecord) -> float:
    """The rounding error in a pair's closing speed."""
    return ROUNDING * (world.after[pair.a].speed_scale + world.after[second_body(pair)].speed_scale)


@inline
def has_struck_body(ctx: StepperContext, pair: PairRecord) -> bool:
    """Whether either body of a pair has been struck at this instant."""
    return ctx.bodies[pair.a].struck or ctx.bodies[second_body(pair)].struck


@inline
def mark_struck(world: TwinWorld, ctx: StepperContext, pair: PairRecord) -> None:
    """Mark the movable bodies of a pair as struck."""
    for row in (pair.a, second_body(pair)):
        ctx.bodies[row].struck = world.motions[row].inverse_mass > 0


@kernel
def _iteration_limit(world: TwinWorld, ctx: StepperContext) -> int:
    ratio = 1.0
    for each in range(ctx.touching_count):
        pair = world.pairs[ctx.touching[each]]
        one = world.motions[pair.a].inverse_mass
        other = world.motions[second_body(pair)].inverse_mass
        if ctx.contacts[ctx.touching[each]].selected and one and other:
            ratio = max(ratio, one / other, other / one)
    return int(min(_ITERATIONS * ratio, _MAX_ITERATIONS))


@kernel
def solve_selected(world: TwinWorld, ctx: StepperContext, speed: float, with_friction: bool) -> float:
    """Make each selected pair open no slower than its `target_rate`, and return the largest shortfall.

    This is projected Gauss-Seidel. `speed` sets the scale of its test for convergence.
    """
    for _ in range(_iteration_limit(world, ctx)):
        converged = True
        for each in range(ctx.touching_count):
            index = ctx.touching[ctx.touching_count - 1 - each if ctx.alternate else each]
            pair = world.pairs[index]
            contact = ctx.contacts[index]
            if contact.selected:
                change = solve_normal(world, pair, contact, contact.target_rate)
                if with_friction and pair.friction:
                    change += solve_friction(world, pair, contact)
                allowed = _CONVERGED * speed + rate_rounding(world, pair)
                converged = converged and change / pair.mass <= allowed
                ctx.budget -= SOLVE_COST
        if converged:
            break
    shortfall = 0.0
    for each in range(ctx.touching_count):
        pair = world.pairs[ctx.touching[each]]
        contact = ctx.contacts[ctx.touching[each]]
        if contact.selected:
            shortfall = max(shortfall, contact.target_rate - end_rate(world, pair, contact))
    return shortfall


@kernel
def _select_island(world: TwinWorld, ctx: StepperContext) -> None:
    """Select the pairs in touch that are connected to the struck bodies, and mark their bodies too."""
    for each in range(ctx.touching_count):
        ctx.contacts[ctx.touching[each]].selected = False
    growing = True
    while growing:
        growing = False
        for each in range(ctx.touching_count):
            pair = world.pairs[ctx.touching[each]]
            contact = ctx.contacts[ctx.touching[each]]
            if contact.in_touch and not contact.selected and has_struck_body(ctx, pair):
                contact.selected = True
                growing = True
                mark_struck(world, ctx, pair)


@kernel
def _is_driven(world: TwinWorld, ctx: StepperContext) -> bool:
    """Whether a selected pair has an immovable body that moves."""
    for each in range(ctx.touching_count):
        pair = world.pairs[ctx.touching[each]]
        for row in (pair.a, second_body(pair)):
            moves = norm(load(world.before[row].velocity)) + norm(load(world.before[row].spin)) > 0
            if ctx.contacts[ctx.touching[each]].selected and moves and not world.motions[row].inverse_mass:
                return True
    return False


@kernel
def _project(world: TwinWorld, ctx: StepperContext, speed: float, with_friction: bool) -> None:
    """Replace the velocities in `world.after` by their plastic projection."""
    for each in range(ctx.touching_count):
        contact = ctx.contacts[ctx.touching[each]]
        contact.target_rate = 0.0
        clear_impulses(contact)
    solve_selected(world, ctx, speed, with_friction)


@kernel
def _rebound_factor(world: TwinWorld, ctx: StepperContext) -> float:
    """The s for which `plastic_velocity` plus s times `world.after` has the energy of `world.before`."""
    lost = 0.0
    linear = 0.0
    quadratic = 0.0
    for row in range(world.body_count):
        if ctx.bodies[row].struck:
            mass = 1 / world.motions[row].inverse_mass
            first = load(world.before[row].velocity)
            plastic = load(ctx.bodies[row].plastic_velocity)
            rebound = load(world.after[row].velocity)
            lost += mass * (dot(first, first) - dot(plastic, plastic))
            linear += mass * dot(plastic, rebound)
            quadratic += mass * dot(rebound, rebound)
    if lost <= 0 or quadratic <= _NO_REBOUND * lost:
        return 0.0
    return (math.sqrt(linear * linear + quadratic * lost) - linear) / quadratic


@kernel
def _add_to_plastic(world: TwinWorld, ctx: StepperContext, factor: float) -> None:
    """Make each struck body's velocity its `plastic_velocity` plus `factor` times what it was."""
    for row in range(world.body_count):
        if ctx.bodies[row].struck:
            pose = world.after[row]
            plastic = load(ctx.bodies[row].plastic_velocity)
            store(pose.velocity, add(plastic, scale(load(pose.velocity), factor)))


@kernel
def _elastic_share(world: TwinWorld, ctx: StepperContext) -> float:
    share = 0.0 if _is_driven(world, ctx) else 1.0
    for each in range(ctx.touching_count):
        contact = ctx.contacts[ctx.touching[each]]
        if contact.selected:
            share = min(share, world.pairs[ctx.touching[each]].restitution ** float(contact.hits))
    return share


@kernel
def end_endless_impacts(world: TwinWorld, ctx: StepperContext, speed: float) -> None:
    """Rule 3: replace impacts that do not end pair by pair with a blend of a plastic and an elastic result.

    `world.after` has the velocities at which the sequence was stopped.
    """
    _select_island(world, ctx)
    elastic = _elastic_share(world, ctx)
    _project(world, ctx, speed, True)
    if not elastic:
        return
    for row in range(world.body_count):
        if ctx.bodies[row].struck:
            store(ctx.bodies[row].stopped_velocity, load(world.after[row].velocity))
            store(world.after[row].velocity, load(world.before[row].velocity))
    _project(world, ctx, speed, False)
    for row in range(world.body_count):
        if ctx.bodies[row].struck:
            plastic = load(world.after[row].velocity)
            store(ctx.bodies[row].plastic_velocity, plastic)
            store(world.after[row].velocity, subtract(plastic, load(world.before[row].velocity)))
    _project(world, ctx, speed, False)
    _add_to_plastic(world, ctx, _rebound_factor(world, ctx))
    for row in range(world.body_count):
        if ctx.bodies[row].struck:
            pose = world.after[row]
            stopped = load(ctx.bodies[row].stopped_velocity)
            first_spin = load(world.before[row].spin)
            store(pose.velocity, add(scale(stopped, 1 - elastic), scale(load(pose.velocity), elastic)))
            store(pose.spin, add(scale(load(pose.spin), 1 - elastic), scale(first_spin, elastic)))


@inline
def _stays_closed(world: TwinWorld, pair: PairRecord, contact: PairContact) -> bool:
    """Whether a pair is pressed together, and parts too slowly to bounce out of touch."""
    other = ZERO if pair.b == NONE else load(world.before[pair.b].acceleration)
    acceleration = dot(subtract(load(world.before[pair.a].acceleration), other), load(contact.normal))
    return (contact.loaded_time > 0 or acceleration < 0) and contact.rate <= contact.rest_speed


@kernel
def _traps_energy(world: TwinWorld, ctx: StepperContext, was_endless: bool) -> bool:
    """Whether the impacts were all elastic, and either did not end or leave a rebound that is dropped."""
    traps = was_endless
    for each in range(ctx.touching_count):
        pair = world.pairs[ctx.touching[each]]
        contact = ctx.contacts[ctx.touching[each]]
        if contact.hits and (pair.restitution < 1 or pair.friction):
            return False
        if contact.is_support and has_struck_body(ctx, pair):
            return False
        traps = traps or (contact.hits > 0 and _stays_closed(world, pair, contact))
    return traps


@kernel
def restore_elastic_energy(world: TwinWorld, ctx: StepperContext, speed: float, was_endless: bool) -> None:
    """Rule 4: give the energy that elastic impacts would lose at this instant to the pairs that part."""
    if not _traps_energy(world, ctx, was_endless):
        return
    _select_island(world, ctx)
    if _is_driven(world, ctx):
        return
    for each in range(ctx.touching_count):
        contact = ctx.contacts[ctx.touching[each]]
        contact.bilateral = _stays_closed(world, world.pairs[ctx.touching[each]], contact)
    _project(world, ctx, speed, False)
    for row in range(world.body_count):
        if ctx.bodies[row].struck:
            store(ctx.bodies[row].plastic_velocity, load(world.after[row].velocity))
            store(world.after[row].velocity, scale(load(world.after[row].velocity), -1.0))
    _project(world, ctx, speed, False)
    for each in range(ctx.touching_count):
        ctx.contacts[ctx.touching[each]].bilateral = False
    _add_to_plastic(world, ctx, 1.0)  # this leaves the part of the motion that opens the pairs
    _add_to_plastic(world, ctx, _rebound_factor(world, ctx))
