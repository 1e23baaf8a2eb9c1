"""Families of free bodies: gases of a few, crowds that need a broad phase, and small fast bullets."""

import math
from dataclasses import replace

import numpy as np

from verimove.verify.space.generators.scene_builder import SHOT, TARGET, SceneBuilder


def box(builder: SceneBuilder, periodic: bool = False) -> list[str]:
    """A few spheres in a box. Returns their names."""
    builder.enclose(builder.random.uniform(3, 5, 3) * builder.size ** (1 / 3), periodic)
    return builder.scatter(builder.count(4, 9), (0.3, 0.7), speed=4)


def periodic(builder: SceneBuilder) -> None:
    """A few spheres in a periodic box."""
    box(builder, periodic=True)
    builder.duration = 4


def tiny_periodic(builder: SceneBuilder) -> None:
    """A periodic box so small that a body is near several images of another."""
    builder.enclose(builder.random.uniform(1, 1.5, 3), periodic=True)
    builder.scatter(1, (0.35, 0.5), speed=3)
    builder.scatter(builder.pick([1, 2]), (0.15, 0.4), speed=3)


def slab(builder: SceneBuilder) -> None:
    """A box that is little more than one body thick, on one axis or two."""
    sides = [builder.uniform(1.05, 1.4), builder.pick([1.2, 5]), 6 * builder.size]
    builder.enclose(builder.random.permutation(sides), periodic=not builder.one_in(3))
    builder.scatter(builder.count(3, 5), (0.25, 0.5), speed=4)


def sensors(builder: SceneBuilder) -> None:
    """A gas in which some bodies are sensors, moving or fixed."""
    names = box(builder, periodic=builder.one_in(2))
    builder.change(names[0], sensor=True)
    for _ in range(builder.count(1, 2)):
        position = builder.vector(0, 1.5)
        velocity = builder.sometimes(builder.vector(0, 1), 2)
        radius = builder.uniform(0.1, 1.4)
        builder.add(radius=radius, mass=math.inf, sensor=True, position=position, velocity=velocity)


def layers(builder: SceneBuilder) -> None:
    """A gas and a plane with random layers and masks."""
    bits = [1, 2, 1 << 31]
    mask = builder.pick(bits)
    builder.add_plane("sieve", (0, 0, 1), point=(0, 0, -1), layer=2, mask=mask)
    for name in box(builder):
        layer = builder.pick(bits) | builder.pick(bits)
        mask = builder.pick(bits) | builder.pick(bits)
        builder.change(name, layer=layer, mask=mask)


def accelerations(builder: SceneBuilder) -> None:
    """Each body has its own. Some are so nearly equal that a pair's leading terms almost vanish."""
    common = builder.vector(1, 8)
    for name in box(builder, periodic=builder.one_in(3)):
        apart = builder.pick([0, builder.log_uniform(1e-15, 1e-3), 8, 8])
        own = common + builder.vector(apart / 2, apart)
        builder.change(name, acceleration=own, gravity_scale=builder.pick([1, 1, 1, 0, -0.5]))


def expiry(builder: SceneBuilder) -> None:
    """A gas in which every other body's motion expires."""
    for name in box(builder, periodic=builder.one_in(3))[::2]:
        motion = {"acceleration": builder.vector(0, 4), "spin": builder.vector(0, 4)}
        builder.change(name, valid_until=builder.uniform(0, 1), **motion)


def planes(builder: SceneBuilder) -> None:
    """A closed cell of tilted planes, whose normals have any length."""
    for number, corner in enumerate([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]):
        inward = corner + builder.vector(0, 0.4)
        point = -inward * builder.uniform(0.8, 1.1) * builder.size ** (1 / 3) + builder.vector(0, 20, inward)
        normal = inward * builder.log_uniform(1e-3, 1e3)
        builder.add_plane(f"p{number}", normal, point)
    builder.scatter(builder.count(3, 6), (0.2, 0.6), speed=5, reach=2 * builder.size ** (1 / 3))


def friction(builder: SceneBuilder) -> None:
    """Friction that is low enough for contacts that slide throughout, or high enough for ones that stick."""
    builder.friction = builder.log_uniform(0.02, 2)
    builder.restitution = builder.pick([1, 0.9])
    for name in box(builder, periodic=builder.one_in(4)):
        builder.change(name, spin=builder.vector(0, 15))


def materials(builder: SceneBuilder) -> None:
    """Bodies, walls, a plane and a tether, with and without their own restitution and friction."""
    builder.friction = 0.2
    builder.restitution = 0.9
    builder.material_chance = 0.5
    builder.min_restitution = 0.6
    builder.add_plane("slope", (1, 1, 3), point=(0, 0, -1.2), **builder.material())
    names = box(builder)
    assert builder.box
    builder.box = replace(builder.box, **builder.material())
    for name in names:
        builder.change(name, spin=builder.vector(0, 10), **builder.material())
    builder.add_tether(names[0], names[1], slack=0.2)
    builder.tethers[0] = replace(builder.tethers[0], restitution=builder.material().get("restitution"))


def inelastic(builder: SceneBuilder) -> None:
    """A gas that loses energy in its impacts."""
    box(builder, periodic=builder.one_in(3))
    builder.restitution = builder.uniform(0.7 if any(builder.gravity) else 0.2, 1)


def resting(builder: SceneBuilder) -> None:
    """Under gravity the ball comes to rest, and the exact oracle must hand over there."""
    builder.restitution = builder.uniform(0.1, 0.5)
    builder.duration = 9
    down = np.array(builder.gravity) if any(builder.gravity) else builder.vector(1, 1)
    down /= math.hypot(*down)
    builder.add_plane("floor", builder.vector(0, 0.2) - down)
    position = -down * builder.uniform(0.7, 1.5)
    builder.add("ball", radius=0.5, position=position, velocity=down + builder.vector(0, 0.5))


def crowd_walled(builder: SceneBuilder, periodic: bool = False) -> None:
    """A dilute crowd in a box. With a spacing of 1, the mean free path is some 5 to 20."""
    count = builder.count(60, 200)
    builder.enclose(builder.random.uniform(0.7, 1.4, 3) * count ** (1 / 3), periodic)
    radius = builder.uniform(0.05, 0.1)
    names = builder.scatter(count, (radius * 0.7, radius * 1.3), speed=0.2)
    # A few fast ones, so that a short run has long flights.
    for name in names[:: builder.pick([8, 20])]:
        builder.change(name, velocity=builder.vector(20, 60))
    builder.duration = 1


def crowd_periodic(builder: SceneBuilder) -> None:
    """A dilute crowd in a periodic box."""
    crowd_walled(builder, periodic=True)


def crowd_open(builder: SceneBuilder) -> None:
    """A wide cloud meets in one place, far from where it began, and flies apart."""
    count = builder.count(60, 120)
    meeting = builder.vector(0, 150)
    for name in builder.scatter(count, (0.2, 0.5), speed=0, reach=30):
        goal = meeting + builder.vector(0.5, 1.5) * math.sqrt(count) / 2
        builder.change(name, velocity=(goal - builder.start_of(name)) / 0.6)
    builder.duration = 1


def giant(builder: SceneBuilder) -> None:
    """Small bodies near the surface of one that is up to 10,000 times as wide."""
    radius = builder.log_uniform(3, 1000)
    up = builder.vector(1, 1)
    if radius < 10:
        builder.enclose(4 * radius + 8, periodic=builder.one_in(2))
    mass = builder.pick([math.inf, 5, radius**3])
    builder.add("giant", radius=radius, mass=mass, position=-up * radius, velocity=builder.vector(0, 1))
    for _ in range(builder.count(20, 40)):
        velocity = builder.vector(0, 4) - 3 * up
        builder.place(builder.log_uniform(0.05, 0.4), builder.around(1.5 * up, 0.5, 2), velocity=velocity)
    builder.duration = 1


def _shoot(builder: SceneBuilder, off: float, shot: str = SHOT, target: str = TARGET) -> None:
    """Add a bullet, which crosses its target in a small part of the oracle's window."""
    when = builder.uniform(0.2, 0.8) * builder.duration
    radius = builder.log_uniform(0.01, 0.03)
    builder.aim(shot, target, when, radius, builder.log_uniform(200, 2000), off)


def _tiny(builder: SceneBuilder, name: str, speed: float) -> None:
    builder.duration = 0.2
    velocity = builder.vector(speed / 2, speed)
    builder.place(builder.log_uniform(0.01, 0.03), lambda: builder.vector(0, 5), name, velocity=velocity)


def bullet_centred(builder: SceneBuilder) -> None:
    """A bullet that is aimed at the centre of a tiny body."""
    _tiny(builder, TARGET, speed=builder.pick([0, 1]))
    _shoot(builder, off=0)


def bullet_grazing(builder: SceneBuilder) -> None:
    """One bullet just hits its target, and another misses as narrowly."""
    depth = builder.log_uniform(1e-7, 1e-1)
    for shot, target, off in ((SHOT, TARGET, 1 - depth), ("passer", "missed", 1 + depth)):
        _tiny(builder, target, speed=builder.pick([0, 1]))
        _shoot(builder, off, shot, target)


def bullets_crossing(builder: SceneBuilder) -> None:
    """A bullet that is aimed at another."""
    _tiny(builder, TARGET, speed=1000)
    _shoot(builder, off=builder.uniform(0, 0.95))


def thin_part(builder: SceneBuilder) -> None:
    """A bullet that is aimed at a tiny part on a fast turning arm."""
    builder.duration = 0.2
    hub = builder.add(radius=0, mass=math.inf, spin=builder.vector(1, 100), velocity=builder.vector(0, 2))
    builder.add(TARGET, parent=hub, radius=builder.log_uniform(0.01, 0.03), position=builder.vector(0.5, 3))
    _shoot(builder, off=builder.pick([0, builder.uniform(0, 1), 1 - builder.log_uniform(1e-5, 1e-1)]))


def open_world(builder: SceneBuilder) -> None:
    """No box, radii from 0.01 to 1,000, and several bullets."""
    reach = builder.uniform(1500, 3000)
    builder.duration = 3
    names = builder.scatter(builder.count(10, 20), (0.01, 1000), speed=3, reach=reach)
    builder.place(builder.log_uniform(0.01, 1000), lambda: builder.vector(0, reach), TARGET)
    _shoot(builder, off=builder.uniform(0, 0.9))
    for number in range(builder.count(2, 4)):
        _shoot(builder, builder.uniform(0, 1.2), f"bullet{number}", builder.pick(names))


_BOXES = (box, periodic, tiny_periodic, slab)
GASES = (*_BOXES, sensors, layers, accelerations, expiry, planes, friction, inelastic)
BULLETS = (bullet_centred, bullet_grazing, bullets_crossing, thin_part)
CROWDS = (giant, crowd_periodic, crowd_walled, crowd_open)
