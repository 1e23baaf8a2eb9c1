"""Lasting contact has one set of laws, for any number of bodies and either integrator."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest

from verimove.bench.space import CONTACT_KINDS, timed_scene
from verimove.scene import Body, Box, Capsule, Mesh, Plane, Scene, Tether
from verimove.space import Crushed, Space

FLOOR, DOWN = Plane("floor", normal=(0, 0, 1)), (0, 0, -10)


def ran(scene, until):
    space = Space(scene)
    space.advance(until)
    return space


def kinetic(space):
    return space.masses @ (space.velocities**2).sum(1) / 2


def bits(space):
    return [each.tobytes() for each in (space.positions, space.velocities, space.spins, space.events)]


def cannonballs(side, height):
    """A square pyramid in a tray that it exactly fits, and a ball above its top."""
    places = [
        (x + up / 2 + 0.5, y + up / 2 + 0.5, up * math.sqrt(0.5) + 0.5)
        for up in range(side)
        for x in range(side - up)
        for y in range(side - up)
    ]
    places.append(np.add(places[-1], (0, 0, 1 + height)))
    bodies = [Body(radius=0.5, position=place) for place in places]
    return Scene(bodies=bodies, box=Box((0, 0, 0), (side, side, 99)), gravity=DOWN)


@pytest.mark.parametrize("side", [2, 3, 4, 7])
def test_an_impact_on_an_exact_fit_keeps_its_energy(side):
    scene = cannonballs(side, 1.25)
    impact = ran(scene, 0.5 + 1e-9).events
    impact = impact["time"][impact["kind"] == "contact"][0]
    space = ran(scene, math.nextafter(impact, 0))
    before, greatest = space.energy, kinetic(space)
    space.advance(until=impact)
    assert space.collisions > side
    assert space.energy == pytest.approx(before, abs=1e-12 * greatest, rel=1e-15)
    space.advance(1)
    assert space.energy == pytest.approx(before, abs=1e-4 * greatest)


@pytest.mark.parametrize("count", [2, 15, 16, 17, 127, 128, 129, 300])
def test_a_marble_rebounds_from_a_queue_of_any_length(count):
    queue = [Body(radius=0.5, position=(0.5 + place, 0, 0.5)) for place in range(count)]
    marble = Body("marble", radius=0.5, position=(count + 0.6, 0, 0.5), velocity=(-2, 0, 0))
    wall = Plane("wall", normal=(1, 0, 0))
    space = ran(Scene(bodies=[*queue, marble], planes=[FLOOR, wall], gravity=(-0.2, 0, -10)), 0.1)
    assert space.body("marble").velocity[0] == pytest.approx(
        2 * math.sqrt(4.04) - 2.02, abs=0.02 * space.accuracy
    )


@pytest.mark.parametrize("count", [3, 17, 129])
def test_a_slow_row_on_a_smooth_floor_drifts_on(count):
    row = [Body(radius=0.5, position=(place, 0, 0.5)) for place in range(count)]
    row[0] = replace(row[0], velocity=(0.05, 0, 0))
    space = ran(Scene(bodies=row, planes=[FLOOR], gravity=DOWN, restitution=0), 10)
    assert space.momentum == pytest.approx((0.05, 0, 0), abs=1e-10)
    assert not space.asleep.any()


@pytest.mark.parametrize(("cloth", "speed"), [(0, 0.910), (0.01, 0.66)])
def test_a_cushion_is_solved_with_the_cloth_only_if_that_is_a_support(cloth, speed):
    """Mathavan, Jackson and Parkin (2010) measured 0.91 for a rolling ball."""
    radius = 0.02625
    nose = Capsule(
        "cushion", [(0, -1, 1.4 * radius), (0, 1, 1.4 * radius)], 0, restitution=0.98, friction=0.14
    )
    ball = Body(radius=radius, position=(-0.03, 0, radius), velocity=(1, 0, 0), spin=(0, 1 / radius, 0))
    floor = replace(FLOOR, restitution=cloth, friction=0.212)
    space = Space(Scene(bodies=[ball], planes=[floor], obstacles=[nose], gravity=DOWN))
    space.advance(0.03 - radius * math.sqrt(0.84) + 1e-9)
    assert -space.velocities[0, 0] == pytest.approx(speed, abs=0.01 if cloth else 0.002)


@pytest.mark.parametrize("mass", [100, 1e4, 1e6])
def test_a_heavy_ball_collapses_onto_a_light_one(mass):
    light = Body(radius=0.05, position=(0, 0, 0.05))
    heavy = Body(radius=0.5, mass=mass, position=(0, 0, 1.85))
    space = ran(Scene(bodies=[light, heavy], planes=[FLOOR], gravity=DOWN, restitution=0.4), 0.55)
    assert space.positions[1, 2] == pytest.approx(0.6, abs=1e-3)


@pytest.mark.parametrize("mass", [30, 31, 1e3, 1e6])
def test_a_heavy_ball_rests_on_a_light_one_with_no_event(mass):
    bodies = [Body(radius=0.01, position=(0, 0, 0.01)), Body(radius=0.5, mass=mass, position=(0, 0, 0.52))]
    space = ran(Scene(bodies=bodies, planes=[FLOOR], gravity=DOWN), 1)
    assert (len(space.events), space.pile_steps) == (0, 0)
    assert sorted(space.contacts["force"][:, 2]) == pytest.approx([-10 * mass, 10 * (mass + 1)])


def test_a_ball_on_a_turntable_goes_round_at_two_sevenths_of_its_rate():
    size, rate, off, radius = 1e6, 7, 0.25, 0.05
    up = np.array([off, 0, math.sqrt((size + radius) ** 2 - off**2)]) / (size + radius)
    spin = np.array([5 / 7 * rate * off / radius, 0, 0])
    table = Body(radius=size, mass=math.inf, position=(0, 0, -size), spin=(0, 0, rate))
    velocity = size * np.cross((0, 0, rate), up) + radius * np.cross(spin, up)
    ball = Body(radius=radius, position=up * (size + radius) - (0, 0, size), velocity=velocity, spin=spin)
    space = ran(Scene(bodies=[table, ball], gravity=DOWN, friction=1, restitution=0), math.pi / 2)
    assert space.positions[1, :2] == pytest.approx((-off, 0), abs=1e-3)


def test_a_loose_fit_that_is_stepped_keeps_its_energy():
    """Impacts that come early must not join the floor to the lid."""
    places = [(x + 0.5, y + 0.5, z + 1) for x in range(2) for y in range(2) for z in range(33)]
    bodies = [Body(radius=0.5, position=place, velocity=(0, 0, -5)) for place in places]
    space = ran(Scene(bodies=bodies, box=Box((0, 0, 0), (2, 2, 34))), 1)
    assert space.energy == pytest.approx(len(bodies) * 12.5, rel=1e-4)


def test_a_ball_on_the_shared_edge_of_two_triangles_has_one_contact():
    corners = [(0, -1, 0), (0, 1, 0), (-1, 0, -1), (1, 0, -1)]
    roof = Mesh("roof", corners, [(0, 1, 2), (1, 0, 3)])
    space = ran(Scene(bodies=[Body(radius=0.1, position=(0, 0, 0.1))], obstacles=[roof], gravity=DOWN), 1)
    assert space.contacts["force"].tolist() == [[0, 0, pytest.approx(10)]]


def test_a_contact_that_starts_pressed_lasts_from_the_start_far_from_the_origin():
    floor = replace(FLOOR, point=(0, 0, 1e8))
    space = ran(
        Scene(bodies=[Body(radius=0.3, position=(0, 0, 1e8 + 0.3))], planes=[floor], gravity=DOWN), 1e-6
    )
    assert len(space.contacts) == 1 and not space.velocities.any()


@pytest.mark.parametrize("side", [2, 7])
def test_handlers_hear_every_impact_of_an_instant_once(side):
    space, heard = Space(cannonballs(side, 1.25)), []
    space.on(lambda event: heard.append((event.time, event.impulse)), "contact")
    space.advance(0.51)
    assert heard == space.events[space.events["kind"] == "contact"][["time", "impulse"]].tolist()
    assert len(heard) == space.collisions > side


def rope(links, tolerance):
    beads = [Body(radius=0.02, position=(0.06 * at, 0, -0.08 * at)) for at in range(1, links + 1)]
    tethers = [Tether((str(at), str(at + 1)), 0.1) for at in range(links)]
    bodies = [Body(radius=0, mass=math.inf), *beads]
    return Scene(bodies=bodies, tethers=tethers, gravity=DOWN, tolerance=tolerance)


def test_accuracy_is_the_tolerance_until_an_island_costs_too_much():
    assert ran(rope(1, 1e-6), 1).accuracy == 1e-6
    space = ran(rope(12, 1e-6), 0.2)
    assert space.accuracy == 0.4 and space.pile_steps
    for number in range(1, 13):
        space.remove(str(number))
    space.reset_accuracy()
    assert space.accuracy == 1e-6


def test_a_tighter_tolerance_buys_arcs_for_a_larger_island():
    exact, stepped = (ran(rope(6, tolerance), 0.05) for tolerance in (1e-10, 1e-6))
    assert exact.accuracy < 1e-6 < stepped.accuracy
    assert stepped.positions == pytest.approx(exact.positions, abs=1e-4)


@pytest.mark.parametrize("most", [16, 100])
@pytest.mark.parametrize("seed", range(len(CONTACT_KINDS)))
@pytest.mark.parametrize("elastic", [False, True])
def test_reading_and_restoring_change_no_bit_in_either_integrator(most, seed, elastic, tmp_path):
    _, scene = timed_scene(most, seed)
    scene = replace(scene, restitution=1, friction=0) if elastic else scene
    space = Space(scene)
    for frame in range(1, 13):
        space.advance(until=frame / 32)
        _ = space.contacts, space.asleep
        space.save(tmp_path / "now.npz")
        space = Space.restore(tmp_path / "now.npz") if frame % 2 else copy.copy(space)
    whole = ran(scene, 12 / 32)
    assert bits(space) == bits(whole) and space.accuracy == whole.accuracy


def pushed_row(count, speed, **settings):
    pusher = Body(radius=0.5, mass=math.inf, position=(-1.01, 0, 0.5), velocity=(speed, 0, 0))
    return Scene(
        bodies=[pusher, *(Body(radius=0.5, position=(at, 0, 0.5)) for at in range(count))], **settings
    )


@pytest.mark.parametrize(("count", "speed"), [(3, 0.001), (30, 0.001), (50, 0.1), (150, 0.1)])
def test_a_row_that_is_pushed_keeps_its_pushers_pace(count, speed):
    scene = pushed_row(count, speed, planes=[FLOOR], gravity=DOWN, restitution=0, friction=0.2)
    space = ran(scene, 0.05 / speed)
    assert space.positions[1:, 0] == pytest.approx(np.arange(count) + 0.04, abs=2e-3)


@pytest.mark.parametrize("count", [2, 20, 21, 40, 150])
def test_an_elastic_row_leaves_an_immovable_ball_at_twice_its_speed(count):
    assert ran(pushed_row(count, 1), 0.1).velocities[1:, 0] == pytest.approx([2] * count)


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_a_handler_does_not_hide_a_crush(restitution):
    press = Body("press", radius=1, mass=math.inf, position=(0, 0, 3), velocity=(0, 0, -1))
    nut = Body("nut", radius=0.5, position=(0, 0, 0.5))
    space, heard = (
        Space(Scene(bodies=[press, nut], planes=[FLOOR], gravity=DOWN, restitution=restitution)),
        [],
    )
    space.on(heard.append, "contact")
    with pytest.raises(Crushed):
        space.advance(2)
    assert len(heard) == space.collisions


def test_a_pile_goes_on_when_nothing_presses_it_any_more():
    pressed = {"radius": 0.5, "acceleration": (0, 0, -10), "valid_until": 2}
    column = [Body(position=(0, 0, 0.5 + level), **pressed) for level in range(130)]
    space = ran(Scene(bodies=column, planes=[FLOOR], restitution=0), 3)
    assert space.pile_steps and not space.velocities.any() and not len(space.contacts)


def test_a_ball_rests_on_all_the_sides_of_a_fine_cone():
    angles = np.arange(sides := 2000) * math.tau / sides
    rim = np.column_stack(
        [4 * np.cos(angles), 4 * np.sin(angles), np.full(sides, 3 * math.cos(math.pi / sides))]
    )
    cone = Mesh("cone", [*rim, (0, 0, 0)], [(sides, at, (at + 1) % sides) for at in range(sides)])
    space = ran(Scene(bodies=[Body(radius=1, position=(0, 0, 1.25))], obstacles=[cone], gravity=DOWN), 1)
    assert space.positions[0] == pytest.approx((0, 0, 1.25), abs=1e-3)
    assert space.contacts["force"].sum(0) == pytest.approx((0, 0, 10), abs=1e-2)
