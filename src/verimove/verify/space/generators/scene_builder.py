"""The tools of the generators: random draws, and placing bodies in a scene."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.scene import MATERIAL, ZERO, Body, Box, Obstacle, Plane, Scene, Tether, Vector

T = TypeVar("T")
Range = tuple[float, float]  # the least and the greatest value of a draw
SHOT = "shot"
TARGET = "target"
AIMED = (SHOT, TARGET)  # a scene with bodies of these names means them to meet
_CLEARANCE = 1.01  # the radii that a new body needs, so that scaling or moving a scene makes no overlap
_TRIES = 200  # to find a free place
_SCENE_FIELDS = ("planes", "obstacles", "tethers", "box", "gravity", "restitution", "friction", "duration")


def xyz(values: ArrayLike) -> Vector:
    """A scene's tuple of three floats, from an array or from one number for all three."""
    x, y, z = np.broadcast_to(np.asarray(values, float), 3).tolist()
    return x, y, z


class SceneBuilder:
    """A scene that is being built at random. `size` multiplies the number of bodies.

    The order of the draws decides which scene a seed gives, so a generator must not reorder them.
    """

    def __init__(self, seed: Sequence[int], gravity: bool, size: int) -> None:
        self.random = np.random.default_rng(seed)
        self.size = size
        self.gravity = self.pick([(0.0, 0.0, -9.81), xyz(self.vector(2, 10))]) if gravity else ZERO
        self.bodies: dict[str, Body] = {}
        self.planes: list[Plane] = []
        self.tethers: list[Tether] = []
        self.box: Box | None = None
        self.restitution = 1.0
        self.friction = 0.0
        self.duration = 2.0
        self.obstacles: list[Obstacle] = []
        self.settings: dict[str, Any] = {}  # any other fields of the scene
        self.material_chance = 0.0  # for each key of each thing's material
        self.min_restitution = 0.0
        self._bounds: list[tuple[Array, Array]] = []  # the AABB of each obstacle
        self._centres = np.empty((0, 3))
        self._radii = np.empty(0)

    def scene(self) -> Scene:
        """The finished scene."""
        fields = {key: getattr(self, key) for key in _SCENE_FIELDS}
        return Scene(bodies=list(self.bodies.values()), **fields, **self.settings)

    def uniform(self, low: float, high: float) -> float:
        """A random number from `low` to `high`."""
        return low + (high - low) * self.random.random()

    def log_uniform(self, low: float, high: float) -> float:
        """A random number from `low` to `high`, whose logarithm is uniform."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def count(self, low: int, high: int) -> int:
        """A random whole number from `low` to `high`, times `size`."""
        return int(self.random.integers(low, high + 1)) * self.size

    def one_in(self, times: int) -> bool:
        """True one time in so many."""
        return self.random.random() * times < 1

    def pick(self, options: Sequence[T]) -> T:
        """One of the options, at random."""
        return options[int(self.random.random() * len(options))]

    def vector(self, low: float, high: float, across: Array | None = None) -> Array:
        """A vector with a length in this range, in any direction or in any perpendicular to `across`."""
        direction = self.random.standard_normal(3)
        if across is not None:
            direction = np.cross(direction, across)
        return direction * (self.uniform(low, high) / math.hypot(*direction))

    def sometimes(self, value: Array, times: int) -> Array:
        """The vector one time in so many, and otherwise zero."""
        return value if self.one_in(times) else 0.0 * value

    def usually(self, value: Array, times: int) -> Array:
        """Zero one time in so many, and otherwise the vector."""
        return 0.0 * value if self.one_in(times) else value

    def fraction(self, low: float = 0.0) -> float:
        """A random number from `low` to 1, which is often exactly at an end."""
        return self.pick([low, 1.0, *(self.uniform(low, 1) for _ in range(4))])

    def coefficient(self, key: str) -> float:
        """A random value for one key of a material."""
        if key == "restitution":
            return self.fraction(self.min_restitution)
        if key == "friction":
            return self.fraction()
        return self.pick([0.0, self.log_uniform(0.003, 0.1), self.fraction()])

    def material(self) -> dict[str, Any]:
        """The material keys for one more body or surface. It takes the others from the scene."""
        return {key: self.coefficient(key) for key in MATERIAL if self.random.random() < self.material_chance}

    def choose_gravity_and_material(self) -> None:
        """Give the scene gravity along -z, and any material at all."""
        self.gravity = (0.0, 0.0, -self.pick([9.81, self.uniform(2, 20)]))
        self.restitution = self.fraction()
        self.friction = self.fraction()
        self.material_chance = self.pick([0, 0, 0.3])
        if self.one_in(2):
            self.settings = {key: self.coefficient(key) for key in MATERIAL[2:]}
        if self.one_in(10):
            self.settings["tolerance"] = self.log_uniform(1e-8, 1e-4)

    def add_obstacle(self, obstacle: Obstacle, outline: ArrayLike) -> None:
        """Add an obstacle. Later bodies are placed outside the AABB of the points in `outline`."""
        self.obstacles.append(obstacle)
        if np.size(outline):
            self._bounds.append((np.min(outline, axis=0), np.max(outline, axis=0)))

    def add_plane(self, name: str, normal: ArrayLike, point: ArrayLike = ZERO, **fields: Any) -> None:
        """Add a plane, with any other fields of a `Plane`."""
        self.planes.append(Plane(name, normal=xyz(normal), point=xyz(point), **fields))

    def add_ball(self, radius: float, position: Array, **fields: Any) -> str:
        """Add a body of random mass and material at exactly this position, and return its name."""
        mass = self.log_uniform(0.2, 5)
        return self.add(radius=radius, position=position, mass=mass, **fields, **self.material())

    def enclose(self, sides: ArrayLike, periodic: bool = False) -> None:
        """Add a box that holds the origin, and is not centred on it."""
        low = -np.asarray(sides) * self.random.uniform(0.45, 0.55, 3)
        self.box = Box(xyz(low), xyz(low + sides), periodic)

    def add(self, name: str | None = None, **fields: Any) -> str:
        """Add a body with these fields, and return its name."""
        name = name or f"b{len(self.bodies)}"
        body = Body(name, **_as_tuples(fields))
        self.bodies[name] = body
        if body.radius and not body.sensor:
            self._centres = np.vstack([self._centres, self.start_of(name)])
            self._radii = np.append(self._radii, body.radius)
        return name

    def change(self, name: str, **fields: Any) -> None:
        """Replace some fields of a body."""
        self.bodies[name] = replace(self.bodies[name], **_as_tuples(fields))

    def place(self, radius: float, where: Callable[[], Array], name: str | None = None, **fields: Any) -> str:
        """Add a body at the first free place that `where` gives. One that finds none is made smaller."""
        while True:
            for _ in range(_TRIES):
                position = where()
                if self.is_free(position, radius):
                    return self.add(name, radius=radius, position=position, **fields)
            radius /= 2

    def scatter(self, count: int, radii: Range, speed: float, reach: float = 0) -> list[str]:
        """Add free bodies within `reach` of the origin on each axis, or anywhere in the box."""
        low, high = (self.box.min, self.box.max) if self.box and not reach else (-reach, reach)

        def anywhere() -> Array:
            return np.add(low, np.subtract(high, low) * self.random.random(3))

        names = []
        for _ in range(count):
            radius = self.log_uniform(*radii)
            mass = self.log_uniform(0.2, 5)
            velocity = self.vector(speed / 4, speed)
            names.append(self.place(radius, anywhere, mass=mass, velocity=velocity))
        return names

    def add_tether(self, one: str, other: str, slack: float) -> None:
        """Add a tether that is longer, by `slack`, than the two bodies are apart."""
        apart = self._minimum_image(self.start_of(one) - self.start_of(other))
        self.tethers.append(Tether((one, other), math.hypot(*apart) + slack))

    def aim(self, name: str, target: str, when: float, radius: float, speed: float, off: float) -> None:
        """Add a body that would pass the target's centre at `off` times their touching distance."""
        goal = self.position_at(target, when)
        delta = when * 1e-6
        moved = self.position_at(target, when + delta) - self.position_at(target, when - delta)
        target_velocity = moved / (2 * delta)
        fall = np.multiply(self.gravity, when)
        aside = off * (radius + self.bodies[target].radius)
        while True:
            approach = self.vector(speed, speed)
            velocity = target_velocity + approach - fall
            position = goal + self.vector(aside, aside, approach) - (velocity + fall / 2) * when
            if self.is_free(position, radius):
                self.add(name, radius=radius, position=position, velocity=velocity, mass=self.uniform(0.2, 2))
                return
            speed *= 1.05

    def around(self, centre: Array, low: float, high: float) -> Callable[[], Array]:
        """A function that gives random points from `low` to `high` away from a centre."""
        return lambda: centre + self.vector(low, high)

    def start_of(self, name: str) -> Array:
        """A body's position at time 0, in the world's frame."""
        body = self.bodies[name]
        return np.add(body.position, self.start_of(body.parent) if body.parent else 0.0)

    def position_at(self, name: str, time: float) -> Array:
        """A body's position at a time, if nothing hits it."""
        place = np.zeros(3)
        body = self.bodies.get(name)
        while body:
            moved = min(time, body.valid_until)
            travel = (body.velocity + np.multiply(body.acceleration, moved / 2)) * moved
            place = _rotated(place, np.multiply(body.spin, moved)) + body.position + travel
            if body.parent is None:
                default = 0.0 if body.mass == math.inf else 1.0
                weight = default if body.gravity_scale is None else body.gravity_scale
                place += np.multiply(self.gravity, weight * time**2 / 2)
            body = self.bodies.get(body.parent or "")
        return place

    def is_free(self, position: Array, radius: float) -> bool:
        """Whether a new body would overlap nothing here."""
        room = _CLEARANCE * radius
        walls = self.box if self.box and not self.box.periodic else None
        if walls and min(*(position - walls.min), *(walls.max - position)) < room:
            return False
        for plane in self.planes:
            if (position - plane.point) @ plane.normal < room * math.hypot(*plane.normal):
                return False
        if any(math.dist(position, np.clip(position, low, high)) < room for low, high in self._bounds):
            return False
        apart = self._minimum_image(self._centres - position)
        return bool(((apart**2).sum(axis=1) > (self._radii + room) ** 2).all())

    def _minimum_image(self, apart: Array) -> Array:
        if not (self.box and self.box.periodic):
            return apart
        sides: Array = np.subtract(self.box.max, self.box.min)
        return np.subtract(apart, sides * np.round(apart / sides))


def _as_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: xyz(each) if isinstance(each, np.ndarray) else each for key, each in fields.items()}


def _rotated(point: Array, turn: Array) -> Array:
    angle = math.hypot(*turn)
    if not angle or not point.any():
        return point
    axis = turn / angle
    along: Array = axis * (axis @ point)
    return np.asarray(along + (point - along) * math.cos(angle) + np.cross(axis, point) * math.sin(angle))
