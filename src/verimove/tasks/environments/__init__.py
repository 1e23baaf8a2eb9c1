"""Gymnasium environments: reach a goal, gain speed, and play a whole game. See docs/environments.md."""

from typing import TYPE_CHECKING

from verimove.errors import extra
from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks.environments.actions import ACTION_WIDTH, GAME_ACTION_WIDTH
    from verimove.tasks.environments.base import Moment
    from verimove.tasks.environments.batch import STATE
    from verimove.tasks.environments.game_batch import GAME_STATE
    from verimove.tasks.environments.game_envs import GameEnv, GameVectorEnv
    from verimove.tasks.environments.game_step import Outcome
    from verimove.tasks.environments.movement_envs import GoalEnv, GoalVectorEnv, SpeedEnv, SpeedVectorEnv
    from verimove.tasks.environments.stable_baselines import to_stable_baselines
else:
    extra("gymnasium", "an environment")
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = [
    "GAME_STATE",
    "STATE",
    "GameEnv",
    "GameVectorEnv",
    "GoalEnv",
    "GoalVectorEnv",
    "Moment",
    "Outcome",
    "SpeedEnv",
    "SpeedVectorEnv",
    "to_stable_baselines",
]
