"""`move` and `reach` from an exact start, and from a moment of a demo."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.demos.test_server import OSP_DUEL, info
from tests.support import real_demos, real_modules, toy_game
from tests.support.real_maps import DATA

SLOW = "--engine", "interpreter"
START = "--start", "run.dm_68"
PW_QUAD, WP_ROCKET_LAUNCHER = 1, 5


def write_demo(snap="even", **cvars):
    """A second of running and jumping on the arena, as a spectator sees it. Returns the true states."""
    world = vm.maps.arena()
    model = vm.movement.Quake3(snap=snap)
    start = vm.movement.landed(model, world, model.spawn(world, origin=(0, 0, 30), angles=(20, 30, 0)))
    start["commandTime"] = 80_000
    start["stats"][0, :3] = 61, 0, 0b100110
    start["ammo"][0, WP_ROCKET_LAUNCHER] = 7
    start["powerups"][0, PW_QUAD] = 90_000
    states = model.record(world, start, vm.movement.script("forward 0.4s; forward jump 0.6s", start))[0]
    writer = vm.demos.Writer()
    writer.game_state({0: info(**{"mapname": "arena", "gamename": "baseq3"} | cvars)})
    for state in states.copy():
        state["pm_flags"] |= vm.demos.PMF_FOLLOW
        writer.snapshot(state["commandTime"], state)
    writer.save("run.dm_68")
    return states


def run_of(done):
    assert done.status == 0, done.err
    return json.loads(done.out)["runs"][0]


def last_state(path):
    return vm.verify.load(path).states[-1, 0]


@pytest.mark.parametrize("cvars", [{}, {"snap": "none", "pmove_float": 1}])
def test_the_same_keys_go_on_as_the_demo_did(cli, cvars):
    states = write_demo(**cvars)
    run = run_of(cli("move", "forward jump 40f", *START, "--at", 0.485, "--json"))
    assert run["start"] == states["origin"][60].tolist()
    for name in ("origin", "velocity", "viewangles"):
        assert run[name] == states[name][61:101].tolist()


def test_the_demo_gives_defaults_that_options_override(cli):
    write_demo(version="Q3 1.32e", pmove_fixed=1, pmove_msec=16, pmove_float=1)
    assert cli("move", "wait", *START, "--out", "a.npz").status == 0
    saved = vm.verify.load("a.npz")
    (runs,) = saved.sets.values()
    assert (saved.collision, saved.own_model().snap) == ("quake3e", "none")
    assert (runs.settings["pmove_fixed"], runs.settings["pmove_msec"]) == (1, 16)
    assert not runs.start["pm_flags"] & vm.demos.PMF_FOLLOW
    changes = "--set", "arithmetic=ioquake3", "--yaw", 90
    assert (
        run_of(cli("move", "wait 2f", *START, *changes, "--out", "b.npz", "--json"))["viewangles"][1][1] == 90
    )
    saved = vm.verify.load("b.npz")
    assert (saved.collision, saved.own_model().snap) == (None, "even")


def test_a_game_goes_on_with_the_demos_speed_health_weapons_and_powerups(cli):
    states = write_demo()
    module = "--qvm", real_modules.find(real_modules.BASEQ3), *SLOW
    done = cli(
        "move", "forward jump 40f", *START, "--at", 0.48, "--game", *module, "--out", "a.npz", "--json"
    )
    assert run_of(done)["origin"] == states["origin"][61:101].tolist()
    assert not done.err.count("another")
    end = last_state("a.npz")
    assert (end["stats"][:3].tolist(), end["ammo"][WP_ROCKET_LAUNCHER]) == ([61, 0, 0b100110], 7)
    assert end["powerups"][PW_QUAD] - end["commandTime"] == 90_000 - states["commandTime"][100]
    assert cli("check", "a.npz", *module).status == 0
    changes = "--command", "give ammo", "--cvar", "G_SPEED=100"
    assert cli("move", "wait", *START, "--game", *module, *changes, "--out", "b.npz").status == 0
    assert (last_state("b.npz")["ammo"][WP_ROCKET_LAUNCHER], last_state("b.npz")["speed"]) == (999, 100)


def test_a_player_of_a_team_game_needs_no_team(cli):
    states = write_demo(server_promode=0, g_gametype=3)
    module = "--qvm", real_modules.find(real_modules.OSP), *SLOW
    run = run_of(cli("move", "forward jump 40f", *START, "--at", 0.48, "--game", *module, "--json"))
    assert run["origin"] == states["origin"][61:101].tolist()


def test_a_module_of_another_mod_is_named(cli, tmp_path):
    write_demo()
    (tmp_path / "toy.qvm").write_bytes(toy_game.build().file)
    done = cli("move", "wait", *START, "--game", "--qvm", "toy.qvm", *SLOW)
    assert done.status == 0
    assert "run.dm_68: it is of the mod 'baseq3', and toy.qvm is of another" in done.err


def test_reach_starts_from_the_moment(cli):
    states = write_demo(pmove_fixed=1, pmove_msec=16)
    done = cli(
        "reach",
        *START,
        "--at",
        0.48,
        "--to",
        "{},{},{}".format(*states["origin"][-1]),
        "--frames=20000",
        "--out",
        "r.npz",
    )
    assert (done.status, cli("check", "r.npz").status) == (0, 0)
    assert "--msec 16" in done.err
    (runs,) = vm.verify.load("r.npz").sets.values()
    assert runs.start[["origin", "velocity"]] == states[60:61][["origin", "velocity"]]


@pytest.mark.parametrize(
    ("cvars", "arguments", "cause"),
    [
        ({}, "move --at 1", "--at goes with --start"),
        ({}, "move --start run.dm_68 --at 2", "run.dm_68: it lasts 0.992 s"),
        ({}, "move --start run.dm_68 --at=-1", "the time in a demo"),
        ({}, "move --start run.dm_68 --origin 0,0,50", "neither --spawn nor --origin"),
        ({}, "move --start run.dm_68 --game", "--game needs --qvm"),
        ({}, "move --start gone.dm_68", "gone.dm_68"),
        ({}, "reach --start run.dm_68 --from spawn", "not both"),
        ({"mapname": "st1"}, "reach --start run.dm_68", "on the map 'st1', so give"),
        ({"mapname": "st1"}, "move --start run.dm_68 --map arena.bsp", "does not have it: it has only arena"),
        ({"defrag_bspcrc": 5}, "move --start run.dm_68 --map arena.bsp", "arena.bsp is a different map"),
        ({"df_promode": 1}, "move --start run.dm_68", "the physics of 'cpm'"),
        ({"gamename": "q3urt43"}, "move --start run.dm_68", "the physics of 'q3urt43'"),
    ],
)
def test_bad_starts_are_refused(cli, cvars, arguments, cause):
    write_demo(**cvars)
    vm.maps.arena().save("arena.bsp")
    done = cli(*arguments.split())
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


@pytest.mark.parametrize(
    "module", [real_modules.BASEQ3, real_modules.OSP, real_modules.DEFRAG, real_modules.URBAN_TERROR]
)
def test_a_game_starts_exactly_at_an_origin_with_no_throw(cli, module):
    game = "--game", "--qvm", real_modules.find(module), "--stand-in", *SLOW
    run = run_of(cli("move", "wait 0.7s; jump", "--origin=10.3,-20.7,100.1", "--yaw", 45, *game, "--json"))
    origin = np.float32([10.3, -20.7, 100.1]).tolist()
    assert run["start"] == origin
    assert all(each[:2] == origin[:2] for each in run["origin"])
    assert (run["velocity"][0], run["viewangles"][0]) == ([0, 0, -6], [0, 45, 0])
    assert run["velocity"][-1][2] > 200


def test_a_client_that_only_watches_cannot_be_given_a_start(cli):
    game = "--game", "--qvm", real_modules.find(real_modules.BASEQ3), *SLOW
    done = cli("move", "wait", "--origin=0,0,50", *game, "--command", "team spectator", "--msec", 200)
    assert done.status == 2
    assert "does not come into play" in done.err


@pytest.mark.parametrize("game", [(), ("--game",)])
@pytest.mark.parametrize("demo", [real_demos.DEFRAG_CPM, real_demos.DEFRAG_VQ3])
def test_a_real_run_goes_on_bit_for_bit_under_its_own_inputs(cli, demo, game):
    """Defrag shows the keys in `stats[13]`. In these frames they are all fully down or up."""
    path = real_demos.find(demo)
    loaded = vm.demos.load(path)
    first = loaded.at(3).snapshot
    states = loaded.states[first : first + 41]
    turns = (np.diff(states["viewangles"], axis=0) + 180) % 360 - 180
    words = {1: "forward", 2: "back", 8: "left", 16: "right", 32: "jump", 64: "crouch"}
    steps = [
        " ".join([f"turn {yaw:.9f} look {-pitch:.9f}", *(word for bit, word in words.items() if keys & bit)])
        for (pitch, yaw, _), keys in zip(turns, states["stats"][1:, 13], strict=True)
    ]
    files = "--map", DATA / "maps", "--qvm", real_modules.find(real_modules.DEFRAG), *SLOW, *game
    move = "move", ";".join(steps), "--start", path, "--at", 3, *files, "--json"
    assert run_of(cli(*move))["origin"] == states["origin"][1:].tolist()
    strafe = "move", "left turn 20 0.1s", *move[2:]
    chosen = {name: run_of(cli(*strafe, "--physics", name)) for name in ("vq3", "cpm")}
    assert chosen["vq3"] != chosen["cpm"]
    assert run_of(cli(*strafe)) == chosen["cpm" if demo == real_demos.DEFRAG_CPM else "vq3"]


def test_a_followed_player_of_a_real_duel_obeys_its_commands(cli):
    path = real_demos.find(OSP_DUEL)
    demo = vm.demos.load(path)
    moment = demo.at(60)
    assert demo.states["pm_flags"][moment.snapshot] & vm.demos.PMF_FOLLOW
    game = "--game", "--map", DATA / "maps", "--qvm", real_modules.find(real_modules.OSP), *SLOW
    run = run_of(cli("move", "turn -90 0.1s", "--start", path, "--at", 60, *game, "--json"))
    assert run["viewangles"][-1][1] == moment.state["viewangles"][0, 1] - 90
    assert run["velocity"][-1][:2] == moment.state["velocity"][0, :2].tolist()


@pytest.mark.parametrize(("stated", "used"), [(-1, 8), (7, 8), (9, 9), (33, 33), (34, 33), (1 << 40, 33)])
def test_a_demos_step_is_bounded_as_the_game_bounds_it(cli, stated, used):
    write_demo(pmove_fixed=1, pmove_msec=stated)
    assert cli("move", "wait", *START, "--out", "a.npz").status == 0
    (runs,) = vm.verify.load("a.npz").sets.values()
    assert runs.settings["pmove_msec"] == used


@pytest.mark.parametrize("field", ["origin", "velocity", "viewangles"])
def test_a_start_that_is_not_finite_is_refused_with_the_demos_name(cli, field):
    state = np.zeros(1, vm.movement.PLAYER_STATE)
    state[field][0, 1] = np.nan
    writer = vm.demos.Writer()
    writer.game_state({0: info(mapname="arena")})
    writer.snapshot(0, state)
    writer.save("run.dm_68")
    done = cli("move", "wait", *START)
    assert done.status == 2 and "run.dm_68: at 0 s" in done.err and "not finite" in done.err


def test_a_demo_in_place_of_the_inputs_is_refused_with_the_ways_to_use_one(cli):
    write_demo()
    done = cli("move", "run.dm_68")
    assert done.status == 2 and "run.dm_68: a demo holds no inputs" in done.err and "--start" in done.err
