"""Tasks that are built on exact movement: finding routes, auditing maps, and training agents.

If Gymnasium is installed, importing this registers the environments under `verimove/`.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks import audit, environments, places, reach, timers
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["audit", "environments", "reach"]

_EPISODE_STEPS = {"Goal": 500, "Speed": 250, "Game": 1000}

try:
    import gymnasium
except ImportError:
    pass  # routes do without it, and importing `environments` says how to get it
else:
    for _name, _steps in _EPISODE_STEPS.items():
        gymnasium.register(
            f"verimove/{_name}-v0",
            entry_point=f"verimove.tasks.environments:{_name}Env",
            vector_entry_point=f"verimove.tasks.environments:{_name}VectorEnv",
            max_episode_steps=_steps,
        )
