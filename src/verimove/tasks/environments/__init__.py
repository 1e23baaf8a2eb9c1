"""Gymnasium environments: reach a goal, and gain speed. See docs/environments.md."""

# ruff: noqa: E402
from verimove.errors import extra

extra("gymnasium", "an environment")

from verimove.tasks.environments.crowd import STATE
from verimove.tasks.environments.custom import Moment
from verimove.tasks.environments.single import GoalEnv, SpeedEnv
from verimove.tasks.environments.vector import GoalVectorEnv, SpeedVectorEnv

__all__ = ["STATE", "GoalEnv", "GoalVectorEnv", "Moment", "SpeedEnv", "SpeedVectorEnv"]
