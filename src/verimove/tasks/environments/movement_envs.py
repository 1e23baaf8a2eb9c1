"""The environments in which only the movement runs: reach a goal, and gain speed."""

from typing import Any

from verimove.movement import Model
from verimove.tasks.environments.base import EnvBase
from verimove.tasks.environments.batch import BatchSize
from verimove.tasks.environments.envs import BatchedEnv, SingleEnv
from verimove.tasks.environments.movement_batch import MovementBatch
from verimove.tasks.environments.options import MovementOptions, read_options


class _Movement(EnvBase):
    _has_goal: bool
    _batch: MovementBatch

    def _new_batch(self, options: dict[str, Any], size: BatchSize) -> MovementBatch:
        return MovementBatch(read_options(MovementOptions, options), self._has_goal, size)

    def _unchanging(self) -> tuple[object, ...]:
        return self.world, self.model

    @property
    def model(self) -> Model:
        """The model of movement that moves the players."""
        return self._batch.model


class GoalEnv(_Movement, SingleEnv):
    """`verimove/Goal-v0`: one player, who is rewarded for the distance that it gains on a goal.

    `render_mode` is None or "rgb_array". `options` are the keywords that docs/environments.md lists. An
    unknown one raises `TypeError`, and a bad value `BadInput`.
    """

    _has_goal = True


class SpeedEnv(_Movement, SingleEnv):
    """`verimove/Speed-v0`: one player, who is rewarded for horizontal speed.

    `render_mode` and `options` are as for `GoalEnv`, but there is no `goal`.
    """

    _has_goal = False


class GoalVectorEnv(_Movement, BatchedEnv):
    """`num_envs` independent players of `GoalEnv`, whose step is one compiled call.

    An episode is truncated after `max_episode_steps`, unless that is None or -1. `autoreset_mode` is any of
    Gymnasium's three. `threads` is the most that may be used, by default all cores; it never changes a
    result. `render_mode`, `options` and the errors are as for `GoalEnv`.
    """

    _has_goal = True


class SpeedVectorEnv(_Movement, BatchedEnv):
    """`num_envs` independent players of `SpeedEnv`.

    `max_episode_steps`, `autoreset_mode`, `threads`, `render_mode` and `options` are as for `GoalVectorEnv`,
    but there is no `goal`.
    """

    _has_goal = False
