"""`PlayerBatch`: the players of an environment, and the calls of the kernel that steps them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP, sine_table
from verimove.errors import BadInput
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.movement import COMMAND, NONE_REFUSED, PLAYER_STATE, TICKET_WORDS, Workspace
from verimove.tasks.environments.observations import observation_width
from verimove.tasks.environments.options import EnvOptions
from verimove.tasks.environments.step_kernel import GROUP_SIZE, step_all
from verimove.tasks.environments.task import Episode, Task, starts_and_goals
from verimove.threads import thread_count, together

_SAVED_EPISODE_FIELDS = "goal", "seed", "number", "steps", "over"
STATE = np.dtype([("player", PLAYER_STATE), *((name, Episode.dtype[name]) for name in _SAVED_EPISODE_FIELDS)])
NO_LIMIT = 1 << 62
_WORK_PER_THREAD = 512  # frames and rays; fewer are done before another thread would wake
_FALL_DEPTH = 64  # below the map, at which an episode ends
_NO_ACTIONS = np.zeros(0, np.float32)
_MUTABLE_ARRAYS = "states", "episodes", "commands"
_ADDRESS_HOLDERS = "_kernel", "_step_all", "_workspace", "_tickets", "_sines", "_calls"


class StepResult(NamedTuple):
    """What `step_all` writes, with a row for each player."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    speeds: Array
    distances: Array
    arrived: Array


class PlayerBatch:
    """The states and episodes of an environment's players. A single environment has a batch of one."""

    def __init__(
        self,
        options: EnvOptions,
        has_goal: bool,
        players: int,
        threads: int | None = 1,
        max_steps: int = NO_LIMIT,
        autoreset: bool = False,
    ) -> None:
        self.options = options
        self.players = players
        world = options.open_world()
        self.model = options.open_model()
        self.world = self.model._in_world(world)
        self._settings = self.model._settings_table(dict(options.settings), players)
        self._starts, self._goals = starts_and_goals(self.world, self.model, options, has_goal)
        self._rays = options.ray_directions()
        self._max_steps = max_steps
        self._autoreset = autoreset
        self.observation_width = observation_width(has_goal, len(self._rays))
        work = players * (options.frames + len(self._rays)) // _WORK_PER_THREAD
        self._threads = thread_count(threads, min(work, players // GROUP_SIZE))
        self.states = self._starts[:1].repeat(players)
        self.episodes = np.zeros(players, Episode.dtype)
        self.commands = np.zeros((players, options.frames), COMMAND)
        self._bind_kernels()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _ADDRESS_HOLDERS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays may come shared with the original, or read-only, as joblib's large ones do."""
        vars(self).update(state | {name: np.array(state[name]) for name in _MUTABLE_ARRAYS})
        self._bind_kernels()

    def _bind_kernels(self) -> None:
        """Make everything that holds an address."""
        self._kernel = self.model._borrow_kernel(self._threads, self.world._variant)
        self._step_all = step_all.compiled_for(self.world._variant)
        self._workspace = Workspace(self.world)
        batch = self.states, self.commands, self._settings
        self._workspace.bind_in_place(self.world, self._kernel, batch, self._threads)
        self._tickets = np.zeros(TICKET_WORDS * self._threads, np.int32)
        self._sines = sine_table("double")
        task = self._task()
        self._calls = [(job, task) for job in self._workspace.jobs]

    def _task(self) -> Array:
        task = allocate(Task, 1)
        options = self.options
        lo, hi = self.world.model_bounds[0]
        task["map_centre"][0, :3] = (lo + hi) / 2
        task["map_scale"][0, :3] = 2 / np.maximum(hi - lo, 1)
        task["min_height"] = lo[2] - _FALL_DEPTH
        task["ray_length"] = options.ray_length
        task["turn_steps"] = options.turn_rate * options.msec / 1000 / DEGREES_PER_STEP
        task["states"] = address_of(self.states)
        task["commands"] = address_of(self.commands)
        task["starts"] = address_of(self._starts)
        task["goals"] = address_of(self._goals)
        task["episodes"] = address_of(self.episodes)
        task["rays"] = address_of(self._rays)
        task["sines_and_cosines"] = address_of(self._sines)
        task["move_all"] = self._kernel.move_all.address
        task["tickets"] = address_of(self._tickets)
        task["threads"] = self._threads
        task["pitch_offset"] = self.model.pitch_offset
        task["players"] = self.players
        task["frames"] = options.frames
        task["msec"] = options.msec
        rows, goals, _ = self._goals.shape
        task["start_count"] = len(self._starts)
        task["goal_count"] = goals
        task["goal_stride"] = goals if rows > 1 else 0
        task["ray_count"] = len(self._rays)
        task["observation_width"] = self.observation_width
        task["max_steps"] = self._max_steps
        task["random_yaw"] = options.yaw is None
        task["autoreset"] = self._autoreset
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
            np.empty((count, self.observation_width), np.float32),
            np.empty(count),
            np.empty(count, bool),
            np.empty(count, bool),
            np.empty(count, np.float32),
            np.empty(count, np.float32),
            np.empty(count, bool),
        )
        self._tickets.fill(0)
        if self._threads == 1:
            refused = self._step_all.call(*self._calls[0], moves, actions, *result)
        else:
            calls = [(*call, moves, actions, *result) for call in self._calls]
            refused = max(together(self._step_all.call, calls))
        if refused != NONE_REFUSED:
            self._raise_refusal(refused)
        return result

    def _raise_refusal(self, player: int) -> None:
        """Play a refused player again through `Model.run`, which raises an error that gives the cause."""
        self._bind_kernels()  # a module that faulted needs fresh memory
        commands = self.commands.copy()
        # The players before it may have moved already, so they get frames of no length.
        commands[:player]["server_time"] = self.states["commandTime"][:player, None]
        self.model.run(self.world, self.states, commands, 1, **self.options.settings)
        raise RuntimeError(f"the model refused player {player}, and then played it")

    def get_state(self) -> Array:
        """A copy of the players and their episodes, as an array of STATE."""
        state = np.zeros(self.players, STATE)
        state["player"] = self.states
        for name in _SAVED_EPISODE_FIELDS:
            state[name] = self.episodes[name]
        return state

    def set_state(self, state: Array) -> StepResult:
        """Check and take one row of STATE for everyone, or a row each, and observe the players."""
        if getattr(state, "dtype", None) != STATE:
            raise TypeError("expected what get_state returns: an array of verimove.tasks.environments.STATE")
        if state.shape not in ((), (1,), (self.players,)):
            raise BadInput(f"expected the shape () or ({self.players},), not {state.shape}")
        player = state["player"]
        numbers = {name: player[name] for name in ("origin", "velocity", "viewangles")}
        for name, values in (numbers | {"goal": state["goal"]}).items():
            if not np.isfinite(values).all():
                raise BadInput(f"the state's {name} has NaN or an infinity")
        self.states[:] = player
        for name in _SAVED_EPISODE_FIELDS:
            self.episodes[name] = state[name]
        return self.begin(False)
