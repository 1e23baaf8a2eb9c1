"""One player, as a `gymnasium.Env`. `gymnasium.make` adds the time limit."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.tasks.environments.actions import checked_actions
from verimove.tasks.environments.base import METADATA, SEED_BITS, EnvBase
from verimove.tasks.environments.options import read_options
from verimove.tasks.environments.player_batch import PlayerBatch, StepResult
from verimove.threads import serialised


class _SingleEnv(EnvBase, gymnasium.Env[Array, ArrayLike]):
    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        batch = PlayerBatch(read_options(options), self._has_goal, 1)
        self.observation_space, self.action_space = self._set_up(batch, render_mode)

    @serialised
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Begin an episode, and return its first observation and `info`.

        A `seed` decides this episode and all later ones. Any `options` raise `BadInput`.
        """
        if options:
            raise BadInput(f"reset takes no options, not {list(options)}: use set_state after it")
        super().reset(seed=seed)
        if seed is None:
            self._seed_from_new_generator()
        else:
            self._seeded_by = self.np_random
            self._batch.seed(0, seed & SEED_BITS)
        result = self._batch.begin(True)
        return self._user_observations(result)[0], self._info(result)

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play one `action` of six numbers. Return the observation, reward, terminated, truncated and `info`.

        Raises `BadInput` for a wrong shape or a number that is not finite, and `ResetNeeded` before `reset`.
        """
        self._require_reset("step")
        with self._lock:  # `serialised` would add a call to a step of a few microseconds
            result = self._step(checked_actions(action)[None])
        reward = result.rewards.item()
        terminated = result.terminated.item()
        return result.observations[0], reward, terminated, False, self._info(result)

    def _info(self, result: StepResult) -> dict[str, Any]:
        return {name: values.item() for name, values in self._info_arrays(result).items()}

    def render(self) -> Any:
        """Return the player's view as RGB bytes (240, 320, 3), or None if there is no `render_mode`."""
        return super().render()[0] if self.render_mode else None

    @property
    def commands(self) -> Array:
        """A copy of the commands (frames,) that the last step played."""
        return super().commands.reshape(-1)

    def get_state(self) -> Array:
        """A copy of all that the future depends on, as an array of STATE with the shape ()."""
        return super().get_state().reshape(())

    def set_state(self, state: Array) -> Array:
        """Go on from a `state` that `get_state` gave, and return its observation.

        Raises `TypeError` for another dtype, and `BadInput` for a wrong shape or a number that is not finite.
        """
        return np.asarray(super().set_state(state)[0])


class GoalEnv(_SingleEnv):
    """`verimove/Goal-v0`: one player, who is rewarded for the distance that it gains on a goal.

    `render_mode` is None or "rgb_array". `options` are the keywords that docs/environments.md lists. An
    unknown one raises `TypeError`, and a bad value `BadInput`.
    """

    _has_goal = True


class SpeedEnv(_SingleEnv):
    """`verimove/Speed-v0`: one player, who is rewarded for horizontal speed.

    `render_mode` and `options` are as for `GoalEnv`, but there is no `goal`.
    """

    _has_goal = False
