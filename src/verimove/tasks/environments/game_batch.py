"""`GameBatch`: players who each have a whole game to themselves."""

import dataclasses
import functools
import warnings
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import DiffLine, Ended, SolidsScratch, SoloData, SoloGame
from verimove.layouts import MASK_PLAYERSOLID
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.maps import Solid, World
from verimove.tasks.environments import game_step
from verimove.tasks.environments.actions import GAME_ACTION_WIDTH
from verimove.tasks.environments.batch import STATE_FIELDS, Batch, BatchSize, StepResult
from verimove.tasks.environments.game_setup import set_up
from verimove.tasks.environments.game_step import GAME_WIDTH, GameTask, Run
from verimove.tasks.environments.options import GameOptions
from verimove.threads import together

GAME_STATE = np.dtype([*STATE_FIELDS, ("memory", object)])
MAX_GAMES = 1 << 14
_WORK_PER_THREAD = 96  # frames and rays; fewer are done before another thread would wake


@dataclasses.dataclass(frozen=True)
class _Memory:
    """A game's memory, as the bytes of its diff from the start that has this digest, and of its `Run`."""

    start: bytes = dataclasses.field(repr=False)
    diff: bytes = dataclasses.field(repr=False)
    run: bytes = dataclasses.field(repr=False)


class GameBatch(Batch):
    """The players of `verimove/Game-v0`. `game` is the game that each episode starts from."""

    options: GameOptions
    action_width = GAME_ACTION_WIDTH
    _state_dtype = GAME_STATE
    _state_name = "GAME_STATE"
    _mutable_arrays = (*Batch._mutable_arrays, "_runs")
    _address_holders = (
        *Batch._address_holders,
        "_solos",
        "_solo_data",
        "_rules",
        "_scratches",
        "_calls",
        "_chores",
    )

    def __init__(self, options: GameOptions, size: BatchSize) -> None:
        self.game, self._timer, layout, self._urban_terror = set_up(options)
        self._runs = np.zeros(size.players, Run.dtype)
        self._has_warned = False
        super().__init__(options, layout, size, GAME_WIDTH)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_memories": self._memories()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._load_memories(vars(self).pop("_memories"), self.states)

    def _useful_threads(self) -> int:
        return min(self.players, self.players * (self.options.frames + len(self._rays)) // _WORK_PER_THREAD)

    def _games(self) -> Array:
        return self._solo_data

    def _bind_kernels(self) -> None:
        self._solos = [SoloGame(self.game) for _ in range(self.players)]
        self._solo_data = np.concatenate([solo.data for solo in self._solos], dtype=SoloData.dtype)
        self._chores = np.zeros(self.players, np.int32)
        super()._bind_kernels()
        self._rules = rules = allocate(GameTask, 1)
        rules["games"] = address_of(self._solo_data)
        rules["runs"] = address_of(self._runs)
        rules["chores"] = address_of(self._chores)
        rules["shaping"] = self.options.shaping
        rules["urban_terror"] = self._urban_terror
        rules["first_run"][["time", "start_time"]] = self.game.time
        if self._timer:
            rules["is_timed"] = True
            rules["timer"] = address_of(self._timer.data)
            rules["first_run"]["is_running"] = self._timer.is_running(self.game)
        self._scratches = [SolidsScratch(self.world) for _ in range(self._threads)]
        self._calls = [
            (each.tracer, thread, self._task, rules) for thread, each in enumerate(self._scratches)
        ]

    def _call_kernel(self, moves: bool, actions: Array, result: StepResult) -> None:
        step_games = game_step.step_games.compiled_for(self.world._variant).call
        if self._threads == 1:
            has_chores = step_games(*self._calls[0], moves, actions, *result)
        else:
            has_chores = any(together(step_games, [(*call, moves, actions, *result) for call in self._calls]))
        if has_chores:
            self._do_chores()

    def _do_chores(self) -> None:
        """A game that has ended is an outcome, of which the user is told once. An interrupt is raised."""
        failures = []
        for player in np.flatnonzero(self._chores).tolist():
            if self._chores[player] & game_step.REPORT_FAILURE:
                failures.append(self._solos[player].failure())
            self._solos[player].reset_host()
        self._chores[:] = 0
        for failure in failures:
            if not isinstance(failure, Ended):
                raise failure
        if failures and not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{failures[0]}; such an episode terminates", RuntimeWarning, stacklevel=2)

    def info(self, result: StepResult) -> dict[str, Array]:
        """As `Batch.info`, with the outcome and any timer."""
        runs = self._runs
        info = super().info(result)
        info["outcome"] = runs["outcome"].copy()
        if self._timer:
            info["timer_msec"] = runs["timer_msec"].copy()
            info["checkpoints"] = runs["checkpoints"].copy()
        return info

    def world_of(self, player: int) -> World:
        """The map, with the doors and lifts of one player's game where they are now."""
        entities = self._solos[player].game.entities
        is_solid = (
            (entities["linked"] != 0)
            & (entities["bmodel"] != 0)
            & (entities["contents"] & MASK_PLAYERSOLID != 0)
        )
        fields = entities[["modelindex", "currentOrigin", "currentAngles"]]
        return self.world.with_solids(
            [Solid(int(number), *fields[number].item()) for number in np.flatnonzero(is_solid)]
        )

    @functools.cached_property
    def _start_digest(self) -> bytes:
        return self._solos[0].start_digest()

    def _memories(self) -> list[_Memory]:
        room = self._solos[0].most_lines
        diff = np.empty(
            room * DiffLine.dtype.itemsize, np.uint8
        )  # only the part that is written takes memory
        memories = []
        for solo, run in zip(self._solos, self._runs, strict=True):
            size = game_step.save_diff.call(solo.data, diff, room) * DiffLine.dtype.itemsize
            memories.append(_Memory(self._start_digest, diff[:size].tobytes(), run.tobytes()))
        return memories

    def _load_memories(self, memories: list[_Memory], states: Array) -> None:
        for player, (solo, memory) in enumerate(zip(self._solos, memories, strict=True)):
            diff = np.frombuffer(bytearray(memory.diff), DiffLine.dtype)
            game_step.restore_diff.call(solo.data, diff, len(diff), states[player:])
            solo.reset_host()
            self._runs[player] = np.frombuffer(memory.run, Run.dtype)[0]

    def get_state(self) -> Array:
        """As `Batch.get_state`, with the memory of each player's game."""
        state = super().get_state()
        state["memory"] = self._memories()
        return state

    def _take_state(self, state: Array) -> None:
        memories = np.broadcast_to(np.asarray(state["memory"]), self.players).tolist()
        if not all(isinstance(each, _Memory) and each.start == self._start_digest for each in memories):
            raise BadInput("the state's memory is not of an environment with this module, map and start")
        super()._take_state(state)
        self._load_memories(memories, self.states)
