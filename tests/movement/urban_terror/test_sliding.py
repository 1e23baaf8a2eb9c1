"""Sliding along what is hit, and stepping over it."""

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror.rules import (
    ALIVE,
    BLOCKED,
    DEAD,
    DT,
    EV_STEP,
    REST,
    clip,
    events,
    flagged,
    planes,
    player,
    room,
    uphill,
    wall,
)
from tests.support.worlds import floor


def test_a_wall_takes_only_the_speed_into_it(play):
    (frame,) = play(wall(), player(1000, velocity=(2000, 300, 0)), "wait")
    assert frame["velocity"].tolist() == [2000 - 2002, 300, -6]


def test_a_corner_leaves_only_the_speed_along_it(play):
    corner = room(((15.125, -99, 0), (99, 99, 4000)), ((-99, 15.125, 0), (99, 99, 4000)))
    (frame,) = play(corner, player(1000, velocity=(300, 200, 100)), "wait")
    assert frame["velocity"].tolist() == [0, 0, 94]
    sharp = planes(((-0.6, 0.8, 0), (0, 0, 1000)), ((-0.6, -0.8, 0), (0, 0, 1000)))
    (frame,) = play(sharp, player(1000, velocity=(300, 0, 100)), "wait")
    assert frame["velocity"].tolist() == [0, 0, 94]


def test_while_the_timer_runs_a_wall_takes_no_speed(play):
    (frame,) = play(wall(), player(1000, velocity=(300, 0, 0), pm_time=100), "wait")
    assert frame["origin"][0] == pytest.approx(0, abs=0.01)
    assert frame["velocity"].tolist() == [300, 0, -6]


@pytest.mark.parametrize(("height", "climbed"), [(18, True), (18.125, False)])  # 18 is published
def test_a_step_is_at_most_18_high(play, height, climbed):
    frames = play(wall(height, gap=20), player(), "forward 0.6s")
    assert frames["origin"][-1, 2] == REST + height * climbed
    assert ((EV_STEP, 18) in events(frames)) == climbed


def test_a_step_works_in_the_air_even_on_the_way_up(play):
    (frame,) = play(wall(100), player(REST + 90, velocity=(200, 0, 200)), "wait")
    assert frame["origin"].tolist() == pytest.approx([200 * DT, 0, REST + 100])
    assert frame["velocity"].tolist() == [200, 0, 0]


@pytest.mark.parametrize(("ceiling", "climbed"), [(78, True), (77, False)])
def test_a_step_needs_headroom_only_where_it_ends(play, ceiling, climbed):
    world = room(((40, -99, 0), (999, 99, 8)), ((-99, -99, ceiling), (999, 99, 200)))
    assert play(world, player(), "forward 0.6s")["origin"][-1, 2] == REST + 8 * climbed


@pytest.mark.parametrize(("height", "sent"), [(2, []), (2.125, [(EV_STEP, 2)]), (7.875, [(EV_STEP, 7)])])
def test_only_a_step_above_2_is_sent(play, height, sent):
    frames = play(wall(height), player(velocity=(200, 0, 0)), "wait")
    assert (frames["origin"][0, 2], events(frames)) == (REST + height, sent)


@pytest.mark.parametrize(
    ("world", "keys", "blocked"),
    [
        (floor(), "forward", False),
        (wall(18), "forward", False),
        (wall(), "forward", True),
        (wall(), "wait", False),
        (room(water=2000), "forward", False),
        (wall(8, water=2000), "forward", True),
    ],
)
def test_a_player_is_blocked_by_what_no_step_gets_over(play, world, keys, blocked):
    for before in 0, BLOCKED:
        assert flagged(play(world, player(pm_flags=before), keys)[0], BLOCKED) == blocked


@pytest.mark.parametrize(("tracemask", "stops"), [(33619969, True), (65537, False)])
def test_the_tracemask_says_what_stops_the_living_and_the_dead(play, tracemask, stops):
    for pm_type in ALIVE, DEAD:
        start = player(1000, velocity=(300, 0, 0), pm_type=pm_type)
        (frame,) = play(wall(contents=vm.maps.CONTENTS_BODY), start, "wait", tracemask=tracemask)
        assert frame["velocity"][0] == (0 if stops else 300)


# A swimmer slides once and never steps, so these show one slide alone.


@pytest.mark.parametrize(("normal_z", "same"), [(0.991, True), (0.989, False)])
def test_a_plane_like_a_known_one_only_nudges_the_velocity(play, normal_z, same):
    ramp, swum = uphill(normal_z), np.array([200 * (1 - 3 * DT), 0, 0])
    (frame,) = play(planes((ramp, (0, 0, REST)), water=True), player(velocity=(200, 0, 0)), "forward")
    assert frame["velocity"].tolist() == np.rint(swum + 4 * ramp if same else clip(swum, ramp)).tolist()


def test_a_sharp_crease_leads_the_velocity_along_it(play):
    sides = (0.96, 0, -0.28), (-0.576, 0.768, -0.28)
    crease = np.cross(*sides) / np.linalg.norm(np.cross(*sides))
    world = planes(*[(side, (0, 0, 500)) for side in sides], water=True)
    (frame,) = play(world, player(500, velocity=(0, 0, 900)), "jump")
    assert frame["velocity"].tolist() == np.rint(crease * crease[2] * 900 * (1 - 3 * DT)).tolist()


@pytest.mark.parametrize(("sides", "rise"), [(2, round(300 * (1 - 3 * DT))), (3, 0)])
def test_three_planes_stop_a_slide_even_while_the_timer_runs(play, sides, rise):
    turns = np.radians([10, 130, 250][:sides])
    funnel = [((0.8 * np.cos(turn), 0.8 * np.sin(turn), -0.6), (0, 0, 500)) for turn in turns]
    (frame,) = play(planes(*funnel, water=True), player(500, velocity=(0, 0, 300), pm_time=100), "jump")
    assert frame["velocity"].tolist() == [0, 0, rise]


@pytest.mark.parametrize(("walls", "z", "stops"), [(3, REST, False), (4, REST, True), (4, 500, False)])
def test_a_slide_stops_when_it_has_five_planes_and_hits_another(play, walls, z, stops):
    bend, place, velocity = [], np.array([10.0, 0, z]), np.array([2000 * (1 - 3 * 0.064), 0, 0])
    for turn in np.radians([15, 30, 45, 60][:walls]):
        normal = -np.sin(turn), np.cos(turn), 0
        bend.append((normal, place))
        place, velocity = place + 15 * np.array([np.cos(turn), np.sin(turn), 0]), clip(velocity, normal)
    (frame,) = play(planes(*bend, water=True), player(z, velocity=(2000, 0, 0)), "forward", 64, physics=0)
    assert frame["velocity"].tolist() == np.rint(velocity * (not stops)).tolist()
