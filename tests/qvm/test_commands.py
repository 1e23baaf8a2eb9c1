"""The commands `qvm info`, `disasm`, `asm` and `call`."""

import json
from pathlib import Path

import pytest

from tests.support.sample_module import SAMPLE, text_of
from verimove.io import cache
from verimove.qvm.assembler import assemble


def test_info_counts_what_is_there(cli, sample):
    facts = json.loads(cli("qvm", "info", sample, "--json").out)
    assert [facts[key] for key in ("instructions", "functions", "data_bytes", "memory_bytes")] == [
        23,
        3,
        8,
        1 << 17,
    ]
    assert "Print" in cli("qvm", "info", sample).out


def test_disasm_then_asm_gives_the_same_file(cli, sample):
    assert cli("qvm", "disasm", sample, "--out", "copy.asm").status == 0
    assert json.loads(cli("qvm", "asm", "copy.asm", "--json").out)["labels"]["f13"] == 13
    assert Path("copy.qvm").read_bytes() == Path(sample).read_bytes()


@pytest.mark.parametrize("function", ["f13", "13", "17", "0xd"])
def test_disasm_shows_one_function(cli, sample, function):
    result = json.loads(cli("qvm", "disasm", sample, function, "--json").out)
    assert result["functions"] == [{"entry": 13, "name": "f13", "instructions": 7, "callers": [0]}]
    assert result["text"] == cli("qvm", "disasm", sample, function).out
    assert result["text"].count("ENTER") == 1


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_call_takes_negative_and_hexadecimal_arguments(cli, sample, engine):
    result = cli("qvm", "call", sample, 13, -5, "0x10", "--engine", engine, "--json")
    assert (result.status, json.loads(result.out)) == (0, {"result": -21})
    assert cli("qvm", "call", "--engine", engine, sample, 13, "-0x5", -7).out == "2\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("call sample.qvm 0", "sample.qvm: instruction 4: unknown system call"),
        ("call sample.qvm 20 --steps 100", "sample.qvm: instruction 22: the step budget"),
        ("call sample.qvm 1", "not the start of a function"),
        ("call sample.qvm -1", "not the start of a function"),
        ("call sample.qvm 13 4294967296", "32 bits"),
        ("disasm sample.qvm 23", "from 0 to 22"),
        ("disasm sample.qvm --out sample.qvm", "overwrite"),
        ("asm sample.qvm --out new.qvm", "sample.qvm: it is not UTF-8"),
        ("asm bad.asm", "bad.asm: line 1"),
        ("info bad.asm", "bad.asm: not a game module"),
        ("info missing.qvm", "missing.qvm"),
    ],
)
def test_bad_input_ends_in_exit_2_and_writes_nothing(cli, sample, command, message):
    Path("bad.asm").write_text("ENTER")
    result = cli("qvm", *command.split())
    assert (result.status, result.out) == (2, "") and message in result.err
    assert sorted(file.name for file in Path().iterdir()) == ["bad.asm", sample]
    assert Path(sample).read_bytes() == assemble(SAMPLE)


def test_asm_of_an_edited_disassembly_does_not_replace_the_original(cli):
    Path("source.asm").write_text(text_of(1234))
    assert cli("qvm", "asm", "source.asm", "--out", "m.qvm").status == 0
    assert cli("qvm", "disasm", "m.qvm", "--out", "m.asm").status == 0
    assert cli("qvm", "asm", "m.asm").status == 0  # the same bytes
    Path("m.asm").write_text(Path("m.asm").read_text().replace("1234", "5"))
    result = cli("qvm", "asm", "m.asm")
    assert result.status == 2 and "m.qvm" in result.err and "--out" in result.err
    assert Path("m.qvm").read_bytes() == assemble(text_of(1234))
    assert cli("qvm", "asm", "m.asm", "--out", "m.qvm").status == 0
    assert Path("m.qvm").read_bytes() == assemble(text_of(5))


def test_asm_replaces_what_it_made_from_the_same_text_and_nothing_else(cli, tmp_path, monkeypatch):
    for number in (1, 1, 2):
        Path("m.asm").write_text(text_of(number))
        assert cli("qvm", "asm", "m.asm").status == 0
        assert (
            cli("qvm", "disasm", "m.qvm").status == cli("qvm", "asm", "m.asm", "--out", "b.qvm").status == 0
        )
        assert Path("m.qvm").read_bytes() == assemble(text_of(number))
    newer = cache.folder().with_name("a later version")
    monkeypatch.setattr(cache, "folder", lambda: newer)
    Path("m.asm").write_text(text_of(3))
    assert cli("qvm", "asm", tmp_path / "m.asm").status == 0
    Path("m.qvm").write_bytes(brought := assemble(text_of(4)))
    assert (cli("qvm", "asm", "m.asm").status, Path("m.qvm").read_bytes()) == (2, brought)


def test_a_disassembly_in_place_of_a_modules_source_is_not_its_source(cli):
    Path("m.asm").write_text(text_of(1))
    assert cli("qvm", "asm", "m.asm").status == cli("qvm", "disasm", "m.qvm", "--out", "m.asm").status == 0
    Path("m.asm").write_text(text_of(2))
    assert (cli("qvm", "asm", "m.asm").status, Path("m.qvm").read_bytes()) == (2, assemble(text_of(1)))
