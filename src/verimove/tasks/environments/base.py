"""What the single and the vector environments share: spaces, a user's functions, and rendering."""

import copy
import threading
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import error, spaces
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.errors import BadInput, WrongType
from verimove.maps import World
from verimove.tasks.environments.batch import Batch, BatchSize, StepResult
from verimove.tasks.environments.rendering import render_view
from verimove.threads import serialised

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 1000 / 32}
SEED_BITS = (1 << 63) - 1
_LARGEST = np.finfo(np.float32).max


class Moment(NamedTuple):
    """What a user's `reward`, `terminate` and `observation` functions are given, with a row for each player.

    `states` is of `PLAYER_STATE`. `goals` has the shape (N, 3), and is zero if the task has no goal.
    `observations` are the built-in ones, with the rays. All three are copies.
    """

    states: Array
    goals: Array
    observations: Array

    def __copy__(self) -> "Moment":
        return copy.deepcopy(self)


def _checked_result(function: str, given: ArrayLike, shape: tuple[int, ...], dtype: Any) -> Array:
    """A copy of what a user's function returned, which must have this shape."""
    array = np.array(given, dtype)
    if array.shape != shape:
        raise BadInput(f"the {function} function must return the shape {shape}, not {array.shape}")
    return array


def row_of(observations: Any, player: int) -> Any:
    """One player's part of a batch's observations, which with a depth image are a dict."""
    if isinstance(observations, dict):
        return {name: values[player] for name, values in observations.items()}
    return observations[player]


class EnvBase:
    """The common part of all environments. Its methods work on batches, and threads take turns at them."""

    _batch: Batch
    render_mode: str | None
    metadata: dict[str, Any]
    _seeded_by: np.random.Generator | None = None  # the generator that the players' seeds go with

    def __copy__(self) -> Self:
        """An independent environment. Worlds and models never change, so it shares those."""
        return copy.deepcopy(self, {id(each): each for each in self._unchanging()})

    def _unchanging(self) -> tuple[object, ...]:
        return (self.world,)

    def _new_batch(self, options: dict[str, Any], size: BatchSize) -> Batch:
        """Each task gives its own."""
        raise NotImplementedError

    @serialised
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_batch": copy.copy(self._batch), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. One that is assigned decides every episode that begins afterwards."""
        return super().np_random  # type: ignore[misc, no-any-return]

    @np_random.setter
    @serialised
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise WrongType(f"np_random must be a numpy.random.Generator, not {type(generator).__name__}")
        super(EnvBase, type(self)).np_random.fset(self, generator)  # type: ignore[misc]
        self._seeded_by = None

    def _seed_from_new_generator(self) -> None:
        """Draw the players' seeds, if the generator is new."""
        if self._seeded_by is not self.np_random:
            self._seeded_by = self.np_random
            players = self._batch.players
            self._batch.seed(np.arange(players), self.np_random.integers(SEED_BITS, size=players))

    def _set_up(
        self, size: BatchSize, render_mode: str | None, given: dict[str, Any]
    ) -> tuple[spaces.Space[Any], spaces.Box]:
        """Finish construction, and return one player's observation and action spaces."""
        if render_mode not in (None, *METADATA["render_modes"]):
            raise BadInput(f"render_mode is None or 'rgb_array', not {render_mode!r}")
        self._lock = threading.RLock()
        self._batch = batch = self._new_batch(given, size)
        self.render_mode = render_mode
        self._started = False
        options = batch.options
        self.metadata = self.metadata | {"render_fps": 1000 / (options.frames * options.msec)}
        self._is_custom = bool(options.reward or options.terminate or options.observation)
        self._space = self._observation_space()
        actions = spaces.Box(-1, 1, (batch.action_width,))
        if batch.camera:
            return spaces.Dict(depth=batch.camera.space, vector=self._space), actions
        return self._space, actions

    def _observation_space(self) -> spaces.Space[Any]:
        options = self._batch.options
        if options.observation is None:
            return self._batch.space
        if options.observation_space is None:
            trial = np.shape(options.observation(self._moment(self._batch.begin(True))))
            return spaces.Box(-_LARGEST, _LARGEST, trial[1:])
        if options.observation_space.shape is None:
            raise TypeError("observation_space must be a space of arrays, such as a Box")
        return options.observation_space

    @property
    def world(self) -> World:
        """The map that the players move in."""
        return self._batch.world

    def _require_reset(self, method: str) -> None:
        if not self._started:
            raise error.ResetNeeded(f"call reset before {method}")

    def _moment(self, result: StepResult) -> Moment:
        states = self._batch.states
        copied = states.view(np.uint8).copy().view(states.dtype)  # NumPy would copy field by field
        return Moment(copied, self._batch.episodes["goal"].copy(), result.observations.copy())

    def _user_observations(self, result: StepResult) -> Array:
        """Note that the players are in a new state, and return the observations that the user sees."""
        self._started = True
        if not self._is_custom:
            return result.observations
        self._last_moment = self._moment(result)
        observation = self._batch.options.observation
        if observation is None:
            return result.observations
        shape = self._batch.players, *(self._space.shape or ())
        return _checked_result("observation", observation(self._last_moment), shape, self._space.dtype)

    def _with_depth(self, observations: Array, changed: Array | None = None) -> Any:
        """The whole observations. `changed` may mask the only players who have moved since the last call."""
        camera = self._batch.camera
        return {"depth": camera.images(changed), "vector": observations} if camera else observations

    def _observe_reset(self, result: StepResult, changed: Array | None = None) -> Any:
        return self._with_depth(self._user_observations(result), changed)

    def _step(self, actions: Array) -> StepResult:
        result = self._batch.step(actions)
        if not self._is_custom:
            return result
        before = self._last_moment
        options = self._batch.options
        episodes = self._batch.episodes
        result = result._replace(observations=self._user_observations(result))
        stepped = episodes["steps"] > 0  # the others have only just been reset
        shape = episodes.shape
        if options.reward:
            rewards = options.reward(before, actions.clip(-1, 1), self._last_moment)
            result.rewards[stepped] = _checked_result("reward", rewards, shape, float)[stepped]
        if options.terminate:
            ended = _checked_result("terminate", options.terminate(self._last_moment), shape, bool)
            result.terminated[ended & stepped] = True
            episodes["over"] |= result.terminated
        return result

    @serialised
    def get_state(self) -> Array:
        """A copy of all that the future depends on, as an array (N,) of STATE or GAME_STATE."""
        self._require_reset("get_state")
        self._seed_from_new_generator()
        return self._batch.get_state()

    @serialised
    def set_state(self, state: Array) -> Any:
        """Go on from a `state` that has a row for each player, or one for all. Return the observations.

        Raises `TypeError` for another dtype, and `BadInput` for a wrong shape or a number that is not finite.
        """
        observations = self._observe_reset(self._batch.set_state(state))
        self._seeded_by = self.np_random
        return observations

    @property
    @serialised
    def commands(self) -> Array:
        """A copy of the commands (N, frames) that the last step played."""
        return self._batch.commands.copy()

    @serialised
    def render(self) -> Any:
        """Return a tuple of each player's view as RGB bytes (240, 320, 3), or None with no `render_mode`."""
        if not self.render_mode:
            return None
        self._require_reset("render")
        goals = self._batch.episodes["goal"] if self._batch.has_goal else [None] * self._batch.players
        worlds = map(self._batch.world_of, range(self._batch.players))
        return tuple(map(render_view, worlds, self._batch.states, goals))
