"""Results that Quake 3 is known for, and that ports get wrong."""

import numpy as np
import pytest

import verimove as vm
from tests.support import worlds
from verimove.compiled import entry
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.vectors import dot, f32, splat, vec
from verimove.movement import codes


@pytest.mark.parametrize(
    ("msec", "apex"), [(1, 36.477), (3, 54.594), (4, 48.564), (8, 48.528), (10, 45.560), (16, 44.890)]
)
def test_the_height_of_a_jump_depends_on_the_frame_time(model, msec, apex):
    start = worlds.standing(worlds.floor(), model)
    frames = worlds.play(worlds.floor(), model, start, "jump; wait 0.5s", msec)
    assert round(float(frames["origin"][:, 2].max() - start["origin"][0, 2]), 3) == apex


def test_at_8_ms_a_jump_loses_6_units_of_speed_a_frame(model):
    frames = worlds.play(worlds.floor(), model, worlds.standing(worlds.floor(), model), "jump; wait 4f")
    assert frames["velocity"][:, 2].tolist() == [264, 258, 252, 246, 240]


@pytest.mark.parametrize(
    ("snap", "velocity", "snapped"),
    [
        ("even", (0.5, 2.5, -2.5), (0, 2, -2)),
        ("even", (-0.25, 3.5, 9), (0.0, 4, 9)),
        ("rint", (-0.25, 2.5, -2.5), (-0.0, 2, -2)),
        ("away", (0.5, 2.5, -2.5), (1, 3, -3)),
    ],
)
def test_velocity_is_snapped_by_the_chosen_rule(snap, velocity, snapped):
    model = vm.movement.Quake3(snap=snap)
    states = model.spawn(worlds.floor(), origin=(0, 0, 500))
    states["gravity"], states["velocity"] = 0, velocity
    frames = worlds.play(worlds.floor(), model, states, "wait")
    assert frames["velocity"].tobytes() == np.float32(snapped).tobytes()


@entry("a test of rounding")
def multiply_and_add(results: Ptr[float], a: float, c: float) -> None:
    results[0] = a * a + c
    results[1] = (splat(a) * a + c).x
    results[2] = dot(vec(c, a, f32(0)), vec(f32(1), a, f32(0)))


def test_a_product_is_rounded_before_it_is_added():
    a, c, results = 1 + 2**-12, -(1 + 2**-11), np.ones(3, np.float32)
    assert a * a + c == pytest.approx(5.96e-08, rel=1e-3)  # what fusing would give
    multiply_and_add.call(results, a, c)
    assert results.tolist() == [0, 0, 0]


@pytest.mark.parametrize(("sideways", "axis"), [(0, 2), (50, 0)])
def test_a_landing_that_ends_just_above_the_floor_turns_the_speed_up_or_along_it(model, sideways, axis):
    states = model.spawn(worlds.floor(), origin=(0, 0, 24.2 + 0.008 * 596.8))
    states["velocity"], states["pm_time"], states["pm_flags"] = (sideways, 0, -593.6), 0, 0
    frames = worlds.play(worlds.floor(), model, states, "wait 2f")
    assert frames["origin"][0, 2] == pytest.approx(24.2, abs=0.001)
    assert frames["velocity"][0].tolist() == [sideways, 0, -600]
    friction = 1 - 100 * 6 * 0.008 / sideways if sideways else 1
    assert frames["velocity"][1, axis] == round(np.hypot(sideways, 600) * friction)


def test_on_ice_a_crawl_creeps_up_to_41_and_stays(model):
    ice = worlds.floor(vm.maps.SURF_SLICK)
    states = worlds.standing(ice, model)
    states["velocity"] = 1, 0, 0
    speeds = worlds.play(ice, model, states, "wait 250f")["velocity"][:, 0]
    assert (np.diff(speeds) >= 0).all()
    assert speeds[124] == speeds[-1] == 41


def one_frame(model, edit, **keys):
    states = worlds.standing(worlds.floor(), model)
    commands = vm.movement.idle(states, 1)
    edit(states[0])
    for name, value in keys.items():
        commands[name] = value
    frames, details = model.record(worlds.floor(), states, commands, details=True)
    return frames[0, 0], details[0, 0]


@pytest.mark.parametrize(("forward", "direction", "backwards"), [(1, 0, False), (-1, 4, True)])
def test_the_lightest_touch_of_a_key_turns_the_legs_and_the_jump(model, forward, direction, backwards):
    state, _ = one_frame(model, lambda state: None, forwardmove=forward, upmove=127)
    assert state["movementDir"] == direction
    assert bool(state["pm_flags"] & codes.PMF_BACKWARDS_JUMP) == backwards


@pytest.mark.parametrize(("flags", "half_width"), [(codes.PMF_INVULEXPAND, 42), (0x8000, 15)])
def test_only_its_own_flag_blows_up_the_bubble_of_invulnerability(model, flags, half_width):
    def edit(state):
        state["pm_flags"], state["powerups"][codes.PW_INVULNERABILITY] = flags, 1

    assert one_frame(model, edit)[1]["maxs"][0] == half_width


def test_a_type_of_movement_past_the_known_ones_has_the_still_legs_of_the_dead(model):
    def edit(state):
        state["pm_type"], state["legsAnim"], state["legsTimer"] = 7, codes.LEGS_RUN, 0

    assert one_frame(model, edit)[0]["legsAnim"] == codes.LEGS_RUN


def test_a_weapon_that_is_used_as_an_item_gives_the_event_of_its_number(model):
    def event(item):
        def edit(state):
            state["stats"][codes.STAT_HOLDABLE_ITEM], state["pm_flags"], state["eventSequence"] = item, 0, 0

        return one_frame(model, edit, buttons=codes.BUTTON_USE_HOLDABLE)[0]["events"][0]

    # The game lists the shotgun before the machinegun. A tag of 2 is also the medkit's, which needs a wound.
    weapons = {8: 1, 9: 3, 11: 4, 12: 5, 13: 6, 14: 7, 15: 8, 16: 9, 17: 10}
    assert {item: event(item) - codes.EV_USE_ITEM0 for item in weapons} == weapons


@pytest.mark.parametrize("sequence", [0, 1])
def test_an_event_clears_its_own_parameter_and_no_other(model, sequence):
    def edit(state):
        state["eventSequence"], state["eventParms"], state["pm_flags"] = sequence, 9, 0

    assert one_frame(model, edit, upmove=127)[0]["eventParms"].tolist() == [[0, 9], [9, 0]][sequence]
