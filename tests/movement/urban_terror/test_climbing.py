"""Ledges and ladders."""

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror.rules import (
    BLOCKED,
    BODY_ON_LADDER,
    CONTENTS_CORPSE,
    DT,
    DUCKED,
    EV_FAR_FALL,
    EV_LEDGE,
    FULL,
    HEAD_ON_LADDER,
    LEDGE,
    LEFT_LADDER,
    MUST_DUCK,
    NO_GROUND,
    ON_LEDGE,
    REST,
    SHOOTING,
    WORLD,
    accelerated,
    events,
    flagged,
    hanging,
    inputs,
    ladder,
    player,
    room,
    speeds,
    stamina,
    wall,
)
from tests.support.worlds import floor

# Ledges


@pytest.mark.parametrize(("height", "grabbed"), [(114.625, True), (114.75, False)])  # published
def test_a_jump_reaches_a_ledge_114_625_up(play, height, grabbed):
    frames = play(wall(height), player(), "jump forward; forward 2s")
    assert hanging(frames).any() == grabbed
    assert frames["origin"][-1, 2] == pytest.approx(REST + height * grabbed, abs=0.125)


@pytest.mark.parametrize(
    ("above", "gap", "half_width", "keys", "grabbed"),
    [
        (34.25, 0, 99, "forward", True),
        (33.75, 0, 99, "forward", False),
        (41.75, 0, 99, "forward", True),
        (42.25, 0, 99, "forward", False),
        (38, 3.75, 99, "forward", True),
        (38, 4.25, 99, "forward", False),
        (38, 0, 8.25, "forward", True),
        (38, 0, 7.75, "forward", False),
        (38, 0, 99, "wait", False),
    ],
)
@pytest.mark.parametrize("pitch", [0, 80])
def test_a_ledge_must_be_at_eye_level_near_and_wide(play, above, gap, half_width, keys, grabbed, pitch):
    frames = play(wall(500 + above, gap, half_width), player(500, velocity=(0, 0, -900)), keys, pitch=pitch)
    assert hanging(frames)[0] == grabbed
    assert events(frames) == [(EV_LEDGE, 0)] * grabbed


def test_a_climb_rises_50_units_at_70_and_ends_crouched(play):
    frames = play(wall(538), player(500.5, velocity=(0, 80, -300)), "forward 1.5s")
    climb = frames[hanging(frames)]
    assert climb["velocity"].tolist() == [
        [0, 0, v] for v in speeds(lambda v: accelerated(v, 70, 10), len(climb))
    ]
    assert (climb["stats"][:, LEDGE] == 500).all()
    assert climb["origin"][-2, 2] <= 550 < climb["origin"][-1, 2]
    assert flagged(frames[len(climb)], MUST_DUCK)
    assert frames["origin"][-1, 2] == pytest.approx(538 + REST, abs=0.125)


@pytest.mark.parametrize("pitch", [0, 80])
def test_letting_go_of_a_ledge_pushes_away(play, pitch):
    frames = play(wall(538), player(500), "forward 20f; wait", pitch=pitch)
    push = 25 * np.array([-1, 0, -0.2]) / np.hypot(1, 0.2)
    assert frames["velocity"][-1].tolist() == np.rint(push + np.array([0, 0, 70 - 800 * DT])).tolist()
    assert frames["origin"][-1, 0] == pytest.approx(push[0] * DT, abs=1e-5)
    assert hanging(frames).tolist() == [True] * 20 + [False]


def test_turning_away_from_a_ledge_ends_the_climb(play):
    frames = play(wall(538), player(500), "forward 20f; forward turn 180")
    assert (hanging(frames[-1]), flagged(frames[-1], MUST_DUCK)) == (False, True)
    assert frames["weaponTime"][-2:].tolist() == [0, 300 - 8]


@pytest.mark.parametrize(
    ("z", "flags", "keys", "ending"),
    [
        (495, 0, "f=1", None),
        (494.875, 0, "f=1", "pushed away"),
        (500, 0, "f=0", "pushed away"),
        (500, DUCKED, "f=1", "pushed away"),
        (550, 0, "f=1", None),
        (550.125, 0, "f=1", "crouched"),
        (550.125, 0, "f=0", "pushed away"),
    ],
)
def test_a_crouch_or_a_slip_ends_a_climb_and_every_ending_delays_the_weapon(play, z, flags, keys, ending):
    (frame,) = play(wall(538), player(z, status=ON_LEDGE, stats={LEDGE: 500}, pm_flags=flags), keys)
    expected = (False, 0, 300 - 8) if ending else (True, 500, 0)
    assert (hanging(frame), frame["stats"][LEDGE], frame["weaponTime"]) == expected
    assert frame["velocity"][0] == (round(-25 / np.hypot(1, 0.2)) if ending == "pushed away" else 0)
    assert flagged(frame, MUST_DUCK) == (ending == "crouched")


def test_a_ground_entity_forbids_a_grab_and_keeps_a_climb_that_has_no_wall(play):
    for ground in WORLD, NO_GROUND:
        (frame,) = play(wall(40 + 38), player(40, groundEntityNum=ground), "forward")
        assert hanging(frame) == (ground == NO_GROUND)
        (frame,) = play(
            floor(), player(40, groundEntityNum=ground, status=ON_LEDGE, stats={LEDGE: 40}), "f=1"
        )
        assert hanging(frame) == (ground == WORLD)


@pytest.mark.parametrize(("left", "right", "grabbed"), [(8, 8, True), (7.75, 99, False), (99, 7.75, False)])
def test_a_ledge_needs_both_hands(play, left, right, grabbed):
    world = room(((15.125, -right, 0), (99, left, 538)))
    for roll in 0, 8192:
        commands = inputs("forward", player(500))
        commands["angles"][..., 2] = roll
        assert hanging(play(world, player(500), commands)[0]) == grabbed


@pytest.mark.parametrize("tracemask", [1, 33619969])
@pytest.mark.parametrize(
    ("contents", "holds"),
    [(vm.maps.CONTENTS_SOLID, True), (vm.maps.CONTENTS_PLAYERCLIP, True), (vm.maps.CONTENTS_BODY, False)],
)
def test_a_body_is_no_ledge_whatever_the_tracemask(play, contents, holds, tracemask):
    for start in player(500), player(500, status=ON_LEDGE, stats={LEDGE: 500}):
        assert hanging(play(wall(538, contents=contents), start, "forward", tracemask=tracemask)[0]) == holds


def test_a_grab_keeps_the_count_of_wall_jumps_and_stores_a_whole_height(play):
    (frame,) = play(wall(538), player(500.875, generic1=2, torsoAnim=1, weaponstate=SHOOTING), "forward")
    assert (frame["generic1"], frame["stats"][LEDGE]) == (2, 500)
    assert frame["torsoAnim"] == 0  # started at 54 and then continued at 0, which is two flips


@pytest.mark.parametrize("flags", [0, BLOCKED])
def test_a_grab_needs_blocked_but_the_end_of_a_climb_does_not(play, flags):
    pool = wall(REST + 38, water=2000)  # whose bottom gives no ground entity, and does not set BLOCKED
    assert hanging(play(pool, player(pm_flags=flags), "forward")[0]) == bool(flags)
    assert not hanging(play(pool, player(pm_flags=flags, status=ON_LEDGE), "wait")[0])


# Ladders


@pytest.mark.parametrize("pitch", [0, 60, -60])
@pytest.mark.parametrize(
    ("keys", "velocity"),
    [
        ("forward", (0, 0, 110)),
        ("back", (0, 0, -110)),
        ("forward walk", (0, 0, 37.5)),
        ("left", (0, 110, 0)),
        ("forward left", np.array([0, 220 / 2**0.5, 150]) * 110 / np.hypot(220 / 2**0.5, 150)),
        ("wait", (0, 0, 0)),
    ],
)
def test_on_a_ladder_the_keys_set_the_velocity_at_once(play, keys, velocity, pitch):
    (frame,) = play(ladder(), player(500, velocity=(0, 0, -150)), keys, pitch=pitch)
    assert frame["velocity"] == pytest.approx(np.array(velocity), abs=0.5)
    assert flagged(frame, BODY_ON_LADDER) and flagged(frame, HEAD_ON_LADDER)


@pytest.mark.parametrize(("gap", "caught"), [(9.75, True), (10.25, False)])
@pytest.mark.parametrize("pitch", [0, 80])
def test_in_the_air_a_ladder_pulls_from_10_units(play, gap, caught, pitch):
    (frame,) = play(ladder(gap=gap), player(500, generic1=2), "wait", pitch=pitch)
    assert (flagged(frame, BODY_ON_LADDER), frame["generic1"]) == (caught, 0 if caught else 2)
    assert frame["origin"][0] == pytest.approx(gap * caught, abs=0.001)


def test_on_the_ground_a_ladder_must_be_walked_into(play):
    assert not flagged(play(ladder(100), player(), "wait 5f"), BODY_ON_LADDER).any()
    frames = play(ladder(100), player(), "forward 2s")
    assert flagged(frames, BODY_ON_LADDER)[:2].tolist() == [False, True]
    assert frames["origin"][-1, 2] == pytest.approx(100 + REST, abs=0.125)


def test_a_jump_leaves_a_ladder_until_the_next_ground(play):
    frames = play(ladder(), player(200), "forward; jump; forward 2s", pitch=60)[1:]
    assert (frames["velocity"][0].tolist(), stamina(frames)[0]) == ([-50, 0, 110], FULL)
    landing = (frames["groundEntityNum"] != NO_GROUND).argmax()
    assert flagged(frames[:landing], LEFT_LADDER).all()
    assert not flagged(frames[1:landing], BODY_ON_LADDER).any()
    assert frames["origin"][landing, 0] == pytest.approx(0, abs=0.125)
    assert flagged(frames[-1], BODY_ON_LADDER)


@pytest.mark.parametrize("tracemask", [1, 33619969])
@pytest.mark.parametrize(
    ("contents", "flags"),
    [
        (vm.maps.CONTENTS_SOLID, BODY_ON_LADDER | HEAD_ON_LADDER),
        (vm.maps.CONTENTS_PLAYERCLIP, BODY_ON_LADDER | HEAD_ON_LADDER),
        (vm.maps.CONTENTS_BODY, BODY_ON_LADDER),
        (CONTENTS_CORPSE, 0),
    ],
)
def test_a_ladder_that_is_a_body_holds_all_but_the_head(play, contents, flags, tracemask):
    world = wall(gap=5, contents=contents, surface_flags=vm.maps.SURF_LADDER)
    (frame,) = play(world, player(500), "wait", tracemask=tracemask)
    assert frame["pm_flags"] & (BODY_ON_LADDER | HEAD_ON_LADDER) == flags


@pytest.mark.parametrize(
    ("bottom", "top", "gap", "flags"),
    [
        (0, 514, 0, BODY_ON_LADDER | HEAD_ON_LADDER),
        (0, 513.75, 0, BODY_ON_LADDER),
        (545.25, 999, 0, HEAD_ON_LADDER),
        (545.25, 999, 0.875, HEAD_ON_LADDER),
        (545.25, 999, 1, 0),
    ],
)
def test_the_head_and_the_body_each_reach_1_unit_for_a_ladder(play, bottom, top, gap, flags):
    world = room(((15.125 + gap, -99, bottom), (99, 99, top)), surface_flags=vm.maps.SURF_LADDER)
    (frame,) = play(world, player(500), "wait", pitch=80)
    assert frame["pm_flags"] & (BODY_ON_LADDER | HEAD_ON_LADDER) == flags


@pytest.mark.parametrize(("key", "rise"), [(100, 110), (99, 37.5), (1, 37.5), (-99, -37.5), (-100, -110)])
def test_a_key_below_100_climbs_slowly(play, key, rise):
    (frame,) = play(ladder(), player(500, stamina=5000), f"f={key}")
    assert frame["origin"][2] == pytest.approx(500 + rise * DT, abs=1e-4)
    assert stamina(frame) == 5000 + int(48 * (264 - abs(rise)) / 264)


def test_a_pull_to_a_ladder_hurts_like_a_landing_but_starts_no_timer(play):
    frames = play(ladder(gap=5), player(500, velocity=(0, 0, -1000)), "wait")
    assert (events(frames), frames["pm_time"][0], frames["groundEntityNum"][0]) == (
        [(EV_FAR_FALL, 0)],
        0,
        NO_GROUND,
    )


def test_at_the_foot_of_a_ladder_the_keys_also_push_along_the_floor(play):
    (frame,) = play(ladder(), player(pm_flags=BODY_ON_LADDER), "back")
    assert frame["velocity"].tolist() == [-110, 0, 0]  # the way down is turned along the floor
    (frame,) = play(ladder(), player(pm_flags=BODY_ON_LADDER), "left")
    assert frame["velocity"].tolist() == [0, 110, 0]
