"""`export`, `view` and `bench`, given a demo."""

import json
from pathlib import Path

import pytest

import verimove as vm
from tests.support.made_demos import Bits, demo_of, random_demo


@pytest.fixture
def demo(cli):
    random_demo(0, 5).save("run.dm_68")
    return Path("run.dm_68")


def test_export_writes_the_players_unless_another_table_is_named(cli, demo):
    assert "players of a demo on map0, 10 rows" in cli("export", demo, "--out", "a.csv").out
    assert len(Path("a.csv").read_text().splitlines()) == 11
    result = cli("export", demo, "--out", "a.jsonl", "--table", "commands", "--json")
    assert json.loads(result.out) == {
        "file": "a.jsonl",
        "map": "map0",
        "table": "commands",
        "rows": 4,
        "cut_short": False,
    }


def test_a_demo_that_is_cut_short_is_exported_with_one_notice(cli, demo):
    demo.write_bytes(demo.read_bytes()[:-9])
    result = cli("export", demo, "--out", "a.csv", "--json")
    assert (result.status, json.loads(result.out)["rows"], result.err.count("cut short")) == (0, 9, 1)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("export bad.dm_68 --out a.csv", "bad.dm_68: it is damaged at offset"),
        ("export live.dm_91 --out a.csv", "live.dm_91: it is of protocol 91 (Quake Live)"),
        ("export run.dm_68 --out a.npz", "ends in .csv, .jsonl or .parquet"),
        ("export run.dm_68 --out run.dm_68", "the file being read"),
        ("export run.dm_68 --out a.csv --table chat", "no table 'chat'"),
        ("export walk.npz --out a.csv --table entities", "--table goes with a demo"),
        ("view run.dm_68", "recorded on the map 'map0'"),
        ("view run.dm_68 --run 1", "recorded on the map 'map1'"),
        ("view run.dm_68 --run 2", "no game state 2"),
        ("view run.dm_68 --duration 2", "it is a demo, so leave out --duration"),
        ("bench bad.dm_68", "bad.dm_68: it is damaged at offset"),
        ("bench run.dm_68 walk.npz", "demos are timed alone"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, demo, words, complaint):
    Path("bad.dm_68").write_bytes(demo_of(Bits().put(11, 8)))
    result = cli(*words.split())
    assert (result.status, result.out) == (2, "")
    assert complaint in result.err
    assert not list(Path().glob("a.*"))


def test_bench_times_reading(cli, demo):
    rates = json.loads(cli("bench", demo, "--repeats", 1, "--json").out)["demos"]["run.dm_68"]
    assert list(rates) == ["bytes_per_second", "bytes_per_second_with_entities"]
    assert "Megabytes a second" in cli("bench", demo, "--repeats", 1).out


def test_a_demo_and_its_table_are_not_taken_for_recordings(cli, demo):
    cli("export", demo, "--out", "a.csv")
    assert "a.csv: it is a table of a demo" in cli("check", "a.csv").err
    with pytest.raises(vm.BadInput, match=r"run\.dm_68: it is a demo"):
        vm.verify.load(demo)
