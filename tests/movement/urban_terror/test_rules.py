"""The rules of docs/urban-terror.md, each shown by a short run of the real module.

Expected values come from that page's formulas, or from figures that players have published.
"""

import functools
import itertools
import re

import numpy as np
import pytest

import verimove as vm
from tests.support import ROOT, real_modules
from tests.support.worlds import floor

DT, REST = 0.008, 24.125  # a sub-step, and the height of a standing player's origin
FULL, NO_GROUND, SURF_SKY, VEST = 30000, 1023, 4, 17
CROUCHED, MUST_CROUCH, ON_LADDER, HEAD_ON_LADDER, LEFT_LADDER, KNOCKED = 1, 2, 4, 8, 16, 64
WATER_JUMP, RESPAWNED, AT_WALL, JUMP_HELD = 128, 256, 2048, 8192
LIMPING, HANGING = 128, 1024
STAMINA, LEDGE, HEALTH, MORE_FLAGS, TIME_MOVING, KEYS = 0, 4, 6, 9, 10, 14  # words of `stats`
EV_LEDGE, EV_WALL_JUMP, EV_STEP, EV_JUMP = 23, 86, 93, 99


@functools.cache
def model(g_walljumps=3, **cvars):
    path = real_modules.find(real_modules.URBAN_TERROR)
    return vm.movement.from_qvm(path, cvars={"g_walljumps": g_walljumps, **cvars})


def player(z=REST, x=0, stamina=FULL, limping=False, vest=False, **fields):
    """A player who faces along x: standing at the default height, and otherwise in the air."""
    states = np.zeros(1, vm.movement.PLAYER_STATE)
    states["origin"], states["groundEntityNum"] = (x, 0, z), 1022 if z == REST else NO_GROUND
    states["gravity"], states["speed"], states["viewheight"] = 800, 220, 38
    states["stats"][0, [STAMINA, HEALTH, MORE_FLAGS]] = stamina, 100, LIMPING * limping
    states["ammo"][0, 0] = VEST * vest
    for name, value in fields.items():
        states[name] = value
    return states


def inputs(text, states, msec=8, pitch=0):
    commands = vm.movement.script(text, states, msec)
    commands["angles"][..., 0] = round(pitch * 65536 / 360) - 2000  # the module adds 2000
    return commands


def play(world, states, text, msec=8, pitch=0, physics=1, **cvars):
    return model(**cvars).record(world, states, inputs(text, states, msec, pitch), physics=physics)[0]


def details(world, states, text):
    frames, found = model().record(world, states, inputs(text, states), details=True, physics=1)
    return frames[0], found[0]


def stamina(frames):
    return frames["stats"][..., STAMINA]


def hanging(frames):
    return frames["stats"][..., MORE_FLAGS] & HANGING != 0


def flagged(frames, flag):
    return frames["pm_flags"] & flag != 0


def sliding(frames):
    return frames["eFlags"] & 1 != 0


def events(frames):
    """(event, parameter) in order, from a start with none. No frame may have more than two."""
    counts = itertools.pairwise([0, *frames["eventSequence"]])
    return [
        (frame["events"][number & 1], frame["eventParms"][number & 1])
        for frame, (before, after) in zip(frames, counts, strict=True)
        for number in range(before, after)
    ]


@functools.cache
def room(*boxes, water=None, **flags):
    """A floor at z = 0, boxes (lo, hi) with these flags, and water up to a height."""
    builder = vm.maps.Builder()
    builder.box((-4000, -4000, -64), (4000, 4000, 0))
    for lo, hi in boxes:
        builder.box(lo, hi, **flags)
    if water:
        builder.box((-4000, -4000, 0), (4000, 4000, water), contents=vm.maps.CONTENTS_WATER)
    return builder.build("room")


def wall(height=4000, gap=0, half_width=2000, **flags):
    """A block ahead of a player at x = 0, who touches it if there is no gap."""
    return room(((15.125 + gap, -half_width, 0), (2000, half_width, height)), **flags)


def ladder(height=4000, gap=0):
    return wall(height, gap, surface_flags=vm.maps.SURF_LADDER)


@functools.cache
def slope(rise):
    """The plane z = rise * x."""
    builder = vm.maps.Builder()
    builder.hull(
        [(x, y, z) for y in (-500, 500) for x, z in [(-900, -900 * rise), (900, 900 * rise), (900, -2000)]]
    )
    return builder.build("slope")


def accelerated(speed, wish, rate):
    return speed + max(0, min(rate * DT * wish, wish - speed))


def walked(speed, wish, rate, friction=4):
    """One sub-step along the wish on level ground, before the rounding."""
    return accelerated(max(0, speed - max(speed, 100) * friction * DT), wish, rate)


def speeds(step, count, speed=0):
    """A rule applied again and again, with the rounding after each sub-step."""
    return [speed := round(step(speed)) for _ in range(count)]


def test_the_page_and_this_file_name_the_same_tests():
    page = (ROOT / "docs/urban-terror.md").read_text("utf-8")
    named = set(re.findall(r"`(test_\w+)`", page)) | {"test_the_page_and_this_file_name_the_same_tests"}
    assert named == {name for name in globals() if name.startswith("test_")}


# The frame


def test_physics_cuts_a_frame_into_steps_of_8_ms():
    start = player(1000, velocity=(0, 0, 100))
    long, short = (play(floor(), start, "forward 160ms", msec)[-1] for msec in (80, 8))
    assert long["origin"].tolist() == short["origin"].tolist()
    assert long["velocity"].tolist() == short["velocity"].tolist() == [2 * 20, 0, 100 - 6 * 20]
    assert (long["pmove_framecount"], short["pmove_framecount"]) == (2, 20)


@pytest.mark.parametrize(("physics", "msec", "steps"), [(1, 21, (8, 8, 5)), (0, 150, (66, 66, 18))])
def test_the_last_step_takes_what_is_left(physics, msec, steps):
    z, speed = 1000, 0
    for step in steps:
        z, speed = z + (speed - 0.4 * step) * step / 1000, round(speed - 0.8 * step)
    (frame,) = play(floor(), player(1000), "wait", msec, physics=physics)
    assert (frame["origin"][2], frame["velocity"][2]) == (pytest.approx(z, abs=1e-3), speed)


@pytest.mark.parametrize(("time", "clock", "speed"), [(-8, 0, 0), (5000, 5000, -6 * 125)])
def test_a_frame_lasts_from_0_to_1000_ms(time, clock, speed):
    start = player(3000)
    commands = inputs("wait", start)
    commands["server_time"] = time
    frame = model().record(floor(), start, commands, physics=1)[0, 0]
    assert (frame["commandTime"], frame["velocity"][2]) == (clock, speed)


def test_the_keys_are_summed_up_in_the_state():
    frames = play(floor(), player(), "forward; back; left; right; walk; sprint; crouch; jump")
    assert frames["stats"][:, KEYS].tolist() == [2, 4, 8, 16, 64, 32, 128, 1]


def test_a_held_jump_key_counts_as_20_after_the_first_step():
    (frame,) = play(floor(), player(1000, pm_flags=JUMP_HELD), "forward jump", 16)
    assert frame["velocity"][0] == sum(round(DT * 220 * 127 / np.hypot(127, up)) for up in (127, 20)) == 3


def test_talking_drops_the_keys():
    (frame,) = play(floor(), player(), "talk forward jump")
    assert frame["velocity"].tolist() == [0, 0, 0]


def test_a_corpse_loses_20_a_step_on_top_of_friction():
    frames = play(floor(), player(pm_type=3, velocity=(300, 0, 0)), "forward 15f")
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: walked(max(v - 20, 0), 0, 0), 15, 300)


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
def test_top_speeds_and_the_way_up_to_them(keys, wish, rate, top):
    found = play(floor(), player(), f"{keys} 200f")["velocity"][:, 0].tolist()
    assert found == speeds(lambda v: walked(v, wish, rate), 200)
    assert found[-1] == top


def test_two_keys_are_no_faster_than_one():
    (frame,) = play(floor(), player(velocity=(156, 156, 0)), "forward left", 64, physics=0)
    assert frame["velocity"].tolist() == [round(220 / 2**0.5)] * 2 + [0]


def test_friction_stops_a_runner():
    frames = play(floor(), player(velocity=(220, 0, 0)), "wait 70f")
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: walked(v, 0, 0), 70, 220)
    assert frames["velocity"][-1, 0] == 0


def test_on_ice_only_a_sprint_accelerates_well():
    for keys, wish, rate in ("forward", 220, 1), ("forward sprint", 340, 4.05):
        frames = play(floor(vm.maps.SURF_SLICK), player(), f"{keys} 1f")
        assert frames["velocity"][0, 0] == round(np.hypot(rate * DT * wish, 800 * DT))


def test_knockback_is_like_ice_until_its_timer_ends():
    frames = play(floor(), player(velocity=(400, 0, 0), pm_flags=KNOCKED, pm_time=80), "wait 10f")
    assert frames["velocity"][:, 0].tolist() == [400] * 9 + [round(walked(400, 0, 0))]


def test_a_slope_costs_no_speed():
    frames = play(slope(0.5), player(32), "wait 20f; forward 1.5s")
    assert frames["velocity"][-1] == pytest.approx(np.array([2, 0, 1]) * 220 / 5**0.5, abs=0.5)


@pytest.mark.parametrize(("sideways", "after"), [(0, 0), (50, round(np.hypot(50, 600) * (1 - 3.2 / 50)))])
def test_a_fall_is_turned_along_the_floor_but_never_back_up(sideways, after):
    frames = play(floor(), player(24.2 + DT * 597.2, velocity=(sideways, 0, -594)), "wait 2f")
    assert frames["velocity"][0].tolist() == [sideways, 0, -600]
    assert frames["velocity"][1].tolist() == [after, 0, 0]


def test_wading_holds_a_sprint_to_183():
    frames = play(room(water=10), player(velocity=(183, 0, 0)), "forward sprint 20f")
    wading = speeds(lambda v: walked(v, 220 * (1 - 0.5 / 3), 5, friction=4 + 1), 20, 183)
    assert frames["velocity"][:, 0].tolist() == wading == [183] * 20


@pytest.mark.parametrize(("keys", "usual"), [("forward sprint", 176), ("forward crouch", 99)])
def test_a_limp_alternates_every_250_ms(keys, usual):
    frames = play(floor(), player(limping=True), f"{keys} 2s")
    wishes = iter(np.where(frames["commandTime"] % 500 < 250, 132, usual))
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: walked(v, next(wishes), 5), 250)


# Sprint and stamina


@pytest.mark.parametrize(
    ("forward", "right", "left", "top"),
    [(127, 0, 11, 340), (127, 0, 10, 220), (81, 0, 11, 340), (80, 0, 11, 220), (127, 1, 11, 220)],
)
def test_a_sprint_needs_forward_alone_and_some_stamina(forward, right, left, top):
    start = player(1000, stamina=left)
    commands = inputs("sprint", start, 64)
    commands["forwardmove"], commands["rightmove"] = forward, right
    frame = model().record(floor(), start, commands, physics=0)[0, 0]
    assert frame["velocity"][0] == round(0.064 * top * forward / 127)


@pytest.mark.parametrize(("vest", "share"), [(False, 0.5), (True, 0.9)])
def test_a_sprint_drains_stamina_by_its_speed(vest, share):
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
def test_stamina_returns_below_264_unless_sprint_is_held(keys, speed, change):
    frames = play(floor(), player(stamina=10000, velocity=(speed, 0, 0)), keys)
    assert stamina(frames)[0] == 10000 + change


def test_stamina_stops_at_300_for_each_point_of_health():
    start = player(stamina=11900)
    start["stats"][0, HEALTH] = 40
    assert stamina(play(floor(), start, "wait 4f")).tolist() == [11948, 11996, 12000, 12000]


def test_stamina_stands_still_in_the_air_and_in_deep_water():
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
def test_below_7500_stamina_the_wish_falls(keys, left, speed, wish):
    (frame,) = play(floor(), player(stamina=left, velocity=(speed, 0, 0)), keys, 64, physics=0)
    assert frame["velocity"][0] == round(wish)


def test_g_stamina_2_keeps_stamina_full():
    frames = play(floor(), player(stamina=0), "forward sprint 1s; jump; wait 5f", g_stamina=2)
    assert (stamina(frames) == FULL).all()


def test_the_time_spent_moving_counts_up_to_1700():
    moving = play(floor(), player(), "forward 2s; wait 1s")["stats"][:, TIME_MOVING]
    assert moving[:250].tolist() == [min(8 * step, 1700) for step in range(1, 251)]
    assert moving[-1] == 0


# Jumping and the air


@pytest.mark.parametrize(("msec", "apex"), [(8, 48.53), (16, 44.89)])  # the first is published
def test_the_height_of_a_jump(msec, apex):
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
def test_a_jump_costs_stamina_and_is_weak_without_it(start, velocity, left):
    frames = play(floor(), player(velocity=(200, 0, 0), **start), "jump")
    assert frames["velocity"][0].tolist() == [velocity[0], 0, round(velocity[1] - 800 * DT)]
    assert (stamina(frames)[0], events(frames)) == (left, [(EV_JUMP, 0)])


def test_the_jump_key_must_come_up_between_jumps():
    for text, jumps in ("jump 1.2s", 1), ("jump; wait; jump 1.2s", 2):
        assert events(play(floor(), player(), text)).count((EV_JUMP, 0)) == jumps


def test_a_new_player_cannot_jump_while_attack_is_held():
    frames = play(floor(), player(pm_flags=RESPAWNED), "attack jump; jump")
    assert frames["velocity"][:, 2].tolist() == [0, 264]


@pytest.mark.parametrize(
    ("keys", "wish"), [("forward", 220), ("forward sprint", 340), ("forward crouch", 220 / 2**0.5)]
)
def test_the_air_accelerates_at_1(keys, wish):
    frames = play(floor(), player(3000), f"{keys} 200f")
    assert frames["velocity"][:, 0].tolist() == speeds(lambda v: accelerated(v, wish, 1), 200)


# Walls and steps


def test_a_wall_takes_only_the_speed_into_it():
    (frame,) = play(wall(), player(1000, velocity=(2000, 300, 0)), "wait")
    assert frame["velocity"].tolist() == [2000 - 2002, 300, -6]


def test_a_corner_leaves_only_the_speed_along_it():
    corner = room(((15.125, -99, 0), (99, 99, 4000)), ((-99, 15.125, 0), (99, 99, 4000)))
    (frame,) = play(corner, player(1000, velocity=(300, 200, 100)), "wait")
    assert frame["velocity"].tolist() == [0, 0, 94]


def test_while_the_timer_runs_a_wall_takes_no_speed():
    (frame,) = play(wall(), player(1000, velocity=(300, 0, 0), pm_time=100), "wait")
    assert frame["origin"][0] == pytest.approx(0, abs=0.01)
    assert frame["velocity"].tolist() == [300, 0, -6]


@pytest.mark.parametrize(("height", "climbed"), [(18, True), (18.125, False)])  # 18 is published
def test_a_step_is_at_most_18_high(height, climbed):
    frames = play(wall(height, gap=20), player(), "forward 0.6s")
    assert frames["origin"][-1, 2] == REST + height * climbed
    assert ((EV_STEP, 18) in events(frames)) == climbed


def test_a_step_works_in_the_air_even_on_the_way_up():
    (frame,) = play(wall(100), player(REST + 90, velocity=(200, 0, 200)), "wait")
    assert frame["origin"].tolist() == pytest.approx([200 * DT, 0, REST + 100])
    assert frame["velocity"].tolist() == [200, 0, 0]


@pytest.mark.parametrize(("ceiling", "climbed"), [(78, True), (77, False)])
def test_a_step_needs_headroom_only_where_it_ends(ceiling, climbed):
    world = room(((40, -99, 0), (999, 99, 8)), ((-99, -99, ceiling), (999, 99, 200)))
    assert play(world, player(), "forward 0.6s")["origin"][-1, 2] == REST + 8 * climbed


# Crouching and power slides


def test_crouching_costs_3000_stamina_on_the_ground_only():
    for z, left in (REST, FULL - 3000 + 48), (1000, FULL):
        frames, found = details(floor(), player(z), "crouch")
        assert (stamina(frames)[0], frames["viewheight"][0], found["maxs"][0, 2]) == (left, 20, 24)


def test_a_posture_lasts_at_least_200_ms():
    frames, found = details(floor(), player(), "crouch; wait 25f; crouch 25f")
    assert flagged(frames, CROUCHED).tolist() == [True] * 25 + [False] * 25 + [True]
    assert (frames["viewheight"][25], found["maxs"][25, 2]) == (38, 45)


def test_standing_up_needs_ground_and_room():
    assert flagged(play(floor(), player(1000), "crouch; wait 1s"), CROUCHED).all()
    low = room(((-99, -99, 60), (99, 99, 99)))
    assert flagged(play(low, player(pm_flags=CROUCHED), "wait 1s"), CROUCHED).all()


@pytest.mark.parametrize(
    ("keys", "velocity", "slides"),
    [
        ("crouch", (301, 0, -110), True),
        ("crouch", (300, 0, -110), False),
        ("crouch", (400, 0, -80), False),
        ("wait", (400, 0, -110), False),
    ],
)
def test_a_slide_starts_with_a_fast_crouched_landing(keys, velocity, slides):
    (frame,) = play(floor(), player(24.5, velocity=velocity), keys)
    assert (frame["groundEntityNum"], sliding(frame)) == (1022, slides)


def test_a_slide_loses_1_a_step_until_it_is_below_300():
    frames = play(floor(), player(24.5, velocity=(350, 0, -110)), "crouch 53f")
    slide = speeds(lambda v: v - 150 * DT, 51, 350)
    assert frames["velocity"][:, 0].tolist() == [350, *slide, round(walked(299, 0, 0))]
    assert sliding(frames).tolist() == [True] * 52 + [False]


def test_a_slide_can_be_steered_and_ends_with_the_key():
    frames = play(floor(), player(24.5, velocity=(400, 0, -110)), "crouch; crouch left 5f; wait")
    assert frames["velocity"][1:6, 1].tolist() == speeds(lambda v: accelerated(v, 99, 5), 5)
    assert sliding(frames).tolist() == [True] * 6 + [False]


# Wall jumps


def kick(world=None, fall=-100, text="forward; jump", z=1000, **start):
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
def test_a_wall_jump_is_a_jump_and_a_push(start, push, up):
    frame = kick(**start)
    assert frame["velocity"].tolist() == [-push, 0, round(up - 800 * DT)]
    assert (frame["generic1"], frame["events"].tolist()) == (1, [EV_JUMP, EV_WALL_JUMP])
    assert frame["grapplePoint"][1:].tolist() == [-1, 0]


@pytest.mark.parametrize(("fall", "count"), [(0, 0), (-1, 1), (-449, 1), (-450, 0)])
def test_a_wall_jump_needs_a_fall_slower_than_450(fall, count):
    assert kick(fall=fall)["generic1"] == count


@pytest.mark.parametrize(
    "flags",
    [
        {"surface_flags": vm.maps.SURF_SLICK},
        {"surface_flags": SURF_SKY},
        {"contents": vm.maps.CONTENTS_SOLID | vm.maps.CONTENTS_BODY},
    ],
)
def test_ice_sky_and_bodies_give_no_wall_jump(flags):
    assert not flagged(kick(wall(**flags), text="forward"), AT_WALL)
    assert flagged(kick(text="forward"), AT_WALL)


@pytest.mark.parametrize(
    ("normal_z", "speed", "counts"), [(0.29, 2000, True), (0.31, 2000, False), (0.29, 300, False)]
)
def test_a_wall_may_lean_a_little_if_the_step_hits_it_too(normal_z, speed, counts):
    rise = (1 - normal_z**2) ** 0.5 / normal_z
    start = player(24 + 15 * rise + 1, velocity=(speed, 0, 0))
    builder = vm.maps.Builder()
    builder.hull([(x, y, z * rise) for y in (-99, 99) for x, z in [(-99, -99), (99, 99), (99, -99)]])
    (frame,) = play(builder.build("leaning"), start, "wait")
    assert frame["velocity"][0] < speed
    assert flagged(frame, AT_WALL) == counts


def test_a_wall_that_misses_the_upper_body_ends_the_wall_jumps():
    assert kick(wall(1000), text="forward; wait")["generic1"] == 10


@pytest.mark.parametrize("allowed", [3, 0, 5])  # three is published
def test_g_walljumps_limits_the_wall_jumps_until_a_landing(allowed):
    shaft = room(((15.125, -99, 0), (99, 99, 4000)), ((-99, -99, 0), (-40, 99, 4000)))
    frames = player(1000)
    jumps = []
    for key in itertools.islice(itertools.cycle(["forward", "back"]), 7):
        frames = play(shaft, frames[-1:], f"{key} 60f; {key} jump", g_walljumps=allowed)
        jumps.append(bool(frames["velocity"][-1, 2] > 0 and frames["generic1"][-1]))
    assert jumps == [True] * allowed + [False] * (7 - allowed)
    assert play(shaft, frames[-1:], "wait 3s", g_walljumps=allowed)["generic1"][-1] == 0


# Ledges


@pytest.mark.parametrize(("height", "grabbed"), [(114.625, True), (114.75, False)])  # published
def test_a_jump_reaches_a_ledge_114_625_up(height, grabbed):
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
def test_a_ledge_must_be_at_eye_level_near_and_wide(above, gap, half_width, keys, grabbed):
    frames = play(wall(500 + above, gap, half_width), player(500, velocity=(0, 0, -900)), keys)
    assert hanging(frames)[0] == grabbed
    assert events(frames) == [(EV_LEDGE, 0)] * grabbed


def test_a_climb_rises_50_units_at_70_and_ends_crouched():
    frames = play(wall(538), player(500.5, velocity=(0, 80, -300)), "forward 1.5s")
    climb = frames[hanging(frames)]
    assert climb["velocity"].tolist() == [
        [0, 0, v] for v in speeds(lambda v: accelerated(v, 70, 10), len(climb))
    ]
    assert (climb["stats"][:, LEDGE] == 500).all()
    assert climb["origin"][-2, 2] <= 550 < climb["origin"][-1, 2]
    assert flagged(frames[len(climb)], MUST_CROUCH)
    assert frames["origin"][-1, 2] == pytest.approx(538 + REST, abs=0.125)


def test_letting_go_of_a_ledge_pushes_away():
    frames = play(wall(538), player(500), "forward 20f; wait")
    push = 25 * np.array([-1, 0, -0.2]) / np.hypot(1, 0.2)
    assert frames["velocity"][-1].tolist() == np.rint(push + np.array([0, 0, 70 - 800 * DT])).tolist()
    assert hanging(frames).tolist() == [True] * 20 + [False]


def test_turning_away_from_a_ledge_ends_the_climb():
    frames = play(wall(538), player(500), "forward 20f; forward turn 180")
    assert (hanging(frames[-1]), flagged(frames[-1], MUST_CROUCH)) == (False, True)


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
def test_on_a_ladder_the_keys_set_the_velocity_at_once(keys, velocity, pitch):
    (frame,) = play(ladder(), player(500, velocity=(0, 0, -150)), keys, pitch=pitch)
    assert frame["velocity"] == pytest.approx(np.array(velocity), abs=0.5)
    assert flagged(frame, ON_LADDER) and flagged(frame, HEAD_ON_LADDER)


@pytest.mark.parametrize(("gap", "caught"), [(9.75, True), (10.25, False)])
def test_in_the_air_a_ladder_pulls_from_10_units(gap, caught):
    (frame,) = play(ladder(gap=gap), player(500, generic1=2), "wait")
    assert (flagged(frame, ON_LADDER), frame["generic1"]) == (caught, 0 if caught else 2)
    assert frame["origin"][0] == pytest.approx(gap * caught, abs=0.001)


def test_on_the_ground_a_ladder_must_be_walked_into():
    assert not flagged(play(ladder(100), player(), "wait 5f"), ON_LADDER).any()
    frames = play(ladder(100), player(), "forward 2s")
    assert flagged(frames, ON_LADDER)[:2].tolist() == [False, True]
    assert frames["origin"][-1, 2] == pytest.approx(100 + REST, abs=0.125)


def test_a_jump_leaves_a_ladder_until_the_next_ground():
    frames = play(ladder(), player(200), "forward; jump; forward 2s")[1:]
    assert (frames["velocity"][0].tolist(), stamina(frames)[0]) == ([-50, 0, 110], FULL)
    landing = (frames["groundEntityNum"] != NO_GROUND).argmax()
    assert flagged(frames[:landing], LEFT_LADDER).all()
    assert not flagged(frames[1:landing], ON_LADDER).any()
    assert frames["origin"][landing, 0] == pytest.approx(0, abs=0.125)
    assert flagged(frames[-1], ON_LADDER)


# Water


@pytest.mark.parametrize(
    ("keys", "wish", "direction"),
    [("forward sprint", 110, (1, 0, 0)), ("jump", 110, (0, 0, 1)), ("wait", 60, (0, 0, -1))],
)
def test_swimming_reaches_110_and_sinking_60(keys, wish, direction):
    frames = play(room(water=2000), player(1000), f"{keys} 200f")
    expected = speeds(lambda v: accelerated(v * (1 - 3 * DT), wish, 4), 200)
    assert frames["velocity"].tolist() == np.outer(expected, direction).tolist()
    assert expected[-1] == wish


def test_a_swimmer_goes_where_the_view_points():
    (frame,) = play(room(water=2000), player(1000), "forward", 64, pitch=-30, physics=0)
    gain = 4 * 0.064 * 110
    assert frame["velocity"].tolist() == [round(gain * 3**0.5 / 2), 0, round(gain / 2)]


def test_a_swimmer_is_34_tall():
    frames, found = details(room(water=2000), player(1000), "crouch 2f")
    assert found["maxs"][:, 2].tolist() == [45, 10]
    assert frames["viewheight"].tolist() == [38, -5]


@pytest.mark.parametrize(
    ("bank", "gap", "jumps"), [(510, 14, True), (510, 15, False), (503, 0, False), (521, 0, False)]
)
def test_a_low_bank_throws_a_swimmer_out(bank, gap, jumps):
    frames = play(wall(bank, gap, water=510), player(500), "wait")
    assert flagged(frames, WATER_JUMP)[0] == jumps
    if jumps:
        assert frames["velocity"][0].tolist() == [200, 0, round(350 - 2 * 800 * DT)]
        assert frames["pm_time"][0] == 2000


def test_a_water_jump_has_double_gravity_and_no_control_until_its_top():
    start = player(1000, velocity=(200, 0, 350), pm_flags=WATER_JUMP, pm_time=2000)
    frames = play(floor(), start, "back 27f")
    assert frames["velocity"].tolist() == [[200, 0, v] for v in speeds(lambda v: v - 1600 * DT, 27, 350)]
    assert flagged(frames, WATER_JUMP).tolist() == [True] * 26 + [False]
