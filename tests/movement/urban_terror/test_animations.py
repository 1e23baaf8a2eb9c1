"""Animations, footsteps and the sounds of water."""

import pytest

import verimove as vm
from tests.movement.urban_terror import page
from tests.movement.urban_terror.rules import (
    DEAD,
    DUCKED,
    EV_DIVE,
    EV_ENTER_WATER,
    EV_FOOTSTEP,
    EV_HEAD_OUT,
    EV_HEAD_UNDER,
    EV_LEAVE_WATER,
    EV_RUNG,
    EV_SPLASH,
    EV_WADE,
    FLIP,
    LEFT_LADDER,
    MUST_DUCK,
    OTHER_LEG,
    POWER_SLIDE,
    SHOOTING,
    WORLD,
    armed,
    events,
    ladder,
    legs,
    player,
    room,
    slot,
    torso,
    wall,
)
from tests.support.worlds import floor


@pytest.mark.parametrize(
    ("start", "keys", "field", "animation", "timer"),
    [
        ({}, "wait", "legs", 41 | FLIP, 0),  # standing continues 41
        ({"legsAnim": FLIP}, "wait", "legs", 41, 0),
        ({"legsAnim": 41}, "wait", "legs", 41, 0),
        ({"legsAnim": 41 | FLIP}, "wait", "legs", 41 | FLIP, 0),
        ({"legsTimer": 8}, "wait", "legs", 41 | FLIP, 0),
        ({"legsTimer": 9}, "wait", "legs", 0, 1),
        ({"legsTimer": -1}, "wait", "legs", 41 | FLIP, -1),
        ({"pm_type": DEAD}, "wait", "legs", 0, 0),
        ({"legsTimer": 100}, "jump", "legs", 28 | FLIP, 0),  # a jump forces 28
        ({"legsTimer": 100, "legsAnim": 28 | FLIP}, "jump", "legs", 28, 0),
        ({"legsTimer": 100, "legsAnim": 28}, "jump", "legs", 28, 92),
        ({"torsoTimer": 8}, "wait", "torso", 66 | FLIP, 0),  # a pistol at rest continues 66
        ({"torsoTimer": 9}, "wait", "torso", 0, 1),
        ({"pm_type": DEAD}, "wait", "torso", 0, 0),
        ({"torsoTimer": 100, "torsoAnim": 47}, "attack", "torso", 47 | FLIP, 0),  # its shot forces 47
        ({"torsoTimer": 100, "torsoAnim": 47 | FLIP}, "attack", "torso", 47, 0),
    ],
)
def test_how_an_animation_starts(play, start, keys, field, animation, timer):
    (frame,) = play(floor(), armed(slot(2), **start), keys)
    assert (frame[f"{field}Anim"], frame[f"{field}Timer"]) == (animation, timer)


@pytest.mark.parametrize(
    ("before", "forward", "animation"), [(0, 0, 28), (0, -1, 32), (OTHER_LEG, 0, 26), (OTHER_LEG, -1, 30)]
)
def test_the_leading_leg_changes_at_each_take_off(play, before, forward, animation):
    for start, up in ({}, 127), ({"velocity": (0, 0, 200)}, 0), ({"z": 500, "groundEntityNum": WORLD}, 0):
        (frame,) = play(floor(), player(pm_flags=before, **start), f"f={forward} u={up}")
        assert (frame["pm_flags"] & OTHER_LEG, legs(frame)) == (before ^ OTHER_LEG, animation)
    (frame,) = play(ladder(), player(500, pm_flags=before), f"f={forward} jump")
    assert frame["pm_flags"] & (OTHER_LEG | LEFT_LADDER) == before | LEFT_LADDER


def test_the_torso_at_rest(play):
    for weapon, grip in page.GRIP_OF.items():
        assert torso(play(floor(), armed(slot(weapon)), "wait")[0]) == grip["stand"], weapon
    assert torso(play(floor(), player(), "zoom; wait; zoom2")).tolist() == [50, 67, 50]
    assert torso(play(floor(), player(1000, legsAnim=25 | FLIP), "zoom")[0]) == 64
    assert torso(play(floor(), player(weaponstate=SHOOTING, weaponTime=100), "zoom")[0]) == 0
    assert play(floor(), player(torsoAnim=63), "forward 3f")["torsoAnim"].tolist() == [63] * 3
    assert play(floor(), player(torsoAnim=1), "forward")["torsoAnim"][0] == 63  # flipped twice


@pytest.mark.parametrize(
    ("world", "start", "keys", "shown"),
    [
        (floor(), {}, "forward", (1, 67)),
        (room(water=480), {}, "wait", (1, 67)),
        (room(water=510), {}, "wait", (25, 67)),
        (floor(), {"pm_flags": DUCKED}, "wait", (42, 67)),
        (floor(), {"pm_flags": DUCKED | MUST_DUCK}, "wait", (42, 68)),
        (ladder(), {}, "forward", (20, 20)),
        (ladder(), {}, "back", (20, 20)),
        (ladder(), {}, "left", (21, 21)),
        (ladder(510), {}, "forward", (20, 67)),
        (wall(538), {}, "forward", (0, 0)),
    ],
)
def test_the_animations_off_the_ground(play, world, start, keys, shown):
    (frame,) = play(world, player(500, legsAnim=1, **start), keys)
    assert (legs(frame), torso(frame)) == shown


@pytest.mark.parametrize(("key", "strides"), [(100, False), (101, True), (-100, False), (-101, True)])
def test_a_fast_climber_is_heard_on_the_rungs(play, key, strides):
    frames = play(ladder(), player(500, bobCycle=61), f"f={key}")
    assert (frames["bobCycle"][0], events(frames)) == (61 + 3 * strides, [(EV_RUNG, 0)] * strides)


@pytest.mark.parametrize(
    ("start", "keys", "pose", "forwards", "backwards", "rate"),
    [
        ({"pm_flags": DUCKED, "eFlags": POWER_SLIDE}, "crouch", "slide", 42, 42, 0.3),
        ({"pm_flags": DUCKED}, "crouch walk", "crouched walk", 39, 40, 0.3),
        ({}, "walk", 70, 22, 23, 0.3),
        ({"limping": True}, "walk", 70, 34, 35, 0.3),
        ({}, "", "run", 38, 24, 0.4),
        ({}, "sprint", "run", 43, 24, 0.4),
        ({}, "sprint left", "run", 38, 24, 0.4),
        ({"limping": True}, "sprint", "run", 34, 35, 0.4),
    ],
)
def test_the_animations_on_the_ground(play, start, keys, pose, forwards, backwards, rate):
    for weapon in {each.grip: number for number, each in page.WEAPONS.items()}.values():
        for key, shown in ("forward", forwards), ("back", backwards):
            state = armed(slot(weapon), velocity=(400, 0, 0), bobCycle=250, **start)
            (frame,) = play(floor(), state, f"{key} {keys}", 64, physics=0)
            assert (legs(frame), torso(frame)) == (shown, page.GRIP_OF[weapon].get(pose, pose))
            assert frame["bobCycle"] == int(250 + rate * 64) & 255


@pytest.mark.parametrize(
    ("speed", "keys", "expected"),
    [(4.875, "wait", (41, 67, 0)), (4.875, "crouch", (42, 68, 0)), (5, "wait", (1, 67, 7))],
)
def test_without_keys_the_legs_rest_below_a_speed_of_5(play, speed, keys, expected):
    flags = DUCKED if keys == "crouch" else 0
    start = player(velocity=(speed, 0, 0), gravity=0, legsAnim=1, bobCycle=7, pm_flags=flags)
    (frame,) = play(floor(vm.maps.SURF_SLICK), start, keys)
    assert (legs(frame), torso(frame), frame["bobCycle"]) == expected


@pytest.mark.parametrize(
    ("world", "keys", "sent"),
    [
        (floor(), "forward", (EV_FOOTSTEP, 0)),
        (floor(5 << 20), "forward", (EV_FOOTSTEP, 5)),
        (floor(-3 << 20), "forward", (EV_FOOTSTEP, -3)),
        (floor(8192), "forward", None),
        (floor(), "forward walk", None),
        (floor(), "forward crouch", None),
        (room(water=10), "forward", (EV_SPLASH, 0)),
        (room(water=10), "forward walk", (EV_SPLASH, 0)),
        (room(water=10), "forward crouch", (EV_SPLASH, 0)),
        (room(water=40), "forward walk", (EV_WADE, 0)),
        (room(water=99), "forward", None),
    ],
)
def test_only_a_runner_or_a_wader_is_heard(play, world, keys, sent):
    for phase, comes_down in (60, False), (63, True), (64, False), (127, False), (191, True), (255, False):
        expected = [sent] if sent and comes_down else []
        assert events(play(world, player(bobCycle=phase), keys)) == expected


@pytest.mark.parametrize(
    ("water", "rise", "sent"),
    [
        (975, -500, [EV_ENTER_WATER]),
        (975, -501, [EV_DIVE]),
        (979, 500, [EV_LEAVE_WATER]),
        (1005, -500, []),
        (1036, -500, [EV_HEAD_UNDER]),
        (1040, 500, [EV_HEAD_OUT]),
        (975, -10000, [EV_DIVE, EV_HEAD_UNDER]),
        (1040, 10000, [EV_LEAVE_WATER, EV_HEAD_OUT]),
    ],
)
def test_the_events_of_entering_and_leaving_water(play, water, rise, sent):
    frames = play(room(water=water), player(1000, velocity=(0, 0, rise), gravity=0), "wait")
    assert events(frames) == [(event, 0) for event in sent]
