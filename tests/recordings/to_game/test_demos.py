"""Demos of runs and of games, read back."""

import json
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from tests.cli.test_commands import assert_refused
from tests.conftest import with_its_map
from tests.support import SAMPLES, real_modules, toy_game, worlds
from tests.support.puppet import Puppet
from verimove.game import Trap

MOTION = ["commandTime", "origin", "velocity", "viewangles", "pm_flags", "groundEntityNum"]
TEAM_GAME = SAMPLES / "game_baseq3_team_oa_koth1.npz"


def demo_of(*arguments, **options):
    return vm.demos.load(vm.verify.to_demo(*arguments, **options).to_bytes())


def assert_same_motion(sent, states):
    for name in MOTION:
        np.testing.assert_array_equal(sent[name], states[name], name)


def saved_run(path, model, world, frames=10, **settings):
    """Save two runs. Returns their states, with the starts first."""
    start = model.spawn(world, 2)
    commands = vm.movement.wander(start, frames)
    vm.verify.save(path, model, world, start, commands, **settings)
    return np.column_stack([start, model.record(world, start, commands, **settings)])


@pytest.mark.parametrize(
    ("msec", "rows"),
    [
        (1, range(11)),
        (8, range(11)),
        (9, range(0, 11, 2)),
        (24, [0, 3, 6, 9, 10]),
        (25, [0, 4, 8, 10]),
        (999, [0, 10]),
    ],
)
def test_a_runs_demo_has_its_start_a_state_at_each_interval_and_its_end(tmp_path, model, arena, msec, rows):
    states = saved_run(tmp_path / "run.npz", model, arena)[1, list(rows)]
    demo = demo_of(tmp_path / "run.npz", run=1, snapshot_msec=msec)
    assert_same_motion(demo.states, states)
    assert demo.server_times.tolist() == states["commandTime"].tolist()
    assert demo.states["stats"].tolist() == states["stats"].tolist()


@pytest.mark.parametrize("arithmetic", ["ioquake3", "quake3e", "openarena"])
def test_a_runs_demo_names_its_map_engine_and_settings(tmp_path, arena, arithmetic):
    saved_run(
        tmp_path / "run.csv", vm.movement.Quake3(arithmetic=arithmetic), arena, pmove_fixed=1, pmove_msec=10
    )
    server = demo_of(tmp_path / "run.csv").server()
    assert (server.mod, server.map_name, server.map_checksum) == ("baseoa", "arena", arena.checksum)
    assert (server.collision == "quake3e", server.pmove_float) == (
        arithmetic == "quake3e",
        arithmetic == "openarena",
    )
    settings = {"pmove_fixed": "1", "pmove_msec": "10", "g_speed": "320", "g_gravity": "800", "sv_fps": "125"}
    assert server.info.items() >= (settings | {"sv_cheats": "0", "timescale": "1"}).items()


def test_a_log_of_inputs_alone_is_played_and_one_with_whole_states_needs_no_map(tmp_path, model):
    (tmp_path / "log.csv").write_text(
        "cmd_server_time,cmd_upmove,start_origin_x,start_origin_y,start_origin_z\n8,127,0,0,24.125\n"
    )
    assert demo_of(tmp_path / "log.csv").states["velocity"][:, 2].tolist() == [0, 264]
    states = saved_run(tmp_path / "run.npz", model, worlds.yard())
    with pytest.warns(UserWarning, match="lacks its checksum"):
        demo = demo_of(tmp_path / "run.npz")
    assert (demo.server().map_name, demo.server().map_checksum) == ("yard", None)
    assert_same_motion(demo.states, states[0])
    faster = demo_of(tmp_path / "run.npz", worlds.yard(), model=vm.movement.Quake3(air_accelerate=5))
    assert (faster.states["origin"][-1] != states["origin"][0, -1]).any()


def test_a_worlds_solids_are_movers(tmp_path, model):
    saved_run(
        tmp_path / "run.npz", model, worlds.yard().with_solids([vm.maps.Solid(90, 2, (1, 2, 3), (0, 45, 0))])
    )
    (door,) = demo_of(tmp_path / "run.npz", worlds.yard()).entities(-1)
    assert (door["number"], door["eType"], door["modelindex"]) == (90, 4, 2)
    assert (door["pos"]["trBase"].tolist(), door["apos"]["trBase"].tolist()) == ([1, 2, 3], [0, 45, 0])


@pytest.mark.parametrize(("weapons", "mod", "place"), [(60, None, 2), (61, None, 3), (1022, "quake3", 2)])
def test_weapons_on_which_openarena_would_stop_move_to_its_own_stat(
    tmp_path, model, arena, weapons, mod, place
):
    start = model.spawn(arena)
    start["stats"][:, 2] = weapons
    vm.verify.save(tmp_path / "run.npz", model, arena, start, vm.movement.idle(start, 1))
    assert demo_of(tmp_path / "run.npz", mod=mod).states["stats"][0].tolist().index(weapons) == place


def test_a_map_in_quake_3s_folder_is_for_its_client(tmp_path, model):
    (tmp_path / "BaseQ3").mkdir()
    worlds.yard().save(tmp_path / "BaseQ3" / "yard.bsp")
    saved_run(tmp_path / "run.npz", model, worlds.yard())
    assert demo_of(tmp_path / "run.npz", tmp_path / "BaseQ3").config_string(20) == "baseq3-1"


@pytest.mark.parametrize("physics", ["vq3", "cpm"])
def test_defrags_movement_is_for_its_client_with_its_physics(tmp_path, arena, physics):
    model = vm.movement.from_qvm(real_modules.find(real_modules.DEFRAG), engine="interpreter")
    start = model.spawn(arena, physics=physics)
    vm.verify.save(tmp_path / "run.npz", model, arena, start, vm.movement.idle(start, 2), physics=physics)
    demo = demo_of(tmp_path / "run.npz")
    assert (demo.config_string(20), demo.server().physics) == ("defrag-5", physics)
    assert demo.system_info()["defrag_bspcrc"] == str(arena.checksum)


def toy(clients=1, **cvars):
    game = vm.game.Game(toy_game.build(), worlds.floor(), cvars=cvars, record=True, engine="interpreter")
    for _ in range(clients):
        game.connect()
    return game


def run(game, frames):
    commands = np.zeros((len(game.clients), frames), vm.movement.COMMAND)
    commands["server_time"] = game.time + 10 * np.arange(1, frames + 1)
    commands["forwardmove"] = 10 + np.array(game.clients)[:, None]
    return game.play(commands)


@pytest.mark.parametrize(("msec", "times"), [(1, [450, 500, 550, 600, 650]), (51, [450, 550, 600, 650])])
def test_a_games_demo_has_a_snapshot_after_a_frame_and_one_for_the_last_commands(msec, times):
    game = toy(clients=2)
    states = run(game, 22)[1]
    demo = demo_of(game, run=1, snapshot_msec=msec)
    assert (demo.client_number, demo.server_times.tolist()) == (1, times)
    assert_same_motion(demo.states, states[[min((time - 410) // 10, 21) for time in times]])


def test_a_games_demo_follows_its_cvars_and_leaves_the_game_as_it_was():
    game = toy(g_gravity=700, sv_cheats=0)
    run(game, 5)
    game.console("g_gravity 600")
    run(game, 5)
    before = game.config_strings, game.cvars, len(game.history[0])
    demo = demo_of(game, info={"sv_fps": 40})
    assert [demo.system_info(each)["g_gravity"] for each in range(2)] == ["700", "600"]
    assert (demo.server().map_checksum, demo.server().info["sv_fps"]) == (game.world.checksum, "40")
    assert (game.config_strings, game.cvars, len(game.history[0])) == before


def test_a_restart_is_announced_and_a_load_of_the_map_begins_a_game_state():
    game = toy()
    run(game, 5)
    game.restart()
    run(game, 5)
    game.console("sv_maxclients 4; map_restart 0")
    run(game, 5)
    demo = demo_of(game)
    assert [(each.snapshot, each.text) for each in demo.commands if "restart" in each.text] == [
        (1, "map_restart\n")
    ]
    assert (demo.snapshot_flags[0], demo.snapshot_flags[1], demo.snapshot_flags[-1]) == (4, 0, 4)
    assert [each.snapshots.stop for each in demo.game_states] == [len(demo) - 1, len(demo)]
    assert demo.server_info(-1)["sv_maxclients"] == "4"


def test_a_demo_begins_at_a_state_that_is_given_before_the_first_key_and_not_after():
    game = toy()
    state = game.players
    for x in (1000, 2000, 3000):
        game.wait(200)
        state["origin"][:, 0] = x
        game.set_state(0, state)
        if x > 1000:
            game.play(vm.movement.script("attack 0.2s", game.players))
    places = demo_of(game).states["origin"][:, 0].round(-3)
    assert np.unique(places).tolist() == [2000, 3000]


def test_a_demo_ends_when_its_client_leaves_and_another_clients_goes_on():
    game = toy(clients=2)
    run(game, 10)
    game.disconnect(0)
    run(game, 10)
    game.connect()
    run(game, 10)
    assert (len(demo_of(game, run=0)), len(demo_of(game, run=1))) == (2, 6)


def test_a_client_gets_its_own_commands_and_those_for_all():
    game = Puppet(record=True)
    game.connect()
    game.connect()
    view = vm.game.ClientView(game, 1)
    for client in (0, 1, -1):
        game.trap(Trap.G_SEND_SERVER_COMMAND, client, f"to {client}")
    view.changed_config_strings()
    for text in ("long text", "short"):
        game.trap(Trap.G_SET_CONFIGSTRING, 30, text)
        assert view.changed_config_strings() == {30: text}
    assert (view.new_commands(), view.new_commands(), view.changed_config_strings()) == (
        ["to 1", "to -1"],
        [],
        {},
    )


def test_a_real_games_demo_has_its_recorded_states_and_entities():
    recorded = vm.verify.load(TEAM_GAME)
    world = with_its_map(TEAM_GAME).world
    options = {"module": real_modules.find(real_modules.BASEQ3), "engine": "interpreter"}
    demo = demo_of(recorded, world, run=1, **options)
    frames = recorded.script.frames
    frame_times = recorded.script.calls["arguments"][frames - 1, 0].tolist()
    types = set()
    compared = 0
    for snapshot, time in enumerate(demo.server_times[:-1].tolist()):
        frame = frame_times.index(time)
        entities = demo.entities(snapshot)
        assert (
            entities["eType"].tolist()
            == (recorded.entities["entity_type"][frame, entities["number"]] & 0xFF).tolist()
        )
        for sample in np.flatnonzero(recorded.script.sample_points == frames[frame]):
            assert_same_motion(demo.states[snapshot], recorded.states[sample, 1])
            compared += 1
        types.update(entities["eType"].tolist())
    assert compared > 5 and types >= {1, 2, 3} and demo.config_string(20) == "baseq3-1"
    with pytest.warns(UserWarning, match="a replay that differs"):
        vm.verify.to_demo(recorded, world, cvars={"g_speed": 321}, **options)


def sprint():
    """A game of Defrag whose player stands before a course of 320 units."""
    builder = vm.maps.Builder()
    builder.box((-512, -512, -64), (2048, 512, 0))
    builder.spawn((0, 0, 32))
    for x, timer in (100, "target_startTimer"), (420, "target_stopTimer"):
        builder.model("trigger_multiple", target=timer).box(
            (x, -512, 0), (x + 8, 512, 128), contents=0x40000000
        )
        builder.entity(timer, targetname=timer)
    world = builder.build("sprint")
    module = real_modules.find(real_modules.DEFRAG)
    game = vm.game.Game(module, world, cvars={"sv_cheats": 0}, record=True, engine="interpreter")
    game.connect()
    return game


def test_defrags_demo_has_the_maps_checksum_and_the_finish_time():
    game = sprint()
    game.play(vm.movement.script("wait 0.4s; forward 2s", game.players))
    demo = demo_of(game, snapshot_msec=32)
    assert demo.system_info()["defrag_bspcrc"] == str(game.world.checksum)
    assert any("reached the finish line in ^21:000" in each.text for each in demo.commands)
    assert demo.states["commandTime"][-1] == game.players["commandTime"][0]


def test_a_game_that_ends_at_its_finish_plays_on_so_that_the_client_shows_the_time():
    game = sprint()
    game.play(vm.movement.script("wait 0.4s; turn 10 look up 20 0.2s", game.players))
    while not any("finish line" in each.text for each in game.messages):
        game.play(vm.movement.script("forward 1f", game.players))
    demo = demo_of(game)
    (finish,) = (each.snapshot for each in demo.commands if "finish line" in each.text)
    assert 400 <= demo.server_times[-1] - demo.server_times[finish] <= 500
    assert (demo.states["viewangles"][finish:] == game.players["viewangles"]).all()
    assert demo.states["origin"][-1, 0] > game.players["origin"][0, 0] + 20


def test_the_command_writes_a_game_and_says_what(cli):
    game = toy(clients=2)
    states = run(game, 20)
    vm.verify.save_game("game.npz", game)
    game.world.save("floor.bsp")
    Path("toy.qvm").write_bytes(game.module.file)
    options = "--map", "floor.bsp", "--qvm", "toy.qvm", "--engine", "interpreter"
    result = cli(
        "export", "game.npz", "--out", "a.dm_71", "--client", 1, "--mod", "quake3", "--json", *options
    )
    summary = {"file": "a.dm_71", "map": "floor", "client": 1, "snapshots": 4, "game_version": "baseq3-1"}
    assert (result.status, json.loads(result.out), result.err) == (0, summary, "")
    assert_same_motion(vm.demos.load("a.dm_71").states, states[1, 4::5])

    for given in (), options:
        assert cli("export", "game.npz", "--out", "one.csv", "--run", 1, *given).status == 0
        table = vm.verify.load("one.csv").sets["long"]
        assert_same_motion(table.results, states[1:])
        assert table.commands["forwardmove"].tolist() == [[11] * 20] and table.start["commandTime"] == 0
    vm.verify.export("game.npz", "first.jsonl")
    assert_same_motion(vm.verify.load("first.jsonl").sets["long"].results, states[:1])

    assert_refused(cli("export", "game.npz", "--out", "b.dm_68"), "game.npz", "--qvm")
    assert_refused(cli("export", "game.npz", "--out", "b.dm_68", "--qvm", "toy.qvm"), "game.npz", "floor")
    assert_refused(
        cli("export", "game.npz", "--out", "b.csv", "--run", 2), "game.npz", "no client 2, but 0, 1"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run.npz", "--out", "a.dm_91"], ["a.dm_91", ".dm_68"]),
        (["run.npz", "--out", "a.dm_68", "--run", 1], ["run.npz", "no run 1"]),
        (["run.npz", "--out", "a.dm_68", "--snapshot-msec", 0], ["snapshot-msec"]),
        (["run.npz", "--out", "a.cfg", "--mod", "defrag"], ["a.cfg", "--mod"]),
        (["run.npz", "--out", "a.csv", "--run", 0], ["--run"]),
        (["run.npz", "--out", "missing/a.dm_68"], ["missing"]),
        (["--out", "a.dm_68"], ["a.dm_68", "name the recording"]),
        (["absent.npz", "--out", "a.cfg"], ["absent.npz"]),
        ([next(SAMPLES.glob("trace_*.npz")), "--out", "a.dm_68"], ["traces"]),
    ],
)
def test_bad_input_is_refused(cli, tmp_path, arguments, words):
    assert cli("move", "jump", "--out", "run.npz").status == 0
    assert_refused(cli("export", *arguments), *words)
    assert [each.name for each in tmp_path.iterdir()] == ["run.npz"]


def test_a_maps_name_cannot_add_a_cvar(tmp_path, model):
    world = vm.maps.World(worlds.yard().data, r"yard\sv_cheats\0")
    saved_run(tmp_path / "run.npz", model, world)
    with pytest.raises(vm.BadInput, match=r"run\.npz: a demo cannot name the map"):
        vm.verify.to_demo(tmp_path / "run.npz", world)


@pytest.mark.parametrize("name", ["a.dm_68", "a.CFG"])
def test_export_in_python_writes_no_recording_under_the_name_of_a_demo_or_a_script(name, tmp_path):
    with pytest.raises(vm.BadInput, match="to_demo"):
        vm.verify.export(TEAM_GAME, tmp_path / name)
    assert not (tmp_path / name).exists()
