"""Starts and goals, by numbers and by name."""

import re

import numpy as np
import pytest

import verimove as vm
from verimove.tasks import places


@pytest.fixture(scope="module")
def yard():
    builder = vm.maps.Builder()
    builder.box((-512, -512, -16), (512, 512, 0))
    builder.box((100, -100, 0), (300, 100, 400))
    builder.box((-500, -100, 44), (-300, 100, 60))
    builder.spawn((0, 0, 24))
    builder.spawn((0, 200, 40))
    builder.entity("item_quad", origin="-100 -200 8", targetname="Prize")
    builder.entity("target_stopTimer", origin="200 0 200", targetname="end")
    builder.model("trigger_multiple", target="end").box((-64, 300, 0), (64, 400, 512))
    return builder.build("yard")


def suggested(error):
    return np.array(re.search(r"nearest free point is (\S+)", str(error.value))[1].split(","), float)


@pytest.mark.parametrize("text", ["0,-64,30", " 0 -64 30 ", "(0, -64, 30)", "0;-64;3e1", (0, -64, 30)])
def test_a_place_is_three_numbers_however_they_are_separated(yard, text):
    assert places.start(yard, text).tolist() == places.goal(yard, text).tolist() == [0, -64, 30]


@pytest.mark.parametrize("text", ["1,2", "1,2,3,4", "1,2,x", "nan,0,0", "1e30,0,0", (1, 2), None])
def test_anything_else_with_numbers_is_refused(yard, text):
    with pytest.raises(vm.BadInput, match=r"the goal .*three numbers"):
        places.goal(yard, text)


@pytest.mark.parametrize("role", [places.start, places.goal])
def test_a_place_in_solid_is_named_with_the_nearest_free_point(yard, role):
    with pytest.raises(vm.BadInput, match=f"the {role.__name__} 120,10,90 is inside solid") as error:
        role(yard, (120, 10, 90))
    assert suggested(error).tolist() == [100 - 15.125, 10, 90]


@pytest.mark.parametrize("point", [(5000, 0, 100), (0, 0, 900), (0, 0, -1e8)])
def test_a_place_outside_a_closed_map_is_named_with_a_point_that_works(arena, point):
    with pytest.raises(vm.BadInput, match="is outside the map") as error:
        places.start(arena, point)
    assert places.start(arena, suggested(error)).tolist() == suggested(error).tolist()
    assert (abs(suggested(error)) < [1024, 1024, 768]).all()


def test_a_start_that_touches_the_floor_is_lifted_and_a_goal_may_lie_on_it(yard):
    assert places.start(yard, (0, 0, 24)).tolist() == [0, 0, 24.125]
    assert places.goal(yard, (0, 0, 0)).tolist() == [0, 0, 0]
    with pytest.raises(vm.BadInput, match="inside solid"):
        places.start(yard, (0, 0, 23))


def test_a_start_may_be_where_only_a_crouching_player_fits(yard):
    assert places.start(yard, (-400, 0, 25)).tolist() == [-400, 0, 25]


def test_entities_go_by_class_name_or_number_in_any_case(yard):
    assert places.goal(yard, "ITEM_quad").tolist() == places.goal(yard, "prize").tolist()
    assert places.goal(yard, "prize").tolist() == [-100, -200, 24.125]
    assert places.named(yard, "info_player_deathmatch").matches == 2
    assert places.start(yard, "spawn:1").tolist() == [0, 200, 40]


def test_a_timer_is_on_the_floor_of_its_trigger(yard):
    assert places.goal(yard, "target_stopTimer").tolist() == [0, 350, 24.125]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("item_qaud", "did you mean 'item_quad'"), ("spawn:2", "spawn:0 to spawn:1"), ("", "no")],
)
def test_an_unknown_name_is_refused_with_the_known_ones(yard, name, cause):
    with pytest.raises(vm.BadInput, match=cause):
        places.goal(yard, name)
