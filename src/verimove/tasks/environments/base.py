"""What the single and the vector environments share: spaces, a user's functions, and pictures."""

import copy
import threading
from typing import Any, Self

import numpy as np
from gymnasium import error, spaces

from verimove.arguments import Array
from verimove.errors import WrongType
from verimove.maps import World
from verimove.movement import Model
from verimove.tasks.environments import picture
from verimove.tasks.environments.crowd import Crowd, Outcome
from verimove.tasks.environments.custom import Moment, answer
from verimove.tasks.environments.records import (
    ACTION_WIDTH,
    BEARING_WIDTH,
    BODY_WIDTH,
    LIMIT,
    Bearing,
    Body,
)
from verimove.threads import serialised

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 1000 / 32}
SEED_BITS = (1 << 63) - 1
_LARGEST = np.finfo(np.float32).max


def _built_in_space(crowd: Crowd) -> spaces.Box:
    low = np.zeros(crowd.width, np.float32)
    high = np.ones(crowd.width, np.float32)
    least = low[:BODY_WIDTH].view(Body.dtype)
    most = high[:BODY_WIDTH].view(Body.dtype)
    least["velocity"] = -LIMIT
    most["velocity"] = LIMIT
    least["pitch"] = least["facing_x"] = least["facing_y"] = least["place"] = -1
    if crowd.has_goal:
        bearing = slice(BODY_WIDTH, BODY_WIDTH + BEARING_WIDTH)
        low[bearing].view(Bearing.dtype)["direction"] = -1
        high[bearing].view(Bearing.dtype)["distance"] = LIMIT
    return spaces.Box(low, high)


class Base:
    """Its methods work on batches, which a single environment makes of one row. Threads take turns."""

    has_goal: bool
    render_mode: str | None
    metadata: dict[str, Any]
    _seeded_by: np.random.Generator | None = None  # the generator that the players' seeds go with

    def __copy__(self) -> Self:
        """An independent environment. Worlds and models never change, so it shares those."""
        return copy.deepcopy(self, {id(each): each for each in (self.world, self.model)})

    @serialised
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_crowd": copy.copy(self._crowd), "_lock": None}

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
        super(Base, type(self)).np_random.fset(self, generator)  # type: ignore[misc]
        self._seeded_by = None

    def _follow_generator(self) -> None:
        """Draw the players' seeds, if the generator is new."""
        if self._seeded_by is not self.np_random:
            self._seeded_by = self.np_random
            players = self._crowd.players
            self._crowd.seed(np.arange(players), self.np_random.integers(SEED_BITS, size=players))

    def _open(self, crowd: Crowd, render_mode: str | None) -> tuple[spaces.Space[Any], spaces.Box]:
        """One player's observation and action spaces."""
        if render_mode not in (None, *METADATA["render_modes"]):
            raise ValueError(f"render_mode is None or 'rgb_array', not {render_mode!r}")
        self._lock = threading.RLock()
        self._crowd = crowd
        self.render_mode = render_mode
        self._started = False
        options = crowd.options
        self.metadata = self.metadata | {"render_fps": 1000 / (options.frames * options.msec)}
        self._is_custom = bool(options.reward or options.terminate or options.observation)
        self._space = self._observation_space()
        return self._space, spaces.Box(-1, 1, (ACTION_WIDTH,))

    def _observation_space(self) -> spaces.Space[Any]:
        options = self._crowd.options
        if options.observation is None:
            return _built_in_space(self._crowd)
        if options.observation_space is None:
            trial = np.shape(options.observation(self._moment(self._crowd.begin(True))))
            return spaces.Box(-_LARGEST, _LARGEST, trial[1:])
        if options.observation_space.shape is None:
            raise TypeError("observation_space must be a space of arrays, such as a Box")
        return options.observation_space

    @property
    def world(self) -> World:
        return self._crowd.world

    @property
    def model(self) -> Model:
        return self._crowd.model

    def _need_reset(self, method: str) -> None:
        if not self._started:
            raise error.ResetNeeded(f"call reset before {method}")

    def _moment(self, outcome: Outcome) -> Moment:
        states = self._crowd.states
        own = states.view(np.uint8).copy().view(states.dtype)  # NumPy would copy field by field
        return Moment(own, self._crowd.episodes["goal"].copy(), outcome.observations.copy())

    def _arrive(self, outcome: Outcome) -> Array:
        """The observations that a user sees."""
        self._started = True
        if not self._is_custom:
            return outcome.observations
        self._now, observation = self._moment(outcome), self._crowd.options.observation
        if observation is None:
            return outcome.observations
        shape = self._crowd.players, *(self._space.shape or ())
        return answer("observation", observation(self._now), shape, self._space.dtype)

    def _step(self, actions: Array) -> Outcome:
        outcome = self._crowd.step(actions)
        if not self._is_custom:
            return outcome
        before = self._now
        options = self._crowd.options
        episodes = self._crowd.episodes
        outcome = outcome._replace(observations=self._arrive(outcome))
        # the others have only just begun
        stepped = episodes["steps"] > 0
        shape = episodes.shape
        if options.reward:
            rewards = answer("reward", options.reward(before, actions.clip(-1, 1), self._now), shape, float)
            outcome.rewards[stepped] = rewards[stepped]
        if options.terminate:
            ended = answer("terminate", options.terminate(self._now), shape, bool)
            outcome.terminated[ended & stepped] = True
            episodes["over"] |= outcome.terminated
        return outcome

    def _facts(self, outcome: Outcome) -> dict[str, Array]:
        if not self.has_goal:
            return {"speed": outcome.speeds}
        return {"speed": outcome.speeds, "distance": outcome.distances, "is_success": outcome.arrived}

    @serialised
    def _get_state(self) -> Array:
        self._need_reset("get_state")
        self._follow_generator()
        return self._crowd.get_state()

    @serialised
    def _set_state(self, state: Array) -> Array:
        observations = self._arrive(self._crowd.set_state(state))
        self._seeded_by = self.np_random
        return observations

    @serialised
    def _commands(self) -> Array:
        return self._crowd.commands.copy()

    @serialised
    def _pictures(self) -> tuple[Array, ...]:
        self._need_reset("render")
        goals = self._crowd.episodes["goal"] if self.has_goal else [None] * self._crowd.players
        return tuple(picture.look(self.world, *each) for each in zip(self._crowd.states, goals, strict=True))
