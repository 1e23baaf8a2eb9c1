"""Gymnasium environments: reach a goal, and gain speed. See docs/environments.md."""

from pathlib import Path

try:
    import gymnasium  # noqa: F401
except ImportError:
    _clone = Path(__file__).parents[4]
    _command = (
        f'pip install -e "{_clone}[gym]"'
        if (_clone / "pyproject.toml").exists()
        else 'pip install ".[gym]", in the folder that verimove came from'
    )
    raise ModuleNotFoundError(f"the environments need the extra verimove[gym]: {_command}") from None

from verimove.tasks.environments.crowd import STATE
from verimove.tasks.environments.custom import Moment
from verimove.tasks.environments.single import GoalEnv, SpeedEnv
from verimove.tasks.environments.vector import GoalVectorEnv, SpeedVectorEnv

__all__ = ["STATE", "GoalEnv", "GoalVectorEnv", "Moment", "SpeedEnv", "SpeedVectorEnv"]
