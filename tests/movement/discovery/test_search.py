"""Finding the movement in modules that no profile describes: a small one of our own, and the real ones."""

import functools
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from tests.support import SAMPLES, real_maps, real_modules, toy_game, worlds
from tests.support.toy_game import at, call, get, ps, put
from verimove.io import cache
from verimove.movement import from_qvm, script
from verimove.movement.discovery import observed_game
from verimove.movement.modules import profile as profiles
from verimove.qvm.naming import pmove_of

TOY = toy_game.build()
HIGH = (0, 0, 600)


@pytest.fixture(scope="module", autouse=True)
def no_profiles_and_no_cache(tmp_path_factory):
    folder, usual = tmp_path_factory.mktemp("found"), cache.path

    def path(kind, key):
        return folder / usual(kind, key).name if kind == "profiles" else usual(kind, key)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(profiles, "known", dict)
        patch.setattr(cache, "path", path)
        yield


def found(module, cvars=None, **keywords):
    return from_qvm(module, cvars, engine="interpreter", **keywords)


def velocity(model, world, states=None, **settings):
    """After 0.1 s of the forward key in the air."""
    states = model.spawn(world, origin=HIGH) if states is None else states
    return model.run(world, states, script("forward 5f", states, 20), **settings)["velocity"].round().tolist()


@functools.cache
def real(which):
    return vm.qvm.load(real_modules.find(which))


def test_the_layout_and_settings_are_found_wherever_they_lie(arena):
    model = from_qvm(TOY)
    profile = model.profile
    offsets = {name: getattr(profile.frame, name, None) for name in toy_game.LAYOUT}
    offsets |= {name: each.offset for name, each in profile.settings.items()}
    assert offsets == toy_game.LAYOUT | {"lift": None}
    assert (profile.entry, profile.frame.size) == (pmove_of(TOY), toy_game.SIZE)
    assert profile.entry == TOY.functions[-1]
    defaults = {name: each.default for name, each in profile.settings.items()}
    assert defaults == {"tracemask": 0x10001, "pmove_fixed": 0, "pmove_msec": 10}
    assert velocity(model, arena) == [[254, 0, -80]]


@pytest.mark.parametrize(
    ("cvars", "expected"),
    [({"g_pace": 3}, [381, 0, -80]), ({"G_LIFT": "300"}, [254, 0, -50]), ({"g_gravity": 864}, [254, 0, -86])],
    ids=["a global", "the pmove_t", "the state"],
)
def test_a_cvar_acts_wherever_the_game_puts_it(arena, cvars, expected):
    others = found(TOY).spawn(arena, origin=HIGH)
    others["gravity"] = 800 + 100 * ("g_gravity" in cvars)
    model = pickle.loads(pickle.dumps(found(TOY, cvars)))
    assert velocity(model, arena) == velocity(model, arena, others) == [expected]


def test_a_recording_takes_physics_by_name_and_keeps_a_cvar_of_text(arena, tmp_path):
    module = toy_game.build(think='.literal "g_motd", 0')
    model, path = found(module, {"g_motd": "all day"}), tmp_path / "cpm.npz"
    states = model.spawn(arena, origin=HIGH)
    vm.verify.save(path, model, arena, states, vm.movement.script("forward 2f", states), physics="cpm")
    recording = vm.verify.load(path)
    assert (recording.cvars["g_motd"], recording.sets["long"].settings["physics"]) == ("all day", [1])


def test_physics_are_chosen_by_name_for_a_model_a_run_or_a_player(arena):
    plain, steered, model = [254, 0, -80], [254, 127, -80], found(TOY)
    assert velocity(found(TOY, physics="CPM"), arena) == velocity(model, arena, physics="cpm") == [steered]
    assert velocity(found(TOY, {"toy_promode": 1}), arena, physics="Vq3") == [plain]
    mixed = model.spawn(arena, 2, origin=HIGH, physics=["cpm", "vq3"])
    assert velocity(model, arena, mixed) == [steered, plain]
    assert velocity(model, arena, mixed, physics=["vq3", "cpm"]) == [plain, steered]
    with pytest.raises(vm.BadInput, match="its physics are vq3 and cpm, not 'cq3'"):
        found(TOY, physics="cq3")


def test_a_switch_of_any_name_is_known_by_its_air_control(arena):
    model = found(toy_game.build(switch="zz_style"), physics="cpm")
    assert (model.profile.switch, velocity(model, arena)) == ("zz_style", [[254, 127, -80]])
    with pytest.raises(vm.BadInput, match="no switch of physics"):
        found(toy_game.build(put(ps("velocity", 4), "CONST 0")), physics="cpm")


def test_a_search_is_announced_once_and_made_again_if_its_cache_is_damaged(arena, capsys):
    def searches():
        assert velocity(found(TOY, {"g_pace": 5}), arena) == [[635, 0, -80]]
        return capsys.readouterr().err.count("searching for the movement in 'toy.qvm' with g_pace='5'")

    assert (searches(), searches()) == (1, 0)
    for file in cache.path("profiles", None).parent.iterdir():
        file.write_bytes(file.read_bytes().replace(b'"entry":', b'"entry":1'))
    assert searches() == 1


def test_a_cvar_that_the_module_lacks_or_cannot_read_is_named():
    with pytest.raises(vm.BadInput, match="no cvar g_paec; did you mean 'g_pace'"):
        found(TOY, {"g_paec": 1})
    with pytest.raises(vm.BadInput, match="g_pace must be a number"):
        found(TOY, {"g_pace": "fast"})


def tally(address, threshold=0):
    """Counts steps at the address, and lifts the player once there have been enough."""
    lift = put(ps("velocity", 8), "CONST 5.0")
    return f"{put(address, at(get(address), 1))}; {get(address)}; CONST {threshold}; LEI few; {lift}; few:"


OWN_WORD = f"{get(ps('clientNum'))}; CONST 2; LSH; CONST spare; ADD"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"extra": tally(OWN_WORD, 500)}, r"fails \d+ of the game's .* state outside playerState_t"),
        ({"extra": tally(OWN_WORD, 100_000)}, "keeps state outside playerState_t, in globals"),
        ({"extra": tally(ps("entityEventSequence", 4))}, "outside playerState_t, 468 bytes into"),
        ({"think": put("LOCAL 48", get("CONST count") + "; CVIF")}, "fails .* the pmove_t at offsets 0"),
        ({"extra": "CONST -3; CALL; POP"}, "needs the game around it.*unknown system call -3"),
        ({"extra": "again: CONST again; JUMP"}, "endless loop"),
        ({"extra": "CONST 999999; JUMP"}, "cannot be watched.*a jump to 999999"),
        ({"think": "CONST out; JUMP"}, "never calls instruction"),
        ({"think": put(at(get("LOCAL 60"), 4), "CONST 2")}, "not in play"),
        ({"think": put("LOCAL 116", "CONST -77"), "extra": "PUSH; LEAVE 128"}, "it has no contents"),
    ],
)
def test_movement_that_cannot_stand_alone_is_refused_with_the_reason(changes, words):
    with pytest.raises(vm.BadInput, match=f"toy.qvm: cannot find its movement: .*{words}"):
        found(toy_game.build(**changes))


def test_a_game_that_is_slow_in_every_call_runs_out_of_one_budget(monkeypatch):
    monkeypatch.setattr(observed_game, "_ALL_STEPS", 100_000)
    with pytest.raises(vm.BadInput, match="step budget ran out"):
        found(toy_game.build("CONST 1; POP"))


def test_a_module_with_no_movement_is_refused_before_it_is_run():
    with pytest.raises(vm.BadInput, match="no function calls a trace through a pointer"):
        from_qvm(vm.qvm.assemble("ENTER 8\nagain: CONST again\nJUMP"))


def test_a_saved_profile_is_proved_and_plays_without_a_search(cli, tmp_path):
    (tmp_path / "toy.qvm").write_bytes(TOY.file)
    shown = json.loads(cli("qvm", "profile", "toy.qvm", "--out", "toy.toml", "--json").out)
    assert [(each["physics"], each["mismatches"]) for each in shown["proofs"]] == [("vq3", 0), ("cpm", 0)]
    assert all(each["calls"] > 2000 and each["reached"]["in water"] for each in shown["proofs"])
    assert "reproduced bit for bit" in cli("qvm", "profile", "toy.qvm", "--prove", "toy.toml").out
    module = "--qvm", "toy.qvm", "--profile", "toy.toml"
    moved = cli("move", "forward 2f", *module, "--physics", "CPM", "--out", "a.npz")
    assert (moved.status, "searching" in moved.err) == (0, False)
    assert cli("check", "a.npz", "--qvm", "toy.qvm").status == 0
    assert cli("check", "a.npz", *module, "--physics", "vq3").status == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("command = 44", "command = 48"),
        ("offset = 76", "offset = 84"),
        ("mins = 32", "mins = 20"),
        ("= 1073741824", "= 1073741825"),
        ("value = 16384", "value = 0"),
    ],
    ids=["the command", "the mask", "a detail", "a global", "the physics"],
)
def test_the_proof_fails_on_a_wrong_profile(cli, tmp_path, old, new):
    text = found(TOY).profile.to_toml()
    assert old in text
    (tmp_path / "toy.qvm").write_bytes(TOY.file)
    (tmp_path / "wrong.toml").write_text(text.replace(old, new))
    proved = cli("qvm", "profile", "toy.qvm", "--prove", "wrong.toml", "--engine", "interpreter")
    assert (proved.status, "calls differ" in proved.out) == (1, True)


@pytest.mark.parametrize(
    ("which", "pattern"), [(real_modules.URBAN_TERROR, "urt_*.npz"), (real_modules.BASEQ3, "pmove_*.npz")]
)
def test_found_movement_reproduces_the_recordings(which, pattern):
    model, paths = from_qvm(real(which)), sorted(SAMPLES.glob(pattern))
    assert paths
    for recorded in map(vm.verify.load, paths):
        report = vm.verify.check(recorded, real_maps.find(recorded.sha256, recorded.map), model=model)
        assert (report.checked > 0, report.mismatches) == (True, 0)


def test_baseq3s_found_movement_is_the_built_in_one_also_under_a_cvar_that_maps_overwrite(arena, model):
    own = from_qvm(real(real_modules.BASEQ3), {"g_gravity": 600})
    states = own.spawn(arena, 16)
    assert (states["gravity"] == 600).all()
    assert {name: each.item() for name, each in own.default_settings.items()} == {
        name: each.item() for name, each in model.default_settings.items()
    }
    commands = vm.movement.wander(states, 600)
    commands["buttons"][:, 300:] = vm.movement.codes.BUTTON_ATTACK
    ours, theirs = (each.record(arena, states, commands, details=True) for each in (own, model))
    assert [each.tobytes() for each in ours] == [each.tobytes() for each in theirs]


@pytest.mark.parametrize(
    ("which", "switch"), [(real_modules.DEFRAG, "df_promode"), (real_modules.OSP, "server_promode")]
)
class TestBothPhysics:
    def test_only_cpm_has_air_control_and_double_jumps(self, arena, which, switch):
        model, both = found(real(which)), ["vq3", "cpm"]
        flying = model.spawn(arena, 2, origin=HIGH)
        flying["velocity"] = 1000, 0, 0
        bent = model.run(arena, flying, script("turn 30; forward 0.1s", flying), physics=both)
        assert (bent["velocity"][:, 1] > 0).tolist() == [False, True]
        states = model.spawn(arena, 2, origin=(-864, 380, 32), angles=(0, 90, 0))  # before the stairs
        hops = script("wait 0.3s; " + "forward jump 0.05s; forward 0.05s; " * 10, states)
        fastest = model.record(arena, states, hops, physics=both)["velocity"][..., 2].max(1)
        assert (fastest > 300).tolist() == [False, True]

    @pytest.mark.parametrize(("physics", "other", "value"), [("vq3", "cpm", 0), ("cpm", "vq3", 1)])
    def test_each_follows_a_hosted_game_of_that_physics(self, arena, which, switch, physics, other, value):
        game = vm.game.Game(real(which), arena, cvars={switch: value}, engine="interpreter")
        game.connect()
        game.wait(800)
        states, model = game.players, found(real(which))
        commands = vm.movement.wander(states, 800)
        expected = game.play(commands)["origin"]
        assert np.array_equal(model.record(arena, states, commands, physics=physics)["origin"], expected)
        assert not np.array_equal(model.record(arena, states, commands, physics=other)["origin"], expected)


READS_ITS_PACE = toy_game.build(
    init=f"""name: .literal "pace.bin", 0; lost: .literal "broken", 0
    {call("CONST -11", "CONST name", "CONST spare", "CONST 0")}; CONST 4; EQ opened
    {call("CONST -2", "CONST lost")}; POP
    opened: {call("CONST -12", "CONST pace", "CONST 4", get("CONST spare"))}; POP"""
)


def test_a_module_that_reads_files_as_it_starts_is_searched_with_them_and_again_when_they_change(arena, cli):
    Path("mod/vm").mkdir(parents=True)
    Path("mod/vm/qagame.qvm").write_bytes(READS_ITS_PACE.file)
    with pytest.raises(vm.BadInput, match=r"the module says: broken\. .*--files"):
        found("mod")
    worlds.pk3("three.pk3", {"pace.bin": np.float32(3).tobytes()})
    assert velocity(found(READS_ITS_PACE, files="three.pk3"), arena)[0][0] == 3 * 127
    result = cli("qvm", "profile", "mod/vm/qagame.qvm", "--files", "three.pk3", "--engine", "interpreter")
    assert result.status == 0 and "searching" not in result.err
    for pace in (4, 5):
        Path("mod/pace.bin").write_bytes(np.float32(pace).tobytes())
        os.utime("mod/pace.bin", (pace, pace))
        assert velocity(found("mod"), arena)[0][0] == pace * 127


def test_a_game_is_allowed_the_steps_that_hashing_its_pk3s_takes(monkeypatch, tmp_path):
    monkeypatch.setattr(observed_game, "STEPS", 1_000_000)
    count = get("CONST spare")
    slow = toy_game.build(init=f"hash: {put('CONST spare', at(count, 1))}; {count}; CONST 200000; LTI hash")
    with pytest.raises(vm.BadInput, match="step budget ran out"):
        found(slow, files=[])
    pk3 = worlds.pk3(tmp_path / "a.pk3", {"noise": np.random.default_rng(0).bytes(20_000)})
    assert found(slow, files=pk3).profile.entry == pmove_of(slow)
