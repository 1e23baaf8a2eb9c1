"""Urban Terror's jump pads, teleporters and deadly triggers, against closed forms and against its game."""

import numpy as np
import pytest

import verimove as vm
from tests.support.trigger_games import UrbanTerrorTwins
from tests.support.trigger_maps import playground, room
from verimove.movement.urban_terror import codes

MODEL = vm.movement.UrbanTerror(triggers=True)


def played(classname, inputs, model=MODEL, **keys):
    """The frames of a player who starts in one trigger."""
    builder = room()
    builder.model(classname, **keys).box((-32, -32, 0), (32, 32, 8))
    builder.entity("target_position", targetname="apex", origin=(300, 0, 404))
    builder.entity("info_ut_spawn", targetname="door", origin=(500, 500, 100), angle=90)
    world = builder.build()
    start = model.spawn(world, origin=(0, 0, 24.125))
    return model.record(world, start, vm.movement.script(inputs, start))[0]


def test_a_pad_gives_the_velocity_of_a_parabola_through_its_target_and_no_event():
    (first,) = played("trigger_push", "wait 1f", target="apex")  # 400 up takes one second
    assert first["velocity"] == pytest.approx((300, 0, 800), rel=1e-6)
    assert first["eventSequence"] == first["jumppad_ent"] == 0


def test_by_default_a_pad_does_nothing():
    assert played("trigger_push", "wait 10f", vm.movement.UrbanTerror(), target="apex")["origin"].max() < 25


def test_a_teleporter_may_lead_to_one_of_this_games_own_entities_in_any_game_type():
    (first,) = played("trigger_teleport", "wait 1f", target="door", gametype="3,4")
    assert first["origin"].tolist() == [500, 500, 101]
    assert first["velocity"] == pytest.approx((0, 400, 0), abs=1e-3)
    assert first["eFlags"] == codes.EF_TELEPORT_BIT


def test_a_slow_hurt_takes_health_and_stamina_once_a_second_and_then_kills():
    frames = played("trigger_hurt", "wait 3s", dmg=40, spawnflags=16)
    stats = frames["stats"][[0, 124, 125, 249, 250, -1]]
    assert stats[:, codes.STAT_HEALTH].tolist() == [60, 60, 20, 20, -20, -20]
    assert stats[:4, codes.STAT_STAMINA].tolist() == [18000, 18000, 6000, 6000]
    assert (frames["pm_type"] == np.where(np.arange(375) < 250, codes.PM_NORMAL, codes.PM_DEAD)).all()


def test_a_trigger_that_waits_changes_neither_the_stats_nor_the_weapons():
    plain = played("trigger_hurt", "wait 0.5s", vm.movement.UrbanTerror())
    hurt = played("trigger_hurt", "wait 0.5s", dmg=1, spawnflags=16)
    others = np.delete(np.arange(16), [codes.STAT_HEALTH, codes.STAT_STAMINA])
    assert (hurt["stats"][:, others] == plain["stats"][:, others]).all()
    assert hurt["powerups"].any()
    assert not (hurt["powerups"] & 255).any()


def test_the_bits_are_the_same_for_any_threads_and_any_split_into_calls():
    world = playground()
    states = MODEL.spawn(world, 40, origin=np.random.default_rng(0).uniform((-500, -500, 30), 500, (40, 3)))
    commands = vm.movement.wander(states, 600)
    whole = MODEL.run(world, states, commands, threads=2)
    assert whole.tobytes() != vm.movement.UrbanTerror().run(world, states, commands).tobytes()
    for frame in range(600):
        states = MODEL.run(world, states, commands[:, frame : frame + 1], threads=1)
    assert states.tobytes() == whole.tobytes()


@pytest.mark.parametrize(("physics", "gravity"), [("8ms", 800), ("66ms", 333)])
def test_every_kind_of_trigger_acts_as_in_the_game(physics, gravity):
    twins = UrbanTerrorTwins(
        playground(gravity=gravity), vm.movement.UrbanTerror(triggers=True, physics=physics)
    )
    assert twins.player["gravity"] == gravity
    assert twins.differences_near_triggers(12) == []
    assert min(twins.counts[name] for name in ("pads", "teleports", "hurts", "deaths")) >= 20


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(b'"300 0 404"', b'"301 0 404"'), (b'"angle" "135"', b'"angle" "136"'), (b'"dmg" "20"', b'"dmg" "21"')],
)
def test_the_comparison_with_the_game_sees_a_planted_fault(right, wrong):
    world = playground()
    faulty = vm.maps.World(world.data.replace(right, wrong), "faulty")
    assert UrbanTerrorTwins(world).differences_near_triggers(4, model_world=faulty)
