"""The host of whole games. The tests of game recordings compare it with the real server."""

import copy
import gc
import json
import math
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import verimove as vm
from tests.support import SAMPLES, real_modules
from tests.support.puppet import ENTITIES, ENTITY_BYTES, FAR, SCRATCH, TEXT, Puppet, module, ticks
from tests.support.worlds import floor, pk3
from verimove.game import Ended, Game, Snapshot, state
from verimove.game.constants import GAME_CLIENT_DISCONNECT, GAME_CLIENT_THINK, GAME_INIT, GAME_RUN_FRAME, Trap
from verimove.lowlevel.structs import offset_of

BODY, BOX = 0x2000000, {"mins": (-15, -15, -24), "maxs": (15, 15, 32)}
SAMPLE = SAMPLES / "snapshot_of_game_1.npz"


@pytest.fixture(params=["jit", "interpreter"])
def engine(request):
    return request.param


@pytest.fixture
def game(engine):
    return Puppet(engine=engine)


@pytest.mark.parametrize(("start", "clock"), [(True, 5400), (False, 5000)])
def test_the_clock_begins_at_the_time_given(start, clock):
    assert Game(module(), floor(), time=5000, start=start).time == clock


def test_clients_think_at_each_step_and_frames_run_as_they_fall_due(game):
    assert [game.connect("a"), game.connect("b"), game.time, game.tally(GAME_RUN_FRAME)] == [0, 1, 400, 4]
    frames = game.play(commands := ticks(game, 5000))
    assert (frames["commandTime"] == commands["server_time"]).all()
    assert (game.time, game.tally(GAME_CLIENT_THINK), game.tally(GAME_RUN_FRAME)) == (40_400, 10_000, 4 + 800)
    game.console("set sv_fps 125")
    game.disconnect(0)
    game.wait(1050)
    assert (game.clients, game.players["commandTime"].tolist(), game.tally(GAME_RUN_FRAME)) == (
        [1],
        [41_450],
        935,
    )


def test_senseless_requests_are_refused_and_change_nothing(game):
    game.connect()
    far_ahead = ticks(game, 1, 10**6)
    for request, complaint in (
        (lambda: game.command(3, "kill"), "not connected"),
        (lambda: game.run(np.tile(ticks(game, 1), (2, 1))), "for 2 clients"),
        (lambda: game.run(far_ahead), "over a minute"),
        (lambda: game.connect("a;b"), "semicolon"),
        (lambda: game.command(0, "say " + "x" * 9000), "under"),
        (lambda: [game.connect() for _ in range(8)], "full"),
    ):
        with pytest.raises(vm.BadInput, match=complaint):
            request()
    assert (game.time, game.tally(GAME_CLIENT_THINK)) == (400, 0)


@pytest.mark.parametrize("text", ["12", " -3.5x", "+.25", "1e3", "0.1", "7.7e-2", "", "abc", "16777217"])
def test_a_cvar_reads_as_c_reads_it(game, text):
    game.trap(Trap.G_CVAR_REGISTER, SCRATCH, "Name", "9", 0)
    game.trap(Trap.G_CVAR_SET, "NAME", text)
    game.trap(Trap.G_CVAR_UPDATE, SCRATCH)
    number = text.rstrip("x") if text not in ("", "abc") else "0"
    whole = {"1e3": 1, "7.7e-2": 7}.get(text, int(float(number)))
    assert game.words(SCRATCH + 4, 1) + game.words(SCRATCH + 8, 1, "<f4") == [2, np.float32(number)]
    assert (game.words(SCRATCH + 12, 1)[0], game.trap(Trap.G_CVAR_VARIABLE_INTEGER_VALUE, "name")) == (
        whole,
        whole,
    )
    assert game.text(SCRATCH + 16) == game.cvars["Name"] == text


def test_texts_go_both_ways_and_are_cut_to_the_modules_buffer(game):
    client = game.connect("Sarge", {"team": "red"})
    game.command(client, 'say "a;b  c"d // no more')
    count = game.trap(Trap.G_ARGC)
    game.trap(Trap.G_ARGV, 1, SCRATCH, 6)
    assert (game.userinfo(client)["team"], count, game.text()) == ("red", 3, "a b  ")
    game.trap(Trap.G_SET_CONFIGSTRING, 1023, "last")
    game.trap(Trap.G_GET_CONFIGSTRING, 1023, SCRATCH, 4)
    assert (game.config_strings[1023], game.text()) == ("last", "las")
    game.trap(Trap.G_GET_SERVERINFO, SCRATCH, 1024)
    assert game.text().startswith("\\sv_maxclients\\8\\mapname\\yard\\")
    game.trap(Trap.G_SEND_SERVER_COMMAND, -1, "print hello")
    assert game.messages == [(300, "command", -1, "print hello")]


def test_entities_are_found_in_the_engines_order_and_by_what_they_hold_now(game):
    for number in (5, 6, 7, 5):
        game.trap(Trap.G_LINKENTITY, game.entity(number, contents=BODY, currentOrigin=(0, number, 50), **BOX))

    def around():
        return game.words(SCRATCH, game.trap(Trap.G_ENTITIES_IN_BOX, (-9, -9, 0), (9, 9, 99), SCRATCH, 10))

    assert around() == [5, 7, 6]
    game.trap(Trap.G_LINKENTITY, game.entity(6, contents=BODY, currentOrigin=(0, 0, 50), **BOX))
    assert around() == [6, 5, 7]
    game.entity(5)  # wiped, though it is still listed
    game.trap(Trap.G_UNLINKENTITY, game.entity(7))
    assert game.words(SCRATCH, game.trap(Trap.G_ENTITIES_IN_BOX, (-9, -9, 9), (9, 9, 99), SCRATCH, 10)) == [6]
    assert game.entities["solid"][6] == 64 << 16 | 24 << 8 | 15


def test_a_trace_meets_boxes_and_turned_models_but_not_what_it_passes(game):
    def trace(passed):
        game.trap(Trap.G_TRACE, SCRATCH, (-200, 0, 8), 0, 0, (200, 0, 8), passed, BODY | 1)
        return game.words(SCRATCH + 52, 1)[0], game.words(SCRATCH + 12, 1, "<f4")[0]

    game.trap(Trap.G_SET_BRUSH_MODEL, game.entity(70, currentAngles=(0, 90, 0)), "*1")
    game.trap(
        Trap.G_LINKENTITY, game.entity(71, contents=BODY, currentOrigin=(-100, 0, 24), ownerNum=3, **BOX)
    )
    assert trace(1023) == (71, pytest.approx(-115.125))
    assert trace(71) == trace(3) == (70, pytest.approx(-32.125))
    assert game.trap(Trap.G_POINT_CONTENTS, (0, 60, 8), -1) == 1
    assert game.trap(Trap.G_POINT_CONTENTS, (-100, 0, 8), -1) == BODY


def test_capsules_are_traced_and_touched_as_on_the_real_server(game):
    real = np.load(SAMPLE.with_name("server_capsules.npz"))
    # These boxes have the flag 0x200, which OSP sets on players. It is not SVF_CAPSULE.
    places = [game.put(ENTITIES + number * ENTITY_BYTES, row) for number, row in enumerate(real["entities"])]
    for place in places:
        game.trap(Trap.G_LINKENTITY, place)

    def answers(trace, contact):
        for (start, end, mins, maxs), other in zip(real["queries"], real["touched"], strict=True):
            game.trap(trace, SCRATCH, *map(tuple, (start, mins, maxs, end)), 1023, BODY | 1)
            touches = game.trap(contact, tuple(start + mins), tuple(start + maxs), places[other])
            yield [*game.words(SCRATCH, 14), touches]

    expected = np.column_stack([real["traces"], real["contacts"]])
    assert np.array_equal([*answers(Trap.G_TRACECAPSULE, Trap.G_ENTITY_CONTACTCAPSULE)], expected)
    as_boxes = [*answers(Trap.G_TRACE, Trap.G_ENTITY_CONTACT)] != expected
    assert as_boxes[:, 2].any() and as_boxes[:, -1].any()


@pytest.mark.parametrize(
    "call",
    [(Trap.G_POINT_CONTENTS, (0, 0, 50), -1), (Trap.G_TRACE, SCRATCH, (0, 0, 99), 0, 0, (0, 0, 9), 1023, -1)],
)
def test_meeting_an_entity_that_is_a_capsule_ends_the_game_as_on_the_real_server(game, call):
    game.trap(
        Trap.G_LINKENTITY, game.entity(9, contents=BODY, svFlags=0x400, currentOrigin=(0, 0, 50), **BOX)
    )
    with pytest.raises(Ended, match="SVF_CAPSULE"):
        game.trap(*call)


def test_single_steps_make_the_calls_of_one_long_run_even_across_a_restart_and_a_leap():
    game = Puppet(record=True)
    game.connect()
    game.trap(Trap.G_SEND_CONSOLE_COMMAND, 2, "set sv_fps 500; map_restart 1")
    commands, stepped = ticks(game, 400), game.fork()
    commands["server_time"][:, 300:] += 50_000
    frames = game.play(commands)
    singles = [stepped.play(commands[:, step : step + 1]) for step in range(400)]
    assert np.array_equal(np.concatenate(singles, 1), frames)
    assert np.array_equal(stepped.history[0], game.history[0])
    assert game.tally(GAME_RUN_FRAME) > 25_000


def test_a_client_that_the_module_drops_is_disconnected_at_once(game):
    game.connect()
    for _ in range(2):
        game.trap(Trap.G_DROP_CLIENT, 0, "idle")
    assert (game.clients, game.tally(GAME_CLIENT_DISCONNECT), game.userinfo(0)) == ([], 1, {})


def test_a_restart_that_the_module_asks_for_reloads_it_and_keeps_the_clients(game):
    game.connect("Sarge")
    game.trap(Trap.G_SEND_CONSOLE_COMMAND, 2, "set kept 1; map_restart 1\n")
    frames = game.play(commands := ticks(game, 250))
    assert (frames["commandTime"][0] == commands["server_time"][0]).sum() == 249  # but just after the restart
    assert (game.tally(GAME_INIT), game.tally(GAME_CLIENT_THINK), game.cvars["kept"], game.clients) == (
        1,
        118,
        "1",
        [0],
    )


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ((Trap.G_ERROR, "no room"), "the module says: no room"),
        ((77,), "unknown system call -78"),
        ((Trap.G_GET_CONFIGSTRING, 1024, SCRATCH, 9), "config string's number"),
        ((Trap.G_GET_CONFIGSTRING, 1, -5, 99), "past the end of memory"),
        ((Trap.G_GET_CONFIGSTRING, 1, SCRATCH, 0), "past the end of memory"),
        ((Trap.G_GET_USERCMD, 64, SCRATCH), "client's number"),
        ((Trap.G_LINKENTITY, "zzzz"), "entity's number"),
        ((Trap.G_SET_BRUSH_MODEL, SCRATCH, "*4"), "no such brush model"),
        ((Trap.G_AREAS_CONNECTED, 0, 99), "area"),
        ((Trap.G_CVAR_SET, "a", "x" * 2000), "past the limit"),
        ((~12345,), "not a function"),
    ],
)
def test_a_bad_call_ends_that_game_until_it_is_restored(game, call, complaint):
    before = game.snapshot()
    for attempt in (lambda: game.trap(*call), game.connect, game.snapshot):
        with pytest.raises(Ended, match=complaint):
            attempt()
    game.restore(before)
    assert game.connect() == 0


def test_no_system_call_with_any_arguments_crashes_the_host_or_escapes_a_snapshot(engine, tmp_path):
    game, random = Puppet(engine=engine, files=[tmp_path]), np.random.default_rng(0)
    game.connect()
    size, start = len(game.memory), game.snapshot()
    whole = game._instance.block.memory.copy()
    words = [0, 1, 2, -1, 7, 63, 1023, 4096, SCRATCH, 0x10000, size - 1, size - 300, 2**31 - 1, -(2**31)]
    for round in range(40):
        for _ in range(100):
            game.put(SCRATCH, random.choice([0, 1, 42, 97, 127, 255], 600).astype(np.uint8))
            try:
                game.trap(random.choice([*range(46), *range(100, 112)]), *random.choice(words, 7).tolist())
            except Ended:
                game._instance.ended = None
                game._instance.context.host.machine.fault = 0
        if round % 2:
            game.snapshot()
        game.restore(start)
        assert np.array_equal(game._instance.block.memory, whole)
    assert not list(tmp_path.iterdir())


def test_an_endless_loop_ends_one_game_and_the_others_go_on():
    spinner = vm.qvm.assemble(TEXT.replace("NE thought\n", "NE thought\nspin:\nCONST spin\nJUMP\n"))
    games = [Puppet(), Game(spinner, floor(), steps=10**6), Puppet()]
    for game in games:
        game.connect()
    first, second, third = vm.game.run_all(games, [ticks(game, 100) for game in games], threads=2)
    assert (first["commandTime"], third["commandTime"]) == (1200, 1200)
    assert "step budget" in str(second)


def test_a_module_reads_only_what_it_was_given_and_writes_to_memory(engine, tmp_path):
    (folder := tmp_path / "mod").mkdir()
    pk3(folder / "a.pk3", {"cfg/A.cfg": "packed", "cfg/b.txt": ""})
    (tmp_path / "secret").write_text("no")
    game = Puppet(engine=engine, files=folder)
    for name in ("../secret", str(tmp_path / "secret"), "cfg/../../secret"):
        assert game.trap(Trap.G_FS_FOPEN_FILE, name, SCRATCH, 0) == -1
    assert game.trap(Trap.G_FS_FOPEN_FILE, "CFG\\a.cfg", SCRATCH, 0) == 6
    game.trap(Trap.G_FS_SEEK, 1, 2, 2)
    game.trap(Trap.G_FS_READ, SCRATCH, 99, 1)
    assert game.text() == "cked"
    assert (game.trap(Trap.G_FS_GETFILELIST, "cfg", ".cfg", SCRATCH, 99), game.text()) == (1, "a.cfg")
    before = game.snapshot()
    game.trap(Trap.G_FS_FOPEN_FILE, "games.log", SCRATCH, 1)
    game.trap(Trap.G_FS_WRITE, "frag", 4, 2)
    assert (game.written, [file.name for file in folder.iterdir()]) == ({"games.log": b"frag"}, ["a.pk3"])
    game.restore(before)
    assert game.written == {}


def eventful(engine="jit", **options):
    game = Puppet(engine=engine, files=[], cvars={"mine": 2.5}, **options)
    game.connect("Sarge")
    game.trap(Trap.G_LINKENTITY, game.entity(5, contents=BODY, **BOX))
    game.trap(Trap.G_SET_CONFIGSTRING, 7, "seven")
    game.trap(Trap.G_FS_FOPEN_FILE, "log", SCRATCH, 1)
    game.trap(Trap.G_FS_WRITE, "one", 3, 1)
    game.run(ticks(game, 10))
    return game


def everything(game):
    memory = game.memory[:-65536].tobytes()
    return game.time, memory, game.cvars, game.config_strings, game.clients, game.written


def test_a_game_goes_to_any_snapshot_of_a_tree_of_them(engine):
    game, seen, random = eventful(engine), [], np.random.default_rng(0)
    for _ in range(30):
        game.run(ticks(game, random.integers(1, 300)))
        seen.append((game.snapshot(), everything(game)))
        game.run(ticks(game, random.integers(0, 3)))
        snapshot, expected = seen[random.integers(len(seen))]
        game = game.fork() if random.random() < 0.3 else game
        game.restore(snapshot)
        assert everything(game) == expected
    assert game.words(FAR, 1) == game.words(FAR + 0x2000 + 5000, 1) != [0]


STORED_FIELDS = """
    time@0 entities_at@4 entity_size@8 entity_count@12 states_at@16 state_size@20 next_token@24
    cvar_count@28 flood_is_valid@32 sector_counts@34 entity_sectors@96 commands@1120 connected@2656
    flood_numbers@2720 slots@2976 modified_flags@2980
    hot@0 sector_entities@3072 modification_counts@66560 cvar_hash@74752 cvars@82944
    config_strings@4277248 userinfo@12665856 portals@12731392 argc@12862464 argv@12862468
    cvar_strings@12871684
    flags@0 integer@4 number@8 name@12 value@268
    reset@0 latched@1780
"""


def test_the_servers_fields_stay_where_stored_snapshots_have_them():
    structs = state.HotState, state.ServerState, state.StoredCvar, state.CvarStrings
    fields = {f"{name}@{offset_of(struct, name)}" for struct in structs for name in struct.dtype.names}
    assert set(STORED_FIELDS.split()) - fields == set()


def test_a_snapshot_on_disk_holds_what_changed_and_the_first_format_still_opens(tmp_path):
    game = eventful()
    game.snapshot().save(tmp_path / "game.npz")
    assert np.load(tmp_path / "game.npz")["pages"].nbytes < 100_000
    time, memory, cvars, strings, *rest = everything(game)
    newer = "nextmap", "timescale", "sv_hostname", "sv_pure", "sv_running"
    first = time, memory, {name: cvars[name] for name in cvars if name not in newer}, {7: strings[7]}, *rest
    for file, expected in ((tmp_path / "game.npz", everything(game)), (SAMPLE, first)):
        (other := Puppet(files=[])).restore(Snapshot.load(file))
        assert everything(other) == expected
        other.trap(Trap.G_FS_WRITE, "two", 3, 1)
        assert other.written == {"log": b"onetwo"}
        assert other.trap(Trap.G_ENTITIES_IN_BOX, (0, 0, 0), (1, 1, 1), SCRATCH, 9) == 1


def test_a_first_format_snapshot_keeps_its_frame_rate_its_waiting_lines_and_its_restart():
    """It was saved at 480 ms, at sv_fps 40, with `set late 1` waiting and a restart due at 2,425 ms."""
    (game := Puppet()).restore(Snapshot.load(SAMPLE.with_name("snapshot_of_game_1_waiting.npz")))
    frames = game.tally(GAME_RUN_FRAME)
    game.wait(19)
    assert (game.tally(GAME_RUN_FRAME), "late" in game.cvars) == (frames, False)
    game.wait(1)
    assert (game.tally(GAME_RUN_FRAME), game.cvars["late"]) == (frames + 1, "1")
    game.console("set mine 7; reset mine")
    game.wait(2100)
    assert (game.cvars["mine"], game.tally(GAME_RUN_FRAME), game.clients) == ("2.5", 4, [0])


@pytest.mark.parametrize("folder", ["games", "Games (old)"])
def test_a_snapshot_names_its_module_but_not_where_that_lay(folder, tmp_path):
    (place := tmp_path / folder).mkdir()
    (place / "qagame.qvm").write_bytes(module().file)
    pk3(place / "mod.pk3", {"vm/qagame.qvm": module().file})
    for name in ("qagame.qvm", "mod.pk3"):
        Game(place / name, floor()).snapshot().save(tmp_path / "game.npz")
        assert json.loads(np.load(tmp_path / "game.npz")["header"].tobytes())["origin"]["module"] == name


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_of_a_game_or_of_a_snapshot_goes_on_by_itself(clone):
    game = eventful(record=True)
    game.trap(Trap.G_SEND_CONSOLE_COMMAND, 2, "set late 1")
    for _ in range(2000):  # a longer history than pickle could recurse through
        game.command(0, "say")
    twin, snapshot, before = clone(game), clone(game.snapshot()), everything(game)
    assert (everything(twin), twin.messages, snapshot) == (before, game.messages, game.snapshot())
    twin.run(commands := ticks(game, 50))
    assert everything(game) == before != everything(twin)
    game.run(commands)
    assert snapshot != game.snapshot()
    del game
    gc.collect()
    (other := Puppet(files=[])).restore(snapshot)
    other.run(commands)
    assert (everything(other), other.cvars["late"]) == (everything(twin), "1")
    assert np.array_equal(other.history[0], twin.history[0])


def test_a_deep_copy_of_a_game_has_its_own_copy_of_what_the_user_added(game):
    game.notes = []
    copy.deepcopy(game).notes.append(1)
    assert game.notes == []


def test_a_copy_of_a_game_that_has_ended_has_ended_too(game):
    with pytest.raises(Ended):
        game.trap(Trap.G_ERROR, "no room")
    with pytest.raises(Ended, match="no room"):
        pickled(game).connect()


def play_on(game, snapshot):
    game.run(ticks(game, 30))
    game.restore(snapshot)
    game.run(ticks(game, 50))
    return game


def test_games_and_snapshots_go_to_another_process_and_back():
    game = eventful()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        returned = pool.submit(play_on, game, game.snapshot()).result()
    game.run(ticks(game, 50))
    assert everything(returned) == everything(game)


def test_threads_take_turns_with_one_game():
    game = Puppet()
    game.connect()

    def work(_):
        for _ in range(40):
            game.wait(400)
            game.restart()
            assert game.fork().clients == game.clients == [0]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert game.time == 400 + 4 * 40 * (400 + 400)


@pytest.mark.parametrize("wrong", [1000 / 60, -1, math.nan, math.inf, "8", None])
def test_a_count_or_a_time_must_be_whole(wrong):
    game, no_calls = Puppet(), np.zeros(0, vm.game.CALL)
    game.connect()
    for request in (
        lambda: game.wait(wrong),
        lambda: game.command(wrong, "kill"),
        lambda: game.userinfo(wrong),
        lambda: game.run(ticks(game, 1), [wrong]),
        lambda: game.call_all(no_calls, after=[wrong], clients=1),
        lambda: game.call_all(no_calls, after=[0], clients=wrong),
        lambda: game.call_all(no_calls, {wrong: "text"}),
        lambda: Puppet(steps=wrong),
    ):
        with pytest.raises(vm.BadInput):
            request()
    game.wait(np.float32(16))
    assert game.time == 416


@pytest.mark.parametrize("name", ["record", "start", "stand_in"])
def test_a_flag_must_be_true_or_false(name):
    with pytest.raises(TypeError, match=f"{name} must be True or False"):
        Puppet(**{name: "no"})


def test_the_clock_stops_where_ioquake3_stops_it():
    game, leap = Puppet(), np.zeros(1, vm.game.CALL)
    leap["number"], leap["arguments"][0, 0] = GAME_RUN_FRAME, 0x70000000 - 1000
    game.call_all(leap)
    game.connect()
    game.wait(1000)
    for request in (lambda: game.wait(1), lambda: game.run(ticks(game, 1, 1)), game.restart):
        with pytest.raises(vm.BadInput, match="its clock stops at 1,879,048,192 ms"):
            request()
    assert game.snapshot().clock.time == game.players["commandTime"][0] == 0x70000000


def test_a_snapshot_of_another_map_or_module_is_refused_by_name():
    snapshot = eventful().snapshot()
    with pytest.raises(vm.BadInput, match=r"of the map yard .* not of floor"):
        Puppet(floor()).restore(snapshot)
    with pytest.raises(vm.BadInput, match="of the module"):
        Game(vm.qvm.assemble("ENTER 8\nCONST 0\nLEAVE 8"), floor()).restore(snapshot)


@pytest.mark.parametrize("name", ["game_version", "header", "numbers", "pages"])
def test_a_damaged_snapshot_is_refused_by_name(name, tmp_path):
    arrays = dict(np.load(SAMPLE))
    np.savez(tmp_path / "damaged.npz", **arrays | {name: ~arrays[name]})
    with pytest.raises(vm.BadInput, match=r"damaged\.npz: "):
        Snapshot.load(tmp_path / "damaged.npz")


@pytest.mark.parametrize("name", ["BASEQ3", "URBAN_TERROR"])
def test_a_real_game_goes_on_with_the_same_bits_from_a_rewind_a_fork_and_a_file(name, arena, tmp_path):
    game = Game(real_modules.find(getattr(real_modules, name)), arena, stand_in=True, engine="interpreter")
    for client in (game.connect("a"), game.connect("b")):
        game.command(client, "team free")
    game.wait(500)
    commands = vm.movement.wander(game.players, 200)
    commands["buttons"] = 1
    (before := game.snapshot()).save(tmp_path / "before.npz")
    fork, stored = game.fork(), Game(game.module, arena, stand_in=True, engine="interpreter", seed=9)
    frames = game.play(commands)
    assert np.ptp(frames["origin"][0], 0).max() > 100
    expected = everything(game)
    game.restore(before)
    stored.restore(Snapshot.load(tmp_path / "before.npz"))
    for other in (game, fork, stored):
        assert other.play(commands).tobytes() == frames.tobytes()
        assert everything(other) == expected


def test_urban_terror_names_the_models_that_it_lacks(arena):
    with pytest.raises(Ended, match=r"missing: (\S+\.md3, ){7}\S+\.md3\. .*stand_in"):
        Game(real_modules.find(real_modules.URBAN_TERROR), arena, engine="interpreter")
