"""What every model of movement offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, flag, integer
from verimove.maps import World, vectors
from verimove.movement import runner, spawn
from verimove.movement.arguments import check_batch, per_player
from verimove.movement.records import EVERY_FRAME, FINAL, WITH_DETAILS


class Model(ABC):
    """`run` and `record` take the `default_settings` as keywords, each one value or one a player."""

    default_settings: Mapping[str, Array]
    pitch_offset = 0  # what the game adds to a command's pitch

    def spawn(
        self, world: World, n: int = 1, *, origin: ArrayLike | None = None, angles: ArrayLike | None = None
    ) -> Array:
        """`n` new players at time 0, at the map's spawn points in turn, unless given an origin or angles."""
        n = integer(n, "the number of players")
        origins, turns = (
            spawn.places(world, n) if origin is None else (vectors(origin, "origin"), np.zeros(3))
        )
        turns = turns if angles is None else vectors(angles, "angles")
        if not {origins.shape, turns.shape} <= {(3,), (1, 3), (n, 3)}:
            raise ValueError(f"origin and angles must have the shape (3,) or ({n}, 3)")
        return spawn.newborn(self._newborn(), n, origins, turns, self.pitch_offset)

    def run(
        self,
        world: World,
        states: Array,
        commands: Array,
        threads: int | None = None,
        *,
        overflow: bool = False,
        **settings: Any,
    ) -> Array:
        """Play commands (N, F) from states (N,), and return the final states (N,).

        A clock that overflows is an error, unless `overflow` asks for what the game then does.
        """
        return self._play(world, states, commands, FINAL, overflow, threads, settings)[0]

    @overload
    def record(
        self,
        world: World,
        states: Array,
        commands: Array,
        threads: int | None = None,
        *,
        details: Literal[False] = False,
        **settings: Any,
    ) -> Array: ...

    @overload
    def record(
        self,
        world: World,
        states: Array,
        commands: Array,
        threads: int | None = None,
        *,
        details: Literal[True],
        **settings: Any,
    ) -> tuple[Array, Array]: ...

    def record(
        self,
        world: World,
        states: Array,
        commands: Array,
        threads: int | None = None,
        *,
        details: bool = False,
        overflow: bool = False,
        **settings: Any,
    ) -> Array | tuple[Array, Array]:
        """The state after every frame, (N, F). With `details`, also an (N, F) array of DETAILS."""
        keep = WITH_DETAILS if flag(details, "details") else EVERY_FRAME
        both = self._play(world, states, commands, keep, overflow, threads, settings)
        return both if details else both[0]

    def setting_columns(self, given: dict[str, Any], players: int) -> list[Any]:
        """The keywords of a call, as `per_player` gives them."""
        return per_player(self.default_settings, given, players)

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """The arrays by which a recording names this model."""

    @abstractmethod
    def kernel(self, players: int, threads: int, settings: list[Any]) -> runner.Kernel:
        """The movement for compiled code to call, with scratch space that is the caller's to keep."""

    @abstractmethod
    def _newborn(self) -> Array:
        """The state of a player who has just spawned, apart from its place."""

    @abstractmethod
    def _move(
        self, world: World, states: Array, commands: Array, job: runner.Job, settings: list[Any]
    ) -> tuple[Array, Array]:
        """Play a checked batch. `settings` is what `per_player` gives."""

    def _play(
        self,
        world: World,
        states: Array,
        commands: Array,
        keep: int,
        overflow: bool,
        threads: int | None,
        given: dict[str, Any],
    ) -> tuple[Array, Array]:
        if not isinstance(world, World):
            raise TypeError(f"expected a world from vm.maps, not {type(world).__name__}")
        check_batch(states, commands)
        settings = self.setting_columns(given, len(states))
        job = (
            keep,
            overflow is not False and flag(overflow, "overflow"),
            runner.thread_count(threads, commands),
        )
        return self._move(world, states, commands, job, settings)
