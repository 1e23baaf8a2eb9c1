"""Placing bodies, untying them, and changing the gravity and the obstacles of a running space."""

import copy
import math

import numpy as np
import pytest

import verimove as vm
from tests.space.small_scenes import FLOOR, ball, bits, space_of, story
from verimove.scene import Block, Body, Box, Capsule, Tether
from verimove.space import Space

PERIODIC = Box((0, -4, -4), (10, 4, 4), periodic=True)


def wall(name, x, **more):
    return Block(name, (x, -1, -1), (x + 1, 1, 1), **more)


def test_a_placed_body_keeps_its_velocity_and_passes_what_was_in_between():
    space = space_of(ball("a", 0, 1), ball("b", 3), ball("c", 9))
    space.advance(1)
    space.redirect("a", position=(5, 0, 0))
    space.advance(9)
    assert story(space) == [(4, "contact", "a", "c")]


@pytest.mark.parametrize(("body", "x", "other"), [("a", 4, "b"), ("b", 1, "a"), ("a", -4, "b")])
def test_a_body_may_be_placed_in_touch_and_no_nearer_also_across_a_periodic_box(body, x, other):
    space = space_of(ball("a", 0), ball("b", 5), box=PERIODIC)
    nearer = x + math.copysign(1e-12, 1 if x == 4 else -1)
    with pytest.raises(vm.BadInput, match=f"'{body}' would be inside body '{other}', by 1e-12"):
        space.redirect(body, position=(nearer, 0, 0))
    space.redirect(body, position=(x, 0, 0))
    assert space.body(body).position[0] == x % 10


def test_two_bodies_may_swap_places_in_one_call():
    space = space_of(ball("a", 0), ball("b", 5))
    space.redirect(["a", "b"], position=space.positions[::-1])
    assert space.positions[:, 0].tolist() == [5, 0]


def test_parts_go_with_a_placed_body_and_are_placed_in_its_frame():
    hub = ball("hub", 0, mass=math.inf, spin=(0, 0, math.pi / 2))
    space = space_of(hub, ball("arm", 2, parent="hub"), Body("c", radius=0.5, position=(9, 2, 0)))
    space.advance(1)
    with pytest.raises(vm.BadInput, match="'arm' would be inside body 'c'"):
        space.redirect("hub", position=(9, 0, 0))
    space.redirect(["hub", "arm"], position=[(9, 0, 0), (4, 0, 0)])
    assert space.body("arm").position == pytest.approx((9, 4, 0))


def test_a_tether_follows_a_body_that_is_placed_in_another_image():
    space = space_of(
        ball("a", 1, mass=math.inf), ball("b", 3, 1), box=PERIODIC, tethers=[Tether(("a", "b"), 3)]
    )
    space.redirect("b", position=(33, 0, 0))
    space.advance(1.5)
    assert story(space) == [(pytest.approx(1), "taut", "a", "b")]


def test_a_placed_body_enters_and_leaves_sensors_once():
    zone = ball("zone", 5, radius=2, mass=math.inf, sensor=True)
    space, heard = space_of(zone, ball("a", 0), box=PERIODIC), []
    space.on(lambda event: heard.append(event[:4]))
    for x in (5, 4, 14, 44, 0, 1):  # those between the first and 0 are all inside
        space.redirect("a", position=(x, 0, 0))
        space.advance(1)
    for x in (5, 0):  # with no time inside
        space.redirect("a", position=(x, 0, 0))
    space.advance(1)
    assert story(space) == heard == [(0, "enter", "zone", "a"), (4, "leave", "zone", "a")]


def test_a_handler_makes_a_portal():
    space, heard = space_of(ball("portal", 5, mass=math.inf, sensor=True), ball("a", 0, 1)), []
    space.on(lambda event: space.redirect(event.b, position=(0, 0, 0)), "enter")
    space.on(lambda event: heard.append(event[:2]))
    space.advance(9)
    assert heard == [(4, "enter"), (4, "leave"), (8, "enter"), (8, "leave")]


def test_an_untied_body_flies_on_and_its_other_tethers_hold():
    posts = [Body(name, radius=0, mass=math.inf) for name in "pqr"]
    tethers = [Tether(("a", "q"), 2), Tether(("a", "p"), 1), Tether(("a", "r"), 5), Tether(("p", "a"), 3)]
    space = space_of(ball("a", 0, 1), *posts, tethers=tethers)
    space.advance(0.5)
    space.untie("p", "a")
    space.on(lambda event: (space.untie(event.a, event.b), space.redirect("a", velocity=(1, 0, 0))))
    space.advance(9)
    assert story(space) == [(pytest.approx(2), "taut", "a", "q"), (pytest.approx(5), "taut", "a", "r")]
    assert space.tethers == []


def test_new_gravity_acts_from_now_by_each_bodys_scale():
    space = space_of(
        ball("a", 0), ball("b", 2, gravity_scale=0.5), ball("c", 4, mass=math.inf), gravity=(0, 0, -2)
    )
    space.advance(1)
    space.gravity = (0, 0, 4)
    space.add(ball("d", 6))
    space.advance(1)
    assert (space.gravity, space.positions[:, 2].tolist()) == ((0, 0, 4), [-1, -0.5, 0, 2])


def sleeping_pile():
    places = np.indices((5, 5, 6)).reshape(3, -1).T * 1.1 + 0.6
    places += np.random.default_rng(0).uniform(-0.04, 0.04, places.shape)
    shelf = Block("shelf", (0, 0, -1), (6, 6, 0))
    settings = {"gravity": (0, 0, -10), "restitution": 0, "friction": 0.5, "rolling_resistance": 0.2}
    space = Space.from_arrays(places, box=((0, 0, -50), (6, 6, 50)), obstacles=[shelf], **settings)
    space.advance(20)
    assert space.asleep.all() and space.piled.any()
    return space


@pytest.mark.parametrize(
    ("change", "rise"),
    [
        (lambda space: space.remove("shelf"), -5),
        (lambda space: setattr(space, "gravity", (0, 0, 10)), 5),
        (lambda space: setattr(space, "gravity", (0, 0, 0)), 0),
    ],
)
def test_a_sleeping_pile_falls_as_one_when_its_shelf_or_its_weight_goes(change, rise):
    space = sleeping_pile()
    before = space.positions
    change(space)
    space.advance(1)
    assert (space.positions - before)[:, 2] == pytest.approx(rise, abs=0.5)  # the walls may rub


def test_a_sleeping_pile_sleeps_on_when_an_obstacle_comes_and_goes_elsewhere():
    space = sleeping_pile()
    before, steps = space.positions, space.pile_steps
    space.add(Block("lid", (0, 0, 20), (6, 6, 21)))
    space.advance(1)
    space.remove("lid")
    space.advance(1)
    assert (space.positions == before).all() and space.pile_steps == steps


def test_an_obstacles_id_is_never_reused_and_its_name_is_free_again(tmp_path):
    space = space_of(ball("a", 0, 1), obstacles=[wall("door", 2), wall("back", -3)])
    space.on(lambda event: space.remove(event.b), bodies="door")
    space.advance(2)
    assert space.add(wall("door", 4), ball("b", 9)) == [-4, 1]
    space.save(tmp_path / "snapshot")
    for each in (space, copy.copy(space), Space.restore(tmp_path / "snapshot")):
        each.advance(11)
        assert each.events["b"].tolist() == [-2, -3, -4]
        assert [row[::3] for row in story(each)] == [(1.5, "door"), (4.5, "back"), (9.5, "door")]
        assert (each.id("door"), -2 in each) == (-4, False)
        assert [each.obstacles[owner].name for owner in each.facets.owner] == ["back"] * 6 + ["door"] * 6


def test_a_ball_rests_on_when_an_earlier_obstacle_goes():
    shelf = Block("shelf", (-1, -1, -2), (1, 1, -0.5))
    space = space_of(ball("a", 0), obstacles=[wall("other", 5), shelf], gravity=(0, 0, -1))
    space.advance(1)
    space.remove("other")
    space.advance(1)
    assert space.contacts["b"].tolist() == [space.id("shelf")] and not space.positions.any()


def test_a_new_obstacle_brings_friction_to_one_ball_alone():
    space = space_of(Body("a", radius=0.5, velocity=(1, 0.1, 0)), ball("b", -5))
    space.add(wall("rough", 2, friction=1))
    space.advance(2)
    assert space.spins[:, 2].tolist() == [pytest.approx(-0.1 * 5 / 7 / 0.5), 0]


def test_an_obstacle_may_be_added_in_touch_and_no_nearer():
    space = space_of(ball("a", 0, 1))
    with pytest.raises(vm.BadInput, match="'a' would be inside 'w', by 1e-12"):
        space.add(wall("w", 0.5 - 1e-12))
    space.add(wall("w", 0.5))
    space.advance(1)
    assert story(space) == [(0, "contact", "a", "w")]


def test_planes_stay_and_a_periodic_box_takes_no_obstacle():
    with pytest.raises(vm.BadInput, match="'floor' is a plane or a wall"):
        space_of(planes=[FLOOR]).remove("floor")
    with pytest.raises(vm.BadInput, match="block 'w': a periodic box has no place"):
        space_of(box=PERIODIC).add(wall("w", 0))


@pytest.mark.parametrize(
    ("centre", "radius", "more", "names"),
    [
        ((1, 0, 2), 0.5, {}, []),
        ((1, 0, 2), 0.5 + 1e-12, {}, ["a"]),
        ((0, 0, 2), 0, {"sensors": True}, ["a", "zone"]),
        ((0, 0, 2), 0, {"sensors": True, "mask": 2}, ["zone"]),
        ((5.5, 0, 0.5), 0, {}, ["w"]),
        ((4, 0, 1), 1, {}, []),
        ((0, 9, 4), 0, {}, ["pipe"]),
        ((0, 0, -7), 0, {}, ["floor"]),
        ((0, 0, 0), 1e60, {}, ["pipe", "w", "floor", "a"]),
    ],
)
def test_a_query_lists_what_a_sphere_overlaps_and_not_what_it_touches(centre, radius, more, names):
    bodies = [
        Body("a", radius=0.5, position=(-1, 0, 2), velocity=(1, 0, 0)),
        Body("zone", radius=1, position=(0, 0, 2), sensor=True, layer=2),
        Body("point", radius=0, position=(1, 0, 2)),
    ]
    space = space_of(
        *bodies, planes=[FLOOR], obstacles=[wall("w", 5), Capsule("pipe", ((0, 9, 0), (0, 9, 9)), 1)]
    )
    space.advance(1)
    before = bits(space)
    assert [*map(space.name, space.overlapping(centre, radius, **more))] == names
    assert bits(space) == before


def test_a_query_lists_each_body_of_a_periodic_box_once_and_refuses_bad_values():
    space = space_of(ball("a", 9.5), ball("b", 5), box=PERIODIC)
    assert (space.overlapping((0.5, 0, 0), 1).tolist(), space.overlapping((0, 0, 0), 99).tolist()) == (
        [0],
        [0, 1],
    )
    for centre, radius in (((0, 0), 1), ((0, 0, 0), -1), ((1e20, 0, 0), 1)):
        with pytest.raises(vm.BadInput, match="overlapping: "):
            space.overlapping(centre, radius)
