"""What `load` gives, what it refuses, and what a hostile file can cost."""

import io
import os
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import verimove as vm
from tests.support import real_demos
from tests.support.made_demos import END_OF_DEMO, Bits, demo_of, odd_demos, random_demo, twin_of
from verimove.demos import entities, reader
from verimove.demos.protocol import Opcode


def odd(name):
    return vm.demos.load(odd_demos()[name])


def message_offsets(data):
    offset = 0
    while offset < len(data) - 8:
        yield offset
        offset += 8 + struct.unpack_from("<i", data, offset + 4)[0]
    yield offset


def test_a_defrag_demo_gives_its_map_its_settings_and_a_state_for_each_frame():
    demo = vm.demos.load(real_demos.find(real_demos.DEFRAG_CPM))
    assert (demo.protocol, demo.client_number, demo.cut_short) == (68, 0, False)
    assert (demo.server_info()["mapname"].lower(), demo.system_info()["sv_cheats"]) == ("st1", "0")
    assert demo.states.dtype == vm.movement.PLAYER_STATE
    assert np.median(np.diff(demo.server_times)) == 8


def test_voice_and_downloads_are_skipped_in_step():
    assert odd("voice").server_times.tolist() == [1, 2]
    first_block = Bits().put(Opcode.DOWNLOAD, 8).put(0, 16).put(9000, 32).put(3, 16).data(b"\7\7\7")
    refusal = Bits().put(Opcode.DOWNLOAD, 8).put(0, 16).put(-1, 32).data(b"no such file\0")
    next_block = Bits().put(Opcode.DOWNLOAD, 8).put(1, 16).put(2, 16).data(b"\7\7")
    messages = [each.snapshot(time) for time, each in enumerate((first_block, refusal, next_block))]
    assert vm.demos.load(demo_of(*messages)).server_times.tolist() == [0, 1, 2]


def test_a_delta_from_a_snapshot_that_the_client_lacks_is_dropped():
    demo = odd("missing deltas")
    assert demo.server_times.tolist() == [3, 5, 6, 8]
    assert demo.message_numbers.tolist() == [103, 106, 138, 300]
    assert demo.entities(-1)["number"].tolist() == [7, 9, 10]
    assert odd("lost messages").server_times.tolist() == [1, 2, 3]
    assert odd("old entities").server_times.tolist() == list(range(8))


def test_server_time_may_leap_and_go_back():
    assert odd("time leaps").server_times.tolist() == [5000, 10, 2**31 - 1, -(2**31), 0]


def test_commands_come_once_each_and_change_the_config_strings_from_their_snapshot_on():
    demo = odd("commands")
    assert [each.snapshot for each in demo.commands] == [0, 0, 1, 1, 2, 2, 3, 4, 4]
    assert demo.commands[5] == (2, 6, "print 100..", 0)
    assert [demo.config_string(3, index) for index in range(4)] == ["a  b c"] * 3 + [""]
    assert [demo.config_string(9, index) for index in range(4)] == ["", "", "one two three", "one two three"]
    assert demo.config_strings(-1) == {0: "\\mapname\\odd", 9: "one two three"}


def test_a_command_that_would_disconnect_a_client_changes_no_config_string():
    pieces = [b'bcs0 4 "x"', *[b"bcs1 4 " + b"y" * 1000] * 9, b"bcs2 4 z", b"cs 1024 a", b"cs -1 a", b"cs"]
    messages = [Bits().command(1 + number, text) for number, text in enumerate(pieces)]
    assert list(vm.demos.load(demo_of(*messages, Bits().snapshot())).config_strings()) == [0]


def test_each_game_state_starts_afresh():
    demo = odd("game states")
    assert [each.snapshots for each in demo.game_states] == [range(1), range(1, 1), range(1, 2)]
    assert demo.game_state_indexes.tolist() == [0, 2]
    assert [demo.server_info(index)["mapname"] for index in range(2)] == ["odd", "third"]
    assert [demo.config_string(7, index) for index in range(2)] == ["old", ""]
    assert len(demo.entities(1)) == 0


def test_a_demo_with_no_snapshot_still_has_its_config_strings():
    demo = vm.demos.load(demo_of())
    assert (len(demo), len(demo.states), demo.server_info()) == (0, 0, {"mapname": "odd"})
    with pytest.raises(IndexError, match="no snapshot 0"):
        demo.entities(0)


def test_a_path_and_bytes_give_the_same_and_nothing_else_is_taken(tmp_path):
    random_demo(0).save(path := tmp_path / "a.DM_71")
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes())):
        assert vm.demos.load(source).states.tobytes() == vm.demos.load(path).states.tobytes()
    assert (vm.demos.load(path).protocol, vm.demos.load(path.read_bytes()).protocol) == (71, 68)
    with pytest.raises(TypeError):
        vm.demos.load(3)
    with pytest.raises(vm.BadInput, match=r"gone\.dm_68"):
        vm.demos.load(tmp_path / "gone.dm_68")


@pytest.mark.parametrize("suffix", [".dm_68", ".urtdemo"])
def test_a_demo_that_is_cut_anywhere_is_read_up_to_there_with_a_notice(suffix, capsys):
    data = random_demo(0, 4).to_bytes(suffix)
    whole = vm.demos.load(data)
    counts = []
    for size in range(len(data)):
        capsys.readouterr()
        try:
            demo = vm.demos.load(data[:size])
        except vm.BadInput:
            assert not counts
            continue
        assert demo.cut_short and "cut short at offset" in capsys.readouterr().err
        assert demo.states.tobytes() == whole.states[: len(demo)].tobytes()
        counts.append(len(demo))
    assert counts == sorted(counts) and set(counts) == set(range(9))


def test_zeros_at_the_end_count_as_cut_short_and_elsewhere_as_damage():
    data = demo_of(Bits().snapshot())[: -len(END_OF_DEMO)]
    assert vm.demos.load(data + bytes(4096)).cut_short
    with pytest.raises(vm.BadInput, match=f"offset {len(data)}"):
        vm.demos.load(data + bytes(4096) + END_OF_DEMO)


@pytest.mark.parametrize("suffix", [".dm_68", ".urtdemo"])
def test_zeros_may_begin_anywhere_in_a_message(suffix):
    data = random_demo(0, 4).to_bytes(suffix)
    whole = vm.demos.load(data)
    for size in range(len(data) // 2, len(data) - 8):
        demo = vm.demos.load(data[:size].ljust(len(data), b"\0"))
        assert demo.cut_short and len(demo) >= len(vm.demos.load(data[:size]))
        assert demo.states.tobytes() == whole.states[: len(demo)].tobytes()


DAMAGED = {
    "unknown kind": lambda: Bits().put(11, 8),
    "index is out of range": lambda: Bits().game_state({1024: b"a"}),
    "area mask": lambda: Bits().snapshot_head(area_mask=bytes(33)),
    "too many fields": lambda: Bits().snapshot_head().put(49, 8),
    "entity has too many": lambda: Bits().snapshot_head().put(0, 9).put(1, 10).raw(2, 2).put(52, 8),
    "out of order": lambda: Bits().snapshot(entities=[5, 5]),
    "past its end": lambda: Bits().put(Opcode.SERVER_COMMAND, 8).put(1, 32).data(b"endless"),
    "two snapshots": lambda: Bits().snapshot().snapshot(),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_refused_with_the_file_and_the_offset(cause, tmp_path):
    data = demo_of(Bits().snapshot(), DAMAGED[cause](), Bits().snapshot())
    (path := tmp_path / "bad.dm_68").write_bytes(data)
    offset = list(message_offsets(data))[2]
    with pytest.raises(vm.BadInput, match=rf"bad\.dm_68: it is damaged at offset {offset}: .*{cause}"):
        vm.demos.load(path)


@pytest.mark.parametrize("length", [16385, 2**31 - 1, -2, -(2**31), 0])
def test_an_absurd_length_is_damage(length):
    data = bytearray(demo_of(Bits().snapshot(), Bits().snapshot()))
    offset = list(message_offsets(data))[1]
    struct.pack_into("<i", data, offset + 4, length)
    with pytest.raises(vm.BadInput, match=f"offset {offset}: a message's length"):
        vm.demos.load(data)


def test_an_urban_terror_demo_must_repeat_each_length():
    data = bytearray(random_demo(0, 2).to_bytes(".urtdemo"))
    data[-12] ^= 1
    with pytest.raises(vm.BadInput, match="lengths before and after"):
        vm.demos.load(data)


@pytest.mark.parametrize("data", [b"", b"PK\3\4" * 99, END_OF_DEMO, bytes(99), Bits().snapshot().framed(1)])
def test_what_is_no_demo_is_refused(data):
    with pytest.raises(vm.BadInput, match="not a demo"):
        vm.demos.load(data)


OTHER_GAMES = {43: "1.29", 48: "1.29", 73: "Live", 90: "Live", 91: "Live", 84: "Enemy Territory", 284: "ETTV"}


@pytest.mark.parametrize(("protocol", "game"), OTHER_GAMES.items())
def test_another_games_protocol_is_named_from_the_extension_or_the_contents(protocol, game, tmp_path):
    info = b"\\mapname\\a\\protocol\\%d\\g_gametype\\1" % protocol
    compressed = Bits().game_state({0: info}).framed(1) + END_OF_DEMO
    uncompressed = struct.pack("<ii", 1, len(info)) + info + END_OF_DEMO
    (path := tmp_path / f"a.dm_{protocol}").write_bytes(b"anything")
    for source in (path, compressed, uncompressed):
        with pytest.raises(vm.BadInput, match=rf"protocol {protocol} \(.*{game}"):
            vm.demos.load(source)


def test_unchanged_entities_take_no_memory(monkeypatch):
    """Copies of them would take 4 GB."""
    unchanged = Bits().snapshot(0, 1).framed(0)[4:]
    start = demo_of(Bits().snapshot(7, 0, range(1023)))[: -len(END_OF_DEMO)]
    data = start + b"".join(struct.pack("<i", 102 + n) + unchanged for n in range(20_000)) + END_OF_DEMO
    vm.demos.load(start + END_OF_DEMO).entities(0)  # compiling is not counted
    monkeypatch.setattr(entities, "_KEYFRAME_BYTES", 4 << 20)
    tracemalloc.start()
    demo = vm.demos.load(data)
    counts = {len(demo.entities(index)) for index in range(len(demo) - 1, 0, -97)}
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(demo), counts) == (20_001, {1023})
    assert peak < 25 << 20


def test_the_arrays_grow_to_hold_any_amount_of_text_changes_and_game_states():
    writer = vm.demos.Writer()
    crowd = np.zeros(1000, vm.demos.ENTITY_STATE)
    crowd["number"] = range(1000)
    for step in range(200):
        writer.game_state(dict.fromkeys(range(1024), f"{step}"), crowd)
        writer.snapshot(step, np.zeros(1, vm.movement.PLAYER_STATE), crowd[step:])
    demo = vm.demos.load(writer.to_bytes())
    assert [demo.config_string(1023, step) for step in range(200)] == list(map(str, range(200)))
    assert [len(demo.entities(step)) for step in range(200)] == list(range(1000, 800, -1))
    many = b"".join(Bits().game_state({0: b""}).game_state({0: b""}).framed(1) for _ in range(2)) * 5000
    assert len(vm.demos.load(many + END_OF_DEMO).game_states) == 20_000


def test_entities_are_the_same_in_any_order_and_from_any_thread_and_are_copies():
    data = random_demo(3, 700).to_bytes()
    in_order = vm.demos.load(data)
    expected = [in_order.entities(index).tobytes() for index in range(len(in_order))]
    demo = vm.demos.load(data)
    demo.entities(5)["eType"] = 99
    order = np.random.default_rng(0).permutation(len(demo))
    with ThreadPoolExecutor(3) as pool:
        got = [each.tobytes() for each in pool.map(demo.entities, order)]
    assert got == [expected[index] for index in order]


@pytest.mark.parametrize("most", [1, 40, entities._BATCH_ENTITIES])
def test_batches_hold_each_snapshots_entities_wherever_they_end(most, monkeypatch):
    monkeypatch.setattr(entities, "_BATCH_ENTITIES", most)
    far_back = demo_of(*(Bits().snapshot(step, min(step, 1 + step % 31), [step % 7]) for step in range(600)))
    for data in (far_back, random_demo(4, 80).to_bytes(), *odd_demos().values()):
        demo, wanted = vm.demos.load(data), [each.entities for each in twin_of(data).snapshots]
        assert (208 * demo.entity_counts).tolist() == list(map(len, wanted))
        for start, stop in ((0, None), (3, -2), (-1, None), (5, 5), (70, 999)):
            batches = list(demo.entity_batches(start, stop))
            assert b"".join(each.tobytes() for _, each in batches) == b"".join(wanted[start:stop])
            owners = [index for index in range(len(demo))[start:stop] for _ in wanted[index][::208]]
            assert [index for indexes, _ in batches for index in indexes] == owners


def test_what_kernels_rely_on_cannot_be_changed():
    demo = vm.demos.load(random_demo(0).to_bytes())
    for array in (demo.entity_counts, demo.message_numbers, next(demo.entity_batches())[1]["number"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 2000


def test_config_changes_list_first_values_and_whole_later_ones():
    assert odd("game states").config_changes == [
        (0, 0, "\\mapname\\odd", 0),
        (0, 7, "old", 0),
        (1, 0, "\\mapname\\empty", 1),
        (1, 0, "\\mapname\\third", 2),
        (1, 1023, "last", 2),
    ]
    assert (2, 9, "one two three", 0) in odd("commands").config_changes


def test_an_unknown_protocol_is_read_if_it_can_be_and_otherwise_named(tmp_path):
    (path := tmp_path / "a.dm_26").write_bytes(demo_of(Bits().snapshot()))
    assert (vm.demos.load(path).protocol, len(vm.demos.load(path))) == (26, 1)
    path.write_bytes(demo_of(Bits().put(11, 8)))
    with pytest.raises(vm.BadInput, match="protocol 26; only 66, 67, 68, 70, 71"):
        vm.demos.load(path)
    with pytest.raises(vm.BadInput, match="damaged at offset"):
        vm.demos.load(demo_of(Bits().game_state({0: b"\\protocol\\69"}), Bits().put(11, 8)))


@pytest.mark.parametrize("array", reader._LIMITS)
def test_what_a_demo_expands_to_has_limits(array, monkeypatch):
    data = demo_of(Bits().command(1, b"a").game_state().snapshot(1, 0, [1, 2]))
    used = len(getattr(vm.demos.load(data)._parsed, array))
    monkeypatch.setitem(reader._LIMITS, array, (used, "things"))
    vm.demos.load(data)
    monkeypatch.setitem(reader._LIMITS, array, (used - 1, "things"))
    with pytest.raises(vm.BadInput, match=f"past the limit of {used - 1} things"):
        vm.demos.load(data)


def outcome(data):
    try:
        demo = vm.demos.load(data)
    except vm.BadInput as error:
        return str(error)
    entities = [each.tobytes() for _, each in demo.entity_batches()]
    return demo.states.tobytes(), entities, demo.commands, demo.cut_short


@pytest.mark.parametrize("suffix", [".dm_68", ".urtdemo"])
def test_the_ends_of_blocks_change_no_result_offset_or_notice(suffix, monkeypatch, capsys):
    data = random_demo(1, 120).to_bytes(suffix)
    late = len(data) * 9 // 10
    files = data, data[:late], data[:late].ljust(len(data), b"\0"), data[:late] + data[late + 9 :], data * 2
    wanted = list(map(outcome, files)), capsys.readouterr().err
    assert "damaged at offset" in wanted[0][3] and wanted[1].count("cut short") == 2
    least = 16384 + 12
    assert len(data) > 3 * least
    for size in (*range(least, least + 1000, 37), len(data) - 8, len(data) - 1, len(data)):
        monkeypatch.setattr(reader, "_BLOCK_BYTES", size)
        assert (list(map(outcome, files)), capsys.readouterr().err) == wanted


@pytest.mark.parametrize("nops", [0, 2000])
def test_a_file_that_gains_messages_or_longer_ones_after_they_are_counted_is_refused(nops, monkeypatch):
    def repeated(nops, count):
        message = Bits().data(bytes([Opcode.NOP]) * nops).snapshot().framed(1)
        return demo_of()[: -len(END_OF_DEMO)] + message * count + END_OF_DEMO

    first, second = repeated(1000, 200), repeated(nops, 300)

    class Rewritten(io.BytesIO):
        def seek(self, offset):
            if offset < self.tell() - reader._BLOCK_BYTES:
                super().__init__(second)
            return super().seek(offset)

    monkeypatch.setattr(reader, "_BLOCK_BYTES", 1 << 15)
    with pytest.raises(vm.BadInput, match="changed while it was being read"):
        reader._parse("a", Rewritten(first), len(first), None)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_demo_is_read_from_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.dm_68")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(path.write_bytes, demo_of(Bits().snapshot(7)))
        assert vm.demos.load(path).server_times.tolist() == [7]
