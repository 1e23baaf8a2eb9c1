"""The kernel of a step of movement alone: commands, movement, rewards, new episodes and observations."""

import math

from verimove.compiled import entry, inline
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import call_address, local, prefetch, shift
from verimove.lowlevel.structs import CACHE_LINE, Double, Ptr
from verimove.lowlevel.vectors import f32, f64
from verimove.maps import length
from verimove.movement import LAST_START, MAX_FRAME_MSEC, NONE_REFUSED, MoveJob, WorkShare, shared_range
from verimove.tasks.environments.actions import Action, write_step_commands
from verimove.tasks.environments.episodes import (
    begin_episode,
    count_step,
    goal_reward,
    has_arrived,
    has_fallen,
    horizontal_speed,
    needs_reset,
)
from verimove.tasks.environments.observations import observe
from verimove.tasks.environments.options import MAX_FRAMES
from verimove.tasks.environments.task import RUNNING_SPEED, Task
from verimove.tasks.inventory import no_change_of_weapon

GROUP_SIZE = 32  # players who go through a step together, so that they stay in the L1 cache
_PREFETCH_BYTES = 3 * CACHE_LINE  # the part of a state that `write_step_commands` reads
_LATE_CLOCK = LAST_START - MAX_FRAMES * MAX_FRAME_MSEC  # a clock with room for just the longest step
# A late clock goes back by whole periods of what a game does by the time, such as Urban Terror's limp.
_CLOCK_REWIND = 2000 * math.lcm(*range(1, 17))


@inline
def _prefetch_state(state: Ptr[PlayerState]) -> None:
    """Start to load a state that the next group will read. An address past the last state is no fault."""
    for offset in range(0, _PREFETCH_BYTES, CACHE_LINE):
        prefetch(shift(state, offset))


@entry("the environments")
def step_all(
    job: MoveJob,
    move_all: int,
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
    `move_all` is the address of the model's kernel, so that one compiled step serves every model.
    """
    groups = (task.players - 1) // GROUP_SIZE + 1
    share = local(WorkShare)
    for group in shared_range(share, task.tickets, task.threads, job.thread, groups, 2 * GROUP_SIZE):
        begin = group * GROUP_SIZE
        end = min(begin + GROUP_SIZE, task.players)
        if moves:
            for player in range(begin, end):
                commands = task.commands + player * task.frames
                ps = task.states[player]
                weapon = no_change_of_weapon(ps, task.urban_terror)
                write_step_commands(task, ps, actions[player], ps.commandTime, 0, weapon, commands)
            job.tickets[0] = 0
            refused = call_address(move_all, job, begin, end)
            if refused != NONE_REFUSED:
                return refused
        for player in range(begin, end):
            ps = task.states[player]
            episode = task.episodes[player]
            _prefetch_state(task.states + (player + GROUP_SIZE))
            resets = needs_reset(task, episode, moves)
            if resets:
                begin_episode(task, ps, episode)
            if ps.commandTime > _LATE_CLOCK:
                ps.commandTime -= _CLOCK_REWIND
            speed = horizontal_speed(ps)
            distance = length(episode.goal - ps.origin)
            reward = f32(0)
            ended = False
            timed_out = False
            if moves and not resets:
                reward = goal_reward(episode, distance) if task.goal_count else speed / RUNNING_SPEED
                ended = has_fallen(task, ps) or (task.goal_count > 0 and has_arrived(distance))
                timed_out = count_step(task, episode, ended)
            episode.distance = distance
            rewards[player] = f64(reward)
            terminated[player] = ended
            truncated[player] = timed_out
            speeds[player] = speed
            distances[player] = distance
            arrived[player] = has_arrived(distance)
            observe(task, job.tracer, ps, episode, observations + player * task.observation_width)
    return NONE_REFUSED
