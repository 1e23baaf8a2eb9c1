"""Free bodies, in every kind of world and with every kind of response."""

import math
from dataclasses import replace

import numpy as np

from verimove.scene import Plane
from verimove.verify.space.generators.draft import Draft, vector


def box(draft: Draft, periodic: bool = False) -> list[str]:
    draft.enclose(draft.random.uniform(3, 5, 3) * draft.size ** (1 / 3), periodic)
    return draft.scatter(draft.count(4, 9), (0.3, 0.7), speed=4)


def periodic(draft: Draft) -> None:
    box(draft, periodic=True)
    draft.duration = 4


def tiny_periodic(draft: Draft) -> None:
    """So small that a body is near several images of another."""
    draft.enclose(draft.random.uniform(1, 1.5, 3), periodic=True)
    draft.scatter(1, (0.35, 0.5), speed=3)
    draft.scatter(draft.pick([1, 2]), (0.15, 0.4), speed=3)


def slab(draft: Draft) -> None:
    """Little more than one body thick, on one axis or two."""
    sides = [draft.between(1.05, 1.4), draft.pick([1.2, 5]), 6 * draft.size]
    draft.enclose(draft.random.permutation(sides), periodic=not draft.one_in(3))
    draft.scatter(draft.count(3, 5), (0.25, 0.5), speed=4)


def sensors(draft: Draft) -> None:
    names = box(draft, periodic=draft.one_in(2))
    draft.change(names[0], sensor=True)
    for _ in range(draft.count(1, 2)):
        position = draft.arrow(0, 1.5)
        velocity = draft.arrow(0, 1) * draft.one_in(2)
        radius = draft.between(0.1, 1.4)
        draft.add(radius=radius, mass=math.inf, sensor=True, position=position, velocity=velocity)


def layers(draft: Draft) -> None:
    bits = [1, 2, 1 << 31]
    draft.planes.append(Plane("sieve", normal=(0, 0, 1), point=(0, 0, -1), layer=2, mask=draft.pick(bits)))
    for name in box(draft):
        layer = draft.pick(bits) | draft.pick(bits)
        mask = draft.pick(bits) | draft.pick(bits)
        draft.change(name, layer=layer, mask=mask)


def accelerations(draft: Draft) -> None:
    """Some are equal, and some so nearly that a pair's leading terms almost vanish."""
    common = draft.arrow(1, 8)
    for name in box(draft, periodic=draft.one_in(3)):
        apart = draft.pick([0, draft.log_between(1e-15, 1e-3), 8, 8])
        own = common + draft.arrow(apart / 2, apart)
        draft.change(name, acceleration=own, gravity_scale=draft.pick([1, 1, 1, 0, -0.5]))


def expiry(draft: Draft) -> None:
    for name in box(draft, periodic=draft.one_in(3))[::2]:
        motion = {"acceleration": draft.arrow(0, 4), "spin": draft.arrow(0, 4)}
        draft.change(name, valid_until=draft.between(0, 1), **motion)


def planes(draft: Draft) -> None:
    """A closed cell of tilted planes, whose normals have any length."""
    for number, corner in enumerate([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]):
        inward = corner + draft.arrow(0, 0.4)
        point = -inward * draft.between(0.8, 1.1) * draft.size ** (1 / 3) + draft.arrow(0, 20, inward)
        normal = inward * draft.log_between(1e-3, 1e3)
        draft.planes.append(Plane(f"p{number}", normal=vector(normal), point=vector(point)))
    draft.scatter(draft.count(3, 6), (0.2, 0.6), speed=5, reach=2 * draft.size ** (1 / 3))


def friction(draft: Draft) -> None:
    """Low enough for contacts that slide throughout, and high enough for ones that grip."""
    draft.friction, draft.restitution = draft.log_between(0.02, 2), draft.pick([1, 0.9])
    for name in box(draft, periodic=draft.one_in(4)):
        draft.change(name, spin=draft.arrow(0, 15))


def materials(draft: Draft) -> None:
    """Bodies, walls, a plane and a tether, with and without their own restitution and friction."""
    draft.friction = 0.2
    draft.restitution = 0.9
    draft.own_share = 0.5
    draft.deadest = 0.6
    draft.planes.append(Plane("slope", normal=(1, 1, 3), point=(0, 0, -1.2), **draft.material()))
    names = box(draft)
    assert draft.box
    draft.box = replace(draft.box, **draft.material())
    for name in names:
        draft.change(name, spin=draft.arrow(0, 10), **draft.material())
    draft.tie(names[0], names[1], slack=0.2)
    draft.tethers[0] = replace(draft.tethers[0], restitution=draft.material().get("restitution"))


def inelastic(draft: Draft) -> None:
    box(draft, periodic=draft.one_in(3))
    draft.restitution = draft.between(0.7 if any(draft.gravity) else 0.2, 1)


def resting(draft: Draft) -> None:
    """Under gravity the ball comes to rest, and the exact oracle must hand over there."""
    draft.restitution = draft.between(0.1, 0.5)
    draft.duration = 9
    down = np.array(draft.gravity) if any(draft.gravity) else draft.arrow(1, 1)
    down /= math.hypot(*down)
    draft.planes.append(Plane("floor", normal=vector(draft.arrow(0, 0.2) - down)))
    draft.add(
        "ball", radius=0.5, position=-down * draft.between(0.7, 1.5), velocity=down + draft.arrow(0, 0.5)
    )
