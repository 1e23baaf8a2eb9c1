"""The things that a scene lists. Their fields are the keys of a scene file; `Scene` checks them."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, TypeVar, cast

from verimove.errors import BadInput

T = TypeVar("T")
Vector = tuple[float, float, float]
ZERO: Vector = (0.0, 0.0, 0.0)
ALL_LAYERS = 0xFFFF_FFFF


@dataclass(frozen=True, kw_only=True)
class Material:
    """What is None is left to the other side of a contact, or else to the scene."""

    restitution: float | None = None
    friction: float | None = None
    rolling_resistance: float | None = None
    spinning_resistance: float | None = None


MATERIAL = tuple(field.name for field in fields(Material))


@dataclass(frozen=True)
class Body(Material):
    """A uniform solid sphere. Its motion is given in its parent's frame."""

    name: str | None = None  # by default, its number
    _: KW_ONLY
    radius: float
    mass: float | None = None  # by default 1, or inf for a part
    gravity_scale: float | None = None  # by default 1, or 0 where the mass is inf
    position: Vector = ZERO
    velocity: Vector = ZERO
    acceleration: Vector = ZERO
    spin: Vector = ZERO
    parent: str | None = None
    valid_until: float = math.inf
    sensor: bool = False
    layer: int = 1
    mask: int = ALL_LAYERS


@dataclass(frozen=True)
class Surface(Material):
    """A plane or an obstacle, which never moves."""

    name: str
    _: KW_ONLY
    layer: int = 1
    mask: int = ALL_LAYERS


@dataclass(frozen=True, kw_only=True)
class Plane(Surface):
    """Solid on the side away from the normal."""

    normal: Vector
    point: Vector = ZERO


@dataclass(frozen=True)
class Block(Surface):
    """A solid box along the axes."""

    min: Vector
    max: Vector


@dataclass(frozen=True)
class Convex(Surface):
    """The convex hull of its points."""

    points: tuple[Vector, ...]


@dataclass(frozen=True)
class Capsule(Surface):
    """All that is within `radius` of a segment, whose ends may coincide."""

    ends: tuple[Vector, Vector]
    radius: float


@dataclass(frozen=True)
class Mesh(Surface):
    """A surface with two sides and no thickness, given here or in an OBJ or STL file."""

    vertices: tuple[Vector, ...] = ()
    triangles: tuple[tuple[int, int, int], ...] = ()
    _: KW_ONLY
    path: str | None = None


@dataclass(frozen=True)
class Map(Surface):
    """The solid brushes and patches of a Quake 3 map."""

    name: str = "map"
    _: KW_ONLY
    path: str | None = None  # a .bsp, a .pk3 or a folder; by default, the built-in arena
    map: str | None = None  # which, if there are several
    scale: float = 1.0


Obstacle = Block | Convex | Capsule | Mesh | Map


@dataclass(frozen=True)
class Box(Material):
    """Six walls, or if periodic, a space that wraps."""

    min: Vector
    max: Vector
    periodic: bool = False


@dataclass(frozen=True)
class Tether:
    """Slack until the centres of two bodies are `length` apart."""

    between: tuple[str, str]
    length: float
    _: KW_ONLY
    restitution: float | None = None


def kind_of(item: object) -> Any:
    """The class of this module that an item has, or that its own class comes from."""
    return next(kind for kind in type(item).__mro__ if kind.__module__ == __name__)


def plain(item: T) -> T:
    """Without whatever a user's subclass has added."""
    kind = kind_of(item)
    if type(item) is kind:
        return item
    return cast(T, kind(**{field.name: getattr(item, field.name) for field in fields(kind)}))


def check_kind(item: object, kind: type) -> None:
    if not isinstance(item, kind):
        raise BadInput(f"expected a verimove.scene.{kind.__name__}, not a {type(item).__name__}")
