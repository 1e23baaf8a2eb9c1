"""Jump pads, teleporters and deadly triggers, against closed forms and against baseq3 itself."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import verimove as vm
from tests.support import real_maps
from tests.support.trigger_games import Twins, with_only_triggers
from tests.support.trigger_maps import playground, room
from verimove.maps import map_triggers
from verimove.movement import codes

MODEL = vm.movement.Quake3(triggers=True)


def played(world, origin, inputs, model=MODEL):
    start = model.spawn(world, origin=origin)
    return model.record(world, start, vm.movement.script(inputs, start))[0]


def pad_room():
    builder = room()
    builder.model("trigger_push", target="apex").box((-32, -32, 0), (32, 32, 8))
    builder.entity("target_position", targetname="apex", origin=(300, 0, 404))
    return builder.build()


def test_a_pad_gives_the_velocity_of_a_parabola_through_its_target():
    first = played(pad_room(), (0, 0, 24.125), "wait 1f")[0]  # 400 up takes one second
    assert first["velocity"] == pytest.approx((300, 0, 800), rel=1e-6)
    assert codes.EV_JUMP_PAD in first["events"]


def test_by_default_a_pad_does_nothing():
    assert played(pad_room(), (0, 0, 24.125), "wait 10f", vm.movement.Quake3())["origin"].max() < 25


def test_a_slow_hurt_takes_its_damage_once_a_second_and_then_kills():
    builder = room()
    builder.model("trigger_hurt", dmg=50, spawnflags=16).box((-32, -32, 0), (32, 32, 8))
    frames = played(builder.build(), (0, 0, 24.125), "wait 3s")
    health = frames["stats"][:, codes.STAT_HEALTH]
    assert health[[0, 124, 125, 249, 250, -1]].tolist() == [75, 75, 25, 25, -25, -25]
    assert (frames["pm_type"] == np.where(health > 0, codes.PM_NORMAL, codes.PM_DEAD)).all()


def test_copies_keep_their_triggers():
    expected = played(pad_room(), (0, 0, 24.125), "wait 5f")
    for other in (copy.copy(MODEL), copy.deepcopy(MODEL), pickle.loads(pickle.dumps(MODEL))):
        assert other == MODEL != vm.movement.Quake3()
        assert played(pad_room(), (0, 0, 24.125), "wait 5f", other).tobytes() == expected.tobytes()
    assert "triggers=True" in repr(MODEL)
    with pytest.raises(TypeError, match="triggers must be True or False"):
        vm.movement.Quake3(triggers="no")


def test_the_bits_are_the_same_for_any_threads_and_any_split_into_calls():
    world = playground()
    states = MODEL.spawn(world, 40, origin=np.random.default_rng(0).uniform((-500, -500, 30), 500, (40, 3)))
    commands = vm.movement.wander(states, 600)
    whole = MODEL.run(world, states, commands, threads=2)
    assert whole.tobytes() != vm.movement.Quake3().run(world, states, commands).tobytes()
    for frame in range(600):
        states = MODEL.run(world, states, commands[:, frame : frame + 1], threads=1)
    assert states.tobytes() == whole.tobytes()


def test_a_player_who_is_nowhere_touches_nothing():
    states = MODEL.spawn(pad_room(), 3, origin=np.diag([np.nan, np.inf, -1e30]) + 100)
    assert not MODEL.run(pad_room(), states, vm.movement.idle(states, 3))["jumppad_ent"].any()


def test_a_port_is_not_checked_against_triggers():
    with pytest.raises(vm.BadInput, match="triggers"):
        vm.verify.port.check_port(lambda state, *_: state, reference=MODEL, frames=1, traces=0)


@pytest.mark.parametrize("arithmetic", ["ioquake3", "quake3e"])
def test_every_kind_of_trigger_acts_as_in_baseq3(arithmetic):
    twins = Twins(
        playground().with_collision(arithmetic), vm.movement.Quake3(triggers=True, arithmetic=arithmetic)
    )
    assert twins.differences_near_triggers(12) == []
    assert min(twins.counts[name] for name in ("pads", "teleports", "hurts", "deaths")) >= 20


@pytest.mark.parametrize(
    ("field", "index", "value"),
    [
        ("stats", codes.STAT_ARMOR, 40),
        ("powerups", codes.PW_BATTLESUIT, 1 << 20),
        ("powerups", codes.PW_FLIGHT, 1 << 20),
    ],
)
def test_armour_and_powerups_count_as_in_baseq3(field, index, value):
    twins = Twins(playground())
    twins.player[field][:, index] = value
    assert twins.differences_near_triggers(3) == []
    assert twins.counts["hurts"]


def test_the_maps_own_gravity_aims_a_pad_as_in_baseq3():
    twins = Twins(playground(gravity=333))
    assert twins.player["gravity"] == 333
    assert twins.differences_near_triggers(3) == []


@pytest.mark.parametrize("collision", vm.maps.COLLISIONS)
@pytest.mark.parametrize("crouches", [False, True])
def test_a_box_that_exactly_fits_against_a_trigger_touches_it_as_in_baseq3(collision, crouches):
    builder = room()
    builder.model("trigger_teleport", target="out", origin=(0, 0, 200)).box((-32, -32, -32), (32, 32, 32))
    builder.entity("misc_teleporter_dest", targetname="out", origin=(500, 500, 30))
    twins = Twins(builder.build().with_collision(collision), cvars={"g_gravity": 0})
    ends = [(-47, 47), (-47, 47), (168 - (16 if crouches else 32), 256)]
    for axis, side, off in itertools.product(range(3), range(2), (-0.125, -2e-5, 0, 2e-5, 0.125, 1)):
        origin = [0, 0, 200]
        origin[axis] = ends[axis][side] + (off if side else -off)
        start = twins.state(origin)
        assert (
            twins.difference(start, vm.movement.script("crouch 1f" if crouches else "wait 1f", start)) is None
        )
    assert twins.counts["teleports"] == 18  # an exact fit touches


def test_among_hundreds_of_overlapping_teleporters_the_same_one_wins_as_in_baseq3():
    random = np.random.default_rng(1)
    builder = room()
    for number in range(300):
        corner = random.integers((-1000, -1000, 0), (800, 800, 300))
        builder.model("trigger_teleport", target=f"t{number}").box(
            corner, corner + random.integers(8, 300, 3)
        )
        builder.entity("target_position", targetname=f"t{number}", origin=(number, 0, 900), angle=number)
    twins = Twins(builder.build())
    assert twins.differences_near_triggers(2, 20) == []
    assert twins.counts["teleports"] > 200  # and as many flip the bit twice


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (b'"300 0 404"', b'"301 0 404"'),  # a pad's apex
        (b'"angle" "135"', b'"angle" "136"'),  # a teleporter's view
        (b'"dmg" "20"', b'"dmg" "21"'),
        (b'"wait" "0.2"', b'"wait" "0.3"'),
    ],
)
def test_the_comparison_with_baseq3_sees_a_planted_fault(right, wrong):
    world = playground()
    assert world.data.count(right) == 1
    faulty = vm.maps.World(world.data.replace(right, wrong), "faulty")
    assert Twins(world).differences_near_triggers(4, model_world=faulty)


@pytest.mark.parametrize(
    ("name", "happenings"),
    [("oa_ctf4ish", ("pads", "teleports", "deaths")), ("oa_koth2", ("pads", "teleports", "hurts"))],
)
def test_a_real_maps_triggers_act_as_in_baseq3(name, happenings):
    pk3 = real_maps.DATA / real_maps.PACKAGES["openarena-088-data"]
    if not pk3.exists():
        pytest.skip(f"a real map is not in {real_maps.DATA}")
    world = vm.maps.load(pk3, name)
    twins = Twins(with_only_triggers(world))
    assert twins.differences_near_triggers(4) == []
    assert all(twins.counts[each] for each in happenings)
    triggers = map_triggers(world)
    spawned = Twins(world).game.entities[triggers["entity"]]  # among the items and movers
    assert (spawned["modelindex"] == triggers["model"]).all()
    assert (spawned["absmax"] == triggers["absmax"]).all()
