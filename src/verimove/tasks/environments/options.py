"""The environments' keywords. docs/environments.md describes each one."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

from verimove import maps, movement
from verimove.arguments import Array, integer, real
from verimove.errors import BadInput, suggestion
from verimove.io import StrPath
from verimove.movement import frame_length

if TYPE_CHECKING:
    from verimove.game import Game
    from verimove.qvm import Module

MAX_FRAMES = 1000  # of a step
MAX_RAYS = 1 << 16
MAX_IMAGE_SIDE = 1024
_MAX_SHAPING = 1e6
_MAXIMA = {"turn_rate": 36_000, "ray_length": 65_536, "field_of_view": 170}  # of options that must be above 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvOptions:
    """The checked keywords that every environment takes."""

    world: maps.World | StrPath | None = None
    name: str | None = None
    start: ArrayLike | None = None
    yaw: float | None = None
    goal: ArrayLike | None = None
    frames: int = 4
    msec: int = 8
    turn_rate: float = 360
    rays: ArrayLike = 16
    ray_length: float = 1024
    depth: int | tuple[int, int] | None = None
    field_of_view: float = 90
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
        self.image_shape()
        if self.yaw is not None:
            real(self.yaw, "yaw", None)
        if self.observation_space is not None and self.observation is None:
            raise BadInput("observation_space describes an observation function, and there is none")
        if self.name is not None and (self.world is None or isinstance(self.world, maps.World)):
            raise BadInput("name picks a map from a pk3 or a folder, so world must be its path")

    def image_shape(self) -> tuple[int, int] | None:
        """The height and width of the depth image, if there is one."""
        if self.depth is None:
            return None
        sides: Any = self.depth if np.ndim(self.depth) else (self.depth, self.depth)
        if len(sides) != 2 or isinstance(self.depth, bool):
            raise BadInput(
                f"depth is the image's side in pixels, or its height and width, not {self.depth!r:.40}"
            )
        height, width = (integer(each, "a side of depth", 1, MAX_IMAGE_SIDE) for each in sides)
        return height, width

    def open_world(self) -> maps.World:
        """The given world, the map at its path, or the arena."""
        if isinstance(self.world, maps.World):
            return self.world
        return maps.arena() if self.world is None else maps.load(self.world, self.name)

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


@dataclasses.dataclass(frozen=True, kw_only=True)
class MovementOptions(EnvOptions):
    """The keywords of the environments in which only the movement runs."""

    model: movement.Model | StrPath | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def open_model(self) -> movement.Model:
        """The given model, the built-in one of that name, or the movement of the module at its path."""
        if isinstance(self.model, movement.Model):
            return self.model
        if self.model is None or self.model == "quake3":
            return movement.Quake3()
        if self.model == "urt":
            return movement.UrbanTerror()
        if isinstance(self.model, str) and self.model.isidentifier() and not Path(self.model).exists():
            raise BadInput(f'model is "quake3", "urt", a model or the path of a module, not {self.model!r}')
        return movement.from_qvm(self.model)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameOptions(EnvOptions):
    """The keywords of the environment on whole games."""

    module: "Module | StrPath | None" = None
    cvars: Mapping[str, object] = dataclasses.field(default_factory=dict)
    files: StrPath | Sequence[StrPath] | None = None
    stand_in: bool = False
    game: "Game | None" = None
    course: str | int | None = None
    shaping: float = 1
    frames: int = 8
    rays: ArrayLike = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        real(self.shaping, "shaping", 0, _MAX_SHAPING)
        if self.game is None and self.module is None:
            raise BadInput("a whole game needs module, which is the path of a qagame.qvm; or a game")
        makes_game = any(each is not None for each in (self.module, self.world, self.files))
        if self.game is not None and (makes_game or self.cvars or self.stand_in):
            raise BadInput("a game has its own module, world, cvars, files and stand_in, so leave those out")
        if self.goal is not None and self.course is not None:
            raise BadInput("an episode ends at a goal or at a course's finish, so give only one of them")


Options = TypeVar("Options", bound=EnvOptions)


def read_options(kind: type[Options], given: Mapping[str, Any]) -> Options:
    """Check an environment's keywords, with a hint if one is unknown."""
    known = [field.name for field in dataclasses.fields(kind)]
    for name in given.keys() - known:
        hint = "; a map is given as world" if name == "map" else suggestion(name, known)
        raise TypeError(f"the environments have no keyword {name!r}{hint}")
    return kind(**given)


def directions(yaw: Array, pitch: Array) -> Array:
    """Unit vectors, from angles in radians. As in the game, a positive pitch is down."""
    parts = np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)
    return np.ascontiguousarray(np.stack(parts, -1), np.float32)
