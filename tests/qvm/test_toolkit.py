"""Finding, assembling and disassembling modules, and the `qvm` commands."""

import json
import struct
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, real_modules, worlds
from verimove import BadInput
from verimove.io import cache
from verimove.qvm import sources
from verimove.qvm.assembler import assemble, encode
from verimove.qvm.disassembler import disassemble
from verimove.qvm.opcodes import OPERAND_BYTES, Op
from verimove.qvm.sources import load
from verimove.qvm.symbols import read_symbols

SAMPLE = r"""
main:   ENTER 16            ; 0
        CONST hello
        ARG 8
        CONST -1
        CALL
        CONST 0.5           ; 5
        LTF done
        CONST minus
        CALL
        POP
done:   CONST table+4       ; 10
        LOAD4
        LEAVE 16
minus:  enter 8             ; 13
        Local 16
        load4
        LOCAL 20
        LOAD4
        SUB
        LEAVE 8
spin:   ENTER 8             ; 20
again:  CONST again
        JUMP
table:  .data 1, -0x10
hello:  .literal "a; \"b\"\n", 0
"""


def returning(number):
    return assemble(f"ENTER 8\nCONST {number}\nLEAVE 8")


def pk3(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def sample(cli):
    Path("sample.qvm").write_bytes(assemble(SAMPLE))
    return "sample.qvm"


def test_a_text_becomes_the_bytes_that_the_format_lays_down():
    file = assemble(
        'f: ENTER 8\nCONST b\nARG 12\nPUSH\nLEAVE 8\n.data 1.0 s\ns: .literal "hi" 0 255\nb: .bss 4'
    )
    code = bytes.fromhex("0308000000 080c000000 210c 06 0408000000 0000")
    header = struct.pack("<8I", 0x12721444, 5, 32, 20, 52, 8, 4, 0x10004)
    assert file == header + code + bytes.fromhex("0000803f 08000000") + b"hi\0\xff"


def test_a_table_of_targets_makes_the_newer_format():
    file = assemble("ENTER 8\nhere: PUSH\nLEAVE 8\n.targets here\n.stack 0")
    assert struct.unpack_from("<9I", file) == (0x12721445, 3, 36, 12, 48, 0, 0, 0, 4)
    assert file[48:] == b"\1\0\0\0"


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("010", 10),
        ("-0X1f", -31),
        ("0xffffffff", -1),
        ("0x1e5", 485),
        ("-0.0", -(1 << 31)),
        ("1e0", 0x3F800000),
        (".5", 0x3F000000),
        ("inf", 0x7F800000),
    ],
)
def test_an_operand_is_read_as_written(text, word):
    assert load(returning(text)).operands[1] == word


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("FROB", "no opcode"),
        ("CONST", "one operand"),
        ("CONST 1,5", "one operand"),
        ("ADD 1", "no operand"),
        ("CONST 4294967296", "whole number"),
        ("CONST " + "9" * 5000, "whole number"),
        ("CONST " + "1" * 31, "whole number"),
        ("CONST 1e39", "too large"),
        ("CONST 1e999", "too large"),
        ("ARG 256", "0 to 255"),
        ("EQ nowhere", "no label nowhere"),
        ("start: PUSH", "already"),
        ("nan: PUSH", "cannot be a label"),
        ('.literal "open', "closing quote"),
        (r'.literal "\q"', "escapes"),
        (".bss -1", "whole number"),
        (".text", "no directive"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_line(line, cause):
    with pytest.raises(BadInput, match=f"^line 3: .*{cause}"):
        assemble(f"start: ENTER 8\r\n\n{line}\nLEAVE 8")


@given(
    st.lists(st.sampled_from([*'"\\;:,.+-\n 0x1eé\0', "CONST ", "ARG ", ".data ", ".literal ", ".bss ", "a"]))
)
def test_any_text_is_assembled_or_refused(pieces):
    try:
        assemble("".join(pieces))
    except BadInput as error:
        assert str(error).startswith(("line ", "there are no instructions"))


WORDS = st.integers(-3, 40) | st.integers(-(1 << 31), (1 << 31) - 1)


@given(
    st.lists(
        st.tuples(st.sampled_from([*Op, *[Op.CONST, Op.CALL, Op.JUMP, Op.ENTER] * 8]), WORDS), max_size=40
    ),
    st.lists(WORDS),
    st.binary(),
    st.integers(0, 1 << 20),
    st.none() | st.lists(WORDS),
)
def test_any_module_comes_back_from_its_text_which_is_plain_ascii(code, data, literals, bss, targets):
    code = [(Op.ENTER, 8)] + [(op, value & 255 if OPERAND_BYTES[op] == 1 else value) for op, value in code]
    file = encode(*zip(*code, strict=True), struct.pack(f"<{len(data)}i", *data), literals, bss, targets)
    text = disassemble(load(file))
    assert assemble(text) == file
    assert text.isascii() and text.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["URBAN_TERROR", "BASEQ3", "DEFRAG", "OSP"])
def test_a_real_module_comes_back_from_its_text(name):
    module = load(real_modules.find(getattr(real_modules, name)))
    assert assemble(disassemble(module)) == module.file


def test_the_text_shows_functions_labels_callers_system_calls_strings_and_floats():
    lines = {" ".join(line.split()) for line in disassemble(load(assemble(SAMPLE))).splitlines()}
    assert lines >= {"f13:", "; called by f0", "CONST f13 ; 7", "LTF L10 ; 6", "L10:", "CONST L21 ; 21"}
    assert lines >= {"CONST -1 ; 3 Print", r'CONST 8 ; 1 "a; \"b\"\n"', "CONST 0x3f000000 ; 5 0.5"}


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("qagame", ["Print", "unknown", "sqrt"]),
        ("cgame", ["Print", "GetSnapshot", "sqrt"]),
        ("ui", ["Error", "MemoryRemaining", "sqrt"]),
        ("other", ["unknown", "unknown", "sqrt"]),
    ],
)
def test_system_calls_are_named_for_the_kind_of_module(cli, name, calls):
    file = assemble("ENTER 8\n" + "".join(f"CONST {n}\nCALL\n" for n in (-1, -53, -107)))
    pk3("mod.pk3", {f"vm/{name}.qvm": file})
    assert [
        call["name"] for call in json.loads(cli("qvm", "info", "mod.pk3", "--json").out)["system_calls"]
    ] == calls


def test_symbols_name_functions_and_data_whatever_they_are_called(tmp_path):
    module = load(assemble(SAMPLE))
    file = tmp_path / "sample.map"
    file.write_text("0        0 twice\r\n0        d twice\n0 14 f0\n0 ffffffff trap_\x1b[2J\n\n1 4 count\n")
    text = disassemble(module, read_symbols(file, module))
    assert all(part in text for part in ("\ntwice:", "CONST twice.13", "\n_f0:", "trap___2J", "10  count"))
    assert assemble(text) == module.file


@pytest.mark.parametrize(("line", "cause"), [("0 1 inside", "another build"), ("{", "expected a segment")])
def test_a_wrong_symbol_file_is_refused(cli, sample, line, cause):
    Path("wrong.map").write_text(f"0 0 vmMain\n{line}\n")
    result = cli("qvm", "disasm", sample, "--symbols", "wrong.map")
    assert result.status == 2 and "wrong.map: line 2" in result.err and cause in result.err


def test_an_empty_symbol_file_is_refused(cli, sample):
    Path("empty.map").touch()
    assert "no symbols" in cli("qvm", "disasm", sample, "--symbols", "empty.map").err


def test_a_pk3_gives_qagame_or_its_only_module_or_the_one_named(tmp_path):
    both = pk3(tmp_path / "a.pk3", {"VM\\QAGame.qvm": returning(1), "vm/ui.qvm": returning(2)})
    only = pk3(tmp_path / "b.pk3", {"vm/cgame.qvm": returning(3)})
    found = load(both), load(both, "UI"), load(both.read_bytes(), "vm/ui.qvm"), load(only), load(tmp_path)
    assert [module.operands[1] for module in found] == [1, 2, 2, 3, 1]
    with pytest.raises(BadInput, match=r"no module named 'game'.*qagame, ui"):
        load(both, "game")


def test_in_a_folder_the_last_pk3_wins(tmp_path):
    for number, name in enumerate(["pak0.pk3", "Z.pk3", "pak8.pk3"]):
        pk3(tmp_path / name, {"vm/qagame.qvm": returning(number)})
    assert load(tmp_path).source == f"{tmp_path / 'Z.pk3'} (vm/qagame.qvm)"


def test_a_module_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.qvm").open("wb") as stream:
        stream.truncate(sources.MAX_MODULE_BYTES + 1)
    with pytest.raises(BadInput, match=r"huge\.qvm.*past the limit"):
        load(tmp_path / "huge.qvm")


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


def test_the_manuals_example_runs():
    page = (ROOT / "docs/modules.md").read_text("utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})


def text_of(number):
    return f"ENTER 8\nCONST {number}\nLEAVE 8\n"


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


def test_a_module_in_a_pk3dir_takes_its_turn_and_a_broken_pk3_is_skipped(tmp_path, capsys):
    for name in ("a", "c"):
        worlds.pk3(
            tmp_path / f"{name}.pk3", {"vm/qagame.qvm" if name == "a" else "vm/ui.qvm": assemble(SAMPLE)}
        )
    (tmp_path / "b.pk3dir/vm").mkdir(parents=True)
    for name in ("qagame", "ui"):
        (tmp_path / f"b.pk3dir/vm/{name}.qvm").write_bytes(assemble(text_of(1)))
    (tmp_path / "d.pk3").touch()
    assert (load(tmp_path).file, load(tmp_path, "ui").file) == (assemble(text_of(1)), assemble(SAMPLE))
    assert "d.pk3" in capsys.readouterr().err
