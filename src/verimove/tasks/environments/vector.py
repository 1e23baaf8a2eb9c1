"""Many players, as a `gymnasium.vector.VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import error
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.tasks.environments.acting import checked_actions
from verimove.tasks.environments.base import METADATA, SEED_BITS, Base
from verimove.tasks.environments.crowd import NO_LIMIT, Crowd, Outcome
from verimove.tasks.environments.options import read
from verimove.threads import serialised

MAX_PLAYERS = 1 << 20
Seeds = int | Sequence[int | None] | None


class _Vector(Base, VectorEnv[Array, ArrayLike, Array]):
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
        self.autoreset_mode = mode = AutoresetMode(autoreset_mode)
        limit = NO_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        limit = integer(limit, "max_episode_steps", 1, NO_LIMIT)
        crowd = Crowd(
            read(options), self.has_goal, self.num_envs, threads, limit, mode is AutoresetMode.NEXT_STEP
        )
        self.single_observation_space, self.single_action_space = self._open(crowd, render_mode)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata["autoreset_mode"] = mode
        self._everyone = np.ones(self.num_envs, bool)

    @serialised
    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """As in Gymnasium's own vectors, player i has the seed `seed + i`, or the ith of a list."""
        chosen = self._chosen(options or {})
        given, seeds = self._seeds(seed)
        self._follow_generator()
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            self._seeded_by = self.np_random
        self._crowd.seed(given & chosen, seeds[given & chosen])
        outcome = self._crowd.begin(chosen)
        return self._arrive(outcome), self._info(outcome, chosen)

    def _chosen(self, options: dict[str, Any]) -> Array:
        if others := list(options.keys() - {"reset_mask"}):
            raise ValueError(f"the only option of reset is reset_mask, not {others}: use set_state after it")
        mask = np.asarray(options.get("reset_mask", self._everyone))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} bools, not {mask.shape} of {mask.dtype}")
        if not mask.all():
            self._need_reset("resetting only some")
        return mask

    def _seeds(self, seed: Seeds) -> tuple[Array, Array]:
        """Who is given one, and the seeds."""
        if seed is None:
            return ~self._everyone, np.zeros(self.num_envs, np.int64)
        each = range(int(seed), int(seed) + self.num_envs) if isinstance(seed, int | np.integer) else seed
        if not np.iterable(each):
            each = [each] * self.num_envs  # which is refused below
        if len(each) != self.num_envs:
            raise ValueError(f"a list of seeds must have {self.num_envs}, not {len(each)}")
        if not all(one is None or (isinstance(one, int | np.integer) and one >= 0) for one in each):
            raise error.Error(f"a seed must be a whole number from 0 up, not {seed!r:.60}")
        given = np.array([one is not None for one in each])
        return given, np.array([int(one or 0) & SEED_BITS for one in each])

    @serialised
    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._need_reset("step")
        if self._seeded_by is None:
            self._follow_generator()
        over = self._crowd.episodes["over"]
        if self.autoreset_mode is AutoresetMode.DISABLED and over.any():
            raise error.ResetNeeded(
                f"the episode of player {over.argmax()} is over: reset it with reset_mask"
            )
        outcome = self._step(checked_actions(actions, self.num_envs))
        observations = outcome.observations
        info = self._info(outcome, self._everyone)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and over.any():
            observations, info = self._begin_at_once(outcome, over.copy())
        return observations, outcome.rewards, outcome.terminated, outcome.truncated, info

    def _begin_at_once(self, last: Outcome, ended: Array) -> tuple[Array, dict[str, Any]]:
        finals = np.full(self.num_envs, None)
        for player in np.flatnonzero(ended):
            finals[player] = last.observations[player]
        outcome = self._crowd.begin(ended)
        final = {"final_obs": finals, "final_info": self._info(last, ended)}
        masks = {"_final_obs": ended, "_final_info": ended.copy()}
        return self._arrive(outcome), self._info(outcome, self._everyone) | final | masks

    def _info(self, outcome: Outcome, valid: Array) -> dict[str, Any]:
        facts = self._facts(outcome)
        return facts | {f"_{name}": valid.copy() for name in facts}

    def render(self) -> tuple[Any, ...] | None:
        return self._pictures() if self.render_mode else None

    @property
    def commands(self) -> Array:
        """Those of the last step, (N, frames)."""
        return self._commands()

    def get_state(self) -> Array:
        """A copy of all that the future depends on, as an array (N,) of STATE."""
        return self._get_state()

    def set_state(self, state: Array) -> Array:
        """Go on from these states, or all from the same one, and return the observations."""
        return self._set_state(state)


class GoalVectorEnv(_Vector):
    has_goal = True


class SpeedVectorEnv(_Vector):
    has_goal = False
