"""Gymnasium's two interfaces, for any task: one player as an `Env`, and many as a `VectorEnv`.

A vector counts its own steps. A single environment gets its time limit from `gymnasium.make`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Env, error
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.tasks.environments.actions import checked_actions
from verimove.tasks.environments.base import METADATA, SEED_BITS, EnvBase, row_of
from verimove.tasks.environments.batch import NO_LIMIT, BatchSize, StepResult
from verimove.threads import serialised

MAX_PLAYERS = 1 << 20
Seeds = int | Sequence[int | None] | None
Info = dict[str, Any]


class SingleEnv(EnvBase, Env[Any, ArrayLike]):
    """One player."""

    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.observation_space, self.action_space = self._set_up(BatchSize(), render_mode, options)

    @serialised
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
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
        return row_of(self._observe_reset(result), 0), self._info(result)

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, Info]:
        """Play one `action`. Return the observation, reward, terminated, truncated and `info`.

        Raises `BadInput` for a wrong shape or a number that is not finite, and `ResetNeeded` before `reset`.
        """
        self._require_reset("step")
        with self._lock:  # `serialised` would add a call to a step of a few microseconds
            result = self._step(checked_actions(action, self._batch.action_width)[None])
            observation = (
                row_of(self._with_depth(result.observations), 0)
                if self._batch.camera
                else result.observations[0]
            )
            return (
                observation,
                result.rewards.item(),
                result.terminated.item(),
                result.truncated.item(),
                self._info(result),
            )

    def _info(self, result: StepResult) -> Info:
        return {name: values.item() for name, values in self._batch.info(result).items()}

    def render(self) -> Any:
        """Return the player's view as RGB bytes (240, 320, 3), or None if there is no `render_mode`."""
        return super().render()[0] if self.render_mode else None

    @property
    def commands(self) -> Array:
        """A copy of the commands (frames,) that the last step played."""
        return super().commands.reshape(-1)

    def get_state(self) -> Array:
        """A copy of all that the future depends on, as an array of STATE or GAME_STATE with the shape ()."""
        return super().get_state().reshape(())

    def set_state(self, state: Array) -> Any:
        """Go on from a `state` that `get_state` gave, and return its observation.

        Raises `TypeError` for another dtype, and `BadInput` for a wrong shape or a number that is not finite.
        """
        return row_of(super().set_state(state), 0)


class BatchedEnv(EnvBase, VectorEnv[Any, ArrayLike, Array]):
    """Many independent players."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = integer(num_envs, "num_envs", 1, MAX_PLAYERS)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        limit = NO_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        limit = integer(limit, "max_episode_steps", 1, NO_LIMIT)
        resets_in_kernel = self.autoreset_mode is AutoresetMode.NEXT_STEP
        size = BatchSize(self.num_envs, threads, limit, resets_in_kernel)
        self.single_observation_space, self.single_action_space = self._set_up(size, render_mode, options)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self._everyone = np.ones(self.num_envs, bool)

    @serialised
    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Begin new episodes, and return the observations and `info`.

        As in Gymnasium's own vectors, player i has the seed `seed + i`, or the ith of a list. The one key of
        `options` is `reset_mask`, a bool for each player, which resets only some. Others raise `BadInput`.
        """
        chosen = self._reset_mask(options or {})
        given, seeds = self._seeds(seed)
        self._seed_from_new_generator()
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            self._seeded_by = self.np_random
        self._batch.seed(given & chosen, seeds[given & chosen])
        result = self._batch.begin(chosen)
        return self._observe_reset(result, chosen), self._info(result, chosen)

    def _reset_mask(self, options: dict[str, Any]) -> Array:
        if others := list(options.keys() - {"reset_mask"}):
            raise BadInput(f"the only option of reset is reset_mask, not {others}: use set_state after it")
        mask = np.asarray(options.get("reset_mask", self._everyone))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise BadInput(f"reset_mask must be {self.num_envs} bools, not {mask.shape} of {mask.dtype}")
        if not mask.all():
            self._require_reset("resetting only some")
        return mask

    def _seeds(self, seed: Seeds) -> tuple[Array, Array]:
        """A mask of the players who are given a seed, and the seeds."""
        if seed is None:
            return ~self._everyone, np.zeros(self.num_envs, np.int64)
        each = range(int(seed), int(seed) + self.num_envs) if isinstance(seed, int | np.integer) else seed
        if not np.iterable(each):
            each = [each] * self.num_envs  # which is refused below
        if len(each) != self.num_envs:
            raise BadInput(f"a list of seeds must have {self.num_envs}, not {len(each)}")
        if not all(one is None or (isinstance(one, int | np.integer) and one >= 0) for one in each):
            raise error.Error(f"a seed must be a whole number from 0 up, not {seed!r:.60}")
        given = np.array([one is not None for one in each])
        return given, np.array([int(one or 0) & SEED_BITS for one in each])

    @serialised
    def step(self, actions: ArrayLike) -> tuple[Any, Array, Array, Array, Info]:
        """Play `actions`, a row each. Return the observations, rewards, terminated, truncated and `info`.

        Raises `BadInput` for a wrong shape or a number that is not finite. Raises `ResetNeeded` before
        `reset`, and if an episode is over and autoreset is disabled.
        """
        self._require_reset("step")
        if self._seeded_by is None:
            self._seed_from_new_generator()
        over = self._batch.episodes["over"]
        if self.autoreset_mode is AutoresetMode.DISABLED and over.any():
            player = over.argmax()
            raise error.ResetNeeded(f"the episode of player {player} is over: reset it with reset_mask")
        result = self._step(checked_actions(actions, self.num_envs, self._batch.action_width))
        observations = self._with_depth(result.observations)
        info = self._info(result, self._everyone)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and over.any():
            observations, info = self._reset_in_same_step(result, observations, over.copy())
        return observations, result.rewards, result.terminated, result.truncated, info

    def _reset_in_same_step(self, last: StepResult, observations: Any, ended: Array) -> tuple[Any, Info]:
        finals = np.full(self.num_envs, None)
        for player in np.flatnonzero(ended).tolist():
            finals[player] = row_of(observations, player)
        final = {"final_obs": finals, "final_info": self._info(last, ended)}
        result = self._batch.begin(ended)
        masks = {"_final_obs": ended, "_final_info": ended.copy()}
        return self._observe_reset(result, ended), self._info(result, self._everyone) | final | masks

    def _info(self, result: StepResult, valid: Array) -> Info:
        facts = self._batch.info(result)
        return facts | {f"_{name}": valid.copy() for name in facts}
