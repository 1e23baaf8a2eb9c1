"""Assembling text into modules."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT
from tests.support.sample_module import returning
from verimove import BadInput
from verimove.qvm.assembler import assemble
from verimove.qvm.module import load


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


def test_the_manuals_example_runs():
    page = (ROOT / "docs/modules.md").read_text("utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})
