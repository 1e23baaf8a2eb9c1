"""A frame and its steps: the clock, the keys, the view and the timers."""

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror.rules import (
    ALIVE,
    BACKWARDS,
    BUTTONS,
    DEAD,
    DT,
    EV_MODE,
    EV_SHOT,
    EV_STEP,
    EV_USE,
    FIRING,
    FROZEN,
    GHOST,
    HEALING,
    INTERMISSION,
    JUMP_HELD,
    KEYS,
    KNOCKBACK,
    NOCLIP,
    RESPAWNED,
    REST,
    ROOTED,
    SPECTATOR,
    TALK,
    WATERJUMP,
    armed,
    events,
    flagged,
    has,
    inputs,
    player,
    room,
    slot,
    speeds,
    walked,
    wall,
)
from tests.support.worlds import floor


def test_physics_cuts_a_frame_into_steps_of_8_ms(play):
    start = player(1000, velocity=(0, 0, 100))
    long, short = (play(floor(), start, "forward 160ms", msec)[-1] for msec in (80, 8))
    assert long["origin"].tolist() == short["origin"].tolist()
    assert long["velocity"].tolist() == short["velocity"].tolist() == [2 * 20, 0, 100 - 6 * 20]
    assert (long["pmove_framecount"], short["pmove_framecount"]) == (2, 20)


@pytest.mark.parametrize(("physics", "msec", "steps"), [(1, 21, (8, 8, 5)), (0, 150, (66, 66, 18))])
def test_the_last_step_takes_what_is_left(play, physics, msec, steps):
    z, speed = 1000, 0
    for step in steps:
        z, speed = z + (speed - 0.4 * step) * step / 1000, round(speed - 0.8 * step)
    (frame,) = play(floor(), player(1000), "wait", msec, physics=physics)
    assert (frame["origin"][2], frame["velocity"][2]) == (pytest.approx(z, abs=1e-3), speed)


@pytest.mark.parametrize(("time", "clock", "speed"), [(-8, 0, 0), (5000, 5000, -6 * 125)])
def test_a_frame_lasts_from_0_to_1000_ms(play, time, clock, speed):
    start = player(3000)
    commands = inputs("wait", start)
    commands["server_time"] = time
    frame = play(floor(), start, commands)[0]
    assert (frame["commandTime"], frame["velocity"][2]) == (clock, speed)


def test_the_keys_are_summed_up_in_the_state(play):
    frames = play(floor(), player(), "forward; back; left; right; walk; sprint; crouch; jump")
    assert frames["stats"][:, KEYS].tolist() == [2, 4, 8, 16, 64, 32, 128, 1]


def test_a_held_jump_key_counts_as_20_after_the_first_step(play):
    (frame,) = play(floor(), player(1000, pm_flags=JUMP_HELD), "forward jump", 16)
    assert frame["velocity"][0] == sum(round(DT * 220 * 127 / np.hypot(127, up)) for up in (127, 20)) == 3


def test_talking_drops_the_keys(play):
    (frame,) = play(floor(), player(), "talk forward jump")
    assert frame["velocity"].tolist() == [0, 0, 0]


def test_a_corpse_loses_20_a_step_on_top_of_friction(play):
    frames = play(floor(), player(pm_type=3, velocity=(300, 0, 0)), "forward 15f")
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: walked(max(v - 20, 0), 0, 0), 15, 300)


def test_the_count_of_frames_wraps_at_64_and_counts_an_empty_frame(play):
    start = player(1000, pmove_framecount=62)
    commands = inputs("wait 3f", start)
    commands["server_time"] = 0, -1, 13
    frames = play(floor(), start, commands)
    assert frames["pmove_framecount"].tolist() == [63, 63, 0]
    assert frames["persistant"][:, 9].tolist() == [0, 0, 5]
    assert frames["velocity"][:, 2].tolist() == [0, 0, -6 - 4]


@pytest.mark.parametrize(("health", "keys"), [(1, 2), (0, 0)])
def test_only_the_living_have_their_keys_summed_up(play, health, keys):
    (frame,) = play(floor(), player(health=health), "forward reload")
    assert frame["stats"][[BUTTONS, KEYS]].tolist() == [32, keys]


def test_a_step_a_change_of_mode_and_a_shot_are_sent_last_and_in_that_order(play):
    start = armed(slot(25), velocity=(200, 0, 0))  # the P90 changes its mode in no time
    world = wall(8, gap=5)  # which is reached after the first step
    step, mode, shot = (EV_STEP, 8), (EV_MODE, 0), (EV_SHOT, 0)
    assert events(play(world, start, "mode", 80)) == [step, mode]
    assert events(play(world, start, "attack", 80)) == [step, shot]
    assert events(play(floor(), start, "attack mode", 80)) == [mode, shot]
    assert events(play(world, start, "use", 80)) == [(EV_USE, 0), step]


def test_a_frame_sends_one_step_and_one_shot_however_many_it_has(play):
    stairs = room(((20, -99, 0), (99, 99, 8)), ((30, -99, 0), (99, 99, 13)))
    frames = play(stairs, armed(slot(22), velocity=(200, 0, 0)), "attack", 160)
    assert (frames["origin"][0, 2], frames["powerups"][0, 0]) == (REST + 13, slot(22, 5 - 3))
    assert events(frames) == [(EV_STEP, 5), (EV_SHOT, 0)]


@pytest.mark.parametrize("key", ["f", "r"])
@pytest.mark.parametrize(("value", "buttons"), [(64, 16), (65, 0), (-64, 16), (-65, 0)])
def test_a_full_key_cancels_the_walk_button(play, key, value, buttons):
    assert play(floor(), player(), f"walk {key}={value}")["stats"][0, BUTTONS] == buttons


def test_talking_shows_in_the_flags_and_drops_the_other_buttons(play):
    frames = play(floor(), armed(slot(2)), "talk attack sprint; sprint")
    assert frames["eFlags"].tolist() == [TALK, 0]
    assert (frames["stats"][:, BUTTONS].tolist(), events(frames)) == ([2, 256], [])


@pytest.mark.parametrize(
    ("rounds", "start", "keys", "firing"),
    [
        (1, {}, "attack", True),
        (1, {"pm_type": FROZEN}, "attack", True),
        (0, {}, "attack", False),
        (1, {}, "wait", False),
        (1, {"pm_flags": RESPAWNED}, "attack", False),
        (1, {"pm_type": INTERMISSION}, "attack", False),
    ],
)
def test_firing_shows_only_with_a_round(play, rounds, start, keys, firing):
    for before in 0, FIRING:
        (frame,) = play(floor(), armed(slot(2, rounds), eFlags=before, **start), keys)
        assert frame["eFlags"] == FIRING * firing


@pytest.mark.parametrize(
    ("health", "keys", "stays"),
    [(1, "wait", False), (1, "use", False), (0, "wait", True), (1, "attack", True), (1, "item", True)],
)
def test_respawned_lasts_until_attack_and_use_item_are_up(play, health, keys, stays):
    assert flagged(play(floor(), player(health=health, pm_flags=RESPAWNED), keys)[0], RESPAWNED) == stays


@pytest.mark.parametrize(
    ("pm_type", "up", "held"),
    [(ALIVE, 10, True), (ALIVE, 9, False), (NOCLIP, 9, False), (SPECTATOR, 0, True), (DEAD, 0, True)],
)
def test_the_jump_key_is_up_below_10(play, pm_type, up, held):
    (frame,) = play(floor(), player(1000, pm_type=pm_type, pm_flags=JUMP_HELD), f"u={up}")
    assert flagged(frame, JUMP_HELD) == held


def test_the_backwards_flag_stays_without_keys(play):
    frames = play(floor(), player(), "f=-1; wait; r=1; wait; f=-1 r=1; f=1")
    assert flagged(frames, BACKWARDS).tolist() == [True, True, False, False, True, False]


@pytest.mark.parametrize(
    ("start", "settings", "has_keys"),
    [
        ({}, {}, True),
        ({"pm_type": SPECTATOR}, {}, True),
        ({"pm_type": DEAD}, {}, False),
        ({"pm_type": FROZEN}, {}, False),
        ({"pm_type": INTERMISSION}, {}, False),
        ({"pm_type": DEAD, "status": GHOST}, {}, True),
        ({"status": ROOTED}, {}, False),
        ({"status": ROOTED | GHOST}, {}, False),
        ({}, {"pmove_232": 1}, True),
        ({}, {"pmove_232": 2}, False),
        ({}, {"pmove_232": 3}, True),
        ({}, {"pmove_240": 1}, False),
    ],
)
def test_who_has_no_keys(play, start, settings, has_keys):
    (frame,) = play(floor(), player(1000, **start), "forward right crouch", **settings)
    assert frame["stats"][KEYS] == (2 + 16 + 128) * has_keys


@pytest.mark.parametrize(
    ("start", "settings", "velocity", "top", "timer"),
    [
        ({}, {}, (200, 0, -6), 45, 92),
        ({"pm_type": INTERMISSION}, {}, (200, 0, -6), 45, 92),
        ({}, {"pmove_232": 2}, (200.25, 0, -6.4), 45, 100),
        ({"pm_type": SPECTATOR}, {"pmove_232": 2}, (200.25 * (1 - 5 * DT), 0, -6.4), 45, 100),
        ({"pm_type": SPECTATOR}, {}, (200.25 * (1 - 5 * DT), 0, 0), 45, 92),
        ({"pm_type": NOCLIP, "status": GHOST}, {}, (200.25 * (1 - 5 * DT), 0, 0), 45, 92),
        ({"pm_type": FROZEN}, {"pmove_240": 1}, (200.25, 0, 0), 45, 92),
        ({"pm_type": NOCLIP}, {}, (200.25 * (1 - 6 * DT), 0, 0), 0, 92),
        ({"pm_type": FROZEN}, {}, (200.25, 0, 0), 0, 100),
    ],
)
def test_each_kind_of_player_has_its_own_step(play, start, settings, velocity, top, timer):
    start = player(1000, velocity=(200.25, 0, 0), pm_time=100, **start)
    (frame,), (found,) = play(floor(), start, "wait", details=True, **settings)
    assert frame["velocity"].tolist() == pytest.approx(velocity)
    assert (found["maxs"][2], frame["pm_time"], frame["commandTime"]) == (top, timer, 8)


def test_the_velocity_rounds_to_even_and_never_to_minus_0(play):
    (frame,) = play(floor(), player(1000, gravity=0, velocity=(-0.25, 100.5, -101.5)), "wait")
    assert frame["velocity"].tobytes() == np.float32([0, 100, -102]).tobytes()


# The view and the timers


@pytest.mark.parametrize(
    ("start", "settings", "turns"),
    [
        ({"health": 1}, {}, True),
        ({"health": 0}, {}, False),
        ({"pm_type": DEAD}, {}, True),
        ({"health": 0, "pm_type": SPECTATOR}, {}, True),
        ({"health": 0, "status": GHOST}, {}, True),
        ({"pm_type": INTERMISSION}, {}, False),
        ({"pm_type": INTERMISSION, "status": GHOST}, {}, False),
        ({}, {"pmove_240": 1}, False),
    ],
)
def test_the_dead_keep_their_view(play, start, settings, turns):
    (frame,) = play(floor(), player(**start), "turn 90", pitch=45, **settings)
    assert frame["viewangles"].tolist() == [45 * turns, 90 * turns, 0]


@pytest.mark.parametrize("asked", [0, 13999, 14000, 14001, 32767, -17999, -18000, -18001, -32768])
def test_the_pitch_is_bounded_and_then_raised_by_2000(play, asked):
    start = player(delta_angles=(500, 500, 500))
    commands = inputs("wait", start)
    commands["angles"] = command = asked - 500 + 65536
    (frame,) = play(floor(), start, commands)
    bounded = min(max(asked, -18000), 14000)
    angles = np.float32([bounded + 2000, asked, asked]) * np.float32(0.0054931640625)
    assert frame["viewangles"].tolist() == angles.tolist()
    assert frame["delta_angles"].tolist() == [500 if bounded == asked else bounded - command, 500, 500]


def test_the_keys_push_along_the_views_vectors(play):
    angles = np.array([3000, 7000, 11000])
    (sp, sy, sr), (cp, cy, cr) = np.sin(angles * np.pi / 32768), np.cos(angles * np.pi / 32768)
    right = -sr * sp * cy + cr * sy, -sr * sp * sy - cr * cy, -sr * cp
    for key, vector in ("forward", (cp * cy, cp * sy, -sp)), ("right", right):
        start = player(pm_type=NOCLIP)
        commands = inputs(key, start)
        commands["angles"] = angles - (2000, 0, 0)
        found = play(floor(), start, commands)["velocity"][0]
        assert found == pytest.approx(np.array(vector) * 8 * DT * 220, abs=1e-5)


@pytest.mark.parametrize(("z", "rate"), [(REST, 5), (1000, 1)])
def test_pitch_and_roll_do_not_slow_a_walker_or_a_jumper(play, z, rate):
    for keys, pitch, direction in ("forward", 60, (1, 0)), ("right", 0, (0, -1)):
        start = player(z)
        commands = inputs(keys, start, 64, pitch)
        commands["angles"][..., 2] = 8192
        found = play(floor(), start, commands, physics=0)["velocity"][0, :2]
        assert found.tolist() == [round(rate * 0.064 * 220) * each for each in direction]


@pytest.mark.parametrize(("before", "after"), [(9, 1), (8, 0), (7, 0), (0, 0), (-5, 0)])
def test_the_timers_run_down(play, before, after):
    timers = {"pm_time": before, "legsTimer": before, "torsoTimer": before}
    (frame,) = play(floor(), player(pm_type=NOCLIP, pm_flags=KNOCKBACK | WATERJUMP, **timers), "wait")
    assert frame["pm_time"] == after
    assert frame["pm_flags"] == (KNOCKBACK | WATERJUMP if after or not before else 0)
    assert frame["legsTimer"] == frame["torsoTimer"] == (after if before > 0 else before)


@pytest.mark.parametrize(
    ("z", "water", "level"), [(REST, None, True), (1000, None, True), (1000, 2000, False)]
)
def test_walking_and_the_air_level_the_forward_vector_for_the_rest_of_the_step(play, z, water, level):
    world = room(((60, -99, 0), (99, 99, 4000)), water=water, contents=vm.maps.CONTENTS_BODY)
    (frame,) = play(world, player(z), "bandage", pitch=-60)  # 64 along the view is only 32 ahead
    assert has(frame, HEALING) == level
