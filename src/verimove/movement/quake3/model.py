"""`Quake3`: the built-in model."""

import dataclasses
import functools
import numbers
import operator
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.layouts import MASK_PLAYERSOLID
from verimove.lowlevel.structs import Array
from verimove.maps.arguments import vectors
from verimove.maps.world import World
from verimove.movement.arguments import check_batch, per_player
from verimove.movement.quake3 import arithmetic, batch, runner, spawn
from verimove.movement.quake3.mover import Details, Rules

DETAILS = Details.dtype
DEFAULT_SETTINGS = {
    name: np.array(value, np.int32)
    for name, value in {
        "tracemask": MASK_PLAYERSOLID,
        "pmove_fixed": 0,
        "pmove_msec": 8,
        "no_footsteps": 0,
        "gauntlet_hit": 0,
    }.items()
}
_LARGEST = float(np.finfo(np.float32).max)
_CHOICES = {"snap": arithmetic.SNAPS, "trig": arithmetic.TRIGS}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Quake3:
    """Quake 3's player movement. The defaults are the game's; gravity and top speed are in each state.

    `run` and `record` take the DEFAULT_SETTINGS as keywords, each one value or one a player.
    """

    snap: Literal["even", "rint", "away"] = "even"
    trig: Literal["double", "sinf"] = "double"
    accelerate: float = 10.0
    air_accelerate: float = 1.0
    water_accelerate: float = 4.0
    fly_accelerate: float = 8.0
    friction: float = 6.0
    water_friction: float = 1.0
    flight_friction: float = 3.0
    spectator_friction: float = 5.0
    stop_speed: float = 100.0
    duck_scale: float = 0.25
    swim_scale: float = 0.5
    jump_speed: float = 270.0
    step_size: float = 18.0
    min_walk_normal: float = 0.7
    overclip: float = 1.001

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if name in _CHOICES and value not in _CHOICES[name]:
                raise ValueError(f"{name} is one of {', '.join(_CHOICES[name])}, not {value!r}")
            if name not in _CHOICES and not (
                isinstance(value, numbers.Real) and abs(float(value)) <= _LARGEST
            ):
                raise ValueError(f"{name} must be a finite binary32 number, not {value!r}")

    def spawn(
        self, world: World, n: int = 1, *, origin: ArrayLike | None = None, angles: ArrayLike | None = None
    ) -> Array:
        """`n` new players at time 0, at the map's spawn points in turn, unless given an origin or angles."""
        if operator.index(n) < 0:
            raise ValueError(f"cannot spawn {n} players")
        origins, turns = (
            spawn.places(world, n) if origin is None else (vectors(origin, "origin"), np.zeros(3))
        )
        turns = turns if angles is None else vectors(angles, "angles")
        if not {origins.shape, turns.shape} <= {(3,), (1, 3), (n, 3)}:
            raise ValueError(f"origin and angles must have the shape (3,) or ({n}, 3)")
        return spawn.newborn(n, origins, turns)

    def run(
        self, world: World, states: Array, commands: Array, threads: int | None = None, **settings: Any
    ) -> Array:
        """Play commands (N, F) from states (N,), and return the final states (N,)."""
        return self._play(world, states, commands, batch.FINAL, threads, settings)[0]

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
        **settings: Any,
    ) -> Array | tuple[Array, Array]:
        """The state after every frame, (N, F). With `details`, also an (N, F) array of DETAILS."""
        both = self._play(
            world, states, commands, batch.WITH_DETAILS if details else batch.EVERY_FRAME, threads, settings
        )
        return both if details else both[0]

    def _play(
        self,
        world: World,
        states: Array,
        commands: Array,
        keep: int,
        threads: int | None,
        settings: dict[str, Any],
    ) -> tuple[Array, Array]:
        if not isinstance(world, World):
            raise TypeError(f"expected a world from vm.maps, not {type(world).__name__}")
        check_batch(states, commands)
        fixed = self._rules, _turns(self.trig), *per_player(DEFAULT_SETTINGS, settings, len(states))
        return runner.play(world, fixed, states, commands, keep, threads)

    @functools.cached_property
    def _rules(self) -> Array:
        rules = np.zeros(1, Rules.dtype)
        for name, value in dataclasses.asdict(self).items():
            rules[name] = _CHOICES[name].index(value) if name in _CHOICES else value
        return rules


@functools.cache
def _turns(trig: str) -> Array:
    table = np.empty((arithmetic.ANGLES, 2), np.float32)
    arithmetic.fill_turns.call(table, arithmetic.TRIGS.index(trig))
    return table
