"""A vector environment as the `VecEnv` of Stable-Baselines3, which is imported only when one is made."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from verimove.arguments import Array
from verimove.errors import WrongType, extra
from verimove.tasks.environments.base import row_of

_Indices = int | Iterable[int] | None
_Vector = VectorEnv[Any, Any, Any]


def to_stable_baselines(env: _Vector) -> Any:
    """Make `env`, which is what `gymnasium.make_vec` returns, a `VecEnv` of Stable-Baselines3.

    A step of all its players stays one compiled call, in any `autoreset_mode`. It needs the extra `sb3`.
    Raises `TypeError` for anything but a vector environment.
    """
    if not isinstance(env, VectorEnv):
        raise WrongType(f"env must come from gymnasium.make_vec, and it is a {type(env).__name__}")
    return _adapter_class(extra("stable_baselines3.common.vec_env", "to_stable_baselines").VecEnv)(env)


@functools.cache
def _adapter_class(base: type) -> type:
    return type("VerimoveVecEnv", (_Adapter, base), {})


class _Adapter:
    """The methods of the `VecEnv`, where an episode's last step returns the next one's first observation."""

    num_envs: int
    _seeds: list[int | None]  # this and the next are the base's, for the next reset
    _options: list[dict[str, Any]]

    def __init__(self, env: _Vector) -> None:
        self.env = env
        self._resets_itself = env.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)  # type: ignore[call-arg]

    def __reduce__(self) -> tuple[Any, ...]:
        return to_stable_baselines, (self.env,), vars(self)

    def reset(self) -> Any:
        seeds: Any = self._seeds
        observations, info = self.env.reset(seed=seeds, options=self._options[0] or None)
        self.reset_infos = self._for_each_player(info)
        self._seeds = [None] * self.num_envs
        self._options = [{} for _ in range(self.num_envs)]
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        done = terminated | truncated
        infos = self._for_each_player(info | {"TimeLimit.truncated": truncated & ~terminated})
        if done.any():
            if self._resets_itself:
                finals = self._for_each_player(info["final_info"])
                firsts = self._for_each_player(info)
                for player in np.flatnonzero(done).tolist():
                    infos[player] |= finals[player] | {"terminal_observation": info["final_obs"][player]}
            else:
                for player in np.flatnonzero(done).tolist():
                    infos[player]["terminal_observation"] = row_of(observations, player)
                observations, first_info = self.env.reset(options={"reset_mask": done})
                firsts = self._for_each_player(first_info)
            for player in np.flatnonzero(done).tolist():
                self.reset_infos[player] = firsts[player]
        return observations, rewards.astype(np.float32), done, infos

    def _for_each_player(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        names = [name for name in info if not name.startswith(("_", "final_"))]
        rows = zip(*(info[name].tolist() for name in names), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Any:
        return self.env.render() or [None] * self.num_envs

    def _count(self, indices: _Indices) -> int:
        if indices is None:
            return self.num_envs
        return len(list(indices)) if isinstance(indices, Iterable) else 1

    def _require_everyone(self, indices: _Indices, method: str) -> None:
        if self._count(indices) != self.num_envs:
            raise NotImplementedError(
                f"the players share one environment, so {method} takes all of them or no indices"
            )

    def get_attr(self, attr_name: str, indices: _Indices = None) -> list[Any]:
        return [getattr(self.env.unwrapped, attr_name)] * self._count(indices)

    def set_attr(self, attr_name: str, value: Any, indices: _Indices = None) -> None:
        self._require_everyone(indices, "set_attr")
        setattr(self.env.unwrapped, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: _Indices = None, **keywords: Any
    ) -> list[Any]:
        self._require_everyone(indices, "env_method")
        return [getattr(self.env.unwrapped, method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: _Indices = None) -> list[bool]:
        return [False] * self._count(indices)
