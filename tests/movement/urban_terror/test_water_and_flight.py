"""Swimming, the water jump, flying and noclip."""

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror.rules import (
    DT,
    GHOST,
    NOCLIP,
    REST,
    SPECTATOR,
    WATERJUMP,
    accelerated,
    clip,
    flagged,
    player,
    room,
    speeds,
    unrounded,
    walked,
    wall,
)
from tests.support.worlds import floor


@pytest.mark.parametrize(
    ("keys", "wish", "direction"),
    [("forward sprint", 110, (1, 0, 0)), ("jump", 110, (0, 0, 1)), ("wait", 60, (0, 0, -1))],
)
def test_swimming_reaches_110_and_sinking_60(play, keys, wish, direction):
    frames = play(room(water=2000), player(1000), f"{keys} 200f")
    expected = speeds(lambda v: accelerated(v * (1 - 3 * DT), wish, 4), 200)
    assert frames["velocity"].tolist() == np.outer(expected, direction).tolist()
    assert expected[-1] == wish


def test_a_swimmer_goes_where_the_view_points(play):
    (frame,) = play(room(water=2000), player(1000), "forward", 64, pitch=-30, physics=0)
    gain = 4 * 0.064 * 110
    assert frame["velocity"].tolist() == [round(gain * 3**0.5 / 2), 0, round(gain / 2)]


def test_a_swimmer_is_34_tall(play):
    frames, found = play(room(water=2000), player(1000), "crouch 2f", details=True)
    assert found["maxs"][:, 2].tolist() == [45, 10]
    assert frames["viewheight"].tolist() == [38, -5]


@pytest.mark.parametrize(
    ("bank", "gap", "jumps"), [(510, 14, True), (510, 15, False), (503, 0, False), (521, 0, False)]
)
@pytest.mark.parametrize(("pitch", "thrust"), [(0, 200), (60, 100)])
def test_a_low_bank_throws_a_swimmer_out(play, bank, gap, jumps, pitch, thrust):
    frames = play(wall(bank, gap, water=510), player(500), "wait", pitch=pitch)
    assert flagged(frames, WATERJUMP)[0] == jumps
    if jumps:
        assert frames["velocity"][0].tolist() == [thrust, 0, round(350 - 2 * 800 * DT)]
        assert frames["pm_time"][0] == 2000


def test_a_water_jump_has_double_gravity_and_no_control_until_its_top(play):
    start = player(1000, velocity=(200, 0, 350), pm_flags=WATERJUMP, pm_time=2000)
    frames = play(floor(), start, "back 27f")
    assert frames["velocity"].tolist() == [[200, 0, v] for v in speeds(lambda v: v - 1600 * DT, 27, 350)]
    assert flagged(frames, WATERJUMP).tolist() == [True] * 26 + [False]


@pytest.mark.parametrize(("water", "timer", "jumps"), [(510, 8, True), (510, 9, False), (540, 0, False)])
def test_a_water_jump_needs_the_head_out_and_the_timer_at_0(play, water, timer, jumps):
    pool = vm.maps.Builder()
    pool.box((15.125, -99, 0), (99, 99, 510))
    pool.box((-99, -99, 0), (15, 99, water), contents=vm.maps.CONTENTS_WATER)
    assert flagged(play(pool.build(), player(500, pm_time=timer), "wait")[0], WATERJUMP) == jumps


@pytest.mark.parametrize("start", [{"pm_type": SPECTATOR}, {"status": GHOST}])
@pytest.mark.parametrize(
    ("keys", "wish", "direction"),
    [("left", 330, (0, 1, 0)), ("forward sprint", 510, (1, 0, 0)), ("crouch", 330, (0, 0, -1))],
)
def test_a_spectator_flies_through_walls(play, start, keys, wish, direction):
    frames = play(wall(), player(**start), f"{keys} 60f")
    flown = unrounded(lambda v: accelerated(v * (1 - 5 * DT), wish, 8), 60)
    assert frames["velocity"] == pytest.approx(np.outer(flown, direction), abs=1e-3)
    assert frames["origin"][-1] - (0, 0, REST) == pytest.approx(
        sum(flown) * DT * np.array(direction), abs=1e-3
    )


@pytest.mark.parametrize(
    ("velocity", "left", "moves"),
    [
        ((1, -1, 1), (1, -1, 1), False),
        ((1, -1.125, 1), (1, -1.125, 1), True),
        ((1, 0, 0), (1, 0, 0), False),
        ((0.5, 0.5, 0.5), (0, 0, 0.5), False),
    ],
)
def test_a_flyer_stands_still_unless_a_component_is_above_1(play, velocity, left, moves):
    (frame,) = play(floor(), player(0, velocity=velocity), "wait", pmove_240=1)  # which has no friction
    assert frame["velocity"].tolist() == list(left)
    assert frame["origin"] == pytest.approx(np.array(left) * DT * moves)


@pytest.mark.parametrize(
    ("keys", "speed", "wish", "direction"),
    [("forward", 0, 220, (1, 0, 0)), ("jump", 0, 220, (0, 0, 1)), ("wait", 200, 0, (1, 0, 0))],
)
def test_noclip_brakes_harder_and_has_no_box(play, keys, speed, wish, direction):
    start = player(0, pm_type=NOCLIP, viewheight=20, velocity=speed * np.array(direction))
    frames, found = play(wall(), start, f"{keys} 60f", details=True)
    flown = unrounded(lambda v: walked(v, wish, 8, friction=6), 60, speed)
    assert frames["velocity"] == pytest.approx(np.outer(flown, direction), abs=1e-3)
    assert frames["origin"][-1] == pytest.approx(sum(flown) * DT * np.array(direction), abs=1e-3)
    assert (frames["viewheight"][0], found["mins"].any(), found["maxs"].any()) == (38, False, False)


def test_the_bottom_turns_a_swimmer_without_taking_speed(play):
    (frame,) = play(room(water=2000), player(velocity=(300, 0, -400)), "forward")
    along = clip((300, 0, -400), (0, 0, 1))
    assert frame["velocity"].tolist() == np.rint(along / np.linalg.norm(along) * 500 * (1 - 3 * DT)).tolist()
