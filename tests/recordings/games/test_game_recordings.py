"""Whole games: the real server's recordings, and those that verimove writes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from tests.cli.test_commands import assert_refused, changed
from tests.conftest import with_its_map
from tests.support import SAMPLES, real_modules, worlds
from verimove.recordings.games import script

SLOW = "--engine", "interpreter"
SAMPLE = SAMPLES / "game_baseq3_team_oa_koth1.npz"
URBAN_SAMPLE = SAMPLES / "game_urt_short_oa_dm5.npz"
# At each think it stores the length of the file "note" and links an entity. After `last` thinks it gives up.
TOY = """
main:   ENTER 32
        LOCAL 40
        LOAD4
        CONST 0
        NE later
{locate}
later:  LOCAL 40
        LOAD4
        CONST 7
        NE done
        CONST thinks
        CONST thinks
        LOAD4
        CONST 1
        ADD
        STORE4
        CONST thinks
        LOAD4
        CONST {last}
        LEI think
{error}
think:  CONST states+184    ; stats[0]
{open}
        STORE4
{link}
done:   CONST 0
        LEAVE 32
thinks: .data 0
handle: .data 0
note:   .literal "note", 0
tired:  .literal "too tired", 0
ents:   .bss 4128
states: .bss 3744
"""


def trap(number, *arguments, then="POP"):
    lines = [f"CONST {each}\nARG {8 + 4 * index}" for index, each in enumerate(arguments)]
    return "\n".join([*lines, f"CONST {-1 - number}", "CALL", then])


def toy(path="toy.qvm", last=10**6):
    calls = {
        "locate": trap(15, "ents", 8, 516, "states", 468),
        "error": trap(1, "tired"),
        "open": trap(10, "note", 0, 0, then=""),
        "link": trap(30, "ents"),
    }
    Path(path).write_bytes(vm.qvm.assemble(TOY.format(last=last, **calls)))
    return path


def toy_game(steps=20, last=10**6, **keywords):
    game = vm.game.Game(toy(last=last), vm.maps.arena(), record=True, engine="interpreter", **keywords)
    game.connect()
    game.wait(8 * steps)
    return game


@pytest.fixture
def saved(cli):
    """A toy's recording: init, 4 frames, connect and begin, and then 20 thinks and 3 frames."""
    vm.verify.save_game("toy.npz", toy_game())
    return "toy.npz"


@pytest.fixture
def baseq3():
    return real_modules.find(real_modules.BASEQ3)


@pytest.fixture
def check_sample(cli, baseq3):
    with_its_map(SAMPLE).world.save("map.bsp")

    def check(edit, *options):
        return cli("check", changed(SAMPLE, edit), "--map", "map.bsp", "--qvm", baseq3, *SLOW, *options)

    return check


def module_of(recording):
    return real_modules.find(str(recording.arrays["qvm_sha256"]))


def play(cli, module, *arguments):
    result = cli("move", *arguments, "--game", "--qvm", module, *SLOW, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)["runs"][0]


def test_a_real_servers_game_is_reproduced(game_recording):
    arrays = game_recording.arrays
    report = vm.verify.check(
        game_recording.path, game_recording.world, module=module_of(game_recording), engine="interpreter"
    )
    counts = [arrays["ps"][..., 0].size, arrays["entity_type"].size, len(arrays["calls"])]
    assert (report.first_mismatch, report.mismatches, report.ended) == (None, 0, None)
    assert (list(report.sets.values()), report.checked) == (counts, sum(counts))


@pytest.mark.parametrize("name", ["baseq3_restart_oa_dm5", "urt_short_oa_dm5"])
def test_a_saved_game_has_the_real_servers_arrays(name, tmp_path):
    sample = with_its_map(SAMPLES / f"game_{name}.npz")
    real, recorded = sample.arrays, vm.verify.load(sample.path)
    game = vm.game.Game(
        module_of(sample),
        sample.world,
        start=False,
        record=True,
        engine="interpreter",
        seed=int(real["seed"]),
        stand_in=recorded.stand_in,
        cvars=dict(zip(real["cvar_names"].tolist(), real["cvar_values"].tolist(), strict=True)),
        cvar_flags=dict(zip(real["cvar_names"].tolist(), real["cvar_flags"].tolist(), strict=True)),
    )
    game.call_all(recorded.script.calls, recorded.script.texts)
    vm.verify.save_game(tmp_path / "a.npz", game)
    ours = dict(np.load(tmp_path / "a.npz"))
    for arrays in (ours, real):
        arrays["texts"] = arrays["texts"][arrays.pop("call_text")].astype("U1024")
    _, kept, theirs = np.intersect1d(ours["ps_calls"], real["ps_calls"], return_indices=True)
    assert len(theirs) > 0.9 * len(real["ps_calls"])
    assert ours["ps"][kept].tobytes() == real["ps"][theirs].tobytes()
    for array in real.keys() - {"ps", "ps_calls", "pk3", "module"}:
        np.testing.assert_array_equal(ours[array], real[array], array, strict=array != "seed")


@pytest.mark.parametrize("chunk_calls", [97, 4096])
@pytest.mark.parametrize(
    ("array", "place", "found"),
    [
        ("ps", (30, 2, 9), ("players", 2, 30, "velocity_y")),
        ("ps", (-1, 0, 52), ("players", 0, 50, "stats_6")),
        ("entity_type", (20, 70), ("entities", 70, 20, "entity_type")),
        ("entity_origin", (33, 1, 2), ("entities", 1, 33, "entity_origin_z")),
        ("entity_crc", (40, 2), ("entities", 2, 40, "entity_crc")),
        ("call_traps", 7, ("calls", 1, 7, "call_traps")),
        ("call_traps", 0, ("calls", None, 0, "call_traps")),
    ],
)
def test_check_names_one_flipped_bit_of_a_game(check_sample, monkeypatch, chunk_calls, array, place, found):
    def flip(arrays):
        arrays[array].view(f"u{arrays[array].itemsize}")[place] ^= 1

    monkeypatch.setattr(script, "_CHUNK_CALLS", chunk_calls)
    result = check_sample(flip, "--json")
    report = json.loads(result.out)
    first = report["first_mismatch"]
    assert (result.status, report["mismatches"]) == (1, 1)
    assert (first["set"], first["run"], first["frame"], first["field"]) == found
    assert int(first["expected_bits"], 16) ^ int(first["got_bits"], 16) == 1


def test_the_first_mismatch_is_the_earliest_and_each_set_names_its_own(check_sample):
    def flip(arrays):
        arrays["ps"][40, 0, 0] += 1
        arrays["ps"][30, 2, 0] += 1
        arrays["entity_crc"][3, 70] += 1  # the frame at 300 ms
        arrays["call_traps"][-1] += 1

    first, then, last = check_sample(flip).out.splitlines()[1:]
    assert first.startswith("The first: set entities, entity 70, game frame 3, at 300 ms, field entity_crc")
    assert ("client 2, step 30" in then, "field call_traps" in last) == (True, True)


def test_an_entity_past_the_recordings_last_is_a_difference(check_sample):
    def cut(arrays):
        arrays.update({name: each[:, :-1] for name, each in arrays.items() if name.startswith("entity_")})

    first = json.loads(check_sample(cut, "--json").out)["first_mismatch"]
    assert (first["run"], first["expected"]) == (np.load(SAMPLE)["entity_type"].shape[1] - 1, -1)


def test_a_changed_cvar_shows_in_the_field_that_it_sets(cli, baseq3):
    play(cli, baseq3, "wait", "--cvar", "g_speed=200", "--out", "a.npz")
    result = cli("check", "a.npz", "--qvm", baseq3, *SLOW, "--cvar", "G_SPEED=300", "--json")
    first = json.loads(result.out)["first_mismatch"]
    assert (first["field"], first["frame"], first["expected"], first["got"]) == ("speed", 0, 200, 300)


def test_the_module_is_found_by_its_hash_and_another_is_refused(cli, saved):
    Path("mods").mkdir()
    worlds.pk3("mods/a.pk3", {"vm/qagame.qvm": Path("toy.qvm").read_bytes()})
    worlds.pk3("mods/b.pk3", {"vm/qagame.qvm": Path(toy("other.qvm", last=99)).read_bytes()})
    assert cli("check", saved, "--qvm", "mods", *SLOW).status == 0
    assert_refused(cli("check", saved, "--qvm", "other.qvm"), "toy.npz", "other.qvm", "--any-module")
    assert_refused(cli("check", saved), "toy.npz", "--qvm")
    assert cli("check", saved, "--qvm", "other.qvm", "--any-module", *SLOW).status == 0


def test_a_game_that_ends_in_a_replay_differs_at_that_call(cli, saved):
    arguments = "check", saved, "--qvm", toy("tired.qvm", last=9), "--any-module", *SLOW
    result = cli(*arguments, "--json")
    report, tenth_think = json.loads(result.out), np.flatnonzero(np.load(saved)["calls"][:, 0] == 7)[9]
    first = report["first_mismatch"]
    assert (result.status, report["mismatches"], report["sets"]["players"]) == (1, 1, 10)
    assert (first["field"], first["run"], first["frame"], first["time"]) == ("ended", 0, tenth_think, 480)
    assert "too tired" in report["ended"] and "too tired" in cli(*arguments).out


@pytest.mark.usefixtures("cli")
def test_a_game_that_has_ended_is_saved_up_to_there_and_a_restored_one_without_its_detour():
    game = toy_game(5, last=9)
    before = game.snapshot()
    with pytest.raises(vm.game.Ended):
        game.wait(1000)
    vm.verify.save_game("ended.npz", game)
    game.restore(before)
    vm.verify.save_game("restored.npz", game)
    for name, thinks in [("ended.npz", 9), ("restored.npz", 5)]:
        report = vm.verify.check(name, module="toy.qvm", engine="interpreter")
        assert (report.sets["players"], report.mismatches) == (thinks + 1, 0)


def test_a_game_with_files_needs_them_again(cli, saved):
    Path("mine").mkdir()
    Path("mine/note").write_text("four")
    game = toy_game(files=[Path("mine").absolute()])
    vm.verify.save_game("a.npz", game)
    assert np.load("a.npz")["files"].tolist() == ["mine"]
    check = "check", "a.npz", "--qvm", "toy.qvm", *SLOW, "--json"
    assert_refused(cli(*check), "mine", "--files")
    assert cli(*check, "--files", "mine").status == 0
    assert_refused(cli("check", saved, "--qvm", "toy.qvm", "--files", "mine"), "leave out --files")
    Path("mine/note").write_text("longer")
    first = json.loads(cli(*check, "--files", "mine").out)["first_mismatch"]
    assert (first["field"], first["expected"], first["got"]) == ("stats_0", 4, 6)
    with pytest.raises(vm.BadInput, match="files changed"):
        vm.verify.save_game("b.npz", game)
    assert not Path("b.npz").exists()


def test_the_pk3_that_holds_the_module_counts_as_given_files(cli):
    worlds.pk3("mod.pk3", {"vm/qagame.qvm": Path(toy()).read_bytes(), "note": b"abc"})
    play(cli, "mod.pk3", "wait", "--out", "a.npz")
    assert np.load("a.npz")["ps"][-1, 0, 46] == 3
    assert cli("check", "a.npz", "--qvm", "mod.pk3", *SLOW).status == 0


def put(name, place, value):
    return lambda arrays: arrays[name].__setitem__(place, value)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (put("calls", (9, 0), 10), "no call 10"),
        (put("calls", (9, 1), 64), "first argument 64"),
        (put("calls", (0, 0), 8), "begin with init"),
        (put("call_text", 3, 9), "call_text must be 0 to 1"),
        (put("call_text", 3, -1), "call_text must be 0 to 1"),
        (put("ps_calls", -1, 31), "ps_calls must be 1 to 30"),
        (put("ps_calls", 5, 1), "ps_calls goes down"),
        (put("cvar_names", 0, "a b"), "name of a cvar"),
        (lambda arrays: arrays.update(texts=["", "x" * 2000]), "userinfo"),
        (lambda arrays: arrays.update(texts=[1, 2]), "texts named texts"),
        (lambda arrays: arrays.update(cvar_values=["1"]), "1 cvar_values"),
        (lambda arrays: arrays.update(cvar_names=["a"] * 5000), "past the limit"),
        (lambda arrays: arrays.update(calls=np.zeros((5_000_001, 4), np.int8)), "past the limit"),
        (lambda arrays: arrays.update(ps=np.zeros((21, 65, 117), np.int32)), "clients in ps"),
        (lambda arrays: arrays.update(entity_type=np.zeros((7, 1025), np.int16)), "entities in entity_type"),
        (lambda arrays: arrays.update(entity_crc=arrays["entity_crc"][1:]), "entity_crc has the shape"),
        (lambda arrays: arrays.update(call_traps=arrays["call_traps"][1:]), "call_traps has the shape"),
        (lambda arrays: arrays.update(md3=[300]), "not exactly uint8"),
        (lambda arrays: arrays.update(format_version=3), "version 3"),
        (lambda arrays: arrays.pop("cmd_angles"), "no array named cmd_angles"),
        (
            lambda arrays: [arrays.pop(name) for name in ("ps", "call_traps", *script.ENTITY_SUMMARY.names)],
            "no results",
        ),
    ],
)
def test_a_broken_game_recording_is_refused(cli, saved, edit, words):
    assert_refused(cli("check", changed(saved, edit), "--qvm", "toy.qvm", *SLOW), "changed.npz", words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("move --game", ["--qvm"]),
        ("move --stand-in", ["go with --game"]),
        ("move --game --qvm toy.qvm --spawn 1", ["--seed"]),
        ("move --game --qvm toy.qvm --set friction=1", ["--cvar"]),
        ("check toy.npz --qvm toy.qvm --profile urt43", ["--profile", "--cvar"]),
        ("move --game --qvm toy.qvm --cvar g_speed", ["NAME=VALUE"]),
        ("move --game --qvm toy.qvm --engine interpreter --files none.pk3", ["none.pk3", "No such file"]),
        ("move toy.npz", ["toy.npz", "--game"]),
        ("move toy.npz --game --qvm toy.qvm --seed 3", ["its own start"]),
        ("move toy.npz --game --qvm toy.qvm --engine interpreter --run 1", ["runs 0 to 0"]),
        ("bench --any-module", ["go with a recording"]),
    ],
)
def test_options_that_do_not_fit_a_game_are_refused(cli, saved, arguments, words):
    assert_refused(cli(*arguments.split()), *words)


@pytest.mark.parametrize("known", ["BASEQ3", "DEFRAG", "OSP", "URBAN_TERROR"])
def test_the_client_stands_ready_to_jump_and_its_game_passes_check(cli, known):
    module, stand_in = (
        real_modules.find(getattr(real_modules, known)),
        ["--stand-in"] * (known == "URBAN_TERROR"),
    )
    worlds.floor().save("floor.bsp")
    options = "--map", "floor.bsp", "--yaw", 90, "--out", "a.npz", *stand_in
    run = play(cli, module, "jump; wait 1s; forward 0.5s", *options)
    assert run["velocity"][0][2] == 264  # 270, less 8 ms of gravity
    assert run["viewangles"][0][1] == 90 and run["origin"][-1][1] > run["start"][1] + 50
    assert np.load("a.npz")["md3"].any() == bool(stand_in)
    assert cli("check", "a.npz", "--map", "floor.bsp", "--qvm", module, *SLOW).status == 0
    assert play(cli, module, "a.npz", "--map", "floor.bsp")["origin"][-1] == run["origin"][-1]


def test_urban_terror_gets_no_stand_in_unasked(cli):
    result = cli("move", "--game", "--qvm", real_modules.find(real_modules.URBAN_TERROR), *SLOW)
    assert_refused(result, "missing", "models/players/athena/", "--files", "--stand-in")


def test_urban_terror_plays_with_the_models_of_a_given_pk3(cli):
    module, model = real_modules.find(real_modules.URBAN_TERROR), vm.verify.load(URBAN_SAMPLE).stand_in
    models = {}
    for _ in range(20):  # give it each model that it names
        worlds.pk3("models.pk3", models)
        result = cli(
            "move", "wait", "--game", "--qvm", module, *SLOW, "--files", "models.pk3", "--out", "a.npz"
        )
        if result.status == 0:
            break
        models |= dict.fromkeys(re.findall(r"models/\S+?\.md3", result.err), model)
    assert (result.status, len(models), np.load("a.npz")["md3"].size) == (0, 8, 0)
    assert_refused(cli("check", "a.npz", "--qvm", module, *SLOW), "models.pk3", "--files")
    assert cli("check", "a.npz", "--qvm", module, *SLOW, "--files", "models.pk3").status == 0


def test_a_spectator_in_a_team_game_joins_a_team(cli, baseq3):
    for options, team in [((), (1, 2)), (("--command", "team blue"), (2,))]:
        assert play(cli, baseq3, "wait", "--cvar", "g_gametype=3", "--out", "a.npz", *options)[
            "on_ground"
        ] == [True]
        assert vm.verify.load("a.npz").states["persistant"][-1, 0, 3] in team


def test_a_rocket_jump_goes_higher_than_movement_alone_can(cli, baseq3):
    worlds.floor().save("floor.bsp")
    inputs = "weapon 5 look down 90 1s; jump attack; wait 1s"
    run = play(cli, baseq3, inputs, "--map", "floor.bsp", "--command", "give all", "--plot", "a.svg")
    assert max(z for _, _, z in run["origin"]) > 200
    assert "<svg" in Path("a.svg").read_text()


def test_the_start_and_the_client_follow_the_options(cli, baseq3):
    run = play(cli, baseq3, "wait", "--origin=10.5,-20,100", "--userinfo", "handicap=50", "--out", "a.npz")
    assert run["start"] == [10.5, -20, 100]
    assert vm.verify.load("a.npz").states["stats"][-1, 0, 6] == 50  # the most health
    assert len({tuple(play(cli, baseq3, "wait", "--seed", seed)["start"]) for seed in (0, 1, 20_000)}) > 1
    assert "unknown cmd dance" in cli("move", "--game", "--qvm", baseq3, *SLOW, "--command", "dance").err


def test_a_mistyped_cvar_is_pointed_out(cli, baseq3):
    options = "--cvar", "g_sped=400", "--cvar", "G_Knockback=5", "--cvar", "sv_fps=40"
    notices = cli("move", "wait", "--game", "--qvm", baseq3, *SLOW, *options).err
    assert re.findall(r"no cvar .*", notices) == ["no cvar g_sped; did you mean 'g_speed'?"]


@pytest.mark.parametrize("which", ["BASEQ3", "OSP"])
def test_a_given_gravity_holds_although_the_map_sets_its_own(cli, which):
    module = real_modules.find(getattr(real_modules, which))
    run = play(cli, module, "jump", "--cvar", "G_Gravity=250", "--out", "a.npz")
    assert run["velocity"][0][2] == 268  # 270, less 8 ms of gravity
    result = cli("check", "a.npz", "--qvm", module, *SLOW, "--cvar", "g_gravity=600")
    assert result.status == 1  # it holds in a replay too


def test_a_movement_recordings_commands_take_the_same_path_in_a_game(cli, baseq3):
    worlds.floor().save("floor.bsp")
    alone = cli("move", "--map", "floor.bsp", "--yaw", 30, "--out", "walk.npz", "--json")
    (run,) = json.loads(alone.out)["runs"]
    hosted = play(cli, baseq3, "walk.npz", "--map", "floor.bsp")
    assert (hosted["origin"], hosted["viewangles"]) == (run["origin"], run["viewangles"])


def test_bench_times_the_games_of_a_folder(cli, saved):
    figures = json.loads(cli("bench", ".", "--qvm", "toy.qvm", *SLOW, "--repeats", 1, "--json").out)["maps"]
    assert figures["toy"].keys() == {"thinks_per_second", "rewind_microseconds"}
    assert min(figures["toy"].values()) > 0
