"""Walking, sprinting and stamina."""

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror.rules import (
    DT,
    DUCKED,
    FULL,
    HEALTH,
    KNOCKBACK,
    TIME_MOVING,
    inputs,
    player,
    room,
    slope,
    speeds,
    stamina,
    walked,
)
from tests.support.worlds import floor

# Walking


@pytest.mark.parametrize(
    ("keys", "wish", "rate", "top"),
    [
        ("forward", 220, 5, 220),  # published
        ("forward sprint", 340, 4.05, 329),  # published: about 329
        ("forward walk", 220 * 64 / 127, 5, 111),  # published
        ("forward crouch", 99, 5, 99),  # published: about 100
        ("forward crouch walk", 99, 5, 99),
    ],
)
def test_top_speeds_and_the_way_up_to_them(play, keys, wish, rate, top):
    found = play(floor(), player(), f"{keys} 200f")["velocity"][:, 0].tolist()
    assert found == speeds(lambda v: walked(v, wish, rate), 200)
    assert found[-1] == top


def test_two_keys_are_no_faster_than_one(play):
    (frame,) = play(floor(), player(velocity=(156, 156, 0)), "forward left", 64, physics=0)
    assert frame["velocity"].tolist() == [round(220 / 2**0.5)] * 2 + [0]


def test_friction_stops_a_runner(play):
    frames = play(floor(), player(velocity=(220, 0, 0)), "wait 70f")
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: walked(v, 0, 0), 70, 220)
    assert frames["velocity"][-1, 0] == 0


def test_on_ice_only_a_sprint_accelerates_well(play):
    for keys, wish, rate in ("forward", 220, 1), ("forward sprint", 340, 4.05):
        frames = play(floor(vm.maps.SURF_SLICK), player(), f"{keys} 1f")
        assert frames["velocity"][0, 0] == round(np.hypot(rate * DT * wish, 800 * DT))


def test_knockback_is_like_ice_until_its_timer_ends(play):
    frames = play(floor(), player(velocity=(400, 0, 0), pm_flags=KNOCKBACK, pm_time=80), "wait 10f")
    assert frames["velocity"][:, 0].tolist() == [400] * 9 + [round(walked(400, 0, 0))]


def test_a_slope_costs_no_speed(play):
    frames = play(slope(0.5), player(32), "wait 20f; forward 1.5s")
    assert frames["velocity"][-1] == pytest.approx(np.array([2, 0, 1]) * 220 / 5**0.5, abs=0.5)


@pytest.mark.parametrize(("sideways", "after"), [(0, 0), (50, round(np.hypot(50, 600) * (1 - 3.2 / 50)))])
def test_a_fall_is_turned_along_the_floor_but_never_back_up(play, sideways, after):
    frames = play(floor(), player(24.2 + DT * 597.2, velocity=(sideways, 0, -594)), "wait 2f")
    assert frames["velocity"][0].tolist() == [sideways, 0, -600]
    assert frames["velocity"][1].tolist() == [after, 0, 0]


def test_wading_holds_a_sprint_to_183(play):
    frames = play(room(water=10), player(velocity=(183, 0, 0)), "forward sprint 20f")
    wading = speeds(lambda v: walked(v, 220 * (1 - 0.5 / 3), 5, friction=4 + 1), 20, 183)
    assert frames["velocity"][:, 0].tolist() == wading == [183] * 20


@pytest.mark.parametrize(("keys", "usual"), [("forward sprint", 176), ("forward crouch", 99)])
def test_a_limp_alternates_every_250_ms(play, keys, usual):
    frames = play(floor(), player(limping=True), f"{keys} 2s")
    wishes = iter(np.where(frames["commandTime"] % 500 < 250, 132, usual))
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: walked(v, next(wishes), 5), 250)


# Sprint and stamina


@pytest.mark.parametrize(
    ("forward", "right", "left", "top"),
    [(127, 0, 11, 340), (127, 0, 10, 220), (81, 0, 11, 340), (80, 0, 11, 220), (127, 1, 11, 220)],
)
def test_a_sprint_needs_forward_alone_and_some_stamina(play, forward, right, left, top):
    start = player(1000, stamina=left)
    commands = inputs("sprint", start, 64)
    commands["forwardmove"], commands["rightmove"] = forward, right
    frame = play(floor(), start, commands, physics=0)[0]
    assert frame["velocity"][0] == round(0.064 * top * forward / 127)


@pytest.mark.parametrize(("vest", "share"), [(False, 0.5), (True, 0.9)])
def test_a_sprint_drains_stamina_by_its_speed(play, vest, share):
    frames = play(floor(), player(velocity=(329, 0, 0), vest=vest), "forward sprint 10f")
    cost = np.ceil((walked(329, 340, 4.05) - 220) / 109 * 7.5 * 8 * share)
    assert cost == (55 if vest else 31)
    assert stamina(frames).tolist() == [FULL - cost * step for step in range(1, 11)]


@pytest.mark.parametrize(
    ("keys", "speed", "change"),
    [
        ("wait", 0, 48),
        ("forward walk", 111, int(48 * (1 - 220 * 64 / 127 / 264))),
        ("forward", 500, np.floor(48 * (1 - walked(500, 220, 5) / 264))),
        ("forward sprint", 150, -34),
        ("forward sprint", 50, int(48 * (1 - walked(50, 340, 4.05) / 264))),
    ],
)
def test_stamina_returns_below_264_unless_sprint_is_held(play, keys, speed, change):
    frames = play(floor(), player(stamina=10000, velocity=(speed, 0, 0)), keys)
    assert stamina(frames)[0] == 10000 + change


def test_stamina_stops_at_300_for_each_point_of_health(play):
    start = player(stamina=11900)
    start["stats"][0, HEALTH] = 40
    assert stamina(play(floor(), start, "wait 4f")).tolist() == [11948, 11996, 12000, 12000]


def test_stamina_stands_still_in_the_air_and_in_deep_water(play):
    for world in floor(), room(water=2000):
        assert (stamina(play(world, player(1000, stamina=5000), "forward sprint 50f")) == 5000).all()


@pytest.mark.parametrize(
    ("keys", "left", "speed", "wish"),
    [
        ("forward", 0, 165, 165),
        ("forward", 6000, 209, 220 * (0.75 + 0.25 * 0.8)),
        ("forward sprint", 1500, 272, 340 * (0.75 + 0.25 * 0.2)),
        ("forward walk", 0, 111, 220 * 64 / 127),
    ],
)
def test_below_7500_stamina_the_wish_falls(play, keys, left, speed, wish):
    (frame,) = play(floor(), player(stamina=left, velocity=(speed, 0, 0)), keys, 64, physics=0)
    assert frame["velocity"][0] == round(wish)


def test_g_stamina_2_keeps_stamina_full(play):
    frames = play(floor(), player(stamina=0), "forward sprint 1s; jump; wait 5f", g_stamina=2)
    assert (stamina(frames) == FULL).all()


def test_the_time_spent_moving_counts_up_to_1700(play):
    moving = play(floor(), player(), "forward 2s; wait 1s")["stats"][:, TIME_MOVING]
    assert moving[:250].tolist() == [min(8 * step, 1700) for step in range(1, 251)]
    assert moving[-1] == 0


@pytest.mark.parametrize(("before", "after"), [(-5, 0), (5000, 5000), (FULL + 1, FULL + 1)])
def test_pmove_244_freezes_the_stamina_of_a_walker(play, before, after):
    (frame,) = play(floor(), player(stamina=before), "forward", pmove_244=1)
    assert (stamina(frame), frame["stats"][TIME_MOVING]) == (after, 0)


@pytest.mark.parametrize(
    ("speed", "flags", "change"),
    [(105, 0, int(48 * (1 - 105 / 264))), (106, 0, -34), (221, 0, -34), (222, 0, -1), (400, DUCKED, -34)],
)
def test_a_sprint_costs_by_its_speed_above_221_and_a_flat_rate_above_105(play, speed, flags, change):
    # On ice with no gravity, a limper whose S is 0 wishes for nothing, and so keeps the speed.
    start = player(stamina=1000, velocity=(speed, 0, 0), gravity=0, speed=0, pm_flags=flags, limping=True)
    (frame,) = play(floor(vm.maps.SURF_SLICK), start, "forward sprint u=-1" if flags else "forward sprint")
    assert (frame["velocity"][0], stamina(frame)) == (speed, 1000 + change)


def test_the_legs_point_along_the_keys(play):
    keys = "forward; forward left; left; back left; back; back right; right; forward right"
    assert play(floor(), player(), keys)["movementDir"].tolist() == list(range(8))
    released = [play(floor(), player(movementDir=each), "wait")["movementDir"][0] for each in range(8)]
    assert released == [0, 1, 1, 3, 4, 5, 7, 7]
    assert play(floor(), player(1000, movementDir=2), "back")["movementDir"][0] == 2


@pytest.mark.parametrize(
    ("time", "wish"), [(-1, 132), (-300, 132), (249, 132), (250, 176), (499, 176), (500, 132)]
)
def test_a_limp_is_slow_in_the_first_half_of_each_500_ms_and_before_time_0(play, time, wish):
    (frame,) = play(floor(), player(limping=True, commandTime=time - 64), "forward", 64, physics=0)
    assert frame["velocity"][0] == round(5 * 0.064 * wish)


@pytest.mark.parametrize(("top", "rate"), [(219, 4.05), (220, 5)])
def test_the_speed_in_the_state_changes_the_rate_but_not_the_wish(play, top, rate):
    (frame,) = play(floor(), player(speed=top), "forward", 64, physics=0)
    assert frame["velocity"][0] == round(rate * 0.064 * 220)


@pytest.mark.parametrize(("g_stamina", "left"), [(1, 1000 + 48), (2, 40 * 300), (3, 40 * 300)])
def test_only_a_g_stamina_from_2_up_sets_the_stamina_by_the_health(play, g_stamina, left):
    assert stamina(play(floor(), player(stamina=1000, health=40), "wait", g_stamina=g_stamina))[0] == left
