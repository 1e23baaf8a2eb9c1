"""The real client plays our demos and follows our scripts. These are skipped where it is not installed."""

import re
import shutil
import zipfile

import numpy as np
import pytest

import verimove as vm
from tests.support import real_client, real_maps, real_modules, worlds

DEFRAG_CGAME, DEFRAG_UI = "2b5a31a9c9fa8777", "d1a23513629108db"
PM_NOCLIP = 1
ET_MISSILE = 3
LASTING_TYPES = 2, 4, 6, 7, 8, 9  # items, movers, portals, speakers and triggers
IDENTITY = ["number", "eType", "modelindex"]
FLIGHT = "forward turn 30 3s; forward jump turn 60 0.5s; forward turn 180 8s"
TIMEDEMO_MSEC = 50  # between two frames
STEADY_VIEW = "cg_bobup 0;cg_bobpitch 0;cg_bobroll 0;cg_runpitch 0;cg_runroll 0"
# No shot hurts the player. On ARM, ioquake3 rounds a module's casts to integers, so shots land elsewhere.
SHOOTING = (
    "weapon 5 0.8s; attack 0.1s; weapon 8 1s; attack 0.3s; turn 90 0.3s; forward 1s;"
    "forward turn 180 1.5s; forward left jump turn -200 1s"
)


@pytest.fixture
def world():
    if not real_client.FILES.is_dir():
        pytest.skip("Debian's openarena is not installed")
    return vm.maps.load(real_client.FILES / real_client.BASE_GAME / "pak1-maps.pk3", "oa_dm3")


def client_of(mod, home):
    """A client with the mod's own modules, on OpenArena's maps and models."""
    if mod == "openarena":
        return real_client.Client(home)
    client = real_client.Client(home, mod)
    modules = client.files / "vm"
    modules.mkdir()
    if mod == "defrag":
        for name, sha256 in ("qagame", real_modules.DEFRAG), ("cgame", DEFRAG_CGAME), ("ui", DEFRAG_UI):
            shutil.copy(real_modules.find(sha256), modules / f"{name}.qvm")
        return client
    shutil.copy(real_modules.find(real_modules.BASEQ3), modules / "qagame.qvm")
    pk3 = next(real_maps.DATA.rglob("pak8.pk3"), None) or pytest.skip("Quake 3's pak8.pk3 is missing")
    with zipfile.ZipFile(pk3) as archive:
        archive.extract("vm/cgame.qvm", client.files)
    return client


def played_game(mod, world, inputs=SHOOTING, *commands):
    module = real_modules.find(real_modules.DEFRAG if mod == "defrag" else real_modules.BASEQ3)
    cvars = {"sv_fps": 125, "pmove_fixed": 1}
    game = vm.game.Game(module, world, cvars=cvars, record=True, engine="interpreter")
    game.connect()
    for command in ("give weapons", "give ammo", *commands):
        game.command(0, command)
    game.wait(1000)
    states = game.play(vm.movement.script(f"forward 2f; {inputs}", game.players))[0]
    return game, states


def worst_distance(client, demo, frames):
    """How far the client's view ever is from the demo's player, along x or y, in the same frame."""
    demo.save(client.files / "demos" / "ours.dm_68")
    output = client.run(STEADY_VIEW, "timedemo 1", "demo ours.dm_68", "wait 8", *["wait 2;viewpos"] * frames)
    assert "ERROR" not in output
    seen = np.array(re.findall(r"^\((-?\d+) (-?\d+) -?\d+\) :", output, re.MULTILINE), float)
    assert len(seen) == frames and np.ptp(seen, axis=0).max() > 100
    read = vm.demos.load(demo.to_bytes())
    worst = []
    for first in read.server_times[0] + np.arange(400):  # when the first reading was taken is not known
        times = first + TIMEDEMO_MSEC * np.arange(frames)
        ours = np.column_stack(
            [np.interp(times, read.server_times, each) for each in read.states["origin"].T[:2]]
        )
        worst.append(abs(seen - np.trunc(ours)).max())
    return min(worst)


def test_openarena_plays_a_run_where_we_moved(tmp_path, world, model):
    client = client_of("openarena", tmp_path)
    start = model.spawn(world)
    commands = vm.movement.wander(start, 750, seed=1)
    vm.verify.save(tmp_path / "run.npz", model, world, start, commands)
    assert worst_distance(client, vm.verify.to_demo(tmp_path / "run.npz", world), 100) <= 1


@pytest.mark.parametrize("mod", ["openarena", "quake3", "defrag"])
def test_each_client_plays_a_game_with_all_weapons(tmp_path, world, mod):
    client = client_of(mod, tmp_path)
    game, _ = played_game(mod, world)
    assert worst_distance(client, vm.verify.to_demo(game, mod=mod), 110) <= 1


def followed(client, script, ours, map_name, waits=200):
    """Run a script. Returns the client's own demo, its snapshots during the run, and our frame for each."""
    assert not script.inexact
    script.save(client.files / "run.cfg")
    lines = f"devmap {map_name}", f"wait {waits}", "record theirs", "exec run.cfg", "stoprecord"
    output = client.run(*lines, snaps=125, sv_fps=125, com_maxfps=1000, bot_enable=0, g_doWarmup=0)
    assert "The script has ended." in output
    demo = vm.demos.load(next((client.files / "demos").glob("theirs.*")))
    is_held = (demo.states["pm_time"] > 0) | ~demo.states["velocity"].any(1)
    first = np.flatnonzero(is_held & (demo.states["pm_type"] == PM_NOCLIP))[-1] + 1  # after the placing
    frame = abs(ours["origin"][:3] - demo.states["origin"][first]).sum(1).argmin()
    times = (
        demo.states["commandTime"][first:] - demo.states["commandTime"][first] + ours["commandTime"][frame]
    )
    _, snapshots, frames = np.intersect1d(times, ours["commandTime"], return_indices=True)
    assert len(snapshots) == np.count_nonzero(times <= ours["commandTime"][-1]) > 0.4 * len(ours)
    return demo, first + snapshots, frames


def assert_same_motion(theirs, ours):
    """Debian's builds for ARM fuse multiplications with additions, which changes a float's last bits."""
    for field in ("origin", "velocity"):
        np.testing.assert_allclose(theirs[field], ours[field], rtol=0, atol=0.01, err_msg=field)
    for field in ("viewangles", "weapon", "weaponTime"):
        np.testing.assert_array_equal(theirs[field], ours[field], field)


@pytest.mark.parametrize(("waits", "velocity"), [(200, (0, 0, 0)), (201, (-120, 300, 160))])
def test_openarena_follows_a_script_with_uneven_frames(tmp_path, arena, model, waits, velocity):
    """The script starts on either of the console's two turns in a frame."""
    client = client_of("openarena", tmp_path)
    (client.files / "maps").mkdir()
    arena.save(client.files / "maps" / "arena.bsp")
    start = model.spawn(arena)
    start["velocity"] = velocity
    text = "forward turn 100 look up 40 1s; walk left 0.3s; crouch back look down 90 0.5s; jump turn -400 2s"
    commands = vm.movement.script(text, start)
    commands["server_time"] = np.cumsum(np.random.default_rng(0).integers(3, 20, commands.size))
    vm.verify.save(tmp_path / "run.npz", model, arena, start, commands)
    ours = model.record(arena, start, commands)[0]
    script = vm.verify.to_script(tmp_path / "run.npz")
    demo, snapshots, frames = followed(client, script, ours, "arena", waits)
    assert_same_motion(demo.states[snapshots], ours[frames])


def test_openarena_follows_a_script_of_several_files_to_its_end(tmp_path, model):
    client = client_of("openarena", tmp_path)
    world = worlds.floor()
    (client.files / "maps").mkdir()
    world.save(client.files / "maps" / "floor.bsp")
    start = model.spawn(world)
    commands = vm.movement.wander(start, 3000, seed=2)
    commands["angles"][..., :2] += np.random.default_rng(0).integers(-2000, 2000, (3000, 2), np.int32)
    vm.verify.save(tmp_path / "run.npz", model, world, start, commands)
    ours = model.record(world, start, commands)[0]
    script = vm.verify.to_script(tmp_path / "run.npz")
    assert script.parts
    demo, snapshots, frames = followed(client, script, ours, "floor")
    assert_same_motion(demo.states[snapshots], ours[frames])


def assert_same_entities(client, game, ours):
    """Have a real server follow a game's script. Returns each set of entities, and the missiles' weapons."""
    demo, snapshots, frames = followed(client, vm.verify.to_script(game), ours, game.world.name)
    assert_same_motion(demo.states[snapshots], ours[frames])
    our_demo = vm.demos.load(vm.verify.to_demo(game).to_bytes())
    seen = set()
    missiles = set(), set()
    for snapshot, frame in zip(snapshots, frames + len(our_demo) - len(ours), strict=True):
        both = demo.entities(snapshot), our_demo.entities(frame)
        theirs, mine = (each[np.isin(each["eType"], LASTING_TYPES)][IDENTITY].tolist() for each in both)
        assert theirs == mine
        assert demo.area_mask(snapshot)[0] == our_demo.area_mask(frame)[0]
        seen.add(tuple(theirs))
        for weapons, entities in zip(missiles, both, strict=True):
            weapons.update(entities["weapon"][entities["eType"] == ET_MISSILE].tolist())
    assert missiles[0] == missiles[1]
    return seen, missiles[0]


@pytest.mark.parametrize("mod", ["quake3", "defrag"])
def test_a_real_server_follows_the_script_of_a_game_with_weapons(tmp_path, world, mod):
    _, weapons = assert_same_entities(client_of(mod, tmp_path), *played_game(mod, world))
    assert weapons == {5, 8}


def test_a_real_server_sends_the_entities_that_we_do_on_a_flight_through_the_walls(tmp_path, world):
    client = client_of("quake3", tmp_path)
    game, ours = played_game("quake3", world, FLIGHT, "noclip")
    seen, _ = assert_same_entities(client, game, ours)
    assert len(seen) > 10
