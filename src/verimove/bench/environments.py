"""Timing the environments beside `Model.run`, on one core, in CPU time."""

from typing import Any

import numpy as np

from verimove.bench.movement import CROWD, cpu_seconds
from verimove.maps import World
from verimove.movement import Model
from verimove.tasks.environments import ACTION_WIDTH, GoalEnv, GoalVectorEnv

ENVIRONMENT_CASES = (1, 0), (4, 0), (1, 16), (4, 16)  # frames a step, and rays
_FRAMES = 96
_HELD_FRAMES = 48  # for which a player keeps one action
_FORWARD = 0
_TURNS = slice(3, 5)  # yaw and pitch
_SINGLE_ROUNDS = 20


def _step_through(env: Any, actions: Any) -> None:
    for each in actions:
        env.step(each)


def time_environment(world: World, model: Model, frames: int, rays: int, repeats: int) -> dict[str, float]:
    """Time random actions, and `run` on the very commands that those steps made."""
    options: dict[str, Any] = {"world": world, "model": model, "frames": frames, "rays": rays}
    crowd = GoalVectorEnv(CROWD, threads=1, **options)
    single = GoalEnv(**options)
    choices = np.random.default_rng(0).uniform(-1, 1, (2 * _FRAMES // _HELD_FRAMES, CROWD, ACTION_WIDTH))
    choices[..., _FORWARD] = 1
    choices[..., _TURNS] *= (0.5, 0.05)
    lead, actions = np.split(choices.astype(np.float32).repeat(_HELD_FRAMES // frames, 0), 2)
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
