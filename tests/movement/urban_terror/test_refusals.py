"""What `UrbanTerror` refuses: players for whom the game has no rules, and keywords that it does not know."""

import numpy as np
import pytest

import verimove as vm
from tests.support.worlds import floor
from verimove.movement import UrbanTerror

ATTACK = 1


def played(slots, weapon=0, asked=0, buttons=0):
    """The second of two players after a second, with these first slots."""
    model = UrbanTerror()
    states = model.spawn(floor(), 2, origin=(0, 0, 25))
    states["powerups"][1, : len(slots)] = slots
    states["weapon"][1] = weapon
    commands = vm.movement.idle(states, 125)
    commands["weapon"], commands["buttons"] = asked, buttons
    return model.run(floor(), states, commands)[1]


@pytest.mark.parametrize("weapon", [-2, 16])
def test_an_index_past_the_slots_is_refused(weapon):
    assert [played([], each)["weapon"] for each in (-1, 15)] == [-1, 15]
    with pytest.raises(ValueError, match=rf"player 1 .* its weapon \({weapon}\) must be the index"):
        played([], weapon)


@pytest.mark.parametrize(("last_known", "unknown"), [(30, 31), (0x20008, 0x30008)])
def test_a_slot_past_the_tables_is_refused_only_in_hand(last_known, unknown):
    assert played([last_known, unknown])["commandTime"] == 1000
    with pytest.raises(ValueError, match=rf"player 1 .*: powerups\[1\] is {unknown:#x}\."):
        played([last_known, unknown], weapon=1)


def test_a_change_to_such_a_slot_is_refused():
    assert played([2, 0x20008], asked=8)["weapon"] == 1
    with pytest.raises(ValueError, match=r"powerups\[1\] is 0x30008"):
        played([2, 0x30008], asked=8)


def test_a_shot_that_would_divide_by_zero_is_refused():
    assert played([0x100])["commandTime"] == 1000
    with pytest.raises(ValueError, match=r"powerups\[0\] is 0x100"):
        played([0x100], buttons=ATTACK)


@pytest.mark.parametrize("physics", ["66ms", "66 MS", 66, np.int32(66), 0])
def test_a_models_physics_is_kept_by_a_recording(physics, tmp_path):
    model = UrbanTerror(physics=physics)
    world = vm.maps.arena()
    states = model.spawn(world)
    vm.verify.save(tmp_path / "run.npz", model, world, states, vm.movement.idle(states, 1))
    assert vm.verify.load(tmp_path / "run.npz").own_model() == UrbanTerror(physics="66ms") != UrbanTerror()


@pytest.mark.parametrize(
    "keywords",
    [
        {"physics": 16},
        {"physics": [8, 66]},
        {"step_size": 32.5},
        {"step_size": -1},
        {"cvars": {"g_speed": 1}},
    ],
    ids=str,
)
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords)).removesuffix("s")):
        UrbanTerror(**keywords)
