"""A scene being drawn at random, and the ways to place a body in it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.scene import MATERIAL, ZERO, Body, Box, Obstacle, Plane, Scene, Tether, Vector

T = TypeVar("T")
AIMED = ("shot", "target")  # a scene with bodies of these names means them to meet
_ROOM = 1.01  # of a radius, so that scaling or moving a scene makes no overlap
_TRIES = 200


def vector(values: ArrayLike) -> Vector:
    x, y, z = np.broadcast_to(np.asarray(values, float), 3).tolist()
    return x, y, z


class Draft:
    """`size` multiplies the number of bodies."""

    def __init__(self, seed: Sequence[int], gravity: bool, size: int) -> None:
        self.random = np.random.default_rng(seed)
        self.size = size
        self.gravity = self.pick([(0.0, 0.0, -9.81), vector(self.arrow(2, 10))]) if gravity else ZERO
        self.bodies: dict[str, Body] = {}
        self.planes: list[Plane] = []
        self.tethers: list[Tether] = []
        self.box: Box | None = None
        self.restitution = 1.0
        self.friction = 0.0
        self.duration = 2.0
        self.obstacles: list[Obstacle] = []
        self.settings: dict[str, Any] = {}
        # how often a material's key is given; the least restitution
        self.own_share = 0.0
        self.deadest = 0.0
        self._bounds: list[tuple[Array, Array]] = []
        self._centres = np.empty((0, 3))
        self._radii = np.empty(0)

    def scene(self) -> Scene:
        return Scene(
            bodies=list(self.bodies.values()),
            planes=self.planes,
            tethers=self.tethers,
            box=self.box,
            gravity=self.gravity,
            restitution=self.restitution,
            friction=self.friction,
            duration=self.duration,
            obstacles=self.obstacles,
            **self.settings,
        )

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def log_between(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def count(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1)) * self.size

    def one_in(self, times: int) -> bool:
        return self.random.random() * times < 1

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random.random() * len(options))]

    def arrow(self, low: float, high: float, across: Array | None = None) -> Array:
        """A length in this range, in any direction or in any that is square to `across`."""
        direction = self.random.standard_normal(3)
        if across is not None:
            direction = np.cross(direction, across)
        return direction * (self.between(low, high) / math.hypot(*direction))

    def share(self, low: float = 0.0) -> float:
        """From `low` to 1, and often at an end."""
        return self.pick([low, 1.0, *(self.between(low, 1) for _ in range(4))])

    def coefficient(self, key: str) -> float:
        if key in ("restitution", "friction"):
            return self.share(self.deadest * (key == "restitution"))
        return self.pick([0.0, self.log_between(0.003, 0.1), self.share()])

    def material(self) -> dict[str, Any]:
        """The keys that one more thing has of its own."""
        return {key: self.coefficient(key) for key in MATERIAL if self.random.random() < self.own_share}

    def make_earthly(self) -> None:
        """Gravity down z, and any material at all."""
        self.gravity = (0.0, 0.0, -self.pick([9.81, self.between(2, 20)]))
        self.restitution, self.friction, self.own_share = self.share(), self.share(), self.pick([0, 0, 0.3])
        if self.one_in(2):
            self.settings = {key: self.coefficient(key) for key in MATERIAL[2:]}
        if self.one_in(10):
            self.settings["tolerance"] = self.log_between(1e-8, 1e-4)

    def build(self, obstacle: Obstacle, outline: ArrayLike) -> None:
        """Bodies are then placed outside the box round these points."""
        self.obstacles.append(obstacle)
        if np.size(outline):
            self._bounds.append((np.min(outline, axis=0), np.max(outline, axis=0)))

    def ball(self, radius: float, position: Array, **fields: Any) -> str:
        """Of any mass and material, exactly there."""
        mass = self.log_between(0.2, 5)
        return self.add(radius=radius, position=position, mass=mass, **fields, **self.material())

    def enclose(self, sides: ArrayLike, periodic: bool = False) -> None:
        """A box that holds the origin, and is not centred on it."""
        low = -np.asarray(sides) * self.random.uniform(0.45, 0.55, 3)
        self.box = Box(vector(low), vector(low + sides), periodic)

    def add(self, name: str | None = None, **fields: Any) -> str:
        name = name or f"b{len(self.bodies)}"
        self.bodies[name] = body = Body(name, **_plain(fields))
        if body.radius and not body.sensor:
            self._centres = np.vstack([self._centres, self.start(name)])
            self._radii = np.append(self._radii, body.radius)
        return name

    def change(self, name: str, **fields: Any) -> None:
        self.bodies[name] = dataclasses.replace(self.bodies[name], **_plain(fields))

    def place(self, radius: float, where: Callable[[], Array], name: str | None = None, **fields: Any) -> str:
        """Add a body at the first free place that `where` gives. One that finds none is made smaller."""
        while True:
            for _ in range(_TRIES):
                if self.is_free(position := where(), radius):
                    return self.add(name, radius=radius, position=position, **fields)
            radius /= 2

    def scatter(self, count: int, radii: tuple[float, float], speed: float, reach: float = 0) -> list[str]:
        """Free bodies within `reach` of the origin on each axis, or anywhere in the box."""
        low, high = (self.box.min, self.box.max) if self.box and not reach else (-reach, reach)
        sides = np.subtract(high, low)
        return [
            self.place(
                self.log_between(*radii),
                lambda: low + sides * self.random.random(3),
                mass=self.log_between(0.2, 5),
                velocity=self.arrow(speed / 4, speed),
            )
            for _ in range(count)
        ]

    def tie(self, one: str, other: str, slack: float) -> None:
        apart = self._nearest(self.start(one) - self.start(other))
        self.tethers.append(Tether((one, other), math.hypot(*apart) + slack))

    def aim(self, name: str, target: str, when: float, radius: float, speed: float, off: float) -> None:
        """Add a body that would pass the target's centre at `off` times their touching distance."""
        goal = self.where(target, when)
        moment = when * 1e-6
        drift = (self.where(target, when + moment) - self.where(target, when - moment)) / (2 * moment)
        fall = np.multiply(self.gravity, when)
        aside = off * (radius + self.bodies[target].radius)
        while True:
            approach = self.arrow(speed, speed)
            velocity = drift + approach - fall
            position = goal + self.arrow(aside, aside, approach) - (velocity + fall / 2) * when
            if self.is_free(position, radius):
                self.add(name, radius=radius, position=position, velocity=velocity, mass=self.between(0.2, 2))
                return
            speed *= 1.05

    def around(self, centre: Array, low: float, high: float) -> Callable[[], Array]:
        return lambda: centre + self.arrow(low, high)

    def start(self, name: str) -> Array:
        body = self.bodies[name]
        return np.add(body.position, self.start(body.parent) if body.parent else 0.0)

    def where(self, name: str, time: float) -> Array:
        """Of a body that nothing has hit."""
        place = np.zeros(3)
        link = self.bodies.get(name)
        while link:
            moved = min(time, link.valid_until)
            travel = (link.velocity + np.multiply(link.acceleration, moved / 2)) * moved
            place = _turned(place, np.multiply(link.spin, moved)) + link.position + travel
            if link.parent is None:
                weight = link.mass != math.inf if link.gravity_scale is None else link.gravity_scale
                place += np.multiply(self.gravity, weight * time**2 / 2)
            link = self.bodies.get(link.parent or "")
        return place

    def is_free(self, position: Array, radius: float) -> bool:
        room = _ROOM * radius
        walls = self.box if self.box and not self.box.periodic else None
        if walls and min(*(position - walls.min), *(walls.max - position)) < room:
            return False
        if any(
            (position - each.point) @ each.normal < room * math.hypot(*each.normal) for each in self.planes
        ):
            return False
        if any(math.dist(position, np.clip(position, low, high)) < room for low, high in self._bounds):
            return False
        apart = self._nearest(self._centres - position)
        return bool(((apart**2).sum(axis=1) > (self._radii + room) ** 2).all())

    def _nearest(self, apart: Array) -> Array:
        if not (self.box and self.box.periodic):
            return apart
        sides: Array = np.subtract(self.box.max, self.box.min)
        return np.subtract(apart, sides * np.round(apart / sides))


def _plain(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: vector(each) if isinstance(each, np.ndarray) else each for key, each in fields.items()}


def _turned(point: Array, turn: Array) -> Array:
    if not (angle := math.hypot(*turn)) or not point.any():
        return point
    axis = turn / angle
    along: Array = axis * (axis @ point)
    return np.asarray(along + (point - along) * math.cos(angle) + np.cross(axis, point) * math.sin(angle))
