import math

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.support.faulty_maps import HALF, add_trigger, crevice, hole, plain, quickly, slab, step_down
from tests.support.worlds import edited
from verimove.tasks.audit import find_traps

PIT_FLOOR = (16, -HALF, -128), (HALF, HALF, -120)
CORNER = (100, 100, -128), (HALF, HALF, -120)
UNDER_HOLE = (-2000, -2000, -600), (2000, 2000, -400)


def traps(builder, model=None, **arguments):
    audit = quickly(find_traps, builder, model, 1_500_000, **{"msec": 16} | arguments)
    assert audit.is_complete
    return audit.findings


def kinds(builder, model=None, **arguments):
    return [each.kind for each in traps(builder, model, **arguments)]


def last_state(trap):
    """After its commands, which must begin at the spawn point."""
    assert trap.start["origin"].tolist() == [[-112, 0, 41]]
    return trap.replay()[0, -1]


@pytest.mark.parametrize("builder", [plain(), step_down(56)], ids=["level", "a step that a jump climbs"])
def test_a_clean_map_has_none(builder):
    assert not traps(builder)


def test_a_pit_is_found_with_the_way_into_it():
    (trap,) = traps(step_down(128))
    assert trap.kind == "pit" and trap.cause is None
    assert trap.entrance[2] == pytest.approx(24.125, abs=0.25)
    assert (trap.area[:, 2] < -100).all() and np.ptp(trap.area[:, 1]) > 250
    assert (last_state(trap)["origin"] == trap.position).all()


def test_a_step_is_a_trap_only_at_the_frame_rates_that_cannot_climb_it():
    assert kinds(step_down(64), msec=16) == ["pit"] and kinds(step_down(64), msec=8) == []


def with_lava(builder):
    builder.box(*CORNER, contents=vm.maps.CONTENTS_LAVA)


def with_deadly_trigger(builder):
    add_trigger(builder, "trigger_hurt", *CORNER, dmg=1000)


def with_teleporter(builder):
    add_trigger(builder, "trigger_teleport", *CORNER, target="up")
    builder.entity("misc_teleporter_dest", targetname="up", origin=(-100, 64, 32), angle=180)


def with_jump_pad(builder):
    add_trigger(builder, "trigger_push", *CORNER, target="up")
    builder.entity("target_position", targetname="up", origin=(-20, 130, 100))


def with_lift(builder):
    builder.model("func_plat", height=128).box((0, 100, -8), (60, HALF, 0))


def with_static_stair(builder):
    for step in (1, 2):
        builder.model("func_static").box((0, -HALF, -128), (128 - 44 * step, -64, -128 + 44 * step))


def with_water(builder):
    slab(builder, 0, HALF, -8, -128, contents=vm.maps.CONTENTS_WATER)


@pytest.mark.parametrize(
    "add",
    [
        with_lava,
        with_deadly_trigger,
        with_teleporter,
        with_jump_pad,
        with_lift,
        with_static_stair,
        with_water,
    ],
)
def test_a_pit_with_a_way_out_or_to_die_is_no_trap(add):
    builder = step_down(128)
    add(builder)
    assert not traps(builder)


def test_a_trigger_that_only_makes_a_sound_is_no_way_out():
    builder = step_down(128)
    add_trigger(builder, "trigger_multiple", *PIT_FLOOR, target="splash")
    builder.entity("target_speaker", targetname="splash")
    assert kinds(builder) == ["pit"]


def test_a_module_gets_the_triggers_that_it_cannot_play():
    model = vm.movement.from_qvm(real_modules.find(real_modules.BASEQ3))
    builder = step_down(128)
    with_jump_pad(builder)
    assert kinds(builder, model) == [] and kinds(builder, model, triggers=False) == ["pit"]


def test_a_crevice_wedges_the_player():
    (trap,) = traps(crevice())
    end = last_state(trap)
    assert trap.kind == "wedge" and end["groundEntityNum"] == vm.maps.ENTITY_NONE
    touching_both_sides = [80, -400 + 15 * 5 + 24]
    assert end["origin"][[0, 2]] == pytest.approx(touching_both_sides, abs=1.5)


def test_a_spawn_point_and_a_destination_in_solid_are_named():
    builder = plain()
    builder.box((0, -HALF, 0), (HALF, -32, 200))
    builder.entity("team_CTF_redspawn", origin=(40, -100, 32))
    add_trigger(builder, "trigger_teleport", (100, 100, 0), (HALF, HALF, 64), target="wall")
    builder.entity("misc_teleporter_dest", targetname="wall", origin=(120, -100, 120))
    found = {each.cause: (each.kind, each.position.round().tolist()) for each in traps(builder)}
    assert found == {
        "spawn point": ("solid", [40, -100, 41]),
        "teleporter's destination": ("solid", [120, -100, 121]),
    }


def test_a_spawn_point_in_a_closet_is_a_trap():
    builder = plain()
    builder.box((80, 80, 0), (96, HALF, 256))
    builder.box((80, 80, 0), (HALF, 96, 256))
    builder.spawn((128, 128, 32))
    assert [(each.kind, each.cause) for each in traps(builder)] == [("pit", "spawn point")]


def test_a_hole_in_the_floor_is_a_fall_with_the_place_where_the_player_left():
    (trap,) = traps(hole())
    end = last_state(trap)
    assert trap.kind == "fall" and end["pm_type"] == vm.movement.codes.PM_NORMAL
    assert end["origin"][2] + 32 < trap.world.model_bounds[0, 0, 2]
    assert ((trap.area[:, :2] >= 32 + 15) & (trap.area[:, :2] <= 96 - 15)).all()
    assert math.dist(trap.position, (64, 64, 24)) < 32


def test_a_fall_is_no_fault_if_a_trigger_kills():
    deadly, weak = hole(), hole()
    add_trigger(deadly, "trigger_hurt", *UNDER_HOLE, dmg=1000)
    add_trigger(weak, "trigger_hurt", *UNDER_HOLE, dmg=5)
    assert kinds(deadly) == [] and kinds(deadly, triggers=False) == kinds(weak) == ["fall"]


def test_ground_in_a_leaf_with_no_cluster_is_outside():
    def void_in_the_east(lumps):
        lumps.planes[lumps.nodes["plane"][0]] = (1, 0, 0), 64
        lumps.leaves[1] = lumps.leaves[0]  # a built map has one plane, with all its brushes in front
        lumps.leaves["cluster"][0] = -1

    world = vm.maps.load(edited(step_down(8).build(), void_in_the_east))
    (trap,) = find_traps(world, budget=math.inf, frames=200_000, threads=1).findings
    assert trap.kind == "outside" and last_state(trap)["origin"][0] >= 64


def test_threads_do_not_change_the_result():
    one, two = (quickly(find_traps, hole(), frames=300_000, threads=each) for each in (1, 2))
    assert one.places.tobytes() == two.places.tobytes() and one.searched == two.searched
    assert one.findings[0].commands.tobytes() == two.findings[0].commands.tobytes()


def test_what_a_small_budget_left_unexplored_is_not_called_a_trap():
    audit = quickly(find_traps, step_down(128), frames=20_000)
    assert not audit.findings and not audit.is_complete


def test_a_map_with_no_spawn_point_needs_a_start():
    builder = vm.maps.Builder()
    slab(builder, -HALF, HALF, 0)
    with pytest.raises(vm.BadInput, match="no spawn point"):
        traps(builder)
    assert kinds(builder, starts=[(0, 0, 24)]) == ["fall"]
