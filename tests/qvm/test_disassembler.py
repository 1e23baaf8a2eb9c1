"""Disassembling modules, with and without symbols."""

import json
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import real_modules
from tests.support.sample_module import SAMPLE, pk3
from verimove.qvm.assembler import assemble, encode
from verimove.qvm.disassembler import disassemble
from verimove.qvm.module import load
from verimove.qvm.opcodes import OPERAND_BYTES, Op
from verimove.qvm.symbols import read_symbols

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
