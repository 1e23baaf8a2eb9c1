"""Tables are read alike by the kernels and the standard library, in memory that follows their size."""

import copy
import csv
import json
import pickle
import random
import tracemalloc
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import verimove as vm
from verimove.recordings.runs import CHUNK_FRAMES
from verimove.recordings.tables import scanner, text
from verimove.recordings.tables.scan_kernels import GROUP_ROWS

START = {"start_origin_x": 0, "start_origin_y": 0, "start_origin_z": 24.125}
CELLS = [
    *("", " ", "1.5", "-0", "0x10", "true", "null", "NaN", "nan(0xFFC00000)", "-Infinity", "1e3", "1e", "1."),
    *(".5", "+1", "007", "1,5", " 3 ", "\t3", "4294967295", "4294967296", "-2147483648", "1e400", "1e-400"),
    *("3.0000000000000004", 'a"b', "a\nb", "#x", "\xe9", "'=1", '[1, {"a": "]"}]', "\xa0"),
]
DAMAGE = [*(bytes([each]) for each in b'",;\n\r \t\0\xff#{}[]:\\.0-e'), b"\r\n", b"\n# c\n", b"\n,,\n"]


def log(lengths):
    """Of players who stand still."""
    return [
        {"run": run, "frame": frame, "cmd_server_time": 8 * frame + 8, "origin_z": 24.125, **START}
        for run, length in enumerate(lengths)
        for frame in range(length)
    ]


def write(path, rows, **dialect):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)
    return path


def contents(path):
    try:
        recorded = vm.verify.load(path)
    except vm.BadInput as error:
        return str(error)
    return recorded.ignored, {
        (label, name): (np.ma.getdata(each).tobytes(), np.ma.getmaskarray(each).tobytes())
        for label, runs in recorded.sets.items()
        for name, each in ({"start": runs.start, "commands": runs.commands} | runs.results).items()
    }


def slow_contents(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(scanner.Scanner, "_feed", lambda self, stream, start, most: ([], start.offset, True))
        return contents(path)


@pytest.fixture
def slow_rows(monkeypatch):
    """The sizes of the row groups that the standard library reads."""
    sizes = []
    for kind in (text.CsvReader, text.JsonLinesReader):

        def counted(self, numbers, rows, _slow_group=kind._slow_group):
            sizes.append(len(rows))
            return _slow_group(self, numbers, rows)

        monkeypatch.setattr(kind, "_slow_group", counted)
    return sizes


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_odd_and_damaged_tables_read_as_the_standard_library_reads_them(suffix, tmp_path, monkeypatch):
    rng, refused = random.Random(0), 0
    for case in range(200):
        rows = log(
            [
                rng.choice([GROUP_ROWS - 3, GROUP_ROWS - 2, GROUP_ROWS - 1, 2 * GROUP_ROWS])
                if case % 10 == 0
                else 3,
                2,
            ]
        )
        rows = [row | {"set": "a", "pm_time": 0, "note": f"n {row['frame'] // 2}"} for row in rows]
        for _ in range(rng.randrange(3)):
            rng.choice(rows)[rng.choice(["origin_z", "origin_z", "pm_time", "note", "set"])] = rng.choice(
                CELLS
            )
        dialect = {"delimiter": rng.choice(",,;\t"), "lineterminator": rng.choice(["\n", "\r\n", "\r"])}
        path = write(tmp_path / f"log.{suffix}", rows, quoting=rng.randrange(2), **dialect)
        content = bytearray(path.read_bytes())
        if suffix == "jsonl" and rng.randrange(2):
            cell = rng.choice(CELLS)
            content = content.replace(json.dumps(cell).encode(), cell.encode())
        elif dialect["delimiter"] == ";" and rng.randrange(2):
            content = content.replace(b".", b",")
        for _ in range(rng.choice([0, 0, 1, 2])):
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(2)] = rng.choice(DAMAGE)
        path.write_bytes(content.rstrip() if case % 3 else content)
        found = contents(path)
        assert found == slow_contents(path, monkeypatch), case
        refused += isinstance(found, str)
    assert 40 < refused < 160


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_floats_that_lie_next_to_a_tie_are_rounded_as_a_double_is(suffix, tmp_path):
    low = np.random.default_rng(0).integers(0x7F7FFFFF, size=3000, dtype=np.uint32)
    ties = (low.view(np.float32).astype(float) + (low + 1).view(np.float32)) / 2
    with localcontext(prec=40):
        texts = [
            f"{Decimal(each):.{digits}e}" for each in ties.tolist() for digits in (8, 14, 15, 16, 17, 30)
        ]
    rows = [row | {"origin_z": f"<{each}>"} for row, each in zip(log([len(texts)]), texts, strict=True)]
    path = write(tmp_path / f"log.{suffix}", rows)
    path.write_bytes(path.read_bytes().replace(b'"<', b"<").replace(b'>"', b">").translate(None, b"<>"))
    found = vm.verify.load(path).sets["long"].results["origin"][0, :, 2]
    assert found.data.tobytes() == np.array([float(each) for each in texts], np.float32).tobytes()


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_no_row_that_export_writes_is_read_the_slow_way(suffix, tmp_path, arena, model, slow_rows):
    states = model.spawn(arena, 3)
    vm.verify.save(path := tmp_path / f"a.{suffix}", model, arena, states, vm.movement.wander(states, 1500))
    assert (vm.verify.check(path), slow_rows) == (vm.verify.Report(4500, 0), [])


def test_one_odd_row_costs_only_its_own_row_group(tmp_path, slow_rows):
    rows = [row | {"note": ""} for row in log([scanner.MAX_SCAN_ROWS + 3 * GROUP_ROWS])]
    rows[GROUP_ROWS + 5]["note"] = "two\nlines"
    rows[-1]["origin_z"] = "soon"
    with pytest.raises(vm.BadInput, match=f"line {len(rows) + 2}, column origin_z: 'soon'"):
        vm.verify.load(write(tmp_path / "log.csv", rows))
    assert slow_rows == [GROUP_ROWS, GROUP_ROWS]


def peak(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("job", ["check", "view", "export --out again.csv"])
def test_one_long_run_among_many_short_ones_takes_little_memory(cli, suffix, job):
    def run(lengths):
        path = write(Path(f"log.{suffix}"), log(lengths))
        return peak(lambda: results.append(cli(*job.split(), path).status))

    results = []
    run([3])  # which imports and compiles
    assert run([10_000] + [5] * 100) - run([3]) < 50e6 and results == [0, 0, 0]


@pytest.mark.parametrize("lengths", [[150_000], [1] * 150_000], ids=["one run", "many runs"])
def test_a_row_of_few_columns_takes_less_than_a_state(tmp_path, lengths):
    vm.verify.check(write(tmp_path / "three.csv", log([3])))
    path = write(tmp_path / "log.csv", log(lengths))
    assert peak(lambda: vm.verify.check(path)) < 300 * 150_000


def test_a_ragged_table_is_padded_only_chunk_by_chunk_on_its_way_to_an_npz(tmp_path):
    path = write(tmp_path / "log.csv", log([CHUNK_FRAMES + 1] + [2] * 9))
    assert peak(lambda: vm.verify.export(path, tmp_path / "log.npz")) < 10 * CHUNK_FRAMES * 468 / 2
    assert contents(tmp_path / "log.npz") == contents(path)


@pytest.mark.parametrize("length", [CHUNK_FRAMES - 1, CHUNK_FRAMES, CHUNK_FRAMES + 1])
def test_a_run_that_is_replayed_in_chunks_goes_on_where_it_was(cli, arena, model, length):
    states = model.spawn(arena)
    commands = vm.movement.wander(states, length)
    heights = model.record(arena, states, commands)["origin"][0, :, 2]
    vm.verify.save("a.npz", model, arena, states, commands)
    recorded = vm.verify.load("a.npz")
    assert vm.verify.check(recorded) == vm.verify.Report(length, 0)
    recorded.sets["long"].results["origin"][0, -1, 2] += 1
    first = vm.verify.check(recorded).first_mismatch
    assert (first.frame, first.field, first.got) == (length - 1, "origin_z", heights[-1])


def test_the_first_mismatch_is_that_of_the_first_run_whatever_its_length(cli):
    rows = log([CHUNK_FRAMES + 9, 2, 5, 2])
    for at in (CHUNK_FRAMES + 3, CHUNK_FRAMES + 9, -1):
        rows[at]["origin_z"] = 0
    report = vm.verify.check(write(Path("log.csv"), rows))
    first = report.first_mismatch
    assert (report.checked, report.mismatches, first.run, first.frame) == (
        len(rows),
        3,
        0,
        CHUNK_FRAMES + 3,
    )
    shown = json.loads(cli("view", "log.csv", "--json").out)["differences"]
    assert [notes[0] for notes in shown.values()] == [
        f"They part in frame {at}." for at in (first.frame, 0, 1)
    ]


def test_a_run_that_cannot_be_played_is_counted_among_all_the_runs(tmp_path):
    rows = [row | {"start_weapon": 99 * (row["run"] == 2)} for row in log([5, 3, 1])]
    with pytest.raises(vm.BadInput, match="player 2 cannot be played"):
        vm.verify.check(write(tmp_path / "log.csv", rows))


def test_a_loaded_table_has_padded_arrays_and_an_edit_of_them_is_checked(tmp_path, arena, model):
    recorded = vm.verify.load(write(tmp_path / "log.csv", log([2, 4])))
    runs = recorded.sets["long"]
    assert runs.commands["server_time"].tolist() == [[8, 16, 16, 16], [8, 16, 24, 32]]
    assert runs.results["origin"][..., 2].tolist() == [[24.125, 24.125, None, None], [24.125] * 4]
    assert model.run(arena, runs.start, runs.commands, **runs.settings)["commandTime"].tolist() == [16, 32]
    runs.commands["upmove"][1, 3] = 127
    runs.results["origin"][0, 0, 2] = 0
    assert vm.verify.check(recorded).mismatches == 2


@pytest.mark.parametrize("suffix", ["csv", "npz"])
@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_of_a_recording_or_a_report_is_equal_and_independent(tmp_path, copier, suffix):
    vm.verify.export(write(tmp_path / "log.csv", log([2, 4])), path := tmp_path / f"again.{suffix}")
    recorded = vm.verify.load(path)
    other = copier(recorded)
    assert vm.verify.check(other) == vm.verify.Report(6, 0)
    other.sets["long"].results["origin"][0, 0, 2] = 0
    copier(recorded.sets["long"]).start["origin"] = 99
    report = vm.verify.check(other)
    assert (report.mismatches, vm.verify.check(recorded).mismatches, copier(report)) == (1, 0, report)
    copier(report).first_mismatch.run = 7
    assert report.first_mismatch.run == 0


@pytest.mark.parametrize("cell", ["", " ", "1, 2"])
def test_a_broken_cell_among_plain_lines_is_named_by_its_line(tmp_path, cell):
    lines = [json.dumps(row) for row in log([3 * GROUP_ROWS])]
    lines[2 * GROUP_ROWS] = lines[2 * GROUP_ROWS].replace('"origin_z": 24.125', f'"origin_z":{cell}')
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    with pytest.raises(vm.BadInput, match=f"line {2 * GROUP_ROWS + 1} is not JSON"):
        vm.verify.load(tmp_path / "log.jsonl")
