"""What the writer is given comes back, cut as the protocol cuts it, and in the bytes that the game sends."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import verimove as vm
from tests.support import real_demos
from tests.support.made_demos import random_snapshots, twin_of

STATE = np.zeros(1, vm.movement.PLAYER_STATE)


@pytest.fixture
def writer():
    (writer := vm.demos.Writer()).game_state({0: "\\mapname\\a"})
    return writer


def numbered(*numbers, dtype=vm.demos.ENTITY_STATE):
    entities = np.zeros(len(numbers), dtype)
    entities["number"] = numbers
    return entities


def test_a_delta_gives_what_a_whole_snapshot_gives_and_floats_keep_their_bits(writer):
    whole = vm.demos.Writer()
    given = list(random_snapshots(5, 150))
    for state, entities in given:
        writer.snapshot(0, state, entities)
        whole.game_state({})
        whole.snapshot(0, state, entities)
    as_deltas, as_wholes = (twin_of(each.to_bytes()).snapshots for each in (writer, whole))
    for (state, entities), delta, alone in zip(given, as_deltas, as_wholes, strict=True):
        assert (delta.player, delta.entities) == (alone.player, alone.entities)
        sent = np.frombuffer(delta.entities, vm.demos.ENTITY_STATE)
        for got, wanted in (
            (np.frombuffer(delta.player, state.dtype)["velocity"], state["velocity"]),
            (sent["pos"]["trBase"], entities["pos"]["trBase"]),
        ):
            assert got.tobytes() == np.where(wanted == 0, np.float32(0), wanted).tobytes()


def test_values_are_cut_to_their_widths_and_some_are_never_sent(writer):
    state = STATE.copy()
    values = {
        "stats": 0x18001,
        "delta_angles": -1,
        "pm_time": -5,
        "viewheight": 200,
        "powerups": -7,
        "ping": 9,
    }
    for name, value in values.items():
        state[name] = value
    writer.snapshot(-3, state[0], flags=4, area_mask=b"\0\7")
    demo = vm.demos.load(writer.to_bytes())
    assert [demo.states[name].flat[0] for name in values] == [-32767, 65535, -5, -56, -7, 0]
    assert (demo.server_times[0], demo.snapshot_flags[0], demo.area_mask(0)[:3]) == (-3, 4, b"\0\7\0")


def test_a_real_demo_comes_back_the_same_and_no_larger():
    data = real_demos.read(real_demos.OPEN_ARENA)
    demo = vm.demos.load(data)
    (writer := vm.demos.Writer()).game_state(demo.game_states[0].config_strings, demo.baselines())
    for index, time in enumerate(demo.server_times):
        writer.snapshot(time, demo.states[index], demo.entities(index))
    again = vm.demos.load(written := writer.to_bytes())
    assert again.states.tobytes() == demo.states.tobytes()
    assert all(
        again.entities(index).tobytes() == demo.entities(index).tobytes() for index in range(len(demo))
    )
    assert 0.8 * len(data) < len(written) <= len(data)


def test_a_games_entities_may_be_given_in_any_order(writer):
    entities = numbered(9, 1022, 0, 4, dtype=vm.game.ENTITY)
    entities["generic1"] = 1, 2, 3, 4
    writer.snapshot(0, STATE, entities)
    writer.snapshot(0, STATE, entities[::-2])
    demo = vm.demos.load(writer.to_bytes())
    assert [demo.entities(index)["generic1"].tolist() for index in range(2)] == [[3, 4, 1, 2], [4, 2]]


@pytest.mark.parametrize("length", [0, 999, 1000, 1998, 1999, 8180])
def test_a_config_string_of_any_length_arrives(writer, length):
    text = ("a; b // c /* " * 700)[:length]
    writer.snapshot(0, STATE)
    writer.config_string(1023, text)
    writer.snapshot(0, STATE)
    demo = vm.demos.load(writer.to_bytes())
    assert [demo.config_string(1023, index) for index in range(2)] == ["", text]


def test_a_flood_of_commands_gets_messages_of_its_own_and_no_snapshot_is_lost(writer):
    for count in (0, 20, 300):
        for _ in range(count):
            writer.command("é%" * 500)
        writer.snapshot(count, STATE, numbered(count))
    writer.command("last")
    demo = vm.demos.load(writer.to_bytes())
    assert [demo.entities(index)["number"].tolist() for index in range(3)] == [[0], [20], [300]]
    assert [each.text for each in demo.commands] == ["." * 1000] * 320 + ["last"]


def test_what_does_not_fit_is_refused_and_changes_nothing(writer):
    crowd = np.random.default_rng(0).integers(2**31, size=(1023, 52), dtype=np.int32)
    crowd[:, 0] = range(1023)
    crowd = crowd.view(vm.demos.ENTITY_STATE)[:, 0]
    before = writer.to_bytes()
    for complaint, call in {
        "snapshot of .* bytes is past": lambda: writer.snapshot(0, STATE, crowd),
        "game state of .* bytes is past": lambda: writer.game_state({}, crowd),
        "16,000 characters": lambda: writer.game_state(dict.fromkeys(range(3), "a" * 8000)),
        "index": lambda: writer.config_string(1024, ""),
        "under 1,024": lambda: writer.command("a" * 1024),
        "NUL": lambda: writer.command("a\0"),
        "distinct": lambda: writer.snapshot(0, STATE, numbered(3, 1, 3)),
        "0 to 1,022": lambda: writer.snapshot(0, STATE, numbered(1023)),
        "from 0 to": lambda: writer.snapshot(0, STATE, numbered(-1)),
        "one record": lambda: writer.snapshot(0, STATE.repeat(2)),
        "area_mask": lambda: writer.snapshot(0, STATE, area_mask=bytes(33)),
        "server_time": lambda: writer.snapshot(2**31, STATE),
        "begin with a game state": lambda: vm.demos.Writer().snapshot(0, STATE),
    }.items():
        with pytest.raises(vm.BadInput, match=complaint):
            call()
    assert writer.to_bytes() == before


def test_the_name_picks_the_kind_of_file(writer, tmp_path):
    writer.snapshot(8, STATE)
    for suffix, protocol in {".dm_68": 68, ".dm_70": 70, ".dm_71": 71, ".urtdemo": 70}.items():
        writer.save(tmp_path / f"a{suffix}")
        demo = vm.demos.load(tmp_path / f"a{suffix}")
        assert (demo.protocol, len(demo), demo.cut_short) == (protocol, 1, False)
    assert (tmp_path / "a.urtdemo").read_bytes().startswith(b"\5\0\0\0" + b"4.3.4F" + bytes(11))
    with pytest.raises(vm.BadInput, match=r"a\.dm_91: .*\.dm_68"):
        writer.save(tmp_path / "a.dm_91")
    assert len(list(tmp_path.iterdir())) == 4


def test_a_copy_of_a_writer_goes_on_by_itself(writer):
    writer.snapshot(1, STATE, numbered(1))
    other = copy.copy(writer)
    writer.game_state({}, numbered(2))
    other.snapshot(2, STATE, numbered(1, 2))
    assert [len(vm.demos.load(each.to_bytes())) for each in (writer, other)] == [1, 2]


def test_threads_take_turns(writer):
    def add(time):
        crowd = np.zeros(500, vm.demos.ENTITY_STATE)
        crowd["number"] = range(500)
        crowd["time"] = time
        writer.snapshot(time, STATE, crowd)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(400)))
    demo = vm.demos.load(writer.to_bytes())
    assert sorted(demo.server_times) == list(range(400))
    assert all((demo.entities(index)["time"] == time).all() for index, time in enumerate(demo.server_times))
