"""A goal is really reached: a trigger or an item is touched, and nothing lies before a point."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.tasks.reach.courses import START, built, find, game_on, only
from verimove.maps import PLAYER_MAXS, PLAYER_MINS
from verimove.tasks import places

RAILGUN = 7
FLOOR = (-512, -512, -16), (512, 512, 0)


def room(*boxes, furnish=lambda builder: None):
    """Closed, so that nobody gets round a wall that crosses it."""
    walls = [((-528, -528, 0), (-512, 528, 256)), ((512, -528, 0), (528, 528, 256))]
    walls += [((-528, -528, 0), (528, -512, 256)), ((-528, 512, 0), (528, 528, 256))]
    return built(FLOOR, ((-528, -528, 256), (528, 528, 272)), *walls, *boxes, furnish=furnish)


def has_clear_sweep(world, route):
    hit = world.trace(route.frames["origin"][0, -1], route.goal, PLAYER_MINS, PLAYER_MAXS)
    return hit.fraction == 1 and not hit.startsolid


@pytest.mark.parametrize("thickness", [0.5, 1, 8])
@pytest.mark.parametrize("gap", [0, 1, 15, 15.125])
def test_a_point_behind_a_thin_wall_is_not_reached(thickness, gap):
    world = room(((100, -512, 0), (100 + thickness, 512, 256)))
    route = find(world, START, (100 + thickness + gap, 0, 24.125), frames=30_000)
    assert not route.found
    assert route.goal.tolist() == [100 + thickness + 15.125, 0, 24.125]


@pytest.mark.parametrize(("height", "found"), [(56, True), (76, False)])
def test_the_lip_of_a_ledge_counts_only_if_the_player_gets_over_it(height, found):
    world = room(((100, -512, 0), (512, 512, height)))
    route = find(world, START, (104, 0, height), frames=150_000)
    assert route.goal.tolist() == [104, 0, height + 24.125]
    assert route.found == found
    assert has_clear_sweep(world, route) == found


@pytest.mark.parametrize(
    ("wanted", "fits"),
    [
        ((200, 0, 0), (200, 0, 24.125)),
        ((512, 512, 0), (496.875, 496.875, 24.125)),
        ((200, 0, 256), (200, 0, 239.875)),
        ((200, 0, 100), (200, 0, 100)),
    ],
)
def test_a_point_where_no_player_fits_is_moved_to_the_nearest_that_does(wanted, fits):
    assert places.nearest_fit(room(), np.float32(wanted)).tolist() == list(fits)


def test_a_point_in_a_crack_is_moved_out_along_it_and_not_through_its_wall():
    """The crack is 4 wide, and only 4 more part it from the open room."""
    world = room(((100, -100, 0), (104, 512, 256)), ((108, -100, 0), (512, 512, 256)))
    assert places.nearest_fit(world, np.float32((106, 0, 50))).tolist() == [106, -115.125, 50]


def test_a_trigger_is_touched_wherever_it_is_nearest_and_by_its_brushes():
    """The wedge's bounds begin 100 from the start, and its face over 200."""

    def wedge(builder):
        corners = [(x, y, z) for x, y in [(100, 400), (500, 400), (500, -100)] for z in (0, 200)]
        builder.model("trigger_multiple", targetname="line").hull(corners)

    world = room(furnish=wedge)
    route = find(world, START, "line", frames=100_000)
    origins = route.frames["origin"][0]
    touching = world.trace(origins, origins, PLAYER_MINS, PLAYER_MAXS, -1, model=1).startsolid
    assert route.found and route.distance == 0
    assert touching.tolist() == [False] * (len(origins) - 1) + [True]
    assert np.linalg.norm(origins[-1, :2]) > 200


def test_a_teleporter_is_reached_by_going_through_it():
    def teleporter(builder):
        builder.model("trigger_teleport", target="far").box((200, -32, 0), (208, 32, 96))
        builder.entity("misc_teleporter_dest", targetname="far", origin="-400 -400 32")

    route = find(
        room(furnish=teleporter), START, "trigger_teleport", vm.movement.Quake3(triggers=True), 30_000
    )
    assert route.found
    assert route.frames["origin"][0, -1].tolist() == [-400, -400, 33]


@pytest.mark.parametrize("origin", ["300 0 200", "-300 0 16", "0 300 16"])
def test_a_route_to_an_item_picks_it_up_in_its_last_frame(origin):
    world = room(furnish=lambda builder: builder.entity("weapon_railgun", origin=origin))
    route = find(game_on(world, real_modules.find(real_modules.BASEQ3)), goal="weapon_railgun", frames=40_000)
    has_it = route.frames["ammo"][0, :, RAILGUN] > 0
    assert route.found
    assert has_it[-1] and not has_it[-3]


def test_in_a_game_a_point_behind_a_shut_door_is_not_reached():
    def door(builder):
        builder.model("func_door", targetname="never", angle="-1").box((100, -512, 0), (101, 512, 256))

    game = game_on(room(furnish=door), real_modules.find(real_modules.BASEQ3))
    route = find(game, goal=(116.25, 0, 24.125), frames=30_000)
    assert not route.found
    assert route.distance < 32


def test_repeated_goals_are_reached_in_their_order(cli):
    goals = np.array([(300, 0, 24.125), (-300, 0, 24.125), (300, 0, 24.125)])
    room().save("room.bsp")
    options = [f"--to={places.text(goal)}" for goal in goals]
    done = cli("reach", "--map", "room.bsp", *options, "--out", "r.npz", *only(150000), "--json")
    assert (done.status, json.loads(done.out)["goals_reached"]) == (0, 3)
    origins = np.load("r.npz")["ps"][0, :, 5:8].view("f4")
    for goal in goals:
        origins = origins[np.flatnonzero(np.linalg.norm(origins - goal, axis=1) <= 32)[0] :]
    assert len(origins) == 1


def test_a_miss_says_which_goal_it_came_to_and_what_was_not_tried(cli):
    done = cli("reach", "--to=spawn:1", "--to=0,0,500", *only(60000))
    assert done.status == 1
    assert "It came as far as spawn:1." in done.out
    assert "weapons, items, doors and lifts, which need a whole game" in done.out


@pytest.mark.parametrize("rise", [64, 128, 400])
@pytest.mark.parametrize("above", [0, 0.5, 24])
def test_a_point_on_a_ramp_is_reached(rise, above):
    corners = [(x, y, z) for x, z in [(100, 0), (500, 0), (500, rise)] for y in (-200, 200)]
    world = built(FLOOR, furnish=lambda builder: builder.hull(corners))
    route = find(world, START, (200, 0, rise / 4 + above), frames=30_000)
    assert route.found and has_clear_sweep(world, route)


def test_a_point_in_a_sealed_space_is_not_moved_out_of_it():
    world = room(((100, -512, 0), (108, 512, 256)), ((108, -512, 40), (512, 512, 256)))
    route = find(world, START, (120, 0, 24), frames=30_000)
    assert (route.found, route.goal.tolist()) == (False, [120, 0, 24])


def test_a_trigger_is_not_touched_through_a_wall_by_one_who_is_teleported():
    def furnish(builder):
        builder.model("trigger_teleport", target="far").box((99, -512, 0), (100, 512, 256))
        builder.entity("misc_teleporter_dest", targetname="far", origin="-400 -400 32")
        builder.model("trigger_multiple", targetname="behind").box((104, -512, 0), (200, 512, 256))

    world = room(((100, -512, 0), (104, 512, 256)), furnish=furnish)
    assert not find(world, START, "behind", vm.movement.Quake3(triggers=True), 10_000, msec=100).found


def test_an_item_that_the_game_leaves_out_is_refused():
    world = room(furnish=lambda builder: builder.entity("item_armor_body", origin="200 0 16", notfree="1"))
    with pytest.raises(vm.BadInput, match="item_armor_body is left out of this game"):
        find(game_on(world, real_modules.find(real_modules.BASEQ3)), goal="item_armor_body")


def test_a_static_entity_is_a_wall_unless_triggers_are_off(cli):
    room(furnish=lambda builder: builder.model("func_static").box((100, -512, 0), (108, 512, 256))).save(
        "r.bsp"
    )
    search = "reach", "--map", "r.bsp", *only(30000)
    assert [cli(*search, "--to=300,0,24", *off).status for off in [(), ("--no-triggers",)]] == [1, 0]
    assert (
        cli(*search, "--to=-300,0,24", "--out", "r.npz").status
        == cli("check", "r.npz", "--map", "r.bsp").status
        == 0
    )
