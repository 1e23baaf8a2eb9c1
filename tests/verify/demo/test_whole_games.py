"""With a module, the whole game replays a demo: real runs, and games whose inputs are known."""

import numpy as np
import pytest

import verimove as vm
from tests.support import made_runs, real_demos, real_maps, real_modules
from tests.support.worlds import floor
from verimove.verify.demo import game_search

ROCKETS, PLASMA = 5, 8
TIMES = {"fc7f251505": 7416, "fd60bcb93e": 7432, "7a32d485e2": 7360, "18d7cdfe53": 7384, "051557c3e9": 7808}


@pytest.fixture
def defrag():
    return real_modules.find(real_modules.DEFRAG)


@pytest.fixture
def baseq3():
    return real_modules.find(real_modules.BASEQ3)


@pytest.fixture
def st1():
    return real_maps.find("3c6a36f11dac9494dbb0d54cabf00c735c082c32274a66c4fc8174354e99f908", "st1")


@pytest.mark.parametrize("name", TIMES)
def test_an_honest_run_replays_with_no_reset_and_no_differing_bit(name, defrag, st1):
    report = vm.verify.check_demo(real_demos.find(name), st1, module=defrag)
    assert report.explained == report.gaps > 1300
    assert (report.verdict, report.arithmetic, report.resets) == ("obeys the rules", "quake3e", 0)
    assert (report.differing_fields, report.unreplayed) == ({}, 0)
    assert report.finish_msec == report.replayed_msec == TIMES[name]


def test_the_cheated_run_has_unfair_settings(defrag, st1):
    report = vm.verify.check_demo(real_demos.find("3b79590c71"), st1, module=defrag, effort=0.1)
    assert report.verdict == "unfair settings"
    assert {"sv_cheats", "g_speed", "timescale"} <= report.settings.keys()


def rewritten(demo, states, every=1):
    writer = vm.demos.Writer()
    writer.game_state(demo.config_strings())
    for index in range(0, len(demo), every):
        writer.snapshot(demo.server_times[index], states[index], demo.entities(index))
    return writer.to_bytes()


def test_a_real_run_with_every_fourth_snapshot_is_explained(defrag, st1):
    demo = vm.demos.load(real_demos.find(real_demos.DEFRAG_CPM))
    report = vm.verify.check_demo(rewritten(demo, demo.states, 4), st1, module=defrag)
    assert report.explained >= 0.995 * report.gaps and report.finish_msec == 7416


def test_a_bit_that_the_game_does_not_give_is_reported(defrag, st1):
    demo = vm.demos.load(real_demos.find(real_demos.DEFRAG_CPM))
    states = demo.states.copy()
    states["viewheight"][700] ^= 1
    assert vm.verify.check_demo(rewritten(demo, states), st1, module=defrag).differing_fields == {
        "viewheight": 1
    }


def test_cpm_with_no_module_is_too_little_evidence(st1):
    report = vm.verify.check_demo(real_demos.find(real_demos.DEFRAG_CPM), st1)
    assert (report.verdict, report.finish_msec, report.resets) == ("too little evidence", 7416, None)


def test_another_mod_s_module_is_named(baseq3, st1):
    with pytest.raises(vm.BadInput, match=r"the mod 'defrag'.*another mod's module"):
        vm.verify.check_demo(real_demos.find(real_demos.DEFRAG_CPM), st1, module=baseq3)


@pytest.mark.parametrize(("weapon", "every"), [(ROCKETS, 1), (ROCKETS, 4), (PLASMA, 2)])
def test_a_run_with_missiles_is_recovered_from_its_demo_alone(arena, defrag, weapon, every):
    demo = made_runs.hosted(defrag, arena, 1, every, weapon=weapon)
    alone = vm.verify.check_demo(demo, effort=0)
    assert sum(each.gaps for each in alone.stretches if each.cause == "knockback") >= 3
    report = vm.verify.check_demo(demo, module=defrag)
    assert report.explained == report.gaps
    assert report.resets == 1  # for the weapons that a command gave


def test_a_joystick_s_keys_are_found_amid_knockback_with_no_random_search_in_the_game(
    arena, defrag, monkeypatch
):
    monkeypatch.setattr(game_search, "_ROUNDS", (1,))
    demo = made_runs.hosted(defrag, arena, 0, 1, frames=500, weapon=PLASMA, joystick=True)
    assert np.count_nonzero(np.diff(demo.states["pm_flags"] & vm.movement.codes.PMF_TIME_KNOCKBACK) > 0) >= 3
    report = vm.verify.check_demo(demo, module=defrag)
    assert (report.explained, report.resets) == (report.gaps, 1)


def test_spare_health_decays_in_step_where_frames_run_no_commands(baseq3):
    demo = made_runs.hosted(baseq3, floor(), 1, 1, frames=300)
    assert np.ptp(demo.states["stats"][:, vm.movement.codes.STAT_HEALTH]) >= 2
    assert vm.verify.check_demo(demo, floor(), module=baseq3).differing_fields == {}


def room(*, with_door=False):
    """A pad across the way, and behind it a teleporter back to the start; or a door that nothing opens."""
    builder = vm.maps.Builder()
    builder.box((-3000, -3000, -16), (3000, 3000, 0))
    builder.spawn((0, 0, 24))
    if with_door:
        builder.model("func_door", targetname="never").box((200, -3000, 0), (216, 3000, 200))
        return builder.build()
    builder.model("trigger_push", target="top").box((150, -3000, 0), (200, 3000, 8))
    builder.entity("target_position", targetname="top", origin=(400, 0, 200))
    builder.model("trigger_teleport", target="back").box((700, -3000, 0), (800, 3000, 400))
    builder.entity("misc_teleporter_dest", targetname="back", origin=(-100, 0, 40), angle=10)
    return builder.build()


def running(module, world):
    game = vm.game.Game(module, world, cvars={"sv_fps": 125}, record=True)
    game.connect()
    commands = vm.movement.script("forward 6s", game.players)
    commands["angles"][0, :, 1] += np.random.default_rng(0).integers(-60, 60, commands.shape[1])
    game.play(commands)
    return vm.demos.load(vm.verify.to_demo(game, snapshot_msec=32).to_bytes())


def test_pads_and_teleporters_count_only_with_a_module(baseq3, tmp_path):
    world = room()
    demo = running(baseq3, world)
    alone = vm.verify.check_demo(demo, world, effort=0.05)
    assert alone.passed and {each.cause for each in alone.stretches} == {"a jump pad", "a teleport"}
    report = vm.verify.check_demo(demo, world, module=baseq3, out_game=tmp_path / "game.npz")
    assert (report.explained, report.resets) == (report.gaps, 0)
    assert vm.verify.check(tmp_path / "game.npz", world, module=baseq3).mismatches == 0
    assert np.array_equal(
        vm.verify.load(tmp_path / "game.npz").states["origin"][-1, 0], demo.states["origin"][-1]
    )


def test_gaps_that_no_game_played_are_counted(baseq3):
    world = room()
    states = made_runs.spawned(world, 0).repeat(210)
    states["commandTime"] = 1000 + 8 * np.arange(len(states))
    data = made_runs.demo_bytes(world, states, restarts=range(3, 210, 3), sv_fps=125)
    report = vm.verify.check_demo(data, world, module=baseq3, effort=0)
    assert (report.gaps, report.unreplayed) == (209, 209 - 2 * 64)


def test_a_game_that_ends_early_leaves_the_rest_to_movement_alone(baseq3, monkeypatch):
    call_all = vm.game.Game.call_all

    def call_until_a_fault(game, *arguments, **keywords):
        if game.time > 1500:
            raise vm.game.Ended("a planted fault")
        return call_all(game, *arguments, **keywords)

    monkeypatch.setattr(vm.game.Game, "call_all", call_until_a_fault)
    world = floor()
    states = made_runs.honest(world, 0, commandTime=1000)
    report = vm.verify.check_demo(made_runs.demo_bytes(world, states, sv_fps=125), world, module=baseq3)
    assert report.explained == report.gaps and 0 < report.unreplayed < report.gaps


def test_walking_through_a_closed_door_is_explained_only_without_a_module(baseq3):
    world = room(with_door=True)
    start = made_runs.spawned(world, 0)
    start["commandTime"] = 1000
    states = made_runs.played(world, start, vm.movement.script("forward 4s", start)[0])
    assert made_runs.check(world, states).explained == 500
    report = vm.verify.check_demo(made_runs.demo_bytes(world, states, sv_fps=125), world, module=baseq3)
    assert {each.cause for each in report.stretches} == {"the whole game moves otherwise"}
