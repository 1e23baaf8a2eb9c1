"""Jumps, wall jumps, kicks and the air."""

import itertools

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror import page
from tests.movement.urban_terror.rules import (
    AT_WALL,
    CONTENTS_CORPSE,
    DT,
    EV_JUMP,
    EV_KICK,
    EV_WALL_JUMP,
    FULL,
    JUMP_HELD,
    KICKED,
    RESPAWNED,
    REST,
    SURF_SKY,
    accelerated,
    clip,
    events,
    flagged,
    has,
    legs,
    planes,
    player,
    room,
    screen,
    solids,
    speeds,
    stamina,
    uphill,
    walked,
    wall,
)
from tests.support.worlds import floor

# Jumping and the air


@pytest.mark.parametrize(("msec", "apex"), [(8, 48.53), (16, 44.89)])  # the first is published
def test_the_height_of_a_jump(play, msec, apex):
    dt = msec / 1000
    rising = [v for v in [270, *speeds(lambda v: v - 800 * dt, 50, 270)] if v > 400 * dt]
    frames = play(floor(), player(), "jump; wait 0.6s", msec, physics=0)
    assert round(sum((v - 400 * dt) * dt for v in rising), 2) == apex
    assert round(float(frames["origin"][:, 2].max()) - REST, 2) == apex


@pytest.mark.parametrize(
    ("start", "velocity", "left"),
    [
        ({}, (200, 270), FULL - 1800),
        ({"vest": True}, (200, 270), FULL - 3600),
        ({"stamina": 1500}, (200, 270), 0),
        ({"stamina": 1499}, (100, 202.5), 0),
        ({"limping": True}, (100, 202.5), FULL - 1800),
    ],
)
def test_a_jump_costs_stamina_and_is_weak_without_it(play, start, velocity, left):
    frames = play(floor(), player(velocity=(200, 0, 0), **start), "jump")
    assert frames["velocity"][0].tolist() == [velocity[0], 0, round(velocity[1] - 800 * DT)]
    assert (stamina(frames)[0], events(frames)) == (left, [(EV_JUMP, 0)])


def test_the_jump_key_must_come_up_between_jumps(play):
    for text, jumps in ("jump 1.2s", 1), ("jump; wait; jump 1.2s", 2):
        assert events(play(floor(), player(), text)).count((EV_JUMP, 0)) == jumps


def test_a_new_player_cannot_jump_while_attack_is_held(play):
    frames = play(floor(), player(pm_flags=RESPAWNED), "attack jump; jump")
    assert frames["velocity"][:, 2].tolist() == [0, 264]


@pytest.mark.parametrize(
    ("keys", "wish"), [("forward", 220), ("forward sprint", 340), ("forward crouch", 220 / 2**0.5)]
)
def test_the_air_accelerates_at_1(play, keys, wish):
    frames = play(floor(), player(3000), f"{keys} 200f")
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: accelerated(v, wish, 1), 200)


@pytest.mark.parametrize(("up", "sent"), [(9, []), (10, [(EV_JUMP, 0)])])
def test_a_jump_needs_a_key_of_10(play, up, sent):
    assert events(play(floor(), player(), f"u={up}")) == sent


def test_a_jump_key_that_is_still_held_does_not_slow_a_run(play):
    (frame,) = play(floor(), player(pm_flags=JUMP_HELD), "forward jump")
    assert frame["velocity"].tolist() == [round(walked(0, 220, 5)), 0, 0]


def test_steep_ground_turns_the_velocity_before_the_slide(play):
    steep = uphill(0.6)
    (frame,) = play(planes((steep, (0, 0, 500))), player(500, velocity=(0, 0, -500), gravity=0), "wait")
    assert frame["velocity"].tolist() == np.rint(clip((0, 0, -500), steep)).tolist()


# Wall jumps


def wall_jump(play, world=None, fall=-100, text="forward; jump", z=1000, **start):
    """The frame after a falling player has touched a wall and pressed jump."""
    return play(world or wall(), player(z, velocity=(20, 0, fall + 6), **start), text)[-1]


@pytest.mark.parametrize(
    ("start", "push", "up"),
    [
        ({}, 200, 270),
        ({"stamina": 3300}, 200, 270),
        ({"stamina": 3299}, 100, 170),
        ({"stamina": 1499}, 100, 102.5),
        ({"limping": True}, 100, 102.5),
    ],
)
def test_a_wall_jump_is_a_jump_and_a_push(play, start, push, up):
    frame = wall_jump(play, **start)
    assert frame["velocity"].tolist() == [-push, 0, round(up - 800 * DT)]
    assert (frame["generic1"], frame["events"].tolist()) == (1, [EV_JUMP, EV_WALL_JUMP])
    assert frame["grapplePoint"][1:].tolist() == [-1, 0]


@pytest.mark.parametrize(("fall", "count"), [(0, 0), (-1, 1), (-449, 1), (-450, 0)])
def test_a_wall_jump_needs_a_fall_slower_than_450(play, fall, count):
    assert wall_jump(play, fall=fall)["generic1"] == count


@pytest.mark.parametrize(
    "flags",
    [
        {"surface_flags": vm.maps.SURF_SLICK},
        {"surface_flags": SURF_SKY},
        {"contents": vm.maps.CONTENTS_SOLID | vm.maps.CONTENTS_BODY},
    ],
)
def test_ice_sky_and_bodies_give_no_wall_jump(play, flags):
    assert not flagged(wall_jump(play, wall(**flags), text="forward"), AT_WALL)
    assert flagged(wall_jump(play, text="forward"), AT_WALL)


@pytest.mark.parametrize(
    ("normal_z", "speed", "counts"), [(0.29, 2000, True), (0.31, 2000, False), (0.29, 300, False)]
)
def test_a_wall_may_lean_a_little_if_the_step_hits_it_too(play, normal_z, speed, counts):
    rise = (1 - normal_z**2) ** 0.5 / normal_z
    start = player(24 + 15 * rise + 1, velocity=(speed, 0, 0))
    builder = vm.maps.Builder()
    builder.hull([(x, y, z * rise) for y in (-99, 99) for x, z in [(-99, -99), (99, 99), (99, -99)]])
    (frame,) = play(builder.build("leaning"), start, "wait")
    assert frame["velocity"][0] < speed
    assert flagged(frame, AT_WALL) == counts


@pytest.mark.parametrize(("normal_z", "counts"), [(-0.299, True), (-0.3, False)])
def test_a_wall_may_overhang_a_little(play, normal_z, counts):
    (frame,) = play(planes((uphill(normal_z), (0, 0, 500))), player(500, velocity=(300, 0, 0)), "wait")
    assert (frame["velocity"][0] < 300, flagged(frame, AT_WALL)) == (True, counts)


def test_a_wall_is_forgotten_after_a_step_without_it_and_never_counts_on_the_ground(play):
    assert flagged(play(wall(), player(1000), "forward; back 2f"), AT_WALL)[[0, -1]].tolist() == [True, False]
    assert not flagged(play(wall(), player(pm_flags=AT_WALL), "forward")[0], AT_WALL)


def test_a_wall_that_misses_the_upper_body_ends_the_wall_jumps(play):
    assert wall_jump(play, wall(1000), text="forward; wait")["generic1"] == 10


@pytest.mark.parametrize("allowed", [3, 0, 5])  # three is published
def test_g_walljumps_limits_the_wall_jumps_until_a_landing(play, allowed):
    shaft = room(((15.125, -99, 0), (99, 99, 4000)), ((-99, -99, 0), (-40, 99, 4000)))
    frames = player(1000)
    jumps = []
    for key in itertools.islice(itertools.cycle(["forward", "back"]), 7):
        frames = play(shaft, frames[-1:], f"{key} 60f; {key} jump", g_walljumps=allowed)
        jumps.append(bool(frames["velocity"][-1, 2] > 0 and frames["generic1"][-1]))
    assert jumps == [True] * allowed + [False] * (7 - allowed)
    assert play(shaft, frames[-1:], "wait 3s", g_walljumps=allowed)["generic1"][-1] == 0


def at_wall(x, y):
    """A falling player whose last wall had this normal."""
    return player(1000, velocity=(0, 0, -100), pm_flags=AT_WALL, grapplePoint=(0, x, y))


@pytest.mark.parametrize(("gap", "count"), [(4.875, 1), (5, 10)])
def test_a_wall_jump_reaches_5_units(play, gap, count):
    assert play(wall(gap=gap), at_wall(-1, 0), "jump")["generic1"][0] == count


def test_a_wall_jump_names_the_walls_direction(play):
    shaft = planes(*[(normal, (0, 0, 1000)) for normal in [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]])
    bytes_, directions = zip(*sorted(page.DIRECTIONS.items()), strict=True)
    xs, ys = np.float32(directions).T
    tie = np.float32([1, (1 - 0.955423) / 0.295242])
    assert (tie[0] * xs + tie[1] * ys == 1).sum() == 2
    named = set()
    for x, y in np.float32([tie, *[(np.cos(turn), np.sin(turn)) for turn in np.radians(range(0, 360, 3))]]):
        frames = play(shaft, at_wall(x, y), "jump")
        byte = bytes_[np.argmax(x * xs + y * ys)]
        assert (events(frames), legs(frames)[0]) == ([(EV_JUMP, 0), (EV_WALL_JUMP, byte)], 26)
        named.add(byte)
    assert named == set(bytes_)


# Kicks


@pytest.mark.parametrize(
    ("keys", "rise", "settings", "kicks"),
    [
        ("f=10 u=10", 1, {}, True),
        ("f=9 u=10", 1, {}, False),
        ("f=10 u=9", 1, {}, False),
        ("f=10 u=10", 0, {}, False),
        ("forward jump 5f", 200, {}, True),
        ("forward jump bandage", 200, {}, False),
        ("forward jump", 200, {"pmove_232": 1}, False),
    ],
)
def test_a_rising_jumper_kicks_a_body_once(play, keys, rise, settings, kicks):
    frames = play(
        solids(screen(7, 25)), player(1000, velocity=(0, 0, rise), weaponTime=100), keys, **settings
    )
    assert (events(frames), has(frames[-1], KICKED)) == ([(EV_KICK, 7)] * kicks, kicks)


@pytest.mark.parametrize(
    ("screens", "msec", "kicks"),
    [
        ([screen(7, 30)], 8, True),
        ([screen(7, 30.125)], 8, False),
        ([screen(7, 45)], 16, True),
        ([screen(7, 45.25)], 16, False),
        ([screen(7, 25, top=1030.125)], 8, True),
        ([screen(7, 25, top=1029.75)], 8, False),
        ([screen(7, 25), screen(8, 20, vm.maps.CONTENTS_PLAYERCLIP)], 8, True),
        ([screen(7, 25), screen(8, 20, vm.maps.CONTENTS_SOLID)], 8, False),
        ([screen(7, 25), screen(8, 20, CONTENTS_CORPSE)], 8, False),
    ],
)
def test_a_kick_reaches_30_units_and_has_no_box_in_the_first_step(play, screens, msec, kicks):
    frames = play(solids(*screens), player(1000, velocity=(0, 0, 200)), "forward jump", msec)
    assert events(frames) == [(EV_KICK, 7)] * kicks
