"""`Batch`: the players of an environment and their episodes, whichever engine moves them."""

import abc
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP, sine_table
from verimove.errors import BadInput
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.maps import World
from verimove.movement import COMMAND, PLAYER_STATE, TICKET_WORDS, game_with, state_bits
from verimove.tasks.environments.observations import built_in_space
from verimove.tasks.environments.options import EnvOptions
from verimove.tasks.environments.task import Episode, Task
from verimove.threads import thread_count

_SAVED_EPISODE_FIELDS = "goal", "seed", "number", "steps", "over"
STATE_FIELDS = [("player", PLAYER_STATE), *((name, Episode.dtype[name]) for name in _SAVED_EPISODE_FIELDS)]
STATE = np.dtype(STATE_FIELDS)
NO_LIMIT = 1 << 62
_FALL_DEPTH = 64  # below the map, at which an episode ends
_NO_ACTIONS = np.zeros(0, np.float32)


class BatchSize(NamedTuple):
    """How many `players` there are, the most `threads` and `max_steps`, and whether a step resets them."""

    players: int = 1
    threads: int | None = 1
    max_steps: int = NO_LIMIT
    autoreset: bool = False


class Layout(NamedTuple):
    """A task's `world`, the states (S,) that its episodes start in, and its goals (S or 1, G, 3)."""

    world: World
    starts: Array
    goals: Array
    has_goal: bool
    random_yaw: bool
    pitch_offset: int


class StepResult(NamedTuple):
    """What a step's kernel writes, with a row for each player."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    speeds: Array
    distances: Array
    arrived: Array


class Batch(abc.ABC):
    """The states and episodes of an environment's players. A single environment has a batch of one.

    `space` has the bounds of one player's built-in observation. `camera` draws depth images, if any are
    wanted.
    """

    action_width: ClassVar[int]
    _state_dtype: ClassVar[np.dtype[np.void]] = STATE
    _state_name: ClassVar[str] = "STATE"
    _mutable_arrays: ClassVar[tuple[str, ...]] = "states", "episodes", "commands"
    _address_holders: ClassVar[tuple[str, ...]] = "_task", "_tickets", "_sines", "camera"

    def __init__(self, options: EnvOptions, layout: Layout, size: BatchSize, own_width: int = 0) -> None:
        """`own_width` is how many numbers the engine's kernel adds to an observation."""
        self.options = options
        self.players = size.players
        self.world = layout.world
        self.has_goal = layout.has_goal
        self._layout = layout
        self._size = size
        self._rays = options.ray_directions()
        self.space: spaces.Box = built_in_space(layout.has_goal, own_width + len(self._rays))
        self._observation_width = self.space.shape[0]
        self._threads = thread_count(size.threads, self._useful_threads())
        self.states = layout.starts[:1].repeat(size.players)
        self.episodes = np.zeros(size.players, Episode.dtype)
        self.commands = np.zeros((size.players, options.frames), COMMAND)
        self._bind_kernels()

    @abc.abstractmethod
    def _useful_threads(self) -> int:
        """How many threads a step has enough work for."""

    @abc.abstractmethod
    def _call_kernel(self, moves: bool, actions: Array, result: StepResult) -> None:
        """Run the step's kernel on every thread, which fills in `result`."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._address_holders}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays may come shared with the original, or read-only, as joblib's large ones do."""
        vars(self).update(state | {name: np.array(state[name]) for name in self._mutable_arrays})
        self._bind_kernels()

    def _bind_kernels(self) -> None:
        """Make everything that holds an address."""
        self._tickets = np.zeros(TICKET_WORDS * self._threads, np.int32)
        self._sines = sine_table("double")
        self._task = self._new_task()
        self.camera = None
        if self.options.depth is not None:
            from verimove.tasks.environments.depth import DepthCamera  # it imports all that hosts a game

            self.camera = DepthCamera(
                self.world, self.options, self.states, self._size.threads, self._games()
            )

    def _games(self) -> Array | None:
        """Each player's `SoloData`, if it is in a whole game."""
        return None

    def _new_task(self) -> Array:
        task = allocate(Task, 1)
        options = self.options
        layout = self._layout
        lo, hi = self.world.model_bounds[0]
        task["map_centre"][0, :3] = (lo + hi) / 2
        task["map_scale"][0, :3] = 2 / np.maximum(hi - lo, 1)
        task["min_height"] = lo[2] - _FALL_DEPTH
        task["ray_length"] = options.ray_length
        task["turn_steps"] = options.turn_rate * options.msec / 1000 / DEGREES_PER_STEP
        task["states"] = address_of(self.states)
        task["commands"] = address_of(self.commands)
        task["starts"] = address_of(layout.starts)
        task["goals"] = address_of(layout.goals)
        task["episodes"] = address_of(self.episodes)
        task["rays"] = address_of(self._rays)
        task["sines_and_cosines"] = address_of(self._sines)
        task["tickets"] = address_of(self._tickets)
        task["threads"] = self._threads
        task["pitch_offset"] = layout.pitch_offset
        game = game_with(layout.pitch_offset)
        task["urban_terror"] = game == "urt"
        task["jump_held_flag"] = state_bits(game).jump_held
        task["players"] = self.players
        task["frames"] = options.frames
        task["msec"] = options.msec
        rows, goals, _ = layout.goals.shape
        task["start_count"] = len(layout.starts)
        task["goal_count"] = goals
        task["goal_stride"] = goals if rows > 1 else 0
        task["ray_count"] = len(self._rays)
        task["observation_width"] = self._observation_width
        task["max_steps"] = self._size.max_steps
        task["has_goal"] = layout.has_goal
        task["random_yaw"] = layout.random_yaw
        task["autoreset"] = self._size.autoreset
        return task

    def seed(self, which: ArrayLike, seeds: ArrayLike) -> None:
        """Give these players new seeds, which decide their episodes from the next on."""
        self.episodes["seed"][np.asarray(which)] = seeds
        self.episodes["number"][np.asarray(which)] = 0

    def begin(self, which: ArrayLike) -> StepResult:
        """Start new episodes where `which` is true, and observe everyone."""
        self.episodes["reset_requested"] = which
        return self.step(_NO_ACTIONS, moves=False)

    def step(self, actions: Array, moves: bool = True) -> StepResult:
        """Move every player by its row of actions, which `checked_actions` has passed, and observe it."""
        count = self.players
        result = StepResult(
            np.empty((count, self._observation_width), np.float32),
            np.empty(count),
            np.empty(count, bool),
            np.empty(count, bool),
            np.empty(count, np.float32),
            np.empty(count, np.float32),
            np.empty(count, bool),
        )
        self._tickets.fill(0)
        self._call_kernel(moves, actions, result)
        return result

    def info(self, result: StepResult) -> dict[str, Array]:
        """The arrays of Gymnasium's `info`, for the result that was made last."""
        if not self.has_goal:
            return {"speed": result.speeds}
        return {"speed": result.speeds, "distance": result.distances, "is_success": result.arrived}

    def world_of(self, player: int) -> World:
        """The world as it is now around one player."""
        return self.world

    def get_state(self) -> Array:
        """A copy of the players and their episodes."""
        state = np.zeros(self.players, self._state_dtype)
        state["player"] = self.states
        for name in _SAVED_EPISODE_FIELDS:
            state[name] = self.episodes[name]
        return state

    def set_state(self, state: Array) -> StepResult:
        """Check and take one row of a state for everyone, or a row each, and observe the players."""
        if getattr(state, "dtype", None) != self._state_dtype:
            name = f"verimove.tasks.environments.{self._state_name}"
            raise TypeError(f"expected what get_state returns: an array of {name}")
        if state.shape not in ((), (1,), (self.players,)):
            raise BadInput(f"expected the shape () or ({self.players},), not {state.shape}")
        player = state["player"]
        numbers = {name: player[name] for name in ("origin", "velocity", "viewangles")}
        for name, values in (numbers | {"goal": state["goal"]}).items():
            if not np.isfinite(values).all():
                raise BadInput(f"the state's {name} has NaN or an infinity")
        self._take_state(state)
        return self.begin(False)

    def _take_state(self, state: Array) -> None:
        self.states[:] = state["player"]
        for name in _SAVED_EPISODE_FIELDS:
            self.episodes[name] = state[name]
