"""Answers that come from physics, and so depend on neither side's code."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from verimove.scene import Body, Plane, Scene
from verimove.space import Space
from verimove.verify.space.checks import Measure
from verimove.verify.space.gates import Gate
from verimove.verify.space.gates.closed_forms import G, dropped
from verimove.verify.space.hard_spheres import RIGHT_Z, compressibility, fluid
from verimove.verify.space.sides import Opener, Runaway, advance, reach

_STRIDE = 200_000  # collisions in one call, so that each is short
_BOUNCES = 1_000_000


def _collide(space: Space, collisions: int) -> None:
    """Of a fluid at kT = 1, where a sphere collides more than once in ten units of time."""
    goal = space.collisions + collisions
    until = space.time + 20 * collisions / len(space.radii)
    while space.collisions < goal:
        advance(space, until, min(goal - space.collisions, _STRIDE))
        if space.time >= until:
            raise Runaway(f"the fluid has only {space.collisions:,} collisions by {space.time:g}")


def pressure(packing: float, count: int, collisions: int, open_space: Opener) -> Iterator[Measure]:
    space = open_space(scene := fluid(count, packing))
    _collide(space, collisions // 4)  # to melt the lattice
    space.reset_pressure()
    _collide(space, collisions)
    found = compressibility(scene, space.pressure, space.kinetic_energy)
    right = RIGHT_Z[packing]
    yield Measure(f"Z of {count:,} spheres over {collisions:,} collisions", found, right, 0.005 * right)


def galperin(open_space: Opener) -> Iterator[Measure]:
    light = Body("light", radius=0.5, position=(1.5, 0, 0))
    wall = Plane("wall", normal=(1, 0, 0))
    for digits in range(6):
        heavy = Body("heavy", radius=0.5, mass=100.0**digits, position=(3.5, 0, 0), velocity=(-1, 0, 0))
        space = open_space(Scene(bodies=[light, heavy], planes=[wall]))
        right = int(math.pi * 10**digits)
        reach(space, 1e6, 2 * right)
        yield Measure(f"contacts at a mass ratio of 100^{digits}", space.collisions, right)


def cooling(count: int, open_space: Opener) -> Iterator[Measure]:
    restitution = 0.9
    space = open_space(replace(fluid(count, 0.05), restitution=restitution))
    energy = space.kinetic_energy
    for _ in range(5):
        _collide(space, count // 2)
        each = 2 * space.collisions / count
        right = math.exp(-(1 - restitution**2) * each / 3)
        yield Measure(
            f"energy left after {each:g} collisions a sphere",
            space.kinetic_energy / energy,
            right,
            0.03 * right,
        )


def cooling_pressure(open_space: Opener) -> Iterator[Measure]:
    """Enskog's Z, which has a share (1 + e) / 2 of the elastic excess. kT is the mean over the time."""
    count = 2000
    packing = 0.1
    restitution = 0.9
    space = open_space(scene := replace(fluid(count, packing), restitution=restitution))
    _collide(space, 2 * count)  # to melt the lattice
    space.reset_pressure()
    samples = [(space.time, space.kinetic_energy)]
    for _ in range(50):
        _collide(space, count // 5)
        samples.append((space.time, space.kinetic_energy))
    times, energies = np.transpose(samples)
    mean = np.average(energies[1:] + energies[:-1], weights=np.diff(times)) / 2
    right = 1 + (RIGHT_Z[packing] - 1) * (1 + restitution) / 2
    what = f"Z while the energy falls to {energies[-1] / energies[0]:.0%}"
    yield Measure(what, compressibility(scene, space.pressure, mean), right, 0.01 * right)


def apex(open_space: Opener) -> Iterator[Measure]:
    height = 1.0
    space = open_space(dropped(height, restitution=1))
    reach(space, 2 * _BOUNCES * math.sqrt(2 * height / G), 2 * _BOUNCES)
    yield Measure("bounces", space.collisions, _BOUNCES)
    yield Measure("the height after them", space.positions[0, 2] - 0.5, height, 1e-6 * height)


def answers(soak: bool) -> dict[str, Gate]:
    """The lattices have empty sites, so that the densest melts. Runs are long enough to drown noise."""
    packings, count, collisions = (list(RIGHT_Z), 3400, 5_000_000) if soak else ([0.2], 800, 1_000_000)
    return {
        **{
            f"pressure at a packing of {each}": partial(pressure, each, count, collisions)
            for each in packings
        },
        "two balls and a wall count out pi": galperin,
        "an inelastic gas cools": partial(cooling, 32_000 if soak else 4000),
        "a cooling gas has Enskog's pressure": cooling_pressure,
        "an elastic ball keeps its height": apex,
    }
