"""The kernel of a whole step: commands, movement, rewards, new episodes and observations."""

import math

from verimove.arithmetic import DEGREES_PER_STEP, wrap
from verimove.compiled import entry, inline
from verimove.layouts import ANGLES, PlayerState
from verimove.lowlevel.pointers import call_address, copy, local, prefetch, shift
from verimove.lowlevel.structs import CACHE_LINE, Double, Ptr
from verimove.lowlevel.vectors import f32, f64, vec, with_z
from verimove.maps import length
from verimove.movement import LAST_START, MAX_FRAME_MSEC, NONE_REFUSED, MoveJob, WorkShare, shared_range
from verimove.tasks import places
from verimove.tasks.environments.actions import Action, write_step_commands
from verimove.tasks.environments.observations import observe
from verimove.tasks.environments.options import MAX_FRAMES
from verimove.tasks.environments.task import RUNNING_SPEED, Episode, Task

GROUP_SIZE = 32  # players who go through a step together, so that they stay in the L1 cache
_GOAL_RADIUS = f32(places.GOAL_RADIUS)
_ARRIVAL_REWARD = f32(1)
_START_DRAW, _GOAL_DRAW, _YAW_DRAW = range(3)  # an episode's random numbers
_MULTIPLIERS = 0x2545F4914F6CDD1D, 0x1E3779B97F4A7C15, 0x5851F42D4C957F2D
_LOW_32_BITS = 0xFFFFFFFF
_PREFETCH_BYTES = 3 * CACHE_LINE  # the part of a state that `write_step_commands` reads
_MAX_COUNTED_STEPS = (1 << 31) - 1
_LATE_CLOCK = LAST_START - MAX_FRAMES * MAX_FRAME_MSEC  # a clock with room for just the longest step
# A late clock goes back by whole periods of what a game does by the time, such as Urban Terror's limp.
_CLOCK_REWIND = 2000 * math.lcm(*range(1, 17))


@inline
def _prefetch_state(state: Ptr[PlayerState]) -> None:
    """Start to load a state that the next group will read. An address past the last state is no fault."""
    for offset in range(0, _PREFETCH_BYTES, CACHE_LINE):
        prefetch(shift(state, offset))


@inline
def _mix(x: int, which: int) -> int:
    return (x ^ x >> 32 & _LOW_32_BITS) * _MULTIPLIERS[which]


@inline
def _draw(episode: Episode, purpose: int, count: int) -> int:
    """A random number below `count`: a hash of the seed and the episode, which no other player affects."""
    x = _mix(_mix(episode.seed, 0), 1) ^ (episode.number << 2 | purpose)
    x = _mix(_mix(_mix(x, 2), 0), 1)
    return (x >> 32 & _LOW_32_BITS) * count >> 32


@inline
def _begin_episode(task: Task, ps: PlayerState, episode: Episode) -> None:
    episode.number += 1
    episode.steps = 0
    episode.over = False
    episode.reset_requested = False
    start = _draw(episode, _START_DRAW, task.start_count)
    copy(ps, task.starts[start])
    if task.goal_count:
        episode.goal = task.goals[start * task.goal_stride + _draw(episode, _GOAL_DRAW, task.goal_count)]
    if task.random_yaw:
        yaw = f32(wrap(_draw(episode, _YAW_DRAW, ANGLES), 16)) * DEGREES_PER_STEP
        ps.viewangles = vec(f32(0), yaw, f32(0))


@inline
def _reward(
    task: Task, ps: PlayerState, episode: Episode, speed: float, distance: float
) -> tuple[float, bool]:
    """The step's reward, and whether it terminates the episode."""
    fell = not ps.origin.z >= task.min_height
    if not task.goal_count:
        return speed / RUNNING_SPEED, fell
    arrived = distance <= _GOAL_RADIUS
    bonus = _ARRIVAL_REWARD if arrived else f32(0)
    return (episode.distance - distance) / RUNNING_SPEED + bonus, arrived or fell


@entry("the environments")
def step_all(
    job: MoveJob,
    task: Task,
    moves: bool,
    actions: Ptr[Action],
    observations: Ptr[float],
    rewards: Ptr[Double],
    terminated: Ptr[bool],
    truncated: Ptr[bool],
    speeds: Ptr[float],
    distances: Ptr[float],
    arrived: Ptr[bool],
) -> int:
    """Step this thread's share of the players. Return NONE_REFUSED, or one that the model cannot play.

    Unless it `moves` them, it only begins the episodes for which a reset was requested, and observes.
    """
    groups = (task.players - 1) // GROUP_SIZE + 1
    share = local(WorkShare)
    for group in shared_range(share, task.tickets, task.threads, job.thread, groups, 2 * GROUP_SIZE):
        begin = group * GROUP_SIZE
        end = min(begin + GROUP_SIZE, task.players)
        if moves:
            for player in range(begin, end):
                commands = task.commands + player * task.frames
                write_step_commands(task, task.states[player], actions[player], commands)
            job.tickets[0] = 0
            refused = call_address(task.move_all, job, begin, end)
            if refused != NONE_REFUSED:
                return refused
        for player in range(begin, end):
            ps = task.states[player]
            episode = task.episodes[player]
            _prefetch_state(task.states + (player + GROUP_SIZE))
            resets = episode.reset_requested or (moves and episode.over and task.autoreset)
            if resets:
                _begin_episode(task, ps, episode)
            if ps.commandTime > _LATE_CLOCK:
                ps.commandTime -= _CLOCK_REWIND
            speed = length(with_z(ps.velocity, f32(0)))
            distance = length(episode.goal - ps.origin)
            reward = f32(0)
            ended = False
            timed_out = False
            if moves and not resets:
                episode.steps = min(episode.steps + 1, _MAX_COUNTED_STEPS)
                reward, ended = _reward(task, ps, episode, speed, distance)
                timed_out = episode.steps >= task.max_steps
                episode.over = ended or timed_out
            episode.distance = distance
            rewards[player] = f64(reward)
            terminated[player] = ended
            truncated[player] = timed_out
            speeds[player] = speed
            distances[player] = distance
            arrived[player] = distance <= _GOAL_RADIUS
            observe(task, job.tracer, ps, episode, observations + player * task.observation_width)
    return NONE_REFUSED
