"""The entry point of a whole step: commands, movement, rewards, new episodes and observations."""

import math

from verimove.arithmetic import DEGREES_PER_STEP, wrap
from verimove.compiled import entry, inline
from verimove.layouts import ANGLES, PlayerState
from verimove.lowlevel.pointers import call_address, copy, local, prefetch, shift
from verimove.lowlevel.structs import CACHE_LINE, Double, Ptr
from verimove.lowlevel.vectors import f32, f64, vec, with_z
from verimove.maps import length
from verimove.movement import LAST_START, MAX_FRAME_MSEC, MoveJob, WorkShare, shared_range
from verimove.tasks.environments.acting import steer
from verimove.tasks.environments.records import GOAL_RADIUS, MAX_FRAMES, RUNNING_SPEED, Action, Episode, Task
from verimove.tasks.environments.sensing import observe

GROUP = 32  # players who go through a step together, so that they stay in the first cache
_ARRIVAL = f32(1)
_ODD = 0x2545F4914F6CDD1D, 0x1E3779B97F4A7C15, 0x5851F42D4C957F2D
_HALF = 0xFFFFFFFF
_STEERING_BYTES = 3 * CACHE_LINE
_MOST_STEPS = (1 << 31) - 1  # that an episode counts
_LATE = LAST_START - MAX_FRAMES * MAX_FRAME_MSEC  # a clock with room for just the longest step
# A late clock goes back by whole periods of what a game does by the time, such as Urban Terror's limp.
_SET_BACK = 2000 * math.lcm(*range(1, 17))


@inline
def _fetch(state: Ptr[PlayerState]) -> None:
    """Start to load what `steer` will read. A state past the last is no fault."""
    for offset in range(0, _STEERING_BYTES, CACHE_LINE):
        prefetch(shift(state, offset))


@inline
def _stir(x: int, odd: int) -> int:
    return (x ^ x >> 32 & _HALF) * odd


@inline
def _draw(episode: Episode, which: int, count: int) -> int:
    """A number below `count` that depends only on the seed and the episode, so not on other players."""
    x = _stir(_stir(episode.seed, _ODD[0]), _ODD[1]) ^ (episode.number << 2 | which)
    return (_stir(_stir(_stir(x, _ODD[2]), _ODD[0]), _ODD[1]) >> 32 & _HALF) * count >> 32


@inline
def _begin(task: Task, ps: PlayerState, episode: Episode) -> None:
    episode.number += 1
    episode.steps = 0
    episode.over = False
    episode.due = False
    start = _draw(episode, 0, task.start_count)
    copy(ps, task.starts[start])
    if task.goal_count:
        episode.goal = task.goals[start * task.goal_step + _draw(episode, 1, task.goal_count)]
    if task.any_yaw:
        ps.viewangles = vec(f32(0), f32(wrap(_draw(episode, 2, ANGLES), 16)) * DEGREES_PER_STEP, f32(0))


@inline
def _judge(
    task: Task, ps: PlayerState, episode: Episode, speed: float, distance: float
) -> tuple[float, bool]:
    """The step's reward, and whether it ends the episode."""
    fell = not ps.origin.z >= task.bottom
    if not task.goal_count:
        return speed / RUNNING_SPEED, fell
    arrived = distance <= GOAL_RADIUS
    return (episode.distance - distance) / RUNNING_SPEED + _ARRIVAL * f32(arrived), arrived or fell


@entry("the environments")
def advance(
    job: MoveJob,
    task: Task,
    stepping: bool,
    actions: Ptr[Action],
    observations: Ptr[float],
    rewards: Ptr[Double],
    terminated: Ptr[bool],
    truncated: Ptr[bool],
    speeds: Ptr[float],
    distances: Ptr[float],
    arrived: Ptr[bool],
) -> int:
    """Unless `stepping`, only begin the episodes that are due, and observe. The result is that of `move`."""
    for group in shared_range(
        local(WorkShare), task.tickets, task.threads, job.thread, (task.players - 1) // GROUP + 1, 2 * GROUP
    ):
        begin = group * GROUP
        end = min((group + 1) * GROUP, task.players)
        if stepping:
            for player in range(begin, end):
                steer(task, task.states[player], actions[player], task.commands + player * task.frames)
            job.tickets[0] = 0
            refused = call_address(task.move_all, job, begin, end)
            if refused >= 0:
                return refused
        for player in range(begin, end):
            ps = task.states[player]
            episode = task.episodes[player]
            _fetch(task.states + (player + GROUP))
            anew = episode.due or (stepping and episode.over and task.autoreset)
            if anew:
                _begin(task, ps, episode)
            if ps.commandTime > _LATE:
                ps.commandTime -= _SET_BACK
            speed = length(with_z(ps.velocity, f32(0)))
            distance = length(episode.goal - ps.origin)
            reward = f32(0)
            ended = False
            late = False
            if stepping and not anew:
                episode.steps = min(episode.steps + 1, _MOST_STEPS)
                reward, ended = _judge(task, ps, episode, speed, distance)
                late = episode.steps >= task.max_steps
                episode.over = ended or late
            rewards[player] = f64(reward)
            terminated[player] = ended
            truncated[player] = late
            speeds[player] = speed
            distances[player] = distance
            episode.distance = distance
            arrived[player] = distance <= GOAL_RADIUS
            observe(task, job.tracer, ps, episode, observations + player * task.width)
    return -1
