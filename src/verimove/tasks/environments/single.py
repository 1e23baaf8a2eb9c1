"""One player, as a `gymnasium.Env`. `gymnasium.make` adds the time limit."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.tasks.environments.acting import checked_actions
from verimove.tasks.environments.base import METADATA, SEED_BITS, Base
from verimove.tasks.environments.crowd import Crowd, Outcome
from verimove.tasks.environments.options import read
from verimove.threads import serialised


class _Single(Base, gymnasium.Env[Array, ArrayLike]):
    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        crowd = Crowd(read(options), self.has_goal, 1)
        self.observation_space, self.action_space = self._open(crowd, render_mode)

    @serialised
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if options:
            raise ValueError(f"reset takes no options, not {list(options)}: use set_state after it")
        super().reset(seed=seed)
        if seed is None:
            self._follow_generator()
        else:
            self._seeded_by = self.np_random
            self._crowd.seed(0, seed & SEED_BITS)
        outcome = self._crowd.begin(True)
        return self._arrive(outcome)[0], self._info(outcome)

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._need_reset("step")
        with self._lock:  # `serialised` would add a call to a step of a few microseconds
            outcome = self._step(checked_actions(action)[None])
        reward = outcome.rewards.item()
        terminated = outcome.terminated.item()
        return outcome.observations[0], reward, terminated, False, self._info(outcome)

    def _info(self, outcome: Outcome) -> dict[str, Any]:
        return {name: values.item() for name, values in self._facts(outcome).items()}

    def render(self) -> Any:
        return self._pictures()[0] if self.render_mode else None

    @property
    def commands(self) -> Array:
        """Those of the last step, (frames,)."""
        return self._commands().reshape(-1)

    def get_state(self) -> Array:
        """A copy of all that the future depends on, as an array of STATE with the shape ()."""
        return self._get_state().reshape(())

    def set_state(self, state: Array) -> Array:
        """Go on from that state, and return its observation."""
        return np.asarray(self._set_state(state)[0])


class GoalEnv(_Single):
    has_goal = True


class SpeedEnv(_Single):
    has_goal = False
