"""Advancing a space, as a game or a study does."""

import copy
import inspect
import math
import threading
import tracemalloc

import numpy as np
import pytest

import verimove as vm
from tests.space.small_scenes import ball, rally, space_of, story
from verimove.scene import Body, Box, Plane, Tether
from verimove.space import Space
from verimove.verify.space.hard_spheres import fluid


def test_advancing_by_collisions_stops_at_the_last_or_at_the_time_if_that_is_sooner():
    space = rally()
    space.advance(collisions=3)
    assert (space.time, space.collisions) == (5, 3)
    space.advance(2.5, collisions=3)
    assert (space.time, space.collisions) == (7.5, 4)
    space.advance(collisions=0)
    assert space.time == 7.5


def test_advancing_by_collisions_returns_at_the_last_one_when_they_run_out():
    space = space_of(ball("a", 0, 1), ball("b", 3))
    space.advance(collisions=5)
    assert (space.time, space.collisions) == (2, 1)
    space.advance(1)
    assert space.positions[:, 0].tolist() == [2, 4]


def test_an_empty_or_quiet_world_takes_no_time_to_run_for_ages():
    for space in (space_of(), space_of(ball("a", 0)), space_of(ball("a", 0, 1), ball("b", -3, -1))):
        space.advance(1e30)
        assert (space.time, space.collisions) == (1e30, 0)


def test_a_bullet_hits_from_a_billion_radii_away():
    space = space_of(ball("bullet", -1e7, 1e3, radius=0.01), ball("a", 0, radius=0.01), ball("b", 1))
    space.advance(collisions=1)
    assert story(space) == [(pytest.approx(1e4 - 2e-5, abs=1e-11), "contact", "bullet", "a")]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"collisions": 1.5},
        *(
            {key: value}
            for key in ("duration", "until", "collisions")
            for value in (-1, math.nan, math.inf, True, "1", (1, 2))
        ),
    ],
)
def test_a_senseless_advance_is_refused(arguments):
    with pytest.raises(vm.BadInput, match=next(iter(arguments), "needs")):
        rally().advance(**arguments)


def test_a_contact_with_no_rebound_fires_once():
    for seed in range(50):
        normal = np.random.default_rng(seed).standard_normal(3)
        body = Body(radius=0.1, position=normal * 9, velocity=-normal * 7)
        space = space_of(body, planes=[Plane("wall", normal=normal)], restitution=0)
        space.advance(5)
        assert space.collisions == 1
        assert space.velocities == pytest.approx(np.zeros((1, 3)), abs=1e-13)


def test_an_impact_passes_down_a_row_of_twenty_thousand_in_one_instant():
    places = np.arange(-1, 20_000)[:, None] * [1.0, 0, 0]
    space = Space.from_arrays(places, (places < 0) * 1.0)
    space.advance(1)
    assert (space.collisions, space.velocities[:, 0].nonzero()[0].tolist()) == (20_000, [20_000])


def test_another_thread_waits_for_an_advance_and_a_handler_does_not():
    space, seen = rally(), []
    readers = [
        threading.Thread(target=lambda read=read: seen.append(read()))
        for read in (
            lambda: space.time,
            lambda: space.positions[0, 0] + 6,
            lambda: space.cast((-1.5, 0, 0), (1, 0, 0)).distance + 5,
            lambda: copy.copy(space).time,
        )
    ]

    def start_reading(event):
        space.off(start_reading)
        for reader in readers:
            reader.start()
            reader.join(0.01)  # a chance to go wrong, which a right answer does not depend on

    space.on(start_reading)
    space.advance(6)
    for reader in readers:
        reader.join()
    assert seen == [6, 6, 6, 6]


def test_a_thread_that_reads_a_running_space_changes_no_bit():
    space, whole, done = Space(fluid(200, 0.3)), Space(fluid(200, 0.3)), threading.Event()

    def read():
        while not done.is_set():
            _ = space.cast((0, 0, 0), (1, 2, 3), 0.1), space.events, space.contacts, space.pressure

    (reader := threading.Thread(target=read)).start()
    try:
        for _ in range(50):
            space.advance(collisions=1000)
    finally:
        done.set()
        reader.join()
    whole.advance(collisions=50_000)
    assert (space.positions.tobytes(), space.pressure) == (whole.positions.tobytes(), whole.pressure)


def test_from_arrays_has_the_parameters_and_defaults_of_the_scenes_own():
    ours = dict(inspect.signature(Space.from_arrays).parameters)
    theirs = dict(inspect.signature(vm.scene.from_arrays).parameters)
    del ours["keep"], theirs["copy"]
    assert list(ours.values()) == list(theirs.values())
    with pytest.raises(vm.BadInput, match="restitution"):
        Space.from_arrays([(0, 0, 0)], restitusion=0.5)


def test_a_sphere_of_a_fluid_takes_under_400_bytes():
    Space(fluid(100, 0.1)).advance(1)
    scene = fluid(100_000, 0.1)
    tracemalloc.start()
    Space(scene, keep=100_000).advance(collisions=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400 * 100_000


def test_a_rod_between_two_parts_of_a_turning_hub_is_never_taut():
    hub = ball("hub", -6, 1, mass=math.inf, spin=(0, 0, math.pi))
    ends = ball("p", 1, parent="hub"), ball("q", -1, parent="hub")
    space = space_of(hub, *ends, tethers=[Tether(("p", "q"), 2)])
    space.advance(1)
    assert story(space) == []


@pytest.mark.parametrize("turns", [0.1, 0.25, 0.4, 0.5, 0.8, 1.7, 123.456])
def test_a_part_is_where_the_systems_sines_put_it(turns):
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, math.tau))
    space = space_of(hub, Body("tip", parent="hub", radius=0.05, position=(1, 0, 0)))
    space.advance(turns)
    angle = math.tau * turns
    assert space.body("tip").position == pytest.approx(
        [math.cos(angle), math.sin(angle), 0], abs=4e-16 * (1 + angle)
    )


def test_a_fast_bullet_fired_late_in_a_periodic_box_hits():
    space = space_of(ball("target", 50, radius=0.2), box=Box((0, -9, -9), (100, 9, 9), periodic=True))
    space.advance(1e9)
    space.add(ball("bullet", 13.37, 1e6, radius=0.2))
    space.advance(5e-5)
    assert space.velocities[:, 0].tolist() == [1e6, 0]


def test_sensors_as_wide_as_a_periodic_box_leave_each_image_that_they_enter():
    one = Body(radius=1, position=(1, 1, 0), velocity=(0, 1, 0), sensor=True)
    other = Body(radius=1, position=(-1, -0.5, 0), velocity=(0, 2, 0), sensor=True)
    space = space_of(one, other, box=Box((-1, -1, -1), (1, 1, 1), periodic=True))
    space.advance(4)
    assert [kind for _, kind, *_ in story(space)].count("leave") == 2
