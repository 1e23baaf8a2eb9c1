"""`Model`: what every model of movement offers."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, flag, integer, require_type
from verimove.arithmetic import Snap
from verimove.compiled import Variant
from verimove.errors import BadInput
from verimove.layouts import ANGLES, URBAN_TERROR_PITCH_OFFSET
from verimove.maps import Collision, GameName, World, as_int32, as_vectors
from verimove.movement import clock
from verimove.movement.arguments import check_batch
from verimove.movement.job import EVERY_FRAME, FINAL, WITH_DETAILS
from verimove.movement.runner import ModelKernel, PlayerRefused, Workspace, useful_threads

_SPAWN_LIFT = 9  # SelectSpawnPoint puts a player this far above the spawn point


class Model(ABC):
    """The rules by which a player moves: `Quake3`, `UrbanTerror`, or a module's from `from_qvm`.

    A model never changes, and threads may share it. `default_settings` maps the name of each setting that
    `run` and `record` take to its default. `pitch_offset` is what the game adds to a command's pitch, in
    units of 1/65536 of a turn. `collision` and `snap` are as for `Quake3`.
    """

    default_settings: Mapping[str, Array]
    collision: Collision | None = None
    snap: Snap | None = None
    pitch_offset = 0

    def spawn(
        self, world: World, n: int = 1, *, origin: ArrayLike | None = None, angles: ArrayLike | None = None
    ) -> Array:
        """Return the states (n,) of newly spawned players, at the spawn points of `world` in turn.

        `origin`, in map units, and `angles`, as pitch, yaw and roll in degrees, replace those of the spawn
        points. Each has the shape (3,) or (n, 3). Raises `BadInput` for another shape, or if there is neither
        an origin nor a spawn point.
        """
        n = integer(n, "the number of players")
        if origin is None:
            origins, views = _spawn_points_in_turn(world, n)
        else:
            origins = as_vectors(origin, "origin")
            views = np.zeros(3)
        if angles is not None:
            views = as_vectors(angles, "angles")
        if not {origins.shape, views.shape} <= {(3,), (1, 3), (n, 3)}:
            raise BadInput(f"origin and angles must have the shape (3,) or ({n}, 3)")
        states = self._spawn_state().reshape(1).repeat(n)
        states["origin"] = origins
        states["viewangles"] = views
        # As in SetClientViewAngle, a command's angles will count from the way that the player faces now.
        states["delta_angles"] = _angle_to_short(views)
        states["delta_angles"][:, 0] -= self.pitch_offset
        return states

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
        """Play `commands` (N, F) from `states` (N,) in `world`, and return the final states (N,).

        The players do not see each other, and `states` is left as it is. `threads` is the most that may be
        used, by default all cores; it never changes a result. `settings` are keywords with the names of the
        `default_settings`, each with one integer or one for each player.

        Raises `TypeError` for an array of another dtype or an unknown setting, and `BadInput` for a wrong
        shape, a module's fault, or a state that the game could not play, such as one with an unknown weapon.
        A clock that would overflow its 32 bits is `BadInput` too, unless `overflow` asks for what the game
        then does.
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
        """Play `commands` (N, F) from `states` (N,) in `world`, and return the state after every frame.

        `threads`, `overflow`, `settings` and the errors are as for `run`.

        The result has the shape (N, F). With `details` it is a pair, whose second is an array (N, F) of
        `DETAILS`: what the game's pmove_t holds after each frame.
        """
        keep = WITH_DETAILS if flag(details, "details") else EVERY_FRAME
        both = self._play(world, states, commands, keep, overflow, threads, settings)
        return both if details else both[0]

    def _settings_table(self, given: dict[str, Any], players: int) -> Array:
        """Check a call's settings, and return them with the other defaults as `MoveJob.settings`."""
        if not given:
            return self._default_settings_table
        rows = self._setting_rows
        table = self._default_settings_table.copy()
        others = {}
        for name, value in given.items():
            if name not in rows:
                raise TypeError(f"this model's settings are {', '.join(rows)}; it has no {name}")
            if type(value) is int and abs(value) < 1 << 31:  # the usual case, which needs no array
                table[rows[name], 0] = value
            else:
                others[name] = value
        for name, value in others.items():
            values = as_int32(value, name)
            if values.size != 1:
                if values.shape != (players,):
                    wanted = f"one value or {players}, one a player"
                    raise BadInput(f"{name} must be {wanted}, not the shape {values.shape}")
                if table.shape[1] != players:
                    table = table.repeat(players, 1)
            table[rows[name]] = values
        return table

    @functools.cached_property
    def _setting_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.default_settings)}

    @functools.cached_property
    def _default_settings_table(self) -> Array:
        return np.array(list(self.default_settings.values()), np.int32).reshape(-1, 1)

    @property
    def _game(self) -> GameName:
        """The game whose layout its states have. Of the mods that we know, only one has its own."""
        return game_with(self.pitch_offset)

    def _in_world(self, world: World) -> World:
        """The world as this model moves in it, which may be with another engine's collision."""
        return world.with_collision(self.collision) if self.collision else world

    @abstractmethod
    def _describe(self) -> dict[str, str]:
        """The arrays by which a recording names this model."""

    @abstractmethod
    def _spawn_state(self) -> Array:
        """The state of a player who has just spawned, apart from its place and view."""

    @abstractmethod
    def _borrow_kernel(self, threads: int, variant: Variant | None) -> ModelKernel:
        """The kernel for a world's `variant`, with any scratch space for so many threads, for one caller."""

    def _give_back(self, kernel: ModelKernel) -> None:  # noqa: B027  (only some kernels have scratch space)
        """Let later calls reuse the scratch space of a kernel that refused no player."""

    @abstractmethod
    def _refusal(self, kernel: ModelKernel, player: int, state: Array) -> BadInput:
        """The error that says why the kernel could not play a player from this state."""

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
        settings = self._settings_table(given, len(states))
        may_overflow = overflow is not False and flag(overflow, "overflow")
        threads = useful_threads(threads, commands)
        world = self._in_world(world)
        kernel = self._borrow_kernel(threads, world._variant)
        workspace = world._borrow(Workspace, kernel.move_all)
        try:
            played = workspace.play(world, kernel, (states, commands, settings), keep, may_overflow, threads)
        except PlayerRefused as refusal:
            (player,) = refusal.args
            if not may_overflow:
                clock.check_frames(player, states[player], commands[player])
            raise self._refusal(kernel, player, states[player]) from None
        world._give_back(workspace, kernel.move_all)
        self._give_back(kernel)
        return played


def game_with(pitch_offset: int) -> GameName:
    """The game that adds so much to a command's pitch."""
    return "urt" if pitch_offset == URBAN_TERROR_PITCH_OFFSET else "quake3"


def _spawn_points_in_turn(world: World, count: int) -> tuple[Array, Array]:
    """The origins and angles of so many players."""
    require_type(world, "world", World)
    points = world.spawn_points
    if not len(points):
        raise BadInput(f"{world.source}: the map has no spawn point, so give the player an origin")
    chosen = np.arange(count) % len(points)
    origins = points["origin"] + np.array([0, 0, _SPAWN_LIFT], np.float32)
    return origins[chosen], points["angles"][chosen]


def _angle_to_short(degrees: Array) -> Array:
    """ANGLE2SHORT: degrees as a command's angles, 0 to 65535, rounded as the game rounds them."""
    with np.errstate(all="ignore"):
        steps = np.asarray(degrees, np.float32) * np.float32(ANGLES) / np.float32(360)
        return steps.astype(np.int32) & ANGLES - 1
