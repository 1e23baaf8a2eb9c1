"""A demo's tables hold what the plain reader finds in it, and its names stay text."""

import csv
import json

import numpy as np
import pytest

import verimove as vm
from tests.support.made_demos import Bits, demo_of, odd_demos, random_demo, twin_of
from verimove.recordings import demo_tables

TABLES = "players", "entities", "commands", "config-strings"


def rows_of(path):
    """Each row's cells that are not empty, as text."""
    if path.suffix == ".parquet":
        rows = pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()
    elif path.suffix == ".jsonl":
        rows = map(json.loads, path.read_text().splitlines())
    else:
        with path.open(newline="") as stream:
            rows = list(csv.DictReader(stream))
    return [{name: str(cell) for name, cell in row.items() if cell not in (None, "")} for row in rows]


def exported(data, path, table):
    if path.suffix == ".parquet":
        pytest.importorskip("pyarrow")
    count = vm.verify.export_demo(vm.demos.load(data), path, table)
    rows = rows_of(path)
    assert count == len(rows)
    return rows


def column(rows, name, dtype=int):
    return np.array([row[name].partition("(")[0] for row in rows]).astype(dtype)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_the_players_and_entities_are_those_of_the_plain_reader(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(demo_tables, "GROUP_ROWS", 25)
    data = random_demo(2).to_bytes()
    snapshots = twin_of(data).snapshots
    rows = exported(data, tmp_path / f"a{suffix}", "players")
    states = np.frombuffer(b"".join(each.player for each in snapshots), vm.movement.PLAYER_STATE)
    np.testing.assert_array_equal(column(rows, "velocity_y", np.float32), states["velocity"][:, 1])
    np.testing.assert_array_equal(column(rows, "powerups_15"), states["powerups"][:, 15])
    assert column(rows, "snapshot").tolist() == list(range(60))
    assert column(rows, "server_time").tolist() == list(range(1000, 2500, 50)) * 2
    assert [(row["game_state"], row["map"]) for row in rows] == [("0", "map0")] * 30 + [("1", "map1")] * 30
    assert [row.get("format_version") for row in rows] == ["1"] + [None] * 59

    rows = exported(data, tmp_path / f"a{suffix}", "entities")
    entities = np.frombuffer(b"".join(each.entities for each in snapshots), vm.demos.ENTITY_STATE)
    np.testing.assert_array_equal(column(rows, "pos_trBase_z", np.float32), entities["pos"]["trBase"][:, 2])
    np.testing.assert_array_equal(column(rows, "number"), entities["number"])
    assert (208 * np.bincount(column(rows, "snapshot"))).tolist() == [
        len(each.entities) for each in snapshots
    ]
    assert len(rows[0]) == 3 + 52 + 1


def test_commands_and_config_strings_have_the_time_of_their_snapshot_if_there_is_one(tmp_path):
    rows = exported(odd_demos()["commands"], tmp_path / "a.csv", "commands")
    assert rows[5] == {
        "snapshot": "2",
        "game_state": "0",
        "server_time": "3",
        "sequence": "6",
        "text": "print 100..",
    }
    assert "server_time" not in rows[-1]
    rows = exported(odd_demos()["commands"], tmp_path / "a.jsonl", "config-strings")
    assert [(row["snapshot"], row["index"], row.get("text")) for row in rows] == [
        ("0", "0", "\\mapname\\odd"),
        ("0", "3", "a  b c"),
        ("2", "9", "one two three"),
        ("3", "3", None),
        ("4", "3", "after the last"),
    ]


def test_a_row_names_the_player_who_is_followed_then_and_no_name_is_a_formula(tmp_path):
    writer = vm.demos.Writer()
    writer.game_state(
        {0: "\\mapname\\=1+1", 544: "n\\@one\\t\\0", 545: "n\\two\r=2+2", 546: "n\\" + "x" * 999}
    )
    state = np.zeros(1, vm.movement.PLAYER_STATE)
    for time, client in enumerate([0, 1, 1, 2, 3]):
        state["clientNum"] = client
        if time == 2:
            writer.config_string(545, "n\\-renamed")
        writer.snapshot(time, state)
    writer.command("+say")
    data = writer.to_bytes()
    rows = exported(data, tmp_path / "a.csv", "players")
    assert [row.get("player") for row in rows] == ["'@one", "two\r=2+2", "'-renamed", "x" * 255, None]
    assert rows[0]["map"] == "'=1+1"
    assert exported(data, tmp_path / "a.csv", "commands")[-1]["text"] == "'+say"
    assert exported(data, tmp_path / "a.jsonl", "players")[0]["player"] == "@one"


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("table", TABLES[:3])
def test_a_table_may_have_no_rows(table, suffix, tmp_path):
    assert exported(demo_of(), tmp_path / f"a{suffix}", table) == []
    assert suffix != ".csv" or (tmp_path / "a.csv").read_text().startswith("snapshot,game_state,")


def test_a_table_past_the_limit_is_not_begun(tmp_path, monkeypatch):
    data = demo_of(Bits().snapshot(0, 0, range(5)), Bits().snapshot(1, 1))
    monkeypatch.setattr(demo_tables, "MAX_ROWS", 9)
    with pytest.raises(vm.BadInput, match="entities is past the limit of 9 rows"):
        exported(data, tmp_path / "a.csv", "entities")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(demo_tables, "MAX_ROWS", 10)
    assert len(exported(data, tmp_path / "a.csv", "entities")) == 10
