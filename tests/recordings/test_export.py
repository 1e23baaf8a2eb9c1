"""Recordings as tables, and maps as JSON and OBJ."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import verimove as vm
from tests.support import SAMPLES, worlds
from verimove.recordings.tables.columns import as_column, float_texts

FORMATS = ["csv", "jsonl", "parquet", "npz"]


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def write_rows(path, rows, keep=lambda name: True):
    with Path(path).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(filter(keep, rows[0])), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def walk(cli, arena, model):
    """Three runs of 20 frames, as the rows of walk.csv."""
    states = model.spawn(arena, 3)
    vm.verify.save("walk.csv", model, arena, states, vm.movement.wander(states, 20), pmove_fixed=[0, 1, 0])
    return rows_of("walk.csv")


def checked(cli, path, *more):
    result = cli("check", path, "--json", *more)
    return json.loads(result.out) if result.out else result.err


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("sample", ["engine_nan", "engine_solids", "engine_traces", "urt_oa_dm7_ladder"])
def test_a_recording_comes_back_from_each_format_with_the_same_bits(cli, sample, suffix):
    assert cli("export", SAMPLES / f"{sample}.npz", "--out", f"a.{suffix}").status == 0
    assert cli("export", f"a.{suffix}", "--out", "back.npz").status == 0
    before, after = np.load(SAMPLES / f"{sample}.npz"), np.load("back.npz")
    same = [name for name in after if name in before and before[name].size]
    assert {"ps", "ps0", "cmd_angles", "bsp_sha256"} <= set(same) or {"endpos", "point", "mask"} <= set(same)
    for name in same:
        assert after[name].astype(before[name].dtype).tobytes() == before[name].tobytes(), name
    lost = (
        set(before)
        - set(after)
        - {"label", "viewheight", "pk3", "debian_package", "seed", "kind", "kind_names"}
    )
    assert [
        name
        for name in lost
        if before[name].size and not name.startswith(("patch", "facet", "by_", "capsule_"))
    ] == []


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("sample", ["engine_odd_states", "engine_constants", "engine_traces"])
def test_check_reads_each_format(cli, sample, suffix):
    cli("export", SAMPLES / f"{sample}.npz", "--out", f"a.{suffix}")
    report = checked(cli, f"a.{suffix}")
    assert report == checked(cli, SAMPLES / f"{sample}.npz") and report["checked"] > report["mismatches"] == 0


def test_every_kind_of_float_comes_back_from_text():
    bits = np.random.default_rng(0).integers(1 << 32, size=100_000, dtype=np.uint32)
    bits[:6] = 0x15AE43FD, 0x80000000, 1, 0x7F800000, 0xFFC00000, 0x7FC00000  # the first is rounded twice
    back = as_column(float_texts(bits.view(np.float32)), "f", False, str).values
    assert back.tobytes() == bits.tobytes()


def test_the_csv_has_a_row_for_each_frame_and_one_wrong_cell_is_named(cli, walk):
    assert [(row["run"], row["frame"]) for row in walk] == [
        (str(r), str(f)) for r in range(3) for f in range(20)
    ]
    walk[27]["origin_x"] = str(np.nextafter(np.float32(walk[27]["origin_x"]), np.float32(1e9)))
    report = checked(cli, write_rows("wrong.csv", walk[::-1]))
    first = report["first_mismatch"]
    assert (report["mismatches"], first["run"], first["frame"], first["field"]) == (1, 1, 7, "origin_x")


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_log_of_a_few_fields_with_uneven_runs_and_gaps_says_what_was_compared(cli, walk, suffix):
    rows = [
        row | {"frame": int(row["frame"]) + 1, "run": int(row["run"]) * 5, "note": "x"} for row in walk[:45]
    ]
    rows[3] |= dict.fromkeys(["origin_z", "velocity_x", "velocity_y", "velocity_z"], "")
    rows[44]["origin_z"] = "0"
    wanted = ("run", "frame", "cmd_", "start_", "origin_z", "velocity", "pmove_fixed", "note")
    result = cli("check", write_rows("log.csv", rows, lambda name: name.startswith(wanted)))
    assert "Compared: origin_z, velocity." in result.out and "note" in result.err
    cli("export", "log.csv", "--out", f"again.{suffix}")
    report = checked(cli, f"again.{suffix}")
    assert (report["checked"], report["mismatches"], report["compared"]) == (44, 1, ["origin_z", "velocity"])
    assert (report["first_mismatch"]["run"], report["first_mismatch"]["frame"]) == (10, 5)


def test_a_parquet_file_of_texts_and_lists_reads_as_its_csv(cli, walk):
    columns = {name: [row[name] or None for row in walk] for name in walk[0]}
    columns |= {"notes": [["a", "b"]] * len(walk), "who": [{"map": "x"}] * len(walk)}
    pyarrow.parquet.write_table(pyarrow.table(columns), "walk.parquet", row_group_size=7)
    assert checked(cli, "walk.parquet") == checked(cli, "walk.csv") | {"ignored": ["notes", "who"]}


def test_a_parquet_file_with_a_column_twice_is_refused(cli):
    pyarrow.parquet.write_table(pyarrow.table([[1], [2]], ["origin_x"] * 2), "twice.parquet")
    assert "two columns named origin_x" in checked(cli, "twice.parquet")


def test_the_smallest_log_starts_from_a_player_at_rest(cli):
    Path("log.csv").write_text(
        "cmd_server_time,cmd_upmove,velocity_z,start_origin_x,start_origin_y,start_origin_z\n"
        "8,127,264,0,0,24.125\n16,127,258\n24,127,252\n"
    )
    assert (checked(cli, "log.csv")["checked"], cli("check", "log.csv").status) == (3, 0)


@pytest.mark.parametrize(("separator", "point"), [(";", ","), (";", "."), ("\t", ","), (",", ".")])
def test_a_csv_from_a_spreadsheet_reads_as_the_clean_one(cli, walk, separator, point):
    with Path("saved.CSV").open("w", newline="", encoding="utf-8-sig") as stream:
        writer = csv.writer(stream, delimiter=separator)
        writer.writerows([["My run"], [], [name.upper().replace("_", " ") for name in walk[0]]])
        for row in walk:
            cells = [cell if name == "model" else cell.replace(".", point) for name, cell in row.items()]
            writer.writerows([cells, [""] * len(cells)])
    assert checked(cli, "saved.CSV") == checked(cli, "walk.csv")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda rows: rows[4].update(origin_y="soon"), "line 6, column origin_y: 'soon'"),
        (lambda rows: rows[4].update(pm_time="1.5"), "not a whole number"),
        (lambda rows: rows[4].update(cmd_upmove="200"), "does not fit"),
        (lambda rows: rows[4].update(cmd_upmove=""), "line 6, column cmd_upmove: the cell is empty"),
        (lambda rows: rows[4].update(pmove_fixed="1"), "same for a whole run"),
        (lambda rows: rows.pop(4), "missing or repeated"),
        (lambda rows: rows.pop(20), "start_origin_x"),
        (lambda rows: rows[0].pop("cmd_server_time"), "no column cmd_server_time"),
        (lambda rows: rows[0].update({"Origin X": 0}), "two columns named origin_x"),
        (lambda rows: [row.update(format_version=2) for row in rows], "version 2"),
    ],
)
def test_a_table_that_cannot_be_replayed_is_refused_with_the_place(cli, walk, edit, words):
    edit(walk)
    result = cli("check", write_rows("bad.csv", walk))
    assert result.status == 2 and "bad.csv" in result.err and words in result.err


def test_a_table_with_no_results_fails(cli, walk):
    write_rows("inputs.csv", walk, lambda name: name.startswith(("run", "frame", "cmd_", "start_")))
    result = cli("check", "inputs.csv")
    assert result.status == 2 and "no results" in result.err
    assert (
        cli("move", "inputs.csv", "--out", "played.jsonl").status == cli("check", "played.jsonl").status == 0
    )


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "content", [b"", b"\xff\xfer\0u\0n\0", b"[1, 2]\n", b'run,frame,map\n"1', b"PAR1" * 9]
)
def test_rubbish_is_refused(cli, suffix, content):
    Path(f"bad.{suffix}").write_bytes(content)
    result = cli("check", f"bad.{suffix}")
    assert result.status == 2 and f"bad.{suffix}" in result.err


def test_a_maps_name_stays_text_in_a_spreadsheet(cli, model):
    world = vm.maps.World(worlds.floor().data, "=1+1")
    states = model.spawn(world, origin=(0, 0, 30))
    vm.verify.save("a.csv", model, world, states, vm.movement.idle(states, 1))
    assert (rows_of("a.csv")[0]["map"], vm.verify.load("a.csv").map) == ("'=1+1", "=1+1")


def test_the_obj_has_closed_brushes_of_the_right_volume(cli):
    builder = vm.maps.Builder()
    builder.box((0, 0, 0), (10, 20, 30))
    builder.hull([(100, 0, 0), (160, 0, 0), (100, 60, 0), (100, 0, 60)])
    builder.patch([[(x, y, 500) for x in (0, 8, 16)] for y in (0, 8, 16)])
    builder.build().save("three.bsp")
    assert cli("export", "three.bsp", "--out", "three.obj").status == 0
    points, volumes = [], []
    for kind, *words in map(str.split, Path("three.obj").read_text().splitlines()):
        volumes += [0.0] * (kind == "o")
        points += [list(map(float, words))] if kind == "v" else []
        for k in range(2, len(words) * (kind == "f")):
            volumes[-1] += np.linalg.det([points[int(words[at]) - 1] for at in (0, k - 1, k)]) / 6
    assert volumes == pytest.approx([6000, 36000, 16 * 16 * 500 / 3], rel=1e-5)


def test_the_json_has_the_facets_that_the_engine_made(cli, trace_recording):
    trace_recording.world.save("map.bsp")
    cli("export", "--map", "map.bsp", "--out", "map.json")
    patches, recorded = json.loads(Path("map.json").read_text())["patches"], trace_recording.arrays
    assert [len(patch["facets"]) for patch in patches] == recorded["patch_num_facets"].tolist()
    firsts = np.repeat(
        np.cumsum(recorded["patch_num_planes"]) - recorded["patch_num_planes"], recorded["patch_num_facets"]
    )
    planes = [facet["borders"][0]["plane"] for patch in patches for facet in patch["facets"]]
    assert planes == recorded["patch_planes"][firsts + recorded["facet_border_planes"][:, 0]].tolist()
