"""Motions in lasting contact whose ends are known in closed form, or as one integral."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.scene import Block, Body, Capsule, Convex, Mesh, Plane, Scene, Tether
from verimove.verify.space.checks.closed_forms import DOWN, FLOOR, G
from verimove.verify.space.generators.scene_builder import xyz

R = 0.25  # the radius of the ball
X, Y, Z = np.eye(3)
STILL = np.zeros(3)
ANCHOR = Body("anchor", radius=0, mass=math.inf)


class KnownMotion(NamedTuple):
    """A scene, and the right state of its first body at the end of its duration."""

    what: str
    scene: Scene
    position: ArrayLike
    velocity: ArrayLike
    spin: ArrayLike
    turn: float = 0.0  # the radians that its contact turns; with none, the forces are constant


def ball(
    position: ArrayLike = R * Z, velocity: ArrayLike = 0, spin: ArrayLike = 0, name: str = "ball"
) -> Body:
    """A body of radius R, which by default rests on the floor."""
    return Body(name, radius=R, position=xyz(position), velocity=xyz(velocity), spin=xyz(spin))


def under_gravity(duration: float, *bodies: Body, **fields: Any) -> Scene:
    """A scene with the Earth's gravity. It has a floor, unless it is given other planes."""
    fields.setdefault("planes", [FLOOR])
    return Scene(bodies=bodies, duration=duration, gravity=DOWN, **fields)


def sliding_to_rolling() -> Iterator[KnownMotion]:
    """Angular momentum about the point of contact is kept, and the slip keeps its direction as it dies."""
    velocity = 3 * X
    spin = np.array([6.0, -4, 5])
    friction = 0.2
    rolling = (5 * velocity + 2 * R * np.cross(spin, Z)) / 7
    slip_time = np.linalg.norm(rolling - velocity) / (friction * G)
    position = R * Z + (velocity + rolling) / 2 * slip_time + rolling * (2 - slip_time)
    scene = under_gravity(2, ball(velocity=velocity, spin=spin), friction=friction)
    yield KnownMotion("a spinning ball", scene, position, rolling, np.cross(Z, rolling) / R + 5 * Z)


def resistances() -> Iterator[KnownMotion]:
    """A rolling, spinning ball slows at constant rates, and then stays stopped."""
    rolled = ball(velocity=X, spin=Y / R + 9 * Z)
    scene = under_gravity(1, rolled, friction=0.3, rolling_resistance=0.05, spinning_resistance=0.04)
    slowing = 5 / 7 * 0.05 * G
    spin_loss = 5 / 2 * 0.04 * G / R
    speed = 1 - slowing
    spin = speed * Y / R + (9 - spin_loss) * Z
    yield KnownMotion("slowing", scene, R * Z + (1 + speed) / 2 * X, speed * X, spin)
    yield KnownMotion("stopped", replace(scene, duration=4), R * Z + X / (2 * slowing), STILL, STILL)


def inclines() -> Iterator[KnownMotion]:
    """A ball on a slope of 3 in 5, with several frictions and rolling resistances."""
    normal = np.array([0.6, 0, 0.8])
    down = np.array([0.8, 0, -0.6])
    for what, friction, rolling, gain, rim in (  # the accelerations, in g
        ("rolling", 0.5, 0, 5 / 7 * 0.6, 5 / 7 * 0.6),
        ("too steep to grip", 0.1, 0.1, 0.6 - 0.1 * 0.8, 5 / 2 * 0.1 * 0.8),
        ("resisted", 0.9, 0.25, 5 / 7 * (0.6 - 0.25 * 0.8), 5 / 7 * (0.6 - 0.25 * 0.8)),
        ("resisted as far as friction allows", 0.3, 0.3, 0.6 - 0.3 * 0.8, 0.6 - 0.3 * 0.8),
        ("held", 0.9, 0.8, 0, 0),
    ):
        slope = Plane("slope", normal=xyz(normal))
        scene = under_gravity(
            1, ball(R * normal), planes=[slope], friction=friction, rolling_resistance=rolling
        )
        yield KnownMotion(what, scene, R * normal + gain * G / 2 * down, gain * G * down, rim * G / R * Y)


def grooves() -> Iterator[KnownMotion]:
    """The ball rolls about the line through both contacts, which is 0.8 of a radius below its centre."""
    up = np.array([0.28, 0, 0.96])
    down = np.array([0.96, 0, -0.28])
    normals = {"left": 0.8 * up + 0.6 * Y, "right": 0.8 * up - 0.6 * Y}
    sides = [Plane(name, normal=xyz(each), point=xyz(-R * each)) for name, each in normals.items()]
    rails = [
        Capsule(name, (xyz(-2 * R * each - down), xyz(-2 * R * each + 9 * down)), R)
        for name, each in normals.items()
    ]
    for what, friction, planes, obstacles in (
        ("sliding", 0, sides, []),
        ("rolling", 1, sides, []),
        ("on rails", 1, [], rails),
    ):
        gain = 0.28 * G / (1 + friction * 2 / 5 / 0.8**2)
        scene = under_gravity(1, ball(STILL), planes=planes, obstacles=obstacles, friction=friction)
        yield KnownMotion(what, scene, gain / 2 * down, gain * down, friction * gain / (0.8 * R) * Y)


def _integral(function: Callable[[Any], Any], end: float) -> float:
    """From 0 to `end`, by Gauss-Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(100)
    return float(weights @ function((nodes + 1) * end / 2) * end / 2)


def _over_the_top(what: str, scene: Scene, radius: float, angle: float | None = None) -> KnownMotion:
    """From the top of a circle about the origin: rolling to an angle, or sliding off and flying a while."""
    first = scene.bodies[0].velocity[0]
    rolls = angle is not None

    def speed(at: Any) -> Any:
        return np.sqrt(first**2 + (10 / 7 if rolls else 2) * G * radius * (1 - np.cos(at)))

    angle = angle or math.acos(2 / 3 + first**2 / (3 * G * radius))
    flight = 0 if rolls else 0.2
    velocity = speed(angle) * (math.cos(angle) * X - math.sin(angle) * Z)
    position = radius * (math.sin(angle) * X + math.cos(angle) * Z) + (velocity - G / 2 * flight * Z) * flight
    scene = replace(scene, duration=_integral(lambda at: radius / speed(at), angle) + flight)
    spin = speed(angle) / R * Y if rolls else STILL
    return KnownMotion(what, scene, position, velocity - G * flight * Z, spin, angle)


def domes() -> Iterator[KnownMotion]:
    """A ball goes over the top of a sphere, an edge and a corner."""
    dome = replace(ANCHOR, radius=1 - R)
    top = ball(Z, X / 2)
    yield _over_the_top("sliding off a sphere", under_gravity(1, top, dome, planes=[]), 1)
    rolled = under_gravity(1, ball(Z, X / 2, Y / 2 / R), dome, planes=[], friction=1)
    yield _over_the_top("rolling on a sphere", rolled, 1, 0.7)
    for what, side in (("an edge", 1), ("a corner", 0)):
        table = Block("table", (-1, -1, -1), (0, side, 0))
        scene = under_gravity(1, ball(R * Z, X / 2), planes=[], obstacles=[table])
        yield _over_the_top(f"sliding off {what}", scene, R)


def pendulums() -> Iterator[KnownMotion]:
    """A plane pendulum with a wide swing, and a conical one."""
    hung = {"planes": [], "tethers": [Tether(("ball", "anchor"), 1)]}
    # A quarter of the period is an elliptic integral, in which 0.2 is sin² of half the amplitude.
    quarter = _integral(lambda at: 1 / np.sqrt(G * (1 - 0.2 * np.sin(at) ** 2)), math.pi / 2)
    swung = under_gravity(3 * quarter, ball(0.8 * X - 0.6 * Z), ANCHOR, **hung)
    yield KnownMotion("a wide swing", swung, -Z, math.sqrt(2 * G * 0.4) * X, STILL, 3 * math.acos(0.6))
    rate = math.sqrt(G / 0.6)
    conical = under_gravity(math.pi / rate, ball(0.8 * X - 0.6 * Z, 0.8 * rate * Y), ANCHOR, **hung)
    yield KnownMotion("a cone", conical, -0.8 * X - 0.6 * Z, -0.8 * rate * Y, STILL, 0.8 * math.pi)


def seams() -> Iterator[KnownMotion]:
    """A ball crosses flush blocks, a hull and triangles: aslant, through corners, and along a seam."""
    tiles = [Block(f"tile {x} {y}", (x, y, -1), (x + 1, y + 1, 0)) for x in (0, 1) for y in (-1, 0)]
    square = [(0.0, -1.0), (1.0, -1.0), (1.0, 1.0), (0.0, 1.0)]
    hull = Convex("hull", (*((2 + x, y, 0) for x, y in square), (2.5, 0, -1)))
    triangles = ((0, 1, 2), (0, 3, 2), (0, 1, 2), (0, 2, 2))
    sheet = Mesh("sheet", tuple((3 + x, y, 0) for x, y in square), triangles)
    for what, start, velocity in (("aslant", -0.6 * Y, 3.3 * X + Y), ("along", STILL, 3.3 * X)):
        for friction in (0, 0.5):
            position = start + X / 2 + R * Z
            spin = np.cross(Z, velocity) / R
            rolling = ball(position, velocity, spin)
            scene = under_gravity(1, rolling, planes=[], obstacles=[*tiles, hull, sheet], friction=friction)
            yield KnownMotion(f"{what}, friction {friction}", scene, position + velocity, velocity, spin)


def supports() -> Iterator[KnownMotion]:
    """A lift that rises, one that stops, and one that sinks faster than the ball falls."""
    lift = Body("lift", radius=1, mass=math.inf, position=xyz(-Z), acceleration=xyz(2 * Z))
    yield KnownMotion("lifted", under_gravity(1, ball(), lift, planes=[]), (R + 1) * Z, 2 * Z, STILL)
    stopping = under_gravity(1.1, ball(), replace(lift, valid_until=1), planes=[])
    yield KnownMotion("thrown as it stops", stopping, (R + 1.2 - G / 200) * Z, (2 - G / 10) * Z, STILL)
    sinking = under_gravity(1, ball(), replace(lift, acceleration=xyz(-10 * Z)), planes=[])
    yield KnownMotion("left behind", sinking, (R - G / 2) * Z, -G * Z, STILL)


MOTIONS: dict[str, Callable[[], Iterator[KnownMotion]]] = {
    "a ball slides until it rolls": sliding_to_rolling,
    "resistances slow a ball and stop it": resistances,
    "a ball rolls, slides or stays on an incline": inclines,
    "a ball runs down a groove": grooves,
    "a ball leaves a sphere when it would pull": domes,
    "a pendulum keeps time": pendulums,
    "a seam makes no bump": seams,
    "a support carries a ball and never pulls it": supports,
}
