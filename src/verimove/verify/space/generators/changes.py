"""Random changes to a running scene: the call that makes each, and the scene that should come of it.

The scene must have no parts, and must describe the present, with every body named.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from verimove.arguments import Array
from verimove.scene import Body, Scene
from verimove.verify.space.generators.obstacles import any_obstacle
from verimove.verify.space.generators.scene_builder import SceneBuilder, xyz

T = TypeVar("T")
_SPEED = 4.0


class Change(NamedTuple):
    """`space.call(*arguments, **keywords)` should give the scene these `fields`, if that is valid."""

    call: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    fields: dict[str, Any]


class ChangeBuilder(SceneBuilder):
    """Draws changes to a scene. `next_id` is the id, and so the name, that the next new body gets."""

    def __init__(self, seed: Sequence[int], present: Scene, next_id: int) -> None:
        super().__init__(seed, False, 1)
        self.present = present
        self.next_id = next_id
        self.material_chance = 0.3
        self.min_restitution = 0.6
        self.reach = 2 * float(np.median(present.table.columns["radius"])) or 1.0

    def shuffled(self, options: Sequence[T]) -> list[T]:
        """The options in a random order."""
        return [options[row] for row in self.random.permutation(len(options)).tolist()]

    def some_bodies(self, most: int) -> list[Body]:
        """From one to `most` different bodies, in any order."""
        return self.shuffled(self.present.bodies)[: self.count(1, most)]

    def somewhere(self) -> Array:
        """A point near a body, so that what is put there is often in the way."""
        return np.asarray(self.pick(self.present.bodies).position + self.vector(0, 4 * self.reach))

    def vectors(self, count: int, length: float) -> Array:
        """So many rows, each no longer than this."""
        return np.array([self.vector(0, length) for _ in range(count)])


def _redirected(builder: ChangeBuilder, bodies: list[Body], values: dict[str, Array]) -> Change:
    changed = {}
    for row, body in enumerate(bodies):
        fields: dict[str, Any] = {key: xyz(rows[row]) for key, rows in values.items()}
        changed[body.name] = replace(body, **fields)
    after = [changed.get(body.name, body) for body in builder.present.bodies]
    return Change("redirect", (list(changed),), values, {"bodies": after})


def steer(builder: ChangeBuilder) -> Change:
    """New velocities, accelerations or spins, for any number of bodies."""
    bodies = builder.some_bodies(len(builder.present.bodies))
    keys = [key for key in ("velocity", "acceleration", "spin") if builder.one_in(2)]
    return _redirected(builder, bodies, {key: builder.vectors(len(bodies), _SPEED) for key in keys})


def place(builder: ChangeBuilder) -> Change:
    """New positions for a few bodies, which may be each other's."""
    bodies = builder.some_bodies(3)
    positions = [builder.somewhere() for _ in bodies]
    if builder.one_in(4):
        positions = [np.array(body.position) for body in (*bodies[1:], bodies[0])]
    values = {"position": np.array(positions)}
    if builder.one_in(2):
        values["velocity"] = builder.vectors(len(bodies), _SPEED)
    return _redirected(builder, bodies, values)


def add_bodies(builder: ChangeBuilder) -> Change:
    """A few more bodies, from arrays."""
    count = builder.count(1, 3)
    positions = np.array([builder.somewhere() for _ in range(count)])
    velocities = builder.vectors(count, _SPEED)
    radii = builder.reach * builder.random.uniform(0.1, 0.6, count)
    new = [
        Body(str(builder.next_id + row), radius=radii[row], position=xyz(at), velocity=xyz(velocities[row]))
        for row, at in enumerate(positions)
    ]
    return Change(
        "add_arrays", (positions, velocities, radii), {}, {"bodies": [*builder.present.bodies, *new]}
    )


def remove_bodies(builder: ChangeBuilder) -> Change | None:
    """A few bodies fewer, with their tethers."""
    scene = builder.present
    names = [body.name for body in builder.some_bodies(3)]
    bodies = [body for body in scene.bodies if body.name not in names]
    tethers = [each for each in scene.tethers if set(each.between).isdisjoint(names)]
    return Change("remove", (names,), {}, {"bodies": bodies, "tethers": tethers}) if bodies else None


def untie(builder: ChangeBuilder) -> Change | None:
    """One pair's tethers fewer."""
    if not builder.present.tethers:
        return None
    ends = builder.pick(builder.present.tethers).between
    tethers = [each for each in builder.present.tethers if set(each.between) != set(ends)]
    return Change("untie", ends[:: builder.pick([1, -1])], {}, {"tethers": tethers})


def set_gravity(builder: ChangeBuilder) -> Change:
    """Another gravity, or none."""
    gravity = xyz(builder.usually(builder.vector(1, 10), 4))
    return Change("__setattr__", ("gravity", gravity), {}, {"gravity": gravity})


def add_obstacle(builder: ChangeBuilder) -> Change | None:
    """An obstacle of any shape, which is often where a body has just been."""
    scene = builder.present
    if scene.box and scene.box.periodic:
        return None
    body = builder.pick(scene.bodies)
    behind = body.position - np.multiply(body.velocity, builder.uniform(0, 0.5))
    any_obstacle(builder, behind if builder.one_in(2) else builder.somewhere(), builder.reach)
    new = replace(builder.obstacles[-1], name=f"new {builder.random.integers(1 << 60)}")
    return Change("add", (new,), {}, {"obstacles": [*scene.obstacles, new]})


def remove_obstacle(builder: ChangeBuilder) -> Change | None:
    """One obstacle fewer."""
    if not builder.present.obstacles:
        return None
    name = builder.pick(builder.present.obstacles).name
    others = [each for each in builder.present.obstacles if each.name != name]
    return Change("remove", (name,), {}, {"obstacles": others})


# Each gives None if the scene has nothing of its kind to change.
CHANGES: tuple[Callable[[ChangeBuilder], Change | None], ...] = (
    steer,
    place,
    add_bodies,
    remove_bodies,
    untie,
    set_gravity,
    add_obstacle,
    remove_obstacle,
)
