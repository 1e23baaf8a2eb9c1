"""The things that a scene lists. Their fields are the keys of a scene file; `Scene` checks them."""

import math
from dataclasses import KW_ONLY, dataclass

from verimove.errors import BadInput

Vector = tuple[float, float, float]
ZERO: Vector = (0.0, 0.0, 0.0)
ALL_LAYERS = 0xFFFF_FFFF


@dataclass(frozen=True)
class Body:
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
class Plane:
    """Solid on the side away from the normal."""

    name: str
    _: KW_ONLY
    normal: Vector
    point: Vector = ZERO
    layer: int = 1
    mask: int = ALL_LAYERS


@dataclass(frozen=True)
class Box:
    """Six walls, or if periodic, a space that wraps."""

    min: Vector
    max: Vector
    periodic: bool = False


@dataclass(frozen=True)
class Tether:
    """Slack until the centres of two bodies are `length` apart."""

    between: tuple[str, str]
    length: float


def check_kind(item: object, kind: type) -> None:
    if not isinstance(item, kind):
        raise BadInput(f"expected a verimove.scene.{kind.__name__}, not a {type(item).__name__}")
