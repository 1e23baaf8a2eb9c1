"""Energy, momentum and pressure."""

import math

import numpy as np
import pytest

import verimove as vm
from tests.space.small_scenes import ball, space_of
from verimove.scene import Body, Box


def test_energy_and_momentum_count_spin_and_gravity_and_leave_out_the_immovable():
    spinner = Body(radius=0.5, mass=2, position=(0, 0, 3), velocity=(1, 0, 0), spin=(0, 4, 0))
    space = space_of(spinner, ball("cart", 9, 5, mass=math.inf), gravity=(0, 0, -10))
    assert space.kinetic_energy == pytest.approx(1 + 0.5 * (0.4 * 2 * 0.25) * 16)
    space.advance(2)
    assert space.energy == pytest.approx(2.6 + 60)
    assert space.momentum.tolist() == [2, 0, -40]
    with pytest.raises(vm.BadInput, match="box"):
        _ = space.pressure


def mean_pressure(space, duration, steps):
    """Of its kinetic term, by the midpoint rule."""
    total, volume = 0.0, np.subtract(space.box.max, space.box.min).prod()
    for _ in range(steps):
        space.advance(duration / steps / 2)
        total += space.masses @ (space.velocities**2).sum(1)
        space.advance(duration / steps / 2)
    return total / steps / 3 / volume


def test_the_pressure_is_a_mean_over_falls_bounces_slides_and_rest():
    thrown = Body(radius=0.1, mass=3, position=(1, 1, 2), velocity=(2, 1, 0))
    settings = {"gravity": (0, 0, -10), "restitution": 0.5, "friction": 0.2, "rolling_resistance": 0.1}
    space, whole = (space_of(thrown, box=Box((0, 0, 0), (3, 3, 3)), **settings) for _ in range(2))
    assert space.pressure == pytest.approx(3 * 5 / 3 / 27)
    for each in (space, whole):
        each.advance(0.25)
        each.reset_pressure()
    assert mean_pressure(space, 4, 4096) == pytest.approx(space.pressure, rel=2e-3)
    whole.advance(4)
    assert whole.asleep.all() and whole.pressure == space.pressure


def test_the_pressure_counts_each_motion_for_as_long_as_it_lasted():
    space = space_of(ball("a", 0, 1, valid_until=4), box=Box((-50, -1, -1), (50, 1, 1)))
    space.advance(1)
    space.redirect("a", velocity=(2, 0, 0))
    space.add(ball("b", -9, mass=2, acceleration=(-3, 0, 0)), ball("cart", 20, 1, mass=math.inf))
    space.advance(1)
    space.remove("b")
    space.advance(until=10)
    assert space.pressure == pytest.approx((1 + 4 * 3 + 2 * 9 / 3) / 10 / 3 / 400, rel=1e-14)
