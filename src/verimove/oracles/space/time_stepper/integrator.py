"""The time steps. A step is cut short where a new pair touches, so that its impact is resolved on time."""

import math

import numpy as np

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Double, Ptr
from verimove.oracles.space.gaps import sample_nearest
from verimove.oracles.space.kinematics import compute_pose
from verimove.oracles.space.structs import NONE, BodyPose, TwinWorld
from verimove.oracles.space.time_stepper import contacts
from verimove.oracles.space.time_stepper.contact_solver import end_rate, is_wedged, solve_contacts
from verimove.oracles.space.time_stepper.contacts import StepperContext, max_acceleration
from verimove.oracles.space.time_stepper.impact_sequence import resolve_impacts
from verimove.oracles.space.vec3 import add, cross, load, norm, scale, store, subtract
from verimove.scene import Vector

_VELOCITY_ITERATIONS = 200
_SQUEEZE_ITERATIONS = 2000
_POSITION_ITERATIONS = 8
_MAX_TRAVEL = 1 / 8  # of a near pair in one step, as a share of its size, so that nothing tunnels
_MAX_SPEEDUP = 4  # how much contacts may speed a body up within a step, over the fastest at its start
_WARM_RANGE = 2  # a step's impulses can warm-start one that is within this factor of its length
_STEP_SLACK = 1e-3  # the share of a step by which the steps may overrun, to avoid one more


@kernel
def _compute_start_poses(world: TwinWorld, time: float, step: float) -> None:
    for row in range(world.body_count):
        compute_pose(world.motions, row, time, step, world.before[row])


@kernel
def _predict_poses(world: TwinWorld, time: float, ahead: float, poses: Ptr[BodyPose]) -> None:
    """Velocities are as in free flight. Positions ignore acceleration, which is right for a body at rest."""
    for row in range(world.body_count):
        pose = poses[row]
        now = world.before[row]
        compute_pose(world.motions, row, time + ahead, 0.0, pose)
        if world.motions[row].inverse_mass:
            store(pose.offset, add(load(now.offset), scale(load(now.velocity), ahead)))


@kernel
def _predict_normals(world: TwinWorld, ctx: StepperContext, time: float, step: float) -> None:
    _predict_poses(world, time, step / 2, ctx.mid_poses)
    _predict_poses(world, time, step, world.after)
    for each in range(ctx.near_count):
        pair = world.pairs[ctx.near[each]]
        contact = ctx.contacts[ctx.near[each]]
        if contact.lasting:
            store(contact.mid_normal, sample_nearest(world, pair, ctx.mid_poses).normal)
            store(contact.end_normal, sample_nearest(world, pair, world.after).normal)


@inline
def _displace(world: TwinWorld, row: int, poses: Ptr[BodyPose], correction: Vector) -> None:
    pose = poses[row]
    store(pose.offset, add(load(pose.offset), scale(correction, world.motions[row].inverse_mass)))


@kernel
def _correct_positions(world: TwinWorld, ctx: StepperContext, poses: Ptr[BodyPose]) -> None:
    """Close the gaps of the loaded contacts, which drift by the error of the steps."""
    if ctx.keeps_gaps:
        return
    for _ in range(_POSITION_ITERATIONS):
        all_closed = True
        for each in range(ctx.near_count):
            pair = world.pairs[ctx.near[each]]
            contact = ctx.contacts[ctx.near[each]]
            if contact.lasting and contact.normal_impulse > 0:
                sample = sample_nearest(world, pair, poses)
                all_closed = all_closed and abs(sample.gap) <= contact.slop
                correction = scale(sample.normal, -sample.gap * pair.mass)
                _displace(world, pair.a, poses, correction)
                if pair.b != NONE:
                    _displace(world, pair.b, poses, scale(correction, -1.0))
        if all_closed:
            return


@kernel
def _try_step(world: TwinWorld, ctx: StepperContext, time: float, step: float) -> None:
    """Leave the state after a step in `world.after`. Positions follow the trapezoidal rule."""
    if not ctx.warm_step / _WARM_RANGE <= step <= ctx.warm_step * _WARM_RANGE:
        ctx.warm_step = 0.0
    _predict_normals(world, ctx, time, step)
    solve_contacts(world, ctx, step, _VELOCITY_ITERATIONS)
    for row in range(world.body_count):
        if world.motions[row].inverse_mass:
            pose = world.after[row]
            gained = subtract(load(pose.velocity), load(world.before[row].velocity))
            store(pose.offset, add(load(pose.offset), scale(gained, step / 2)))
    _correct_positions(world, ctx, world.after)
    ctx.budget -= 1
    ctx.warm_step = step


@kernel
def _share_before_impact(world: TwinWorld, ctx: StepperContext, step: float) -> float:
    """The time of the first impact in the step just tried, as a share of that step; 1 if there is none."""
    share = 1.0
    for each in range(ctx.near_count):
        contact = ctx.contacts[ctx.near[each]]
        if contact.lasting:
            continue
        # The gap is taken for a parabola, which it is against a plane.
        height = max(contact.gap, 0.0)
        slope = contact.rate * step
        last = sample_nearest(world, world.pairs[ctx.near[each]], world.after).gap - min(contact.gap, 0.0)
        if last < -contact.slop:
            bend = last - height - slope
            root = math.sqrt(max(slope * slope - 4 * bend * height, 0.0))
            share = min(share, 2 * height / (root - slope) if slope < 0 else (slope + root) / (-2 * bend))
    return share


@kernel
def _commit(world: TwinWorld, poses: Ptr[BodyPose], time: float) -> None:
    """Restart the motion of each movable body from its pose."""
    for row in range(world.body_count):
        motion = world.motions[row]
        pose = poses[row]
        if motion.inverse_mass:
            motion.start_time = time
            store(motion.remainder, load(pose.offset))
            store(motion.velocity, load(pose.velocity))
            store(motion.spin, load(pose.spin))


@kernel
def _record_step(world: TwinWorld, ctx: StepperContext, step: float) -> None:
    """Update the clearances and the run's statistics for the step just taken."""
    travel = 0.0
    for row in range(world.body_count):
        travel = max(travel, norm(subtract(load(world.after[row].offset), load(world.before[row].offset))))
    for index in range(world.pair_count):
        ctx.contacts[index].clearance -= 2 * travel
    turn = 0.0
    for each in range(ctx.near_count):
        contact = ctx.contacts[ctx.near[each]]
        contact.loaded_time = contact.loaded_time + step if contact.normal_impulse > 0 else 0.0
        if contact.loaded_time:
            turn = max(turn, norm(cross(load(contact.normal), load(contact.end_normal))))
            ctx.curvature_radius = max(ctx.curvature_radius, world.pairs[ctx.near[each]].limit)
    ctx.turn += turn
    ctx.wedged = ctx.wedged or is_wedged(world, ctx)


@inline
def _max_relative_speed(world: TwinWorld, step: float) -> float:
    """A bound on any relative speed in a step of free flight."""
    speed = 0.0
    for row in range(world.body_count):
        pose = world.before[row]
        speed = max(speed, norm(load(pose.velocity)) + max_acceleration(pose) * step)
    return 2 * speed


@kernel
def _safe_step(world: TwinWorld, ctx: StepperContext, step: float, speed: float) -> float:
    """Shorten a step so that no near pair can pass through itself at this speed."""
    for each in range(ctx.near_count):
        travel = max(ctx.contacts[ctx.near[each]].gap, _MAX_TRAVEL * world.pairs[ctx.near[each]].size)
        if speed * step > travel:
            step = travel / speed
    return step


@entry("the oracle's steps")
def integrate(world: TwinWorld, ctx: StepperContext, time: Double, stop: Double, longest: Double) -> bool:
    """Go from `time` to `stop` in steps of up to `longest`. Return false if the budget runs out.

    The gaps of the contacts that start with a `normal_impulse` are closed first.
    """
    _compute_start_poses(world, time, longest)
    contacts.find_near_pairs(world, ctx, 0.0)
    _correct_positions(world, ctx, world.before)
    _commit(world, world.before, time)
    while ctx.budget > 0:
        _compute_start_poses(world, time, longest)
        speed = _max_relative_speed(world, longest)
        contacts.find_near_pairs(world, ctx, _MAX_SPEEDUP * speed * longest)
        if resolve_impacts(world, ctx, time):
            _commit(world, world.after, time)
            continue
        if time == stop:
            return True
        contacts.choose_lasting(ctx)
        # What is left is cut evenly, since a very short step would spoil the warm start of the next.
        steps = math.ceil((stop - time) / _safe_step(world, ctx, longest, speed) - _STEP_SLACK)
        end = stop if steps <= 1 else time + (stop - time) / steps
        while True:
            end = max(end, np.nextafter(time, math.inf))
            _try_step(world, ctx, time, end - time)
            impact_time = time + (end - time) * _share_before_impact(world, ctx, end - time)
            if not time < impact_time < end or ctx.budget <= 0:
                break
            end = impact_time
        _record_step(world, ctx, end - time)
        _commit(world, world.after, end)
        time = end
    return False


@kernel
def _fastest_closing(world: TwinWorld, ctx: StepperContext) -> float:
    closing_speed = 0.0
    for each in range(ctx.near_count):
        contact = ctx.contacts[ctx.near[each]]
        if contact.lasting:
            closing_speed = max(closing_speed, -end_rate(world, world.pairs[ctx.near[each]], contact))
    return closing_speed


@entry("the oracle's squeezes")
def stuck_share(world: TwinWorld, ctx: StepperContext, time: Double, step: Double, near: Double) -> float:
    """The share of the fastest closing speed that the solver cannot remove by moving the movable bodies.

    Every gap below `near` times its pair's size counts as closed.
    """
    _compute_start_poses(world, time, step)
    contacts.find_near_pairs(world, ctx, math.inf)
    for each in range(ctx.near_count):
        contact = ctx.contacts[ctx.near[each]]
        contact.lasting = contact.gap <= near * world.pairs[ctx.near[each]].size
    _predict_normals(world, ctx, time, step)
    before = _fastest_closing(world, ctx)
    solve_contacts(world, ctx, step, _SQUEEZE_ITERATIONS)
    return _fastest_closing(world, ctx) / before if before else 0.0
