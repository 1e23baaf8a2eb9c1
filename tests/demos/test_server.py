"""What a demo tells of its server, and its moments."""

import zipfile

import numpy as np
import pytest

import verimove as vm
from tests.support import real_demos, real_modules, toy_game
from tests.support.real_maps import DATA

OSP_DUEL, CHEATED, ONLINE, OLD_DEFRAG = "2c744becec", "3b79590c71", "20dda1a9fe", "5a6a6a7f83"


def info(**cvars):
    return "".join(f"\\{name}\\{value}" for name, value in cvars.items())


def server(**cvars):
    return vm.demos.Server("a.dm_68", {0: info(**cvars)})


def real(sha256_prefix):
    return vm.demos.load(real_demos.read(sha256_prefix))


@pytest.mark.parametrize(
    ("version", "collision"),
    [
        ("Q3 1.32e win_mingw-x86_64 Feb 26 2024", "quake3e"),
        ("Q3 1.32e linux-x86_64 Nov 22 2017", "quake3e"),
        ("Q3 1.32e linux-x86_64 Nov 21 2017", "ioquake3"),
        ("Q3 1.32e linux-x86_64 Dec  1 2017", "quake3e"),
        ("Q3 1.32e", "quake3e"),
        ("oDFe linux-x86_64 Jan  2 2022", "quake3e"),
        ("iDFe_dfwc2019 win_mingw-x86_64 Nov  2 2019", "quake3e"),
        ("iodfe 1.36 linux-x86_64 Jan  2 2022", "ioquake3"),
        ("ioq3 1.36 linux-x86_64 Jan  2 2022", "ioquake3"),
        ("Q3 1.32b linux-i386 Nov 14 2002", "ioquake3"),
        ("", "ioquake3"),
    ],
)
def test_the_engines_version_chooses_the_collision(version, collision):
    assert server(version=version).collision == collision


def test_a_server_that_says_nothing_has_the_defaults():
    blank = server()
    assert (blank.mod, blank.map_name, blank.map_checksum, blank.physics) == ("", "", None, None)
    assert (blank.pmove_fixed, blank.pmove_msec, blank.pmove_float) == (False, 8, False)
    assert (blank.cvars, blank.level_start_time) == ({}, 0)
    assert blank.is_mod_of(toy_game.build())


def test_only_numbers_of_known_cvars_reach_a_game():
    given = server(G_SPEED="350.5", g_gravity="1;quit", g_log="x", timescale="0.5", sv_mapChecksum=-(2**31))
    assert given.cvars == {"g_speed": "350.5", "sv_mapchecksum": str(-(2**31))}


def test_a_map_is_found_by_checksum_under_any_name_and_else_by_name(tmp_path):
    arena, course = vm.maps.arena(), vm.maps.course()
    with zipfile.ZipFile(tmp_path / "maps.pk3", "w") as pk3:
        pk3.writestr("maps/run.bsp", arena.data)
        pk3.writestr("maps/renamed.bsp", course.data)
        pk3.writestr("maps/empty.bsp", b"")
    found = server(mapname="run", defrag_bspcrc=course.checksum, version="Q3 1.32e").find_map(tmp_path)
    assert (found.sha256, found.collision) == (course.sha256, "quake3e")
    assert server(mapname="RUN", defrag_bspcrc=0).find_map(tmp_path).sha256 == arena.sha256
    assert server(mapname="other").find_map(tmp_path, "renamed").sha256 == course.sha256
    assert server(mapname="arena", sv_mapChecksum=arena.checksum).find_map(None).sha256 == arena.sha256
    for given, path, message in [
        (
            server(mapname="run", sv_mapChecksum=7),
            tmp_path,
            r"checksum 7, and .*run.bsp\) is a different map",
        ),
        (server(mapname="other"), tmp_path, "on the map 'other', and .* does not have it"),
        (server(mapname="other", sv_mapChecksum=7), tmp_path, "does not have it"),
        (server(mapname="run"), None, "'run', so give that map's file"),
        (server(mapname="arena", sv_mapChecksum=7), None, "give that map's file"),
    ]:
        with pytest.raises(vm.BadInput, match=f"^a.dm_68: .*{message}"):
            given.find_map(path)


@pytest.mark.parametrize(
    ("demo", "facts"),
    [
        (real_demos.DEFRAG_CPM, ("defrag", "st1", -976642875, "quake3e", "cpm", False, 8, False, 0)),
        (ONLINE, ("defrag", "mega_wood", -853380024, "ioquake3", "cpm", True, 8, False, 0)),
        (OLD_DEFRAG, ("defrag", "puremotion", -2919156, "ioquake3", "cpm", False, 8, False, 2363832)),
        (OSP_DUEL, ("osp", "hub3aeroq3", None, "ioquake3", "vq3", False, 8, False, 1062208)),
        (real_demos.OPEN_ARENA, ("baseoa", "oa_shouse", None, "ioquake3", None, False, 11, True, 0)),
    ],
)
def test_real_servers(demo, facts):
    names = "mod map_name map_checksum collision physics pmove_fixed pmove_msec pmove_float level_start_time"
    found = real(demo).server()
    assert tuple(getattr(found, name) for name in names.split()) == facts


def test_each_real_module_is_of_its_own_mod_alone():
    mods = {
        "baseq3": real_modules.BASEQ3,
        "osp": real_modules.OSP,
        "defrag": real_modules.DEFRAG,
        "q3urt43": real_modules.URBAN_TERROR,
    }
    for mod, sha256 in mods.items():
        module = vm.qvm.load(real_modules.find(sha256))
        assert [name for name in (*mods, "baseoa", "cpma") if server(gamename=name).is_mod_of(module)] == [
            mod
        ]


@pytest.mark.parametrize("demo", [real_demos.DEFRAG_CPM, CHEATED, ONLINE])
def test_a_game_with_the_cvars_reports_the_demos_settings(demo):
    module = real_modules.find(real_modules.DEFRAG)
    theirs = real(demo).server()
    world = real(CHEATED).server().find_map(DATA / "maps")
    game = vm.game.Game(module, world, cvars=theirs.cvars, engine="interpreter")
    ours = vm.demos.Server("ours", game.config_strings)
    names = "defrag_bspcrc defrag_mode defrag_obs df_promode g_speed pmove_fixed sv_cheats"
    assert [ours.info[name] for name in names.split()] == [theirs.info[name] for name in names.split()]
    game.connect()
    game.wait(5000)
    assert game.clients == [0]


def made_demo(game_name="baseq3"):
    """The player is at x = 0, 1, 2, ..., and dead at 3. The clock goes back at 4, and a map starts at 6."""
    writer = vm.demos.Writer()
    state = np.zeros(1, vm.movement.PLAYER_STATE)
    state["pm_flags"] = 0x1402
    state["eventSequence"] = 9
    for x, time in enumerate([5000, 6001, 6050, 6100, 100, 150, 9000, 9050]):
        if x in (0, 6):
            writer.game_state({0: info(mapname=f"map{x}", gamename=game_name)})
        state["origin"][0, 0] = x
        state["pm_type"] = 3 * (x == 3)
        writer.snapshot(time, state)
    return vm.demos.load(writer.to_bytes())


def test_a_moment_is_the_last_snapshot_by_then():
    demo = made_demo()
    times = 0, 1, 1.001, 1.0499, 1.05, 1.1, 1.15, 1.2
    moments = [demo.at(seconds) for seconds in times]
    assert [each.snapshot for each in moments] == [0, 0, 1, 1, 2, 4, 6, 7]
    assert [each.state["origin"][0, 0] for each in moments] == [0, 0, 1, 1, 2, 4, 6, 7]
    assert [each.seconds for each in moments] == [0, 0, 1.001, 1.001, 1.05, 1.1, 1.15, 1.2]
    assert [each.server.map_name for each in moments] == ["map0"] * 6 + ["map6"] * 2


def test_a_moments_state_is_playable():
    demo = made_demo()
    assert demo.at(0).state[["pm_flags", "entityEventSequence"]].tolist() == [(0x402, 9)]
    assert demo.states["pm_flags"][0] == 0x1402
    assert made_demo("q3urt43").at(0).state["pm_flags"] == 0x1002


@pytest.mark.parametrize(("speed", "haste", "g_speed"), [(320, 0, "320"), (416, 1, "320"), (417, 1, "321")])
def test_a_moments_cvars_have_the_speed_and_gravity_that_its_state_shows(speed, haste, g_speed):
    state = np.zeros(1, vm.movement.PLAYER_STATE)
    state["speed"] = speed
    state["gravity"] = 100
    state["powerups"][0, 3] = haste
    cvars = vm.demos.Moment(0, 0, state, server(sv_cheats=0)).cvars
    assert (cvars["g_speed"], cvars["g_gravity"], cvars["sv_cheats"]) == (g_speed, "100", "1")
    assert vm.demos.Moment(0, 0, state, server(g_speed=350)).cvars["g_speed"] == "350"


def test_a_moment_with_no_player_in_play_is_refused():
    demo = made_demo()
    for seconds, message in [
        (1.201, "it lasts 1.200 s"),
        (1e306, "it lasts"),
        (-1, "time"),
        (np.nan, "time"),
    ]:
        with pytest.raises(vm.BadInput, match=message):
            demo.at(seconds)
    demo.states["pm_type"][4] = 2
    with pytest.raises(
        vm.BadInput, match=r"dead or only watching; the nearest moment in play is at 1\.150 s"
    ):
        demo.at(1.12)
    (writer := vm.demos.Writer()).game_state({})
    with pytest.raises(vm.BadInput, match="no snapshot of a player"):
        vm.demos.load(writer.to_bytes()).at(0)
