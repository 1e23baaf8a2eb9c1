"""The players of an environment, and the calls of the kernel that steps them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove import threads as pool
from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP, turns
from verimove.lowlevel.structs import allocate
from verimove.movement import COMMAND, PLAYER_STATE, TICKET_WORDS, Workspace
from verimove.tasks.environments import course
from verimove.tasks.environments.options import Options
from verimove.tasks.environments.records import BEARING_WIDTH, BODY_WIDTH, Episode, Task
from verimove.tasks.environments.stepping import GROUP, advance

_KEPT = "goal", "seed", "number", "steps", "over"
STATE = np.dtype([("player", PLAYER_STATE), *((name, Episode.dtype[name]) for name in _KEPT)])
NO_LIMIT = 1 << 62
_WORK_A_THREAD = 512  # frames and rays; fewer are done before another thread would wake
_BELOW_THE_MAP = 64
_NO_ACTIONS = np.zeros(0, np.float32)
_WRITTEN = "states", "episodes", "commands"
_CONNECTIONS = "_kernel", "_workspace", "_tickets", "_turns", "_calls"


class Outcome(NamedTuple):
    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    speeds: Array
    distances: Array
    arrived: Array


class Crowd:
    def __init__(
        self,
        options: Options,
        has_goal: bool,
        players: int,
        threads: int | None = 1,
        max_steps: int = NO_LIMIT,
        autoreset: bool = False,
    ) -> None:
        self.options = options
        self.has_goal = has_goal
        self.players = players
        self.world = options.open_world()
        self.model = options.open_model()
        self._settings = self.model.setting_columns(dict(options.settings), players)
        self._starts, self._goals = course.lay_out(self.world, self.model, options, has_goal)
        self._rays = options.ray_directions()
        self._max_steps = max_steps
        self._autoreset = autoreset
        self.width = BODY_WIDTH + BEARING_WIDTH * has_goal + len(self._rays)
        work = players * (options.frames + len(self._rays)) // _WORK_A_THREAD
        self._threads = pool.count(threads, min(work, players // GROUP))
        self.states = self._starts[:1].repeat(players)
        self.episodes = np.zeros(players, Episode.dtype)
        self.commands = np.zeros((players, options.frames), COMMAND)
        self._connect()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CONNECTIONS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays may come shared with the original, or read-only, as joblib's large ones do."""
        vars(self).update(state | {name: np.array(state[name]) for name in _WRITTEN})
        self._connect()

    def _connect(self) -> None:
        """Make everything that holds an address."""
        self._kernel = self.model._borrow_kernel(self._threads)
        self._workspace = Workspace(self.world)
        self._workspace.bind_in_place(
            self.world, self._kernel, self.states, self.commands, self._settings, self._threads
        )
        self._tickets = np.zeros(TICKET_WORDS * self._threads, np.int32)
        self._turns = turns("double")
        task = self._task()
        self._calls = [(job, task) for job in self._workspace.jobs]

    def _task(self) -> Array:
        task = allocate(Task, 1)
        options = self.options
        (lo, hi) = self.world.model_bounds[0]
        task["centre"][0, :3] = (lo + hi) / 2
        task["scale"][0, :3] = 2 / np.maximum(hi - lo, 1)
        task["bottom"] = lo[2] - _BELOW_THE_MAP
        task["ray_length"] = options.ray_length
        task["turn_steps"] = options.turn_rate * options.msec / 1000 / DEGREES_PER_STEP
        task["states"] = self.states.ctypes.data
        task["commands"] = self.commands.ctypes.data
        task["starts"] = self._starts.ctypes.data
        task["goals"] = self._goals.ctypes.data
        task["episodes"] = self.episodes.ctypes.data
        task["rays"] = self._rays.ctypes.data
        task["turns"] = self._turns.ctypes.data
        task["move_all"] = self._kernel.move_all.address
        task["tickets"] = self._tickets.ctypes.data
        task["threads"] = self._threads
        task["pitch_offset"] = self.model.pitch_offset
        task["players"] = self.players
        task["frames"] = options.frames
        task["msec"] = options.msec
        rows, goals, _ = self._goals.shape
        task["start_count"] = len(self._starts)
        task["goal_count"] = goals
        task["goal_step"] = goals if rows > 1 else 0
        task["ray_count"] = len(self._rays)
        task["width"] = self.width
        task["max_steps"] = self._max_steps
        task["any_yaw"] = options.yaw is None
        task["autoreset"] = self._autoreset
        return task

    def seed(self, which: ArrayLike, seeds: ArrayLike) -> None:
        self.episodes["seed"][np.asarray(which)] = seeds
        self.episodes["number"][np.asarray(which)] = 0

    def begin(self, which: ArrayLike) -> Outcome:
        """Start new episodes where `which` is true, and observe everyone."""
        self.episodes["due"] = which
        return self._advance(False, _NO_ACTIONS)

    def step(self, actions: Array) -> Outcome:
        """The actions are those that `checked_actions` gives."""
        return self._advance(True, actions)

    def _advance(self, stepping: bool, actions: Array) -> Outcome:
        count = self.players
        outcome = Outcome(
            np.empty((count, self.width), np.float32),
            np.empty(count),
            np.empty(count, bool),
            np.empty(count, bool),
            np.empty(count, np.float32),
            np.empty(count, np.float32),
            np.empty(count, bool),
        )
        self._tickets.fill(0)
        if self._threads == 1:
            refused = advance.call(*self._calls[0], stepping, actions, *outcome)
        else:
            calls = [(*call, stepping, actions, *outcome) for call in self._calls]
            refused = max(pool.together(advance.call, calls))
        if refused >= 0:
            self._explain(refused)
        return outcome

    def _explain(self, player: int) -> None:
        """The refused player is as it was, so the model meets the same trouble, and names it."""
        self._connect()  # a module that faulted needs fresh memory
        commands = self.commands.copy()
        commands[:player]["server_time"] = self.states["commandTime"][:player, None]
        self.model.run(self.world, self.states, commands, 1, **self.options.settings)
        raise RuntimeError(f"the model refused player {player}, and then played it")

    def get_state(self) -> Array:
        state = np.zeros(self.players, STATE)
        state["player"] = self.states
        for name in _KEPT:
            state[name] = self.episodes[name]
        return state

    def set_state(self, state: Array) -> Outcome:
        """From one row for everyone, or a row each."""
        if getattr(state, "dtype", None) != STATE:
            raise TypeError("expected what get_state returns: an array of verimove.tasks.environments.STATE")
        if state.shape not in ((), (1,), (self.players,)):
            raise ValueError(f"expected the shape () or ({self.players},), not {state.shape}")
        player = state["player"]
        numbers = {name: player[name] for name in ("origin", "velocity", "viewangles")}
        for name, values in (numbers | {"goal": state["goal"]}).items():
            if not np.isfinite(values).all():
                raise ValueError(f"the state's {name} has NaN or an infinity")
        self.states[:] = player
        for name in _KEPT:
            self.episodes[name] = state[name]
        return self.begin(False)
