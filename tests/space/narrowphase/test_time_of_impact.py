"""The margins of the search for a touch, which whole scenes seldom come near."""

import math

import numpy as np
import pytest

from verimove.compiled import entry
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Double, Ptr
from verimove.scene import Body, Scene
from verimove.space import Space
from verimove.space.engine import Engine
from verimove.space.narrowphase.separation import Separation, length_scale, measure, select_bodies
from verimove.space.state import EPSILON


@entry("a test of a pair's separation")
def measure_pair(engine: Engine, one: int, other: int, time: Double, out: Ptr[Double]) -> None:
    pair = local(Separation)
    select_bodies(engine.state, pair, one, other)
    measure(engine.state, pair, time, 0.0)
    out[0] = pair.rate
    out[1] = pair.rate_noise
    out[2] = pair.motion_b.acceleration_error
    out[3] = length_scale(engine.state, pair)


def measured(space, time=0.0):
    """The separation of the ball and the part."""
    out = np.zeros(4)
    store = space._store
    measure_pair.call(store.header, store.slot("ball"), store.slot("part"), time, out)
    return dict(zip(("rate", "rate_noise", "error", "length_scale"), out.tolist(), strict=True))


def circling(x=0.0, spin=1.0, **part):
    """A part that goes round a ball, and touches it all the way."""
    return (
        Body("ball", radius=0.75, position=(x, 0, 0)),
        Body("hub", radius=0, mass=math.inf, position=(x, 0, 0), spin=(0, 0, spin)),
        Body("part", radius=0.25, parent="hub", position=(1, 0, 0), **part),
    )


@pytest.mark.parametrize(("depth", "collisions"), [(0.75, 0), (4, 1)])
def test_a_graze_is_a_contact_only_if_it_is_deeper_than_rounding(depth, collisions):
    noise = EPSILON * 2001  # of the bullet's place, of its distance, and of the reach
    bullet = Body(radius=0.5, position=(-1000, 1 - depth * noise, 0), velocity=(1000, 0, 0))
    space = Space(Scene(bodies=[bullet, Body(radius=0.5)]))
    space.advance(2)
    assert space.collisions == collisions


def test_the_bound_on_a_parts_acceleration_has_all_of_the_coriolis_term():
    space = Space(Scene(bodies=circling(spin=3, velocity=(0, 5, 0))))
    assert measured(space)["error"] >= (5 + 3 * 1) ** 2 - 5**2  # what keeps it off its straight line


def test_a_part_that_circles_far_from_the_origin_is_never_taken_to_be_closing():
    space = Space(Scene(bodies=circling(x=1e6)))
    readings = [measured(space, time) for time in np.linspace(0, 6, 50)]
    assert any(each["rate"] for each in readings)
    assert all(abs(each["rate"]) <= each["rate_noise"] for each in readings)


def test_the_size_of_a_pair_is_that_of_its_movable_body():
    assert measured(Space(Scene(bodies=circling())))["length_scale"] == 0.75


@pytest.mark.parametrize(("start", "x"), [(0, 1000), (1e13, 0)])
def test_the_search_of_a_pair_that_slides_in_touch_ends_soon_even_late_in_a_run(start, x):
    space = Space(Scene())
    space.advance(start)
    space.add(*circling(x))
    space.advance(1)
    assert space.collisions == 0 and space._store.state.work < 1e7


def test_a_part_that_circles_a_ball_at_the_origin_does_not_make_the_cells_shrink_for_ever():
    space = Space(Scene())
    space.add(*circling())
    space.advance(2)
    assert (space.time, space.collisions) == (2, 0)
