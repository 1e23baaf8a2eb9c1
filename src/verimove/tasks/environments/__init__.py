"""Gymnasium environments: reach a goal, and gain speed. See docs/environments.md."""

from typing import TYPE_CHECKING

from verimove.errors import extra
from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks.environments.actions import ACTION_WIDTH
    from verimove.tasks.environments.base import Moment
    from verimove.tasks.environments.envs import GoalEnv, GoalVectorEnv, SpeedEnv, SpeedVectorEnv
    from verimove.tasks.environments.player_batch import STATE
else:
    extra("gymnasium", "an environment")
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["STATE", "GoalEnv", "GoalVectorEnv", "Moment", "SpeedEnv", "SpeedVectorEnv"]
