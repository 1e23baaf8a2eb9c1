"""Timing the environments beside `Model.run` and `run_all`, on one core, in CPU time."""

import dataclasses
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.bench.movement import CROWD, cpu_seconds
from verimove.game import Game, run_all
from verimove.maps import World
from verimove.movement import Model
from verimove.tasks.environments import ACTION_WIDTH, GameEnv, GameVectorEnv, GoalEnv, GoalVectorEnv

ENVIRONMENT_CASES = (1, 0), (4, 0), (1, 16), (4, 16)  # frames a step, and rays
# Games, frames a step, rays, and the side of any depth image. The first has the default settings.
GAME_CASES = (64, 8, 0, 0), (8, 8, 0, 0), (256, 8, 0, 0), (64, 4, 0, 0), (64, 8, 16, 0), (16, 8, 0, 64)
_FRAMES = 96
_GAME_FRAMES = 480
_HELD_FRAMES = 48  # for which a player keeps one action
_FORWARD = 0
_TURNS = slice(3, 5)  # yaw and pitch
_SINGLE_ROUNDS = 20


def _step_through(env: Any, actions: Any) -> None:
    for each in actions:
        env.step(each)


def _random_actions(env: Any, total_frames: int, frames: int) -> Array:
    choices = np.random.default_rng(0).uniform(-1, 1, (total_frames // _HELD_FRAMES, *env.action_space.shape))
    choices[..., _FORWARD] = 1
    choices[..., _TURNS] *= (0.5, 0.05)
    return choices.astype(np.float32).repeat(_HELD_FRAMES // frames, 0)


def time_environment(world: World, model: Model, frames: int, rays: int, repeats: int) -> dict[str, float]:
    """Time random actions, and `run` on the very commands that those steps made."""
    options: dict[str, Any] = {"world": world, "model": model, "frames": frames, "rays": rays}
    crowd = GoalVectorEnv(CROWD, threads=1, **options)
    single = GoalEnv(**options)
    lead, actions = np.split(_random_actions(crowd, 2 * _FRAMES, frames), 2)
    crowd.reset(seed=0)
    _step_through(crowd, lead)  # so that they are spread out and at speed
    start = crowd.get_state()
    start["goal"][:, 2] += 1e5  # no episode ends, as none does in `run`
    start["over"] = False
    crowd.set_state(start)
    commands = np.hstack([(crowd.step(each), crowd.commands)[1] for each in actions])
    alone = actions[:, :_SINGLE_ROUNDS].swapaxes(0, 1).reshape(-1, ACTION_WIDTH)
    times = []
    for _ in range(repeats):
        crowd.set_state(start)
        single.set_state(start[0])
        stepped = cpu_seconds(_step_through, crowd, actions)
        whole = cpu_seconds(model.run, world, start["player"], commands, 1)
        one_by_one = cpu_seconds(_step_through, single, alone)
        times.append((stepped, whole, one_by_one))
    stepped, whole, one_by_one = np.min(times, 0).tolist()
    return {
        "frames": frames,
        "rays": rays,
        "steps_per_second": CROWD * len(actions) / stepped,
        "run_frames_per_second": commands.size / whole,
        "share_of_run": whole / stepped,
        "single_steps_per_second": len(alone) / one_by_one,
    }


def time_game_environment(
    options: dict[str, Any], games: int, frames: int, rays: int, depth: int, repeats: int
) -> dict[str, float]:
    """Time random actions in games with these `options`, and one `run_all` of the commands that they made.

    A step in which a player is reset plays nothing, so `run_all` gets each player's first episode, and its
    speed is compared with that of the steps that were played.
    """
    options = options | {"frames": frames, "rays": rays, "depth": depth or None}
    crowd = GameVectorEnv(games, threads=1, **options)
    single = GameEnv(**options)
    actions = _random_actions(crowd, _GAME_FRAMES, frames)
    crowd.reset(seed=0)
    start = crowd.get_state()
    ends, commands = zip(*((crowd.step(each)[2], crowd.commands) for each in actions), strict=True)
    played_frames = frames * (np.size(ends) - np.sum(ends[:-1]))
    lengths = frames * np.where(np.any(ends, 0), np.argmax(ends, 0) + 1, len(actions))
    episodes = [row[None, :length] for row, length in zip(np.hstack(commands), lengths, strict=True)]
    peers = [_game_from(crowd, state) for state in start["player"]]
    snapshots = [game.snapshot() for game in peers]
    times = []
    for _ in range(repeats + 1):  # the first maps the games' pages
        crowd.set_state(start)
        single.set_state(start[0])
        for game, snapshot in zip(peers, snapshots, strict=True):
            game.restore(snapshot)
        stepped = cpu_seconds(_step_through, crowd, actions)
        whole = cpu_seconds(run_all, peers, episodes, 1)
        one_by_one = cpu_seconds(_step_through, single, actions[: lengths[0] // frames, 0])
        times.append((stepped, whole, one_by_one))
    stepped, whole, one_by_one = np.min(times, 0).tolist()
    run_rate = float(lengths.sum() / whole)
    return {
        "games": games,
        "frames": frames,
        "rays": rays,
        "depth": depth,
        "steps_per_second": games * len(actions) / stepped,
        "run_frames_per_second": run_rate,
        "share_of_run": float(played_frames / stepped / run_rate),
        "single_steps_per_second": float(lengths[0] // frames / one_by_one),
    }


def _game_from(env: GameVectorEnv, state: Array) -> Game:
    """It keeps no history, as the environment's own games do not."""
    game = env.new_game()
    game.restore(dataclasses.replace(game.snapshot(), history=None))
    game.set_state(game.clients[0], state, shift=False)
    return game
