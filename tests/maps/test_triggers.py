"""Listing a map's triggers. tests/movement/quake3/test_triggers.py compares what they do with baseq3."""

import numpy as np
import pytest

import verimove as vm
from tests.support.trigger_maps import playground, room
from verimove.maps import TRIGGER_DEADLY, TRIGGER_PUSH, TRIGGER_TELEPORT, map_triggers


def with_trigger(classname, **keys):
    builder = room()
    builder.model(classname, **keys).box((0, 0, 0), (10, 20, 30))
    return builder


def test_a_trigger_has_its_bounds_and_its_target_in_any_letter_case():
    builder = with_trigger("Trigger_Teleport", target="OUT", origin=(100, 0, 0))
    builder.entity("TARGET_position", targetname="Out", origin=(1, 2, 3), angle=90)
    (found,) = map_triggers(builder.build())
    assert (found["kind"], found["model"]) == (TRIGGER_TELEPORT, 1)
    vectors = [found[name].tolist() for name in ("mins", "maxs", "target", "angles")]
    assert vectors == [[100, 0, 0], [110, 20, 30], [1, 2, 3], [0, 90, 0]]


def test_triggers_that_do_nothing_in_free_for_all_are_left_out():
    found = map_triggers(playground())
    assert set(range(1, 34)) - set(found["model"].tolist()) == set(range(9, 16))
    assert found["kind"][found["model"] == 19].tolist() == [TRIGGER_TELEPORT, TRIGGER_PUSH]


def test_a_pad_whose_target_is_below_it_is_left_out():
    builder = with_trigger("trigger_push", target="down")
    builder.entity("target_position", targetname="down", origin=(100, 0, -50))
    assert not len(map_triggers(builder.build()))


def test_relays_that_loop_or_multiply_come_to_an_end():
    builder = with_trigger("trigger_multiple", target="0")
    for depth in range(5000):
        for target in (depth + 1, depth + 1, 0):
            builder.entity("target_relay", targetname=depth, target=target)
    builder.entity("target_kill", targetname="50")
    assert map_triggers(builder.build())["kind"].tolist() == [TRIGGER_DEADLY] * 8


@pytest.mark.parametrize("text", ["", "-", ".", "nan", "9" * 5000, "1e5 x", "-.5 .5 .5", "\xff\x01 7", "*99"])
@pytest.mark.parametrize("key", ["origin", "angles", "model", "spawnflags", "wait", "dmg", "speed", "target"])
def test_odd_values_give_finite_triggers_or_none(key, text):
    builder = with_trigger("trigger_hurt")
    for classname in ("trigger_hurt", "trigger_push", "trigger_teleport", "trigger_multiple"):
        builder.entity(classname, **{"model": "*1", "target": "t", key: text})
    builder.entity("target_push", **{"targetname": "t", "origin": "0 0 99", key: text})
    world = builder.build()
    found = map_triggers(world)
    assert len(found)
    assert all(np.isfinite(found[name]).all() for name in found.dtype.names)
    model = vm.movement.Quake3(triggers=True)
    start = model.spawn(world, origin=(0, 0, 30))
    assert model.run(world, start, vm.movement.idle(start, 2))["stats"][0, 0] < 125


def test_more_triggers_than_the_game_can_spawn_are_refused():
    builder = with_trigger("trigger_hurt")
    for _ in range(1024):
        builder.entity("trigger_hurt", model="*1")
    with pytest.raises(vm.BadInput, match="limit of 1024"):
        map_triggers(builder.build())
