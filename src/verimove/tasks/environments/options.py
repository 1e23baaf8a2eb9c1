"""The keywords that every environment takes."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

from verimove import maps, movement
from verimove.arguments import Array, integer, real
from verimove.errors import BadInput, suggestion
from verimove.io import StrPath
from verimove.movement import frame_length

MAX_FRAMES = 1000  # of a step
MAX_RAYS = 1 << 16
_MAXIMA = {"turn_rate": 36_000, "ray_length": 65_536}  # of options that must be above 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvOptions:
    """The checked keywords. docs/environments.md describes each one."""

    world: maps.World | StrPath | None = None
    name: str | None = None
    model: movement.Model | StrPath | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    start: ArrayLike | None = None
    yaw: float | None = None
    goal: ArrayLike | None = None
    frames: int = 4
    msec: int = 8
    turn_rate: float = 360
    rays: ArrayLike = 16
    ray_length: float = 1024
    reward: Callable[..., ArrayLike] | None = None
    terminate: Callable[..., ArrayLike] | None = None
    observation: Callable[..., ArrayLike] | None = None
    observation_space: Space[Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", integer(self.frames, "frames", 1, MAX_FRAMES))
        object.__setattr__(self, "msec", frame_length(self.msec))
        for name, most in _MAXIMA.items():
            if not real(getattr(self, name), name, 0, most):
                raise BadInput(f"{name} must be above 0")
        if self.yaw is not None:
            real(self.yaw, "yaw", None)
        if self.observation_space is not None and self.observation is None:
            raise BadInput("observation_space describes an observation function, and there is none")
        if self.name is not None and (self.world is None or isinstance(self.world, maps.World)):
            raise BadInput("name picks a map from a pk3 or a folder, so world must be its path")

    def open_world(self) -> maps.World:
        """The given world, the map at its path, or the arena."""
        if isinstance(self.world, maps.World):
            return self.world
        return maps.arena() if self.world is None else maps.load(self.world, self.name)

    def open_model(self) -> movement.Model:
        """The given model, the movement of the module at its path, or Quake 3's."""
        if isinstance(self.model, movement.Model):
            return self.model
        return movement.Quake3() if self.model is None else movement.from_qvm(self.model)

    def ray_directions(self) -> Array:
        """The rays as unit vectors (N, 3), whose parts are ahead, to the left and up."""
        angles = np.asarray(self.rays)
        if not angles.ndim:
            count = integer(self.rays, "rays", 0, MAX_RAYS)
            angles = np.linspace((0, 0), (360, 0), count, endpoint=False)
        if angles.shape[1:] != (2,) or angles.dtype.kind not in "fiu" or not np.isfinite(angles).all():
            raise BadInput("rays must be a count, or a row of yaw and pitch in degrees for each")
        integer(len(angles), "rays", 0, MAX_RAYS)
        return directions(*np.radians(angles.T))


def read_options(given: Mapping[str, Any]) -> EnvOptions:
    """Check an environment's keywords, with a hint if one is unknown."""
    known = [field.name for field in dataclasses.fields(EnvOptions)]
    for name in given.keys() - known:
        hint = "; a map is given as world" if name == "map" else suggestion(name, known)
        raise TypeError(f"the environments have no keyword {name!r}{hint}")
    return EnvOptions(**given)


def directions(yaw: Array, pitch: Array) -> Array:
    """Unit vectors, from angles in radians. As in the game, a positive pitch is down."""
    parts = np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)
    return np.ascontiguousarray(np.stack(parts, -1), np.float32)
