"""Small steps through lasting contact. A step is cut short where a new pair touches."""

import math

import numpy as np

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Double, Ptr
from verimove.oracles.space.algebra import add, cross, load, norm, scale, store, subtract
from verimove.oracles.space.forces import opening_at_end, solve
from verimove.oracles.space.instants import pass_on_impacts
from verimove.oracles.space.motion import place
from verimove.oracles.space.records import NONE, Pose, Stepping, World
from verimove.oracles.space.touches import choose_lasting, gather, look, place_now, pull_on
from verimove.oracles.space.wedges import is_wedged
from verimove.scene import Vector

_SWEEPS = 200
_SWEEPS_IN_A_SQUEEZE = 2000
_MENDING_SWEEPS = 8
_STRIDE = 1 / 8  # the most that a near pair may move in a step, of its size, so that nothing is jumped
_SURGE = 4  # how much contacts may speed a body up within a step, over the fastest at its start
_WORTH_KEEPING = 2  # the impulses of a step are a first guess for one within this factor of its length


@kernel
def _foresee(world: World, time: float, ahead: float, poses: Ptr[Pose]) -> None:
    """Velocities as if nothing touched. Places as if nothing pulled, which is right for a body at rest."""
    for row in range(world.bodies):
        pose = poses[row]
        now = world.early[row]
        place(world.motions, row, time + ahead, 0.0, pose)
        if world.motions[row].inverse_mass:
            store(pose.offset, add(load(now.offset), scale(load(now.velocity), ahead)))


@kernel
def _aim(world: World, work: Stepping, time: float, step: float) -> None:
    _foresee(world, time, step / 2, work.middle)
    _foresee(world, time, step, world.late)
    for each in range(work.near_count):
        watch = world.watches[work.near[each]]
        touch = work.touches[work.near[each]]
        if touch.lasting:
            store(touch.midway, look(world, watch, work.middle).direction)
            store(touch.ending, look(world, watch, world.late).direction)


@inline
def _nudge(world: World, row: int, poses: Ptr[Pose], shove: Vector) -> None:
    store(poses[row].offset, add(load(poses[row].offset), scale(shove, world.motions[row].inverse_mass)))


@kernel
def _mend(world: World, work: Stepping, poses: Ptr[Pose]) -> None:
    """Shut the gaps of the contacts that bear a force, which drift by the error of the steps."""
    for _ in range(0 if work.keeps_gaps else _MENDING_SWEEPS):
        mended = True
        for each in range(work.near_count):
            watch = world.watches[work.near[each]]
            touch = work.touches[work.near[each]]
            if touch.lasting and touch.push > 0:
                reading = look(world, watch, poses)
                mended = mended and abs(reading.gap) <= touch.skin
                shove = scale(reading.direction, -reading.gap * watch.mass)
                _nudge(world, watch.a, poses, shove)
                if watch.b != NONE:
                    _nudge(world, watch.b, poses, scale(shove, -1.0))
        if mended:
            return


@kernel
def _try(world: World, work: Stepping, time: float, step: float) -> None:
    """Leave the state after a step in `world.late`."""
    if not work.warm / _WORTH_KEEPING <= step <= work.warm * _WORTH_KEEPING:
        work.warm = 0.0
    _aim(world, work, time, step)
    solve(world, work, step, _SWEEPS)
    for row in range(world.bodies):
        if world.motions[row].inverse_mass:
            late = world.late[row]
            gained = subtract(load(late.velocity), load(world.early[row].velocity))
            store(late.offset, add(load(late.offset), scale(gained, step / 2)))
    _mend(world, work, world.late)
    work.work = work.work - 1
    work.warm = step


@kernel
def _clear_share(world: World, work: Stepping, step: float) -> float:
    """Of the step just tried, until a pair that does not last would touch."""
    share = 1.0
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        if touch.lasting:
            continue
        # The gap is taken for a parabola, which it is against a plane.
        height = max(touch.gap, 0.0)
        slope = touch.opening * step
        last = look(world, world.watches[work.near[each]], world.late).gap - min(touch.gap, 0.0)
        if last < -touch.skin:
            bend = last - height - slope
            root = math.sqrt(max(slope * slope - 4 * bend * height, 0.0))
            share = min(share, 2 * height / (root - slope) if slope < 0 else (slope + root) / (-2 * bend))
    return share


@kernel
def _keep(world: World, poses: Ptr[Pose], time: float) -> None:
    for row in range(world.bodies):
        motion = world.motions[row]
        pose = poses[row]
        if motion.inverse_mass:
            motion.since = time
            store(motion.remainder, load(pose.offset))
            store(motion.velocity, load(pose.velocity))
            store(motion.spin, load(pose.spin))


@kernel
def _account(world: World, work: Stepping, step: float) -> None:
    """For how far things have moved in the step just taken."""
    travel = turn = 0.0
    for row in range(world.bodies):
        travel = max(travel, norm(subtract(load(world.late[row].offset), load(world.early[row].offset))))
    for index in range(world.watch_count):
        work.touches[index].room -= 2 * travel
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        touch.borne = touch.borne + step if touch.push > 0 else 0.0
        if touch.borne:
            turn = max(turn, norm(cross(load(touch.normal), load(touch.ending))))
            work.curvature = max(work.curvature, world.watches[work.near[each]].limit)
    work.turn += turn
    work.wedged = work.wedged or is_wedged(world, work)


@inline
def _fastest(world: World, step: float) -> float:
    """A bound on any relative speed in a step of free flight."""
    speed = 0.0
    for row in range(world.bodies):
        speed = max(speed, norm(load(world.early[row].velocity)) + pull_on(world.early[row]) * step)
    return 2 * speed


@kernel
def _safe(world: World, work: Stepping, step: float, speed: float) -> float:
    for each in range(work.near_count):
        stride = max(work.touches[work.near[each]].gap, _STRIDE * world.watches[work.near[each]].size)
        if speed * step > stride:
            step = stride / speed
    return step


@entry("the oracle's steps")
def step_through(world: World, work: Stepping, time: Double, stop: Double, longest: Double) -> bool:
    """False if it runs out of work. The contacts that are given a `push` are first shut."""
    place_now(world, time, longest)
    gather(world, work, 0.0)
    _mend(world, work, world.early)
    _keep(world, world.early, time)
    while work.work > 0:
        place_now(world, time, longest)
        speed = _fastest(world, longest)
        gather(world, work, _SURGE * speed * longest)
        if pass_on_impacts(world, work, time):
            _keep(world, world.late, time)
            continue
        if time == stop:
            return True
        choose_lasting(work)
        # What is left is cut evenly, since a sliver of a step would spoil the first guess of the next.
        steps = math.ceil((stop - time) / _safe(world, work, longest, speed) - 1e-3)
        end = stop if steps <= 1 else time + (stop - time) / steps
        while True:
            end = max(end, np.nextafter(time, math.inf))
            _try(world, work, time, end - time)
            sooner = time + (end - time) * _clear_share(world, work, end - time)
            if not time < sooner < end or work.work <= 0:
                break
            end = sooner
        _account(world, work, end - time)
        _keep(world, world.late, end)
        time = end
    return False


@entry("the oracle's squeezes")
def unrelieved(world: World, work: Stepping, time: Double, step: Double, near: Double) -> float:
    """The share of the fastest closing that no motion of the movable bodies has been found to relieve.

    Every gap below `near` times its size counts as shut.
    """
    place_now(world, time, step)
    gather(world, work, math.inf)
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        touch.lasting = touch.gap <= near * world.watches[work.near[each]].size
    _aim(world, work, time, step)
    before = _fastest_closing(world, work)
    solve(world, work, step, _SWEEPS_IN_A_SQUEEZE)
    return _fastest_closing(world, work) / before if before else 0.0


@kernel
def _fastest_closing(world: World, work: Stepping) -> float:
    closing = 0.0
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        if touch.lasting:
            closing = max(closing, -opening_at_end(world, world.watches[work.near[each]], touch))
    return closing
