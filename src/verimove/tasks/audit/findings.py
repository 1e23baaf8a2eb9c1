"""What the audits return."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

import numpy as np

from verimove import verify
from verimove.arguments import Array
from verimove.io import StrPath
from verimove.maps import World
from verimove.movement import Model

_TELEPORT_LIFT = 1  # which `setviewpos` adds
_DECIMALS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """Something that an audit found, with the inputs that show it.

    `position` (3,) is the player's origin at the place to go and look from, and `yaw` is the way to face, in
    degrees. `area` (P, 3) has origins that cover the place that is at fault. Playing `commands` (N, F) from
    `start` (N,) with `model` in `world` shows the finding. That world has the map's static brush entities
    as solids.
    """

    position: Array
    yaw: float
    area: Array = field(repr=False)
    start: Array = field(repr=False)
    commands: Array = field(repr=False)
    world: World = field(repr=False)
    model: Model = field(repr=False)

    @property
    def setviewpos(self) -> str:
        """The console command that puts a player at `position`."""
        x, y, z = self.position.tolist()
        return f"setviewpos {round(x)} {round(y)} {math.ceil(z) - _TELEPORT_LIFT} {round(self.yaw) % 360}"

    def replay(self) -> Array:
        """Play the commands, and return the state (N, F) after every frame."""
        return self.model.record(self.world, self.start, self.commands)

    def save(self, path: StrPath) -> None:
        """Write the commands and their results to `path`, as `vm.verify.save` does."""
        verify.save(path, self.model, self.world, self.start, self.commands)

    def _areas(self) -> dict[str, Array]:
        """What a picture marks, by its name in the legend."""
        return {"at fault": self.area}

    def _far_end(self) -> Array:
        """The point that a picture shows together with `position`."""
        return np.asarray(self.area[np.linalg.norm(self.area - self.position, axis=1).argmin()])

    def _summary(self) -> dict[str, Any]:
        """What `verimove audit` reports, under the keys of its JSON."""
        shown = {each.name: _plain(getattr(self, each.name)) for each in fields(self) if each.repr}
        bounds = _plain(np.array([self.area.min(0), self.area.max(0)]))
        return shown | {"setviewpos": self.setviewpos, "bounds": bounds}


@dataclass(frozen=True, eq=False, kw_only=True)
class Overbounce(Finding):
    """A `Finding` of a floor to leave, at `position`, and a floor to land on, which is the `area`.

    `way` is "G" for going off the edge, or "J" for jumping. `drop` is the difference of the floors' heights,
    and `landing` (3,) the origin at the overbounce. `vertical` is the upward speed that one gave, and
    `horizontal` the level speed; either is None if that kind was not shown. There is a run for each that
    was, in that order. `ledge` (L, 3) covers the part of the upper floor that is near enough.
    `yaw`, `start`, `commands`, `world` and `model` are as for any finding.
    """

    way: str
    drop: float
    landing: Array
    vertical: float | None
    horizontal: float | None
    ledge: Array = field(repr=False)

    def _areas(self) -> dict[str, Array]:
        return {"floor to land on": self.area, "edge to leave": self.ledge}

    def _far_end(self) -> Array:
        return self.landing


@dataclass(frozen=True, eq=False, kw_only=True)
class Trap(Finding):
    """A `Finding` of a place from which a player does not come back. `kind` is one of:

    - "solid": its box is inside something solid.
    - "wedge": it has no footing, and slides no further.
    - "pit": it can stand or swim, but no way was found to a spawn point's surroundings, or to death.
    - "fall": it falls under the whole map, alive.
    - "outside": it comes to rest behind the map's walls.

    For the first three, `position` is in the trap, and `entrance` (3,) is where the player stood last before
    it. For the others, both are where it stood last, and the `area` is where players went out. If the game
    itself puts a player there, `entrance` is that point, and `cause` names it, as in "spawn point".
    `yaw`, `start`, `commands`, `world` and `model` are as for any finding.
    """

    kind: str
    entrance: Array
    cause: str | None

    def _areas(self) -> dict[str, Array]:
        return {"trap, or way out": self.area}

    def _far_end(self) -> Array:
        return super()._far_end() if (self.entrance == self.position).all() else self.entrance


@dataclass(frozen=True, eq=False, kw_only=True)
class RateDifference(Finding):
    """A `Finding` of an `area` that was `reached` at some frame rates, and `missed` at the others.

    `position` is where the player takes off for it, and `landing` (3,) where it arrives. The commands are at
    the rate `shown`. `yaw`, `start`, `commands`, `world` and `model` are as for any finding.
    """

    landing: Array
    reached: tuple[int, ...]
    missed: tuple[int, ...]
    shown: int

    def _areas(self) -> dict[str, Array]:
        return {"only for some frame rates": self.area}

    def _far_end(self) -> Array:
        return self.landing


F = TypeVar("F", bound=Finding, covariant=True)


@dataclass(frozen=True, eq=False)
class Audit(Generic[F]):
    """The result of an audit: its `findings`, the most serious first, on the map `world`.

    `places` (P, 3) has an origin for each cell that a player came to, and nothing is known of anywhere else.
    `is_complete` says whether the budget allowed a walk from each of them, and a trial of every candidate.
    `unconfirmed` counts the candidates that it did not, and `searched` the frames that were played.
    """

    findings: list[F] = field(repr=False)
    world: World
    places: Array = field(repr=False)
    is_complete: bool
    unconfirmed: int
    searched: int


def _plain(value: object) -> object:
    return (
        np.round(np.asarray(value, float), _DECIMALS).tolist()
        if isinstance(value, float | np.ndarray)
        else value
    )
