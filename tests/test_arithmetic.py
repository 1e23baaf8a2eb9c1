"""An engine's arithmetic, by one name: in models, games, tasks and commands, and in their files."""

import copy
import json
import pickle

import gymnasium
import numpy as np
import pytest

import verimove as vm
from tests.support import SAMPLES, real_modules, toy_game
from tests.support.puppet import SCRATCH, Puppet
from tests.support.toy_ports import playing
from tests.tasks.environments.test_gymnasium import SPEED
from verimove.game.constants import Trap
from verimove.layouts import CONTENTS_BODY
from verimove.movement import Quake3, from_qvm
from verimove.verify import port
from verimove.verify.port.adapters import line_protocol

ENGINES = {
    "ioquake3": ("ioquake3", "even"),
    "quake3e": ("quake3e", "rint"),
    "openarena": ("ioquake3", "none"),
}
OTHERS = ["quake3e", "openarena"]
COPIERS = [copy.copy, copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))]
INPUTS = "forward turn left 90 2s; forward jump turn right 70 2s"


def baseq3():
    return real_modules.find(real_modules.BASEQ3)


def wandering(model, world):
    states = model.spawn(world, 16)
    return states, vm.movement.wander(states, 300, seed=1)


def motion(model, world):
    frames = model.record(world, *wandering(model, world))
    return frames["origin"].tobytes(), frames["velocity"].tobytes()


@pytest.mark.parametrize(("arithmetic", "parts"), ENGINES.items())
def test_a_name_sets_the_collision_and_the_snap(arithmetic, parts):
    collision, snap = parts
    assert Quake3(arithmetic=arithmetic) == Quake3(collision=collision, snap=snap)
    assert Quake3(arithmetic=arithmetic) == Quake3(arithmetic=arithmetic, snap=snap)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"arithmetic": "q3e"}, "arithmetic is one of ioquake3, quake3e, openarena, not 'q3e'"),
        ({"snap": ""}, "snap is one of even, rint, away, none"),
        ({"collision": "openarena"}, "collision is one of ioquake3, quake3e, not"),
        ({"arithmetic": "quake3e", "snap": "even"}, "has collision quake3e and snap rint"),
        ({"arithmetic": "openarena", "collision": "quake3e"}, "leave out arithmetic"),
    ],
)
def test_an_unknown_name_or_a_contradiction_is_refused(keywords, words):
    with pytest.raises(vm.BadInput, match=words):
        Quake3(**keywords)


def test_the_collision_is_the_worlds_unless_the_model_names_one(arena, model):
    other = arena.with_collision("quake3e")
    assert motion(model, other) == motion(Quake3(collision="quake3e"), arena) != motion(model, arena)
    assert motion(Quake3(collision="ioquake3"), other) == motion(model, arena)


def test_openarenas_velocity_is_not_rounded(arena, model):
    states = model.spawn(arena, origin=(0, 0, 200))
    commands = vm.movement.idle(states, 1, 8)
    assert model.run(arena, states, commands)["velocity"][0, 2] == -6
    fall = Quake3(arithmetic="openarena").run(arena, states, commands)["velocity"][0, 2]
    assert fall == np.float32(-800) * (np.float32(8) * np.float32(0.001))


@pytest.mark.parametrize("arithmetic", OTHERS)
@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_the_real_module_moves_as_the_built_in_model_does(arena, arithmetic, engine):
    module = from_qvm(baseq3(), engine=engine, arithmetic=arithmetic)
    built_in = Quake3(arithmetic=arithmetic)
    start = wandering(built_in, arena)
    ours, theirs, default = (each.record(arena, *start) for each in (built_in, module, Quake3()))
    for name in "origin", "velocity":
        assert ours[name].tobytes() == theirs[name].tobytes() != default[name].tobytes()
    assert motion(COPIERS[-1](module), arena) == motion(module, arena)


def test_one_module_model_serves_worlds_of_both_engines_in_turn(arena):
    module = from_qvm(toy_game.build())
    other = arena.with_collision("quake3e")
    states = module.spawn(
        arena, 200, origin=np.random.default_rng(0).uniform((-900, -900, 50), (900, 900, 200), (200, 3))
    )
    commands = vm.movement.idle(states, 100)
    first, second, third, fourth = (
        module.run(world, states, commands).tobytes() for world in (arena, other, arena, other)
    )
    assert first == third != second == fourth


@pytest.mark.parametrize(
    ("arithmetic", "expected"),
    [(None, (0.0, 2, -2)), ("quake3e", (-0.0, 2, -2)), ("openarena", (-0.25, 2.5, -1.5))],
)
def test_a_game_and_its_copies_snap_as_their_engine_does(arithmetic, expected):
    game = Puppet(arithmetic=arithmetic)
    for each in game, game.fork(), *(copier(game) for copier in COPIERS):
        each.trap(Trap.G_SNAPVECTOR, each.put(SCRATCH, np.float32([-0.25, 2.5, -1.5]).tobytes()))
        assert each.words(SCRATCH, 3) == np.float32(expected).view(np.int32).tolist()
        assert each.world.collision == ENGINES[arithmetic or "ioquake3"][0]


@pytest.mark.parametrize("collision", ["quake3e", "ioquake3"])
def test_a_game_traces_a_box_entity_as_quake3e_does_only_with_its_collision(arena, collision):
    real = np.load(SAMPLES / "quake3e_arena.npz")
    mins, maxs, origin = real["box_entity"]
    game = Puppet(arena.with_collision(collision))
    game.trap(
        Trap.G_LINKENTITY, game.entity(9, contents=CONTENTS_BODY, mins=mins, maxs=maxs, currentOrigin=origin)
    )
    fractions = []
    for query in real["box_queries"]:
        game.trap(Trap.G_TRACE, SCRATCH, *map(tuple, query), vm.maps.ENTITY_NONE, CONTENTS_BODY)
        fractions += game.words(SCRATCH + 8, 1, "<f4")
    assert (fractions == real["box_fraction"].tolist()) == (collision == "quake3e")


@pytest.mark.parametrize(
    ("arithmetic", "words"), [("quake3e", "collision quake3e"), ("openarena", "snap none")]
)
def test_a_snapshot_is_restored_only_under_its_own_arithmetic(tmp_path, arithmetic, words):
    game = Puppet(arithmetic=arithmetic)
    game.connect()
    game.snapshot().save(tmp_path / "a.npz")
    stored = vm.game.Snapshot.load(tmp_path / "a.npz")
    same = Puppet(arithmetic=arithmetic)
    same.restore(stored)
    assert same.snapshot() == game.snapshot()
    with pytest.raises(vm.BadInput, match=f"the snapshot has the {words}, not"):
        Puppet().restore(stored)
    with pytest.raises(vm.BadInput, match="the snapshot has the"):
        game.restore(Puppet().snapshot())


def test_files_that_are_made_with_the_defaults_name_no_arithmetic(tmp_path, arena):
    model = Quake3(arithmetic="ioquake3")
    vm.verify.save(tmp_path / "a.npz", model, arena, *wandering(model, arena))
    assert not {"collision", "snap"} & set(np.load(tmp_path / "a.npz"))
    Puppet().snapshot().save(tmp_path / "b.npz")
    origin = json.loads(np.load(tmp_path / "b.npz")["header"].tobytes())["origin"]
    assert "map" in origin and not {"collision", "snap"} & set(origin)


@pytest.mark.parametrize("arithmetic", OTHERS)
@pytest.mark.parametrize(
    ("player", "suffix"),
    [
        *(("built in", suffix) for suffix in (".npz", ".csv", ".jsonl", ".parquet")),
        ("module", ".npz"),
        ("module", ".csv"),
        ("game", ".npz"),
    ],
)
def test_a_recording_replays_under_the_arithmetic_that_made_it(cli, arithmetic, player, suffix):
    if suffix == ".parquet":
        pytest.importorskip("pyarrow")
    module = () if player == "built in" else ("--qvm", baseq3())
    options = *module, *(["--game"] if player == "game" else []), "--json"
    file = f"a{suffix}"
    made = cli("move", INPUTS, *options, "--set", f"arithmetic={arithmetic}", "--out", file)
    assert made.status == 0
    assert cli("check", file, *module).status == 0
    assert cli("check", file, *module, "--set", "arithmetic=ioquake3").status == 1
    assert cli("move", file, *options, "--out", "b.npz").status == 0
    assert np.load("b.npz").get("collision") == ("quake3e" if arithmetic == "quake3e" else None)
    assert cli("check", "b.npz", *module, "--set", f"arithmetic={arithmetic}").status == 0
    assert cli("view", file, "--out", "a.html").status == 0


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_quake3es_own_traces_are_checked_with_its_collision_as_a_table_too(cli, suffix):
    sample = SAMPLES / "quake3e_arena.npz"
    assert cli("export", sample, "--out", f"a{suffix}").status == 0
    for file in sample, f"a{suffix}":
        assert cli("check", file).status == 0
        assert cli("check", file, "--set", "collision=ioquake3").status == 1


@pytest.mark.parametrize("name", ["collision", "snap"])
def test_a_file_with_an_unknown_choice_is_refused(cli, name):
    np.savez("a.npz", **dict(np.load(SAMPLES / "engine_arena.npz")) | {name: "later"})
    done = cli("check", "a.npz")
    assert done.status == 2 and f"a.npz: {name} is one of" in done.err


def test_a_later_option_goes_over_an_earlier_one(cli):
    assert cli("move", "--set=arithmetic=quake3e", "--set=snap=none", "--out=a.npz").status == 0
    recorded = vm.verify.load("a.npz")
    assert (recorded.collision, recorded.model.snap) == ("quake3e", "none")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("move", "--set=collision=q3e"), "--set collision=q3e: collision is one of"),
        (("move", "--set=arithmetic="), "arithmetic is one of"),
        (("verify", "trace", "--set=snap=none"), "takes only arithmetic and collision"),
    ],
)
def test_a_wrong_option_is_refused(cli, arguments, words):
    done = cli(*arguments)
    assert done.status == 2 and words in done.err


def test_verify_trace_compares_the_chosen_collision(cli, arena, monkeypatch):
    planted = vm.maps.load(arena.data)
    planted.with_collision("quake3e")._clip_map.arrays["nodes"]["hi"] -= 8
    arguments = "verify", "trace", "--queries=2000"
    assert cli(*arguments, "--set=collision=quake3e").status == 0
    monkeypatch.setattr(vm.maps, "arena", lambda: planted)
    assert [cli(*arguments, *more).status for more in ([], ["--set=collision=quake3e"])] == [0, 1]


def test_an_environment_moves_and_casts_rays_with_the_chosen_collision(arena):
    def observations(**keywords):
        env = gymnasium.make_vec(SPEED, 8, **keywords)
        env.reset(seed=0)
        env.action_space.seed(0)
        return np.stack([env.step(env.action_space.sample())[0] for _ in range(50)])

    by_world = observations(world=arena.with_collision("quake3e"))
    assert np.array_equal(by_world, observations(model=Quake3(collision="quake3e")))
    assert not np.array_equal(by_world, observations())


@pytest.mark.parametrize("arithmetic", OTHERS)
@pytest.mark.parametrize("in_game", [False, True])
def test_a_route_is_found_and_saved_under_the_chosen_arithmetic(cli, arithmetic, in_game):
    module = ("--qvm", baseq3()) if in_game else ()
    search = (
        "--from=0,0,24",
        "--to=300,0,24",
        "--budget=inf",
        f"--frames={30_000 if in_game else 200_000}",
        "--out=r.npz",
    )
    game = ["--game"] if in_game else []
    assert cli("reach", *game, *module, "--set", f"arithmetic={arithmetic}", *search).status == 0
    recorded = vm.verify.load("r.npz")
    snap = recorded.snap if in_game else recorded.model.snap
    assert (recorded.collision or "ioquake3", snap) == ENGINES[arithmetic]
    assert cli("check", "r.npz", *module).status == 0


@pytest.mark.parametrize("arithmetic", OTHERS)
def test_a_port_passes_only_against_its_own_arithmetic(arithmetic):
    own = Quake3(arithmetic=arithmetic)
    options = {"reference": own, "frames": 2000, "jobs": 1}
    assert port.check_port(playing(own), **options).passed
    assert not port.check_port(playing(Quake3(arithmetic="ioquake3")), **options).passed


def test_a_port_is_given_the_patches_of_the_chosen_collision(arena):
    default, other = (
        json.loads(line_protocol._export_map(world, "json").read_text())
        for world in (arena, arena.with_collision("quake3e"))
    )
    assert default["brushes"] == other["brushes"] and default["patches"] != other["patches"]
