"""Where the player is: the water level, the posture, the ground and landings."""

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror.rules import (
    BODY_ON_LADDER,
    DEAD,
    DT,
    DUCKED,
    EV_FALL,
    EV_FAR_FALL,
    EV_FOOTSTEP,
    EV_HEAD_OUT,
    EV_STOMP,
    FLIP,
    FOR_THE_GAME,
    FULL,
    HEAD_ON_LADDER,
    KICKED,
    LEFT_LADDER,
    MUST_DUCK,
    NO_GROUND,
    OTHER_LEG,
    POWER_SLIDE,
    REST,
    WATERJUMP,
    WORLD,
    accelerated,
    events,
    flagged,
    has,
    ladder,
    legs,
    planes,
    player,
    room,
    screen,
    sliding,
    solids,
    speeds,
    stamina,
    uphill,
    walked,
    wall,
)
from tests.support.worlds import floor

# The posture and the power slide


def test_crouching_costs_3000_stamina_on_the_ground_only(play):
    for z, left in (REST, FULL - 3000 + 48), (1000, FULL):
        frames, found = play(floor(), player(z), "crouch", details=True)
        assert (stamina(frames)[0], frames["viewheight"][0], found["maxs"][0, 2]) == (left, 20, 24)


def test_a_posture_lasts_at_least_200_ms(play):
    frames, found = play(floor(), player(), "crouch; wait 25f; crouch 25f", details=True)
    assert flagged(frames, DUCKED).tolist() == [True] * 25 + [False] * 25 + [True]
    assert (frames["viewheight"][25], found["maxs"][25, 2]) == (38, 45)


def test_standing_up_needs_ground_and_room(play):
    assert flagged(play(floor(), player(1000), "crouch; wait 1s"), DUCKED).all()
    low = room(((-99, -99, 60), (99, 99, 99)))
    assert flagged(play(low, player(pm_flags=DUCKED), "wait 1s"), DUCKED).all()


@pytest.mark.parametrize(
    ("keys", "velocity", "slides"),
    [
        ("crouch", (301, 0, -110), True),
        ("crouch", (300, 0, -110), False),
        ("crouch", (400, 0, -80), False),
        ("wait", (400, 0, -110), False),
    ],
)
def test_a_slide_starts_with_a_fast_crouched_landing(play, keys, velocity, slides):
    (frame,) = play(floor(), player(24.5, velocity=velocity), keys)
    assert (frame["groundEntityNum"], sliding(frame)) == (1022, slides)


def test_a_slide_loses_1_a_step_until_it_is_below_300(play):
    frames = play(floor(), player(24.5, velocity=(350, 0, -110)), "crouch 53f")
    slide = speeds(lambda v: v - 150 * DT, 51, 350)
    assert frames["velocity"][:, 0].tolist() == [350, *slide, round(walked(299, 0, 0))]
    assert sliding(frames).tolist() == [True] * 52 + [False]


def test_a_slide_can_be_steered_and_ends_with_the_key(play):
    frames = play(floor(), player(24.5, velocity=(400, 0, -110)), "crouch; crouch left 5f; wait")
    assert frames["velocity"][1:6, 1].tolist() == speeds(lambda v: accelerated(v, 99, 5), 5)
    assert sliding(frames).tolist() == [True] * 6 + [False]


@pytest.mark.parametrize(("fall", "water"), [(100, None), (142, 10), (200, 30)])
def test_a_slide_needs_a_harder_landing_in_water(play, fall, water):
    for speed, slides in (fall, True), (fall - 1, False):
        start = landing(speed, 400, pm_flags=DUCKED, viewheight=20, legsTimer=100, bobCycle=7)
        (frame,) = play(room(water=water), start, "crouch")
        assert (sliding(frame), frame["bobCycle"]) == (slides, 0 if slides else 7)


@pytest.mark.parametrize(("speed", "up", "slides"), [(300, -10, True), (299, -10, False), (300, -9, False)])
def test_a_slide_needs_a_speed_of_300_and_a_key_of_10(play, speed, up, slides):
    start = player(velocity=(speed, 0, 0), pm_flags=DUCKED, eFlags=POWER_SLIDE)
    assert sliding(play(floor(), start, f"u={up}")[0]) == slides


@pytest.mark.parametrize(
    ("world", "start", "keys", "crouches"),
    [
        (floor(), {}, "u=-1", True),
        (floor(), {"pm_flags": MUST_DUCK}, "wait", True),
        (floor(), {"legsTimer": 1}, "crouch", False),
        (room(water=10), {}, "crouch", True),
        (room(water=40), {}, "crouch", False),
        (ladder(), {"pm_flags": BODY_ON_LADDER}, "crouch", False),
        (ladder(), {"pm_flags": HEAD_ON_LADDER}, "crouch", False),
    ],
)
def test_nobody_crouches_on_a_ladder_or_in_deep_water(play, world, start, keys, crouches):
    assert flagged(play(world, player(**start), keys)[0], DUCKED) == crouches


def test_a_change_of_posture_shows_in_the_legs(play):
    frames = play(floor(), player(grapplePoint=(1, 2, 3)), "crouch; wait 25f")[[0, -1]]
    assert (legs(frames).tolist(), frames["legsTimer"].tolist()) == ([36, 37], [200 - 8] * 2)
    assert frames["grapplePoint"].tolist() == [[1, 2, 3], [0, 2, 3]]


@pytest.mark.parametrize(("start", "settings"), [({"pm_type": DEAD}, {}), ({}, {"pmove_240": 1})])
def test_a_corpse_has_the_full_box_and_low_eyes(play, start, settings):
    (frame,), (found,) = play(floor(), player(pm_flags=DUCKED, **start), "wait", details=True, **settings)
    assert (found["mins"].tolist(), found["maxs"].tolist()) == ([-15, -15, -24], [15, 15, 45])
    assert (frame["viewheight"], flagged(frame, DUCKED)) == (-16, True)


@pytest.mark.parametrize(("water", "stands"), [(990, False), (1010, True)])
def test_deep_water_stands_a_player_up_with_no_ground(play, water, stands):
    (frame,) = play(room(water=water), player(1000, pm_flags=DUCKED, viewheight=20), "crouch")
    assert flagged(frame, DUCKED) != stands


# The water level


@pytest.mark.parametrize(("depth", "sent"), [(26.125, [(EV_HEAD_OUT, 0)]), (25.875, [])])
def test_a_new_players_first_water_level_has_the_view_height_26(urban_terror, play, depth, sent):
    world = room(water=1000 + depth)
    start = urban_terror.spawn(world, origin=(0, 0, 1000))
    assert start.tobytes() == player(1000, viewheight=26, delta_angles=(-2000, 0, 0)).tobytes()
    assert events(play(world, start, "wait")) == sent


@pytest.mark.parametrize(
    ("start", "heights"),
    [
        ({}, (-23, 7, 38)),
        ({"pm_flags": DUCKED, "legsTimer": 100, "viewheight": 20}, (-23, -2, 20)),
        ({"legsAnim": 25, "viewheight": -5}, (-23, -15, -5)),
    ],
)
def test_the_water_is_measured_at_the_feet_the_waist_and_the_eyes(play, start, heights):
    for level, height in enumerate(heights):
        for above, expected in (-0.125, level), (0.125, level + 1):
            _, (found,) = play(room(water=1000 + height + above), player(1000, **start), "wait", details=True)
            assert (found["waterlevel"], found["watertype"]) == (expected, 32 if expected else 0)


@pytest.mark.parametrize(
    ("bottom", "contents", "level"), [(0, 8, 3), (0, 16, 3), (0, 32 + 64, 3), (0, 64, 0), (990, 32, 0)]
)
def test_any_liquid_counts_but_only_from_the_feet_up(play, bottom, contents, level):
    world = room(((-99, -99, bottom), (99, 99, 2000)), contents=contents)
    _, (found,) = play(world, player(1000), "wait", details=True)
    assert (found["waterlevel"], found["watertype"]) == (level, contents if level else 0)


# The ground


def test_a_player_who_is_wedged_has_no_ground(play):
    (frame,) = play(floor(), player(0, velocity=(50, 0, -50), groundEntityNum=WORLD), "jump")
    assert (frame["groundEntityNum"], frame["eventSequence"]) == (NO_GROUND, 0)
    assert (frame["origin"].tolist(), frame["velocity"].tolist()) == ([0, 0, 0], [50, 0, 0])


def test_a_player_who_is_barely_in_the_floor_cannot_jump_and_steps_out(play):
    (frame,) = play(floor(), player(23.5, groundEntityNum=WORLD), "jump")
    assert (frame["origin"][2], frame["groundEntityNum"], frame["eventSequence"]) == (REST, WORLD, 0)


@pytest.mark.parametrize(("rise", "thrown"), [(10, False), (10.125, True)])
def test_a_rising_player_is_thrown_off_the_ground(play, rise, thrown):
    (frame,) = play(floor(), player(velocity=(0, 0, rise)), "wait")
    assert (frame["origin"][2] > REST, flagged(frame, OTHER_LEG)) == (thrown, thrown)


def test_running_up_a_slope_throws_nobody_off(play):
    world = planes((uphill(0.8), (0, 0, 500)))
    for velocity, thrown in ((80, 0, 60), False), ((-100, 0, 0), False), ((-100, 0, 1), True):
        (frame,) = play(world, player(500, velocity=velocity), "wait")
        assert flagged(frame, OTHER_LEG) == thrown


def test_steep_ground_and_deep_water_give_no_footing(play):
    for normal_z, ground in (0.7, WORLD), (float(np.nextafter(np.float32(0.7), np.float32(0))), NO_GROUND):
        (frame,) = play(planes((uphill(normal_z), (0, 0, 500))), player(500), "wait")
        assert frame["groundEntityNum"] == ground
    for water, ground in (REST + 37.875, WORLD), (REST + 38.125, NO_GROUND):
        assert play(room(water=water), player(), "wait")["groundEntityNum"][0] == ground


def test_the_ground_ends_what_ladders_ledges_and_water_began(play):
    start = player(pm_flags=LEFT_LADDER | MUST_DUCK | WATERJUMP, pm_time=500, legsTimer=100)
    (frame,) = play(floor(), start, "wait")
    assert (frame["pm_flags"], frame["pm_time"]) == (0, 0)


def test_the_touch_list_has_each_entity_of_the_last_step_once(play):
    solid = vm.maps.CONTENTS_SOLID
    world = solids((70, (-99, -99, 0), (99, 99, 100), solid), screen(5, 15.125, solid))
    _, found = play(world, player(REST + 100), "forward; back 2f", details=True)
    assert [each["touchents"][: each["numtouch"]].tolist() for each in found[[0, -1]]] == [[70, 5], [70]]
    for msec, touched in (8, 1), (16, 0):
        _, (found,) = play(world, player(1000, velocity=(3000, 0, 0)), "wait", msec, details=True)
        assert found["numtouch"] == touched
    assert play(wall(), player(), "forward", details=True)[1]["numtouch"][0] == 0


@pytest.mark.parametrize(("world", "ground"), [(ladder(), NO_GROUND), (wall(), WORLD)])
def test_a_ladder_takes_the_ground_entity_away(play, world, ground):
    (frame,) = play(world, player(REST + 10, groundEntityNum=WORLD), "wait")
    assert (frame["groundEntityNum"], flagged(frame, OTHER_LEG)) == (ground, False)


@pytest.mark.parametrize(("drop", "short"), [(63.875, True), (64, False)])
def test_a_short_drop_keeps_the_ground_entity(play, drop, short):
    frames = play(floor(), player(REST + drop, groundEntityNum=WORLD, generic1=2), "wait 0.6s")
    assert (frames["groundEntityNum"] == WORLD).all() == short
    assert flagged(frames[0], OTHER_LEG) != short
    assert frames["generic1"][-1] == 2 * short  # a landing zeroes it
    assert frames["origin"][-1, 2] == pytest.approx(REST, abs=0.25)


# Landing


def landing(fall, sideways=0, z=REST, **fields):
    """A player whom the first ground trace lands, so that the speed of contact is exactly `fall`."""
    return player(z, velocity=(sideways, 0, -fall), groundEntityNum=NO_GROUND, **fields)


@pytest.mark.parametrize(("fall", "timer"), [(0, 0), (200, 0), (201, 250 - 8)])
def test_a_landing_renews_wall_jumps_and_kicks_and_may_start_the_timer(play, fall, timer):
    (frame,) = play(floor(), landing(fall, generic1=3, status=KICKED), "wait")
    assert (frame["generic1"], has(frame, KICKED), frame["pm_time"]) == (0, False, timer)


@pytest.mark.parametrize(
    ("fall", "start", "animation", "timer"),
    [
        (200, {}, 0, 0),
        (201, {}, 27 | FLIP, 0),
        (201, {"legsAnim": 27 | FLIP}, 27, 0),
        (201, {"legsAnim": 27}, 27, 130 - 8),
        (201, {"pm_flags": DUCKED, "legsTimer": 50}, 0, 50 - 8),
    ],
)
def test_a_hard_landing_shows_in_the_legs(play, fall, start, animation, timer):
    (frame,) = play(floor(), landing(fall, 50, **start), "wait")
    assert (frame["legsAnim"], frame["legsTimer"]) == (animation, timer)


@pytest.mark.parametrize("fall", [10, 1000])
def test_without_gravity_every_landing_looks_hard_and_is_harmless(play, fall):
    frames = play(floor(), landing(fall, 50, gravity=0, bobCycle=7), "wait")
    assert (legs(frames)[0], frames["bobCycle"][0], events(frames)) == (27, 7, [])


@pytest.mark.parametrize(
    ("world", "fall", "health", "event", "damage"),
    [
        (floor(), 264, 100, None, 0),  # an impact of 6.97
        (floor(), 265, 100, EV_FOOTSTEP, 0),
        (floor(), 547, 100, EV_FOOTSTEP, 0),  # 29.92
        (floor(), 548, 100, EV_FALL, int(30.03 * 0.75)),
        (floor(), 670, 100, EV_FALL, int(44.89 * 0.75)),
        (floor(), 671, 100, EV_FAR_FALL, int(45.02 * 110 / 65)),
        (floor(), 1000, 1, EV_FAR_FALL, int(100 * 110 / 65)),
        (floor(), 1000, 0, None, 0),
        (floor(vm.maps.SURF_NODAMAGE), 1000, 100, None, 0),
        (room(water=10), 1000, 100, EV_FAR_FALL, int(50 * 110 / 65)),
        (room(water=40), 1200, 100, EV_FALL, int(36 * 0.75)),
        (room(water=40), 1000, 100, EV_FOOTSTEP, 0),
    ],
)
def test_what_a_fall_sends_and_costs(play, world, fall, health, event, damage):
    frames = play(world, landing(fall, health=health), "wait")
    assert (events(frames), frames["stats"][0, FOR_THE_GAME]) == ([(event, 0)] if event else [], damage)


@pytest.mark.parametrize(("fall", "event"), [(541, EV_FOOTSTEP), (542, EV_FALL)])
def test_a_fall_counts_with_its_speed_at_the_moment_of_contact(play, fall, event):
    assert 541**2 + 2 * 800 * 4 < 30 / 0.0001 < 542**2 + 2 * 800 * 4
    assert events(play(floor(), player(REST + 4, velocity=(0, 0, -fall)), "wait")) == [(event, 0)]


@pytest.mark.parametrize(
    ("entity", "fall", "sent", "rise"),
    [
        (63, 548, (EV_STOMP, 63), 300),
        (0, 1000, (EV_STOMP, 0), 300),
        (63, 547, (EV_FOOTSTEP, 0), 0),
        (64, 548, (EV_FALL, 0), 0),
    ],
)
def test_a_hard_fall_bounces_off_a_player(play, entity, fall, sent, rise):
    world = solids((entity, (-15, -15, 0), (15, 15, 69), vm.maps.CONTENTS_BODY))
    frames = play(world, landing(fall, z=REST + 69), "wait")
    assert (events(frames), frames["velocity"][0, 2]) == ([sent], rise)
