"""Kernels that every task's step shares: how an episode begins, counts its steps, and reaches a goal."""

from verimove.arithmetic import DEGREES_PER_STEP, wrap
from verimove.compiled import inline
from verimove.layouts import ANGLES, PlayerState
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.vectors import f32, vec, with_z
from verimove.maps import length
from verimove.tasks import places
from verimove.tasks.environments.task import RUNNING_SPEED, Episode, Task

_GOAL_RADIUS = f32(places.GOAL_RADIUS)
_ARRIVAL_REWARD = f32(1)
_START_DRAW, _GOAL_DRAW, _YAW_DRAW = range(3)  # an episode's random numbers
_MULTIPLIERS = 0x2545F4914F6CDD1D, 0x1E3779B97F4A7C15, 0x5851F42D4C957F2D
_LOW_32_BITS = 0xFFFFFFFF
_MAX_COUNTED_STEPS = (1 << 31) - 1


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
def begin_episode(task: Task, ps: PlayerState, episode: Episode) -> None:
    """Draw the next episode's start, which goes to `ps`, and its goal."""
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
def needs_reset(task: Task, episode: Episode, moves: bool) -> bool:
    """Whether this call of a step's kernel begins a new episode, in place of a step of the old one."""
    return episode.reset_requested or (moves and episode.over and task.autoreset)


@inline
def count_step(task: Task, episode: Episode, terminated: bool) -> bool:
    """Note that a step was played, and return whether it truncates the episode."""
    episode.steps = min(episode.steps + 1, _MAX_COUNTED_STEPS)
    truncated = episode.steps >= task.max_steps
    episode.over = terminated or truncated
    return truncated


@inline
def horizontal_speed(ps: PlayerState) -> float:
    """In map units a second."""
    return length(with_z(ps.velocity, f32(0)))


@inline
def has_fallen(task: Task, ps: PlayerState) -> bool:
    """Whether the player is below the map."""
    return not ps.origin.z >= task.min_height


@inline
def has_arrived(distance: float) -> bool:
    """Whether a player at this distance from a goal has reached it."""
    return distance <= _GOAL_RADIUS


@inline
def progress(episode: Episode, distance: float) -> float:
    """The distance gained on the goal since it was last observed, in seconds of running."""
    return (episode.distance - distance) / RUNNING_SPEED


@inline
def goal_reward(episode: Episode, distance: float) -> float:
    """The reward of a step that ends at this distance from the goal."""
    return progress(episode, distance) + (_ARRIVAL_REWARD if has_arrived(distance) else f32(0))
