"""Small scenes that several of the event engine's tests share."""

import math

from verimove.scene import Body, Box, Plane, Scene, Tether
from verimove.space import Space

FLOOR = Plane("floor", normal=(0, 0, 1))


def ball(name, x, speed=0.0, **more):
    return Body(name, **{"radius": 0.5, "position": (x, 0, 0), "velocity": (speed, 0, 0)} | more)


def space_of(*bodies, keep=100, **settings):
    return Space(Scene(bodies=bodies, **settings), keep)


def story(space):
    rows = space.events.tolist()
    return [(time, kind, space.name(a), None if b == -1 else space.name(b)) for time, kind, a, b, _ in rows]


def rally(**more):
    """A ball that meets a wall at times 1, 3, 5 and so on."""
    return space_of(ball("ball", 0, 1), box=Box((-1.5, -1, -1), (1.5, 1, 1)), **more)


def eventful():
    """Has something in every table of a snapshot."""
    bodies = [
        ball("gone", -4),
        ball("hub", 0, mass=math.inf, spin=(0, 0, 1), valid_until=30),
        ball("arm", 2, parent="hub"),
        ball("zone", 3, radius=2, mass=math.inf, sensor=True),
        Body("ball", radius=0.5, position=(3, 0.3, 1.2), velocity=(-1, 0.3, -0.2)),
        Body(radius=0.4, mass=2, position=(0, 3, 0), velocity=(1, 1, 0)),
    ]
    box = Box((-5, -5, -2), (5, 5, 2))
    space = space_of(
        *bodies, box=box, tethers=[Tether(("ball", "hub"), 4.5)], friction=0.1, gravity=(0, 0, -1)
    )
    space.advance(0.5)
    space.remove("gone")
    return space


def bits(space):
    """All that a run has come to, to compare exactly."""
    arrays = space.ids, space.unwrapped_positions, space.velocities, space.spins, space.events, space.contacts
    settings = space.time, space.gravity, space.tethers, [each.name for each in space.obstacles]
    return [each.tobytes() for each in arrays], settings, space.box and space.pressure
