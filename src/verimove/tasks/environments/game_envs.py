"""The environments on whole games: finish a timed course, or reach a goal."""

from typing import Any

from verimove.arguments import integer
from verimove.game import Game
from verimove.tasks.environments.base import EnvBase
from verimove.tasks.environments.batch import BatchSize
from verimove.tasks.environments.envs import BatchedEnv, SingleEnv
from verimove.tasks.environments.game_batch import MAX_GAMES, GameBatch
from verimove.tasks.environments.options import GameOptions, read_options


class _WholeGame(EnvBase):
    _batch: GameBatch

    def _new_batch(self, options: dict[str, Any], size: BatchSize) -> GameBatch:
        integer(size.players, "num_envs", 1, MAX_GAMES)
        return GameBatch(read_options(GameOptions, options), size)

    def _unchanging(self) -> tuple[object, ...]:
        return self.world, self._batch.game.module

    def new_game(self) -> Game:
        """A new `Game` as it is before an episode begins, in which the episode's commands can be replayed."""
        return self._batch.game.fork()


class GameEnv(_WholeGame, SingleEnv):
    """`verimove/Game-v0`: one player in a whole game, rewarded by the module's timer or for reaching a goal.

    `render_mode` is None or "rgb_array". `options` are the keywords that docs/game-environment.md lists. An
    unknown one raises `TypeError`, and a bad value `BadInput`.
    """


class GameVectorEnv(_WholeGame, BatchedEnv):
    """`num_envs` players of `GameEnv`, each in a game of its own, whose step is one compiled call.

    `max_episode_steps`, `autoreset_mode` and `threads` are as for `GoalVectorEnv`. `render_mode`, `options`
    and the errors are as for `GameEnv`.
    """
