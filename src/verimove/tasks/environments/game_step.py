"""The kernel of a step in whole games: commands, thinks and frames, rewards, new episodes and observations.

Each player has a game of its own. An episode begins by rewinding that game and giving its client a start.
"""

import enum
from typing import Annotated

from verimove.compiled import apart, entry, inline
from verimove.game import (
    LAST_TIME,
    DiffLine,
    SoloData,
    copy_solids,
    has_entered_python,
    load_diff,
    mark_stack,
    play_step,
    rewind,
    set_solo_player,
    solo_player,
)
from verimove.layouts import MASK_PLAYERSOLID, PlayerState
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Double, Elsewhere, Inline, Ptr, Struct
from verimove.lowlevel.vectors import f32, f64
from verimove.maps import length
from verimove.maps.collision import Tracer
from verimove.movement import WorkShare, shared_range
from verimove.movement.quake3 import codes
from verimove.tasks import inventory
from verimove.tasks.environments.actions import (
    WEAPONS,
    GameAction,
    chosen_weapon,
    game_buttons,
    write_step_commands,
)
from verimove.tasks.environments.episodes import (
    begin_episode,
    count_step,
    goal_reward,
    has_arrived,
    has_fallen,
    horizontal_speed,
    needs_reset,
    progress,
)
from verimove.tasks.environments.observations import GOAL_END, observe
from verimove.tasks.environments.task import Episode, Task
from verimove.tasks.timers import (
    CANCELLED,
    CHECKPOINT,
    FINISHED,
    STARTED,
    TimerData,
    nearest_point,
    reported_msec,
    timer_events,
    timer_memo,
)


class Outcome(enum.IntEnum):
    """The values of `info["outcome"]` in a whole game. Any but PLAYING terminates the episode.

    It is SUCCEEDED at the finish or the goal; DIED also below the map; CANCELLED if the module stopped the
    timer with no result; and GAME_ENDED at an intermission, or if the module failed or dropped the client.
    """

    PLAYING = 0
    SUCCEEDED = 1
    DIED = 2
    CANCELLED = 3
    GAME_ENDED = 4


PLAYING, SUCCEEDED, DIED, RUN_CANCELLED, GAME_ENDED = map(int, Outcome)
# What Python must do for a game once the kernel has returned.
RESET_HOST = 1
REPORT_FAILURE = 2

_OUTCOME_REWARD = 10.0  # won at the finish, and lost at any other end of a timed episode
_SECONDS_PER_MSEC = 0.001
# The amounts that are observed as 1.
_FULL_HEALTH = f32(200)
_FULL_ROUNDS = f32(200)
_FULL_WEAPON_MSEC = f32(1500)
_FULL_TIMER_MSEC = f32(120_000)
_FULL_CHECKPOINTS = f32(16)


class Run(Struct):
    """What a player's episode has in a whole game, beside its `Episode`."""

    time: int  # of its last command
    start_time: int  # when the timer started
    timer_msec: int
    checkpoints: int  # since the timer started
    wanted_weapon: int  # which it is changing to, or 0
    outcome: int
    is_running: bool


class GameTask(Struct):
    """What the kernel needs beside the `Task`."""

    games: Ptr[SoloData]
    runs: Ptr[Run]
    chores: Ptr[int]  # out, for each game: RESET_HOST and REPORT_FAILURE
    no_diff: Ptr[DiffLine]  # which has no room
    timer: Annotated[TimerData, Elsewhere()]
    first_run: Run  # with which each episode begins
    shaping: float
    is_timed: bool
    urban_terror: bool


class _GamePart(Struct):
    """The numbers of an observation that follow the goal's. Each is from 0 to 1."""

    is_running: float
    timer: float
    checkpoints: float
    health: float
    rounds: float
    weapon_time: float  # until it can fire again
    held: Annotated[Ptr[float], Inline(WEAPONS)]
    owned: Annotated[Ptr[float], Inline(WEAPONS)]


GAME_WIDTH: int = _GamePart.dtype.itemsize // 4


@entry("the environments on whole games")
def step_games(
    tracer: Tracer,
    thread: int,
    task: Task,
    rules: GameTask,
    moves: bool,
    actions: Ptr[GameAction],
    observations: Ptr[float],
    rewards: Ptr[Double],
    terminated: Ptr[bool],
    truncated: Ptr[bool],
    speeds: Ptr[float],
    distances: Ptr[float],
    arrived: Ptr[bool],
) -> bool:
    """Step this thread's share of the players, and return whether that left any chores.

    Unless it `moves` them, it only begins the episodes for which a reset was requested, and observes.
    """
    has_chores = False
    for player in shared_range(
        local(WorkShare), task.tickets, task.threads, thread, task.players, task.frames
    ):
        ps = task.states[player]
        episode = task.episodes[player]
        run = rules.runs[player]
        rewards[player] = 0.0
        terminated[player] = False
        truncated[player] = False
        if needs_reset(task, episode, moves):
            _reset(task, rules, player)
        elif moves:
            if run.outcome == PLAYING:
                timer_before = run.timer_msec
                target_is_finish = run.is_running
                _play(task, rules, player, actions[player])
                rewards[player] = _judge(task, rules, ps, episode, run, timer_before, target_is_finish)
            terminated[player] = run.outcome != PLAYING
            is_late = run.time > LAST_TIME - task.frames * task.msec
            truncated[player] = count_step(task, episode, terminated[player] or is_late) or is_late
        if rules.is_timed:
            _aim_at_line(rules.timer, run.is_running, ps, episode)
        episode.distance = length(episode.goal - ps.origin)
        speeds[player] = horizontal_speed(ps)
        distances[player] = episode.distance
        arrived[player] = run.outcome == SUCCEEDED
        row = observations + player * task.observation_width
        if task.ray_count:
            copy_solids(rules.games[player].server, tracer, MASK_PLAYERSOLID)
        observe(task, tracer, ps, episode, row)
        _observe_game(rules, rules.games[player], ps, run, view(_GamePart, row + GOAL_END))
        has_chores |= rules.chores[player] != 0
    return has_chores


@apart
def _reset(task: Task, rules: GameTask, player: int) -> None:
    game = rules.games[player]
    mark_stack(game)
    rewind(game, rules.no_diff, 0)
    if has_entered_python(game):
        rules.chores[player] |= RESET_HOST
    begin_episode(task, task.states[player], task.episodes[player])
    set_solo_player(game, task.states[player])
    copy(rules.runs[player], rules.first_run)


@inline
def _play(task: Task, rules: GameTask, player: int, action: GameAction) -> None:
    """Play all of a step's commands, even after the outcome is known, so that a replay is simple."""
    game = rules.games[player]
    run = rules.runs[player]
    ps = task.states[player]
    commands = task.commands + player * task.frames
    weapon = _weapon_to_send(ps, run, chosen_weapon(action), rules.urban_terror)
    write_step_commands(task, ps, action.movement, run.time, game_buttons(action), weapon, commands)
    live = solo_player(game)
    for frame in range(task.frames):
        memo = timer_memo(rules.timer, game.server, live) if rules.is_timed else 0
        run.time = commands[frame].server_time
        if not play_step(game, commands[frame]):
            run.outcome = GAME_ENDED
            rules.chores[player] |= REPORT_FAILURE
            return
        if rules.is_timed and run.outcome == PLAYING:
            _follow_timer(rules.timer, game, live, memo, run)
        if run.outcome in (PLAYING, RUN_CANCELLED) and _is_out_of_play(game, live):
            run.outcome = GAME_ENDED if live.pm_type >= codes.PM_INTERMISSION else DIED
    copy(ps, live)


@inline
def _weapon_to_send(ps: PlayerState, run: Run, chosen: int, urban_terror: bool) -> int:
    """As a real client does, it chooses only what it owns, and asks for that until the change is made."""
    if chosen and inventory.owns(ps, chosen, urban_terror):
        run.wanted_weapon = chosen
    wanted = run.wanted_weapon
    if (
        wanted
        and wanted != inventory.held_weapon(ps, urban_terror)
        and inventory.owns(ps, wanted, urban_terror)
    ):
        return inventory.weapon_in_command(ps, wanted, urban_terror)
    run.wanted_weapon = 0
    return inventory.no_change_of_weapon(ps, urban_terror)


@inline
def _is_out_of_play(game: SoloData, ps: PlayerState) -> bool:
    """The health shows a death a frame before `pm_type` does."""
    is_dead = game.server.health_offset != 0 and ps.stats[game.server.health_stat] <= 0
    return is_dead or (ps.pm_type > codes.PM_NOCLIP and ps.pm_type != codes.PM_FREEZE)


@inline
def _follow_timer(timer: TimerData, game: SoloData, ps: PlayerState, memo: int, run: Run) -> None:
    """While the timer runs, its reading is counted here. The final one is the module's."""
    events = timer_events(timer, game.server, ps, memo)
    if events & STARTED:
        run.is_running = True
        run.start_time = run.time
        run.checkpoints = 0
    if not run.is_running:
        return
    run.timer_msec = run.time - run.start_time
    if events & CHECKPOINT:
        run.checkpoints += 1
    if events & FINISHED:
        run.timer_msec = reported_msec(timer, game.server, ps, memo)
        run.outcome = SUCCEEDED
    elif events & CANCELLED:
        run.outcome = RUN_CANCELLED


@inline
def _aim_at_line(timer: TimerData, finish: bool, ps: PlayerState, episode: Episode) -> None:
    """Make the goal the nearest point of the course's start or finish."""
    if finish:
        episode.goal = nearest_point(timer.finishes, timer.finish_count, ps.origin)
    else:
        episode.goal = nearest_point(timer.starts, timer.own_start_count, ps.origin)


@inline
def _judge(
    task: Task,
    rules: GameTask,
    ps: PlayerState,
    episode: Episode,
    run: Run,
    timer_before: int,
    was_running: bool,
) -> Double:
    """Settle the outcome of a step that was just played, and return its reward."""
    if run.outcome == PLAYING and has_fallen(task, ps):
        run.outcome = DIED
    if not rules.is_timed:
        distance = length(episode.goal - ps.origin)
        if run.outcome != PLAYING:
            return f64(progress(episode, distance))
        run.outcome = SUCCEEDED if has_arrived(distance) else PLAYING
        return f64(goal_reward(episode, distance))
    _aim_at_line(rules.timer, was_running, ps, episode)
    reward = f64(rules.shaping * progress(episode, length(episode.goal - ps.origin)))
    reward -= (run.timer_msec - timer_before) * _SECONDS_PER_MSEC
    if run.outcome == PLAYING:
        return reward
    return reward + (_OUTCOME_REWARD if run.outcome == SUCCEEDED else -_OUTCOME_REWARD)


@inline
def _share(amount: int, full: float) -> float:
    return min(max(f32(amount) * (f32(1) / full), f32(0)), f32(1))


@inline
def _observe_game(rules: GameTask, game: SoloData, ps: PlayerState, run: Run, part: _GamePart) -> None:
    part.is_running = f32(run.is_running)
    part.timer = _share(run.timer_msec, _FULL_TIMER_MSEC)
    part.checkpoints = _share(run.checkpoints, _FULL_CHECKPOINTS)
    part.health = _share(ps.stats[game.server.health_stat], _FULL_HEALTH)
    rounds = inventory.rounds(ps, rules.urban_terror)
    part.rounds = f32(1) if rounds < 0 else _share(rounds, _FULL_ROUNDS)
    part.weapon_time = _share(ps.weaponTime, _FULL_WEAPON_MSEC)
    held = inventory.held_weapon(ps, rules.urban_terror)
    for index in range(WEAPONS):
        part.held[index] = f32(held == index + 1)
        part.owned[index] = f32(inventory.owns(ps, index + 1, rules.urban_terror))


@entry("saving an environment's game")
def save_diff(game: SoloData, diff: Ptr[DiffLine], room: int) -> int:
    """Write how a game differs from its start, and return the count of lines. `room` must hold them all."""
    fault = game.server.host.machine.fault
    mark_stack(game)
    count = rewind(game, diff, room)
    load_diff(game, diff, count)
    game.server.host.machine.fault = fault
    return count


@entry("restoring an environment's game")
def restore_diff(game: SoloData, diff: Ptr[DiffLine], count: int, state: PlayerState) -> None:
    """Go to what `save_diff` wrote, and give the client a state."""
    mark_stack(game)
    rewind(game, diff, 0)
    load_diff(game, diff, count)
    set_solo_player(game, state)
