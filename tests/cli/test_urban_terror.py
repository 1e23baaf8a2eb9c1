"""The commands with `--model urt`, as someone who has no module uses them."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from tests.conftest import FULL_SET, with_its_map
from tests.support import SAMPLES, real_modules
from tests.support.trigger_maps import room
from verimove.movement import GameClient
from verimove.movement.urban_terror import codes
from verimove.verify.demo.surroundings import Cause, Surroundings

RECORDINGS = [*sorted(SAMPLES.glob("urt_*.npz")), *sorted(FULL_SET.with_name("urt").glob("*.npz"))]
URT = "--model", "urt"
RUN = "forward sprint 1s; forward jump 0.1s; forward right turn -60 0.6s; crouch forward 0.4s; left walk 0.5s"
LONG_RUN = "; ".join([f"{RUN}; forward sprint turn 200 0.73s; back 0.31s; forward turn 40 0.45s"] * 4)


def top_speed(result):
    assert result.status == 0, result.err
    return round(np.hypot(*np.array(json.loads(result.out)["runs"][0]["velocity"]).T[:2]).max())


def written(path, world):
    path.write_bytes(world.data)
    return path


def test_move_runs_and_sprints_at_the_published_speeds(cli):
    field = written(Path("field.bsp"), room().build("field"))
    place = "--map", field, "--origin", "0,0,25", *URT, "--json"
    assert top_speed(cli("move", "forward 2s", *place)) == 220
    assert top_speed(cli("move", "forward sprint 2s", *place)) == 329


@pytest.mark.parametrize("suffix", ["npz", "csv", "jsonl"])
def test_a_recording_keeps_all_that_the_options_chose(cli, suffix):
    changes = "--cvar", "g_stamina=2", "--physics", "66ms", "--msec", 20
    for change in ("arithmetic=quake3e", "triggers=1", "jump_speed=300", "trig=sinf"):
        changes += "--set", change
    assert cli("move", RUN, *URT, *changes, "--out", f"run.{suffix}").status == 0
    recorded = vm.verify.load(f"run.{suffix}")
    assert recorded.model == vm.movement.UrbanTerror(
        {"g_stamina": 2}, physics="66ms", snap="rint", trig="sinf", triggers=True, jump_speed=300
    )
    assert (recorded.collision, recorded.sets["long"].settings["physics"]) == ("quake3e", 0)
    for options, status in (((), 0), (URT, 0), (("--cvar", "g_stamina=0"), 1), (("--physics", "8ms"), 1)):
        assert cli("check", f"run.{suffix}", *options).status == status
    assert cli("view", f"run.{suffix}", "--out", "run.html").status == 0


def test_a_table_that_gives_only_an_origin_starts_one_of_this_games_players(cli):
    rows = [f"{8 * frame},127,256,0,0,25,0" for frame in range(1, 251)]
    header = "cmd_server_time,cmd_forwardmove,cmd_buttons,start_origin_x,start_origin_y,start_origin_z,run"
    Path("log.csv").write_text("\n".join([header, *rows]))
    field = written(Path("field.bsp"), room().build("field"))
    assert top_speed(cli("move", "log.csv", "--map", field, *URT, "--json")) == 329


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_modules_recordings_are_checked_without_it(cli, path):
    map_file = written(Path("its.bsp"), with_its_map(path).world)
    asked = cli("check", path, "--map", map_file, *URT)
    assert (asked.status, "record" in asked.err) == (0, False)
    unasked = cli("check", path, "--map", map_file)
    assert (unasked.status, "as with --model urt" in unasked.err) == (0, True)
    assert cli("check", path, "--map", map_file, *URT, "--set", "friction=4.01").status == 1


def test_another_model_than_the_recordings_is_pointed_out(cli):
    cli("move", "--out", "quake3.npz")
    cli("move", *URT, "--out", "urt.npz")
    for name, model in (("quake3.npz", "urt"), ("urt.npz", "quake3")):
        result = cli("check", name, "--model", model)
        assert (result.status, "was recorded with" in result.err) == (1, True)
        assert cli("move", name, "--model", model, "--out", "again.npz").status == 0
        assert cli("check", "again.npz").status == 0


def test_a_changed_setting_that_the_other_model_lacks_is_named(cli):
    cli("move", *URT, "--physics", "66ms", "--out", "urt.npz")
    result = cli("check", "urt.npz", "--model", "quake3")
    assert (result.status, "its runs set physics, which" in result.err) == (2, True)


def test_the_names_offered_for_set_are_this_models(cli):
    cli("move", *URT, "--out", "urt.npz")
    for command in (["move"], ["check", "urt.npz"]):
        error = cli(*command, *URT, "--set", "fiction=1").err
        assert "water_friction" in error and "flight_friction" not in error


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("move --game", "needs --qvm"),
        ("reach --game --to 0,0,0", "needs --qvm"),
        ("reach --timed", "needs --qvm"),
        ("move --qvm a.qvm", "not both"),
        ("move --game --qvm a.qvm", "not both"),
        ("move --cvar g_gravity=600", "g_walljumps, g_stamina"),
        ("move --set g_stamina=2", "with --cvar"),
        ("move --physics cpm", "66ms"),
        ("move --set flight_friction=1", "the names are"),
    ],
)
def test_what_needs_more_than_this_model_is_refused(cli, command, cure):
    result = cli(*command.split(), *URT)
    assert (result.status, cure in result.err) == (2, True), result.err


def test_reach_goes_through_a_teleporter_unless_told_not_to(cli):
    builder = room()
    builder.box((500, 500, 0), (900, 900, 600))
    builder.model("trigger_teleport", target="roof").box((-800, -1100, 0), (-700, -900, 100))
    builder.entity("info_ut_spawn", targetname="roof", origin=(600, 600, 630))
    search = "reach", "--map", written(Path("tower.bsp"), builder.build("tower")), *URT
    search += "--to", "800,700,624", "--frames", 400_000
    assert cli(*search, "--out", "route.npz").status == 0
    assert vm.verify.load("route.npz").model == vm.movement.UrbanTerror(triggers=True)
    assert cli("check", "route.npz", "--map", "tower.bsp").status == 0
    assert cli(*search, "--no-triggers").status == 1


def test_an_audit_plays_this_games_triggers():
    builder = room()
    builder.model("trigger_teleport", target="cell").box((-800, -1100, 0), (-700, -900, 100))
    builder.entity("info_notnull", targetname="cell", origin=(0, 0, 30))
    for low, high in (
        ((-80, -80), (-64, 80)),
        ((64, -80), (80, 80)),
        ((-80, -80), (80, -64)),
        ((-80, 64), (80, 80)),
    ):
        builder.box((*low, 0), (*high, 2000))
    found = vm.tasks.audit.find_traps(builder.build(), vm.movement.UrbanTerror(), frames=3_000_000).findings
    (cell,) = (each for each in found if abs(each.position[:2]).max() < 64)
    assert cell.model == vm.movement.UrbanTerror(triggers=True)
    assert abs(cell.replay()[0, -1]["origin"][:2]).max() < 64


def test_a_script_says_that_it_cannot_place_the_player(cli):
    cli("move", RUN, *URT, "--out", "run.npz")
    assert "ignores g_speed" in cli("export", "run.npz", "--out", "run.cfg").err


@pytest.mark.parametrize("options", [(), ("--cvar", "g_stamina=2", "--physics", "66ms", "--msec", 16)])
def test_an_exported_demo_is_explained_and_can_be_gone_on_from(cli, options):
    cli("move", LONG_RUN, *URT, *options, "--out", "run.npz")
    assert cli("export", "run.npz", "--out", "run.dm_68", "--snapshot-msec", 48).status == 0
    for model in ((), URT):
        report = json.loads(cli("check", "run.dm_68", *model, "--out", "found.npz", "--json").out)
        assert (report["verdict"], report["settings"]) == ("obeys the rules", {})
        assert report["explained"] >= 0.97 * report["gaps"] > 300
    assert cli("check", "found.npz").status == 0
    assert cli("check", "run.dm_68", "--model", "quake3").status == 2
    assert cli("move", "forward 0.1s", "--start", "run.dm_68", "--at", 0.9, "--out", "on.npz").status == 0
    went_on, original = vm.verify.load("on.npz"), vm.verify.load("run.npz")
    assert went_on.model == original.model
    assert went_on.sets["long"].settings == original.sets["long"].settings
    assert cli("reach", "--start", "run.dm_68", "--to", "spawn:1", "--frames", 400_000).status == 0


def test_a_demo_with_other_constants_does_not_pass(cli):
    cli("move", LONG_RUN, *URT, "--set", "accelerate=6", "--out", "run.npz")
    cli("export", "run.npz", "--out", "run.dm_68")
    assert cli("check", "run.dm_68").status == 1
    assert vm.verify.check_demo("run.dm_68", model=vm.movement.UrbanTerror(accelerate=6)).passed


def save_run(world, gravity=800):
    model = vm.movement.UrbanTerror()
    start = model.spawn(world)
    start["gravity"] = gravity
    vm.verify.save("run.npz", model, world, start, vm.movement.script(RUN, start))
    return "run.npz"


@pytest.mark.parametrize(("declared", "verdict"), [(400, "obeys the rules"), (800, "breaks the rules")])
def test_a_demos_gravity_must_be_the_declared_one_but_not_its_speed(cli, arena, declared, verdict):
    demo = vm.verify.to_demo(save_run(arena, gravity=400), info={"g_gravity": declared, "g_speed": 320})
    report = vm.verify.check_demo(demo.to_bytes())
    assert report.verdict == verdict
    assert any("a gravity of 400" in each for each in report.reasons) == (declared == 800)


def test_a_demo_with_a_cvar_out_of_range_is_named(cli, arena):
    vm.verify.to_demo(save_run(arena), info={"g_walljumps": 9999999999}).save("odd.dm_68")
    result = cli("check", "odd.dm_68")
    assert (result.status, "odd.dm_68: the cvar g_walljumps" in result.err) == (2, True)


def test_only_this_games_own_bits_excuse_a_gap(cli, arena):
    demo = vm.demos.load(vm.verify.to_demo(save_run(arena)).to_bytes())

    def cause(slots=(), **fields):
        states = demo.states[:2].copy()
        states["powerups"][1, : len(slots)] = slots
        for name, value in fields.items():
            states[name][1] = value
        return Surroundings(demo, 0, states, arena, True, True, "urt").cause(0)

    assert cause(pm_flags=codes.PMF_AT_WALL) is None
    assert cause([codes.WP_KNIFE] * 16) is None  # one of them is where Quake 3 has flight
    assert cause(stats=codes.SF_GHOST) == Cause.SETTINGS
    shot = {"pm_flags": codes.PMF_TIME_KNOCKBACK, "weaponstate": codes.WEAPON_FIRING}
    slots = [codes.WP_HE_GRENADE, 0, 0, codes.WP_KNIFE]
    assert cause(slots, weapon=0, **shot) == Cause.KNOCKBACK
    assert cause(slots, weapon=3, **shot) is None


@pytest.mark.parametrize("flag", ["PMF_BODY_ON_LADDER", "PMF_TIME_WATERJUMP"])
def test_a_gap_is_not_explained_if_a_flag_of_movement_differs(cli, arena, flag):
    demo = vm.demos.load(vm.verify.to_demo(save_run(arena)).to_bytes())
    last = demo.states[-1:].copy()  # of a player who walks, far from ladders and water
    last["pm_flags"] ^= getattr(codes, flag)
    honest = vm.verify.check_demo(demo).explained
    demo.states = np.concatenate([demo.states[:-1], last])
    assert vm.verify.check_demo(demo, effort=0.1).explained == honest - 1


def test_a_demo_of_quake3_is_refused_and_one_of_another_version_is_doubted(cli):
    cli("move", "--out", "quake3.npz")
    cli("export", "quake3.npz", "--out", "quake3.dm_68")
    assert "not of Urban Terror" in cli("check", "quake3.dm_68", *URT).err
    assert "leave out --model" in cli("move", "--start", "quake3.dm_68", *URT).err
    cli("move", LONG_RUN, *URT, "--out", "run.npz")
    vm.verify.to_demo("run.npz", info={"gamename": "q3urt42", "g_modversion": "4.2.023"}).save("old.dm_68")
    assert "may not be the one replayed" in cli("check", "old.dm_68").out
    assert [cli("move", "--start", "old.dm_68", *model).status for model in ((), URT)] == [2, 0]


def test_a_demo_of_the_whole_game_is_explained_as_well_as_with_the_module():
    module = real_modules.find(real_modules.URBAN_TERROR)
    world = vm.maps.arena()
    game = vm.game.Game(module, world, stand_in=True, record=True)
    client = GameClient(game, {"cg_physics": "1"}, 8, print)
    client.enter([])
    game.play(vm.movement.script(f"turn 60; weapon 3; {LONG_RUN}", client.start_state()))
    demo = vm.verify.to_demo(game).to_bytes()
    ours = vm.verify.check_demo(demo, world)
    assert (ours.verdict, ours.mod) == ("obeys the rules", "q3urt43")
    assert "g_speed" not in ours.settings  # which this game has at 240, and ignores
    assert ours.explained == vm.verify.check_demo(demo, world, model=vm.movement.from_qvm(module)).explained
    assert ours.explained >= 0.95 * ours.gaps > 250


def test_copies_are_equal_and_move_alike(arena):
    model = vm.movement.UrbanTerror({"G_Stamina": "2"}, physics=66, arithmetic="quake3e", triggers=True)
    states = model.spawn(arena, 4)
    commands = vm.movement.wander(states, 200, 20)
    expected = model.run(arena, states, commands).tobytes()
    rebuilt = eval(repr(model), vars(vm.movement))
    for other in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model)), rebuilt):
        assert other in {model}
        assert other != vm.movement.UrbanTerror(physics=66, arithmetic="quake3e", triggers=True)
        assert other.run(arena, states, commands).tobytes() == expected
