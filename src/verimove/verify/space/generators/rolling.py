"""Balls that come to rest, slide, roll and swing on plain shapes."""

import math
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.scene import Box, Capsule, Plane, Tether
from verimove.verify.space.generators.draft import Draft, vector

UP = np.array([0.0, 0.0, 1.0])


def unit(arrow: Array) -> Array:
    return arrow / math.hypot(*arrow)


def lay_floor(draft: Draft, tilt: float = 0, name: str = "floor") -> Array:
    """A plane through the origin, and its normal."""
    normal = unit(UP + draft.arrow(0, tilt, UP))
    draft.planes.append(Plane(name, normal=vector(normal), **draft.material()))
    return normal


def lay_walls(draft: Draft, half: float, height: float) -> None:
    draft.box = Box((-half, -half, 0), (half, half, height), **draft.material())


def launch(draft: Draft, radius: float, position: Array, normal: Array, speed: float) -> str:
    """A ball that moves square to a normal: at rest, rolling, or sliding with any spin."""
    velocity = draft.arrow(speed / 8, speed, normal) * (not draft.one_in(5))
    rolling = np.cross(normal, velocity) / radius + normal * draft.pick([0, draft.between(-8, 8)])
    spin = draft.pick([0 * UP, rolling, draft.arrow(0, 2 * speed / radius)])
    return draft.ball(radius, position, velocity=velocity, spin=spin)


def drop(
    draft: Draft, count: int, middle: Array, reach: float, radii: tuple[float, float] = (0.1, 0.35)
) -> None:
    """Thrown gently from within `reach` of a point."""
    for _ in range(count):
        motion: dict[str, Any] = {"velocity": draft.arrow(0, 2), "spin": draft.arrow(0, 10) * draft.one_in(2)}
        mass = draft.log_between(0.2, 5)
        where = draft.around(middle, 0, reach)
        draft.place(draft.between(*radii), where, mass=mass, **motion, **draft.material())


def dropping(draft: Draft) -> None:
    tilt = draft.pick([0, 0.3])
    if draft.one_in(2):
        lay_walls(draft, draft.between(0.6, 1.5), 4)
    if tilt or not draft.box:  # of two floors in one place, either may take an impact
        lay_floor(draft, tilt)
    drop(draft, draft.count(1, 3), 0.8 * UP, 0.5)


def sliding(draft: Draft) -> None:
    """On a slope the slip turns as it dies, which has no closed form. Some slopes are too steep to grip."""
    normal = lay_floor(draft, draft.pick([0, 0.1, 0.5, 3]))
    radius = draft.between(0.1, 0.6)
    launch(draft, radius, normal * radius, normal, 4)


def billiards(draft: Draft) -> None:
    """An impact on a ball that bears on the floor is passed on to it."""
    lay_walls(draft, 1.5, 3)
    radii = [draft.between(0.15, 0.35) for _ in range(draft.count(2, 4))]
    spots = draft.random.permutation(np.mgrid[-1.1:1.2:0.73, -1.1:1.2:0.73, :1].reshape(3, -1).T)
    for radius, spot in zip(draft.pick([radii, [0.25] * len(radii)]), spots, strict=False):
        launch(draft, radius, spot + radius * UP, UP, 4)


def groove(draft: Draft) -> None:
    """Between two planes, in the pit of three, or on two rails."""
    radius = draft.between(0.15, 0.4)
    along = unit(np.array([1, 0, draft.pick([0, draft.between(0, 0.4)])]))
    side = np.array([0.0, 1.0, 0.0])
    up = np.cross(along, side)
    rails = draft.one_in(3)
    for name, angle in (("left", draft.between(0.2, 1.3)), ("right", -draft.between(0.2, 1.3))):
        normal = up * math.cos(angle) + side * math.sin(angle)
        if rails:
            ends = [vector(along * end - normal * (radius + 0.05)) for end in (-3, 3)]
            draft.build(Capsule(name, (ends[0], ends[1]), 0.05, **draft.material()), ends)
        else:
            point = vector(-radius * normal)
            draft.planes.append(Plane(name, normal=vector(normal), point=point, **draft.material()))
    if draft.one_in(3):
        draft.planes.append(Plane("end", normal=vector(along + up), point=vector(-1.5 * along)))
    lift = draft.pick([0 * UP, up * draft.between(0.05, 0.5) + draft.arrow(0, 0.008)])
    spin = draft.arrow(0, 10) * draft.one_in(2)
    draft.ball(radius, lift, velocity=along * draft.between(-2, 2), spin=spin)


def dome(draft: Draft) -> None:
    """A ball leaves a sphere that is fixed, or is itself free to roll away."""
    wide = draft.log_between(0.3, 5)
    radius = draft.between(0.1, 0.4)
    lay_floor(draft)
    centre = wide * UP
    normal = unit(UP + draft.arrow(0.01, 0.5, UP))
    if draft.one_in(3):
        draft.build(Capsule("dome", (vector(centre), vector(centre)), wide, **draft.material()), [centre])
    else:
        draft.add("dome", radius=wide, position=centre, mass=draft.pick([math.inf, 3]), **draft.material())
    launch(draft, radius, centre + normal * (wide + radius), normal, 1.5)


def hang(draft: Draft, above: str, links: int, reach: float) -> None:
    """Each link starts taut or slack, within `reach` of straight down."""
    for _ in range(links):
        length = draft.between(0.6, 1.2)
        way = unit(draft.arrow(0, reach) - UP)
        position = draft.start(above) + way * length
        if not draft.is_free(position, 0.2):
            return
        link = draft.ball(
            draft.between(0.05, 0.2), position, velocity=draft.arrow(0, 4, way) * draft.one_in(2)
        )
        slack = draft.pick([0, 0, draft.between(0, 0.3)])
        own = draft.material().get("restitution")
        draft.tethers.append(Tether((above, link), length + slack, restitution=own))
        above = link


def pendulum(draft: Draft) -> None:
    """Some swing so high that the tether goes slack, and some strike a wall."""
    if draft.one_in(4):
        draft.planes.append(Plane("wall", normal=(1, 0, 0), point=(-0.3, 0, 0), **draft.material()))
    anchor = draft.add(radius=0, mass=math.inf)
    while not draft.tethers:
        hang(draft, anchor, 1, draft.pick([0.3, 3]))


def hanging_chain(draft: Draft) -> None:
    """It may reach the floor."""
    lay_floor(draft)
    anchor = draft.add(radius=0, mass=math.inf, position=UP * draft.between(1.5, 5))
    hang(draft, anchor, draft.count(2, 4), draft.pick([0, 0.3, 1]))


def moving_support(draft: Draft) -> None:
    """A ball rides a sphere that lifts, sinks or turns, hangs from an arm, or is swept along the floor."""
    until = draft.pick([math.inf, draft.between(0.3, 1.5)])
    kind = draft.pick(["ride", "hang", "sweep"])
    if kind == "ride":
        wide = draft.log_between(1, 30)
        normal = unit(UP + draft.arrow(0, 0.05, UP))
        motion: dict[str, Any] = {
            "acceleration": draft.arrow(0, 4) * draft.one_in(2),
            "spin": draft.arrow(0, 2 / wide),
        }
        draft.add(radius=wide, mass=math.inf, position=-wide * normal, valid_until=until, **motion)
        launch(draft, 0.25, 0.25 * normal, normal, 1)
        return
    axis = UP if kind == "sweep" else draft.arrow(1, 1)
    hub = draft.add(radius=0, mass=math.inf, spin=axis * draft.between(0.5, 3), valid_until=until)
    tip = draft.add(parent=hub, radius=0.25 * (kind == "sweep"), position=(1, 0, draft.between(0.1, 0.25)))
    if kind == "hang":
        hang(draft, tip, draft.pick([1, 2]), 0.5)
        return
    lay_floor(draft)
    for angle in (0.7, 2.0)[: draft.pick([1, 2])]:
        draft.ball(0.25, np.array([math.cos(angle), math.sin(angle), 0]) * draft.between(0.9, 1.1) + UP / 4)
