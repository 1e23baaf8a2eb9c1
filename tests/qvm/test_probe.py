"""Probes report what code did, and refuse to guess."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT
from verimove.errors import BadInput
from verimove.qvm.assembler import assemble
from verimove.qvm.machine import Fault, FaultKind
from verimove.qvm.module import Module
from verimove.qvm.probe import Argument, Probe, ProbeError, to_word

MANUAL = (ROOT / "docs/probes.md").read_text("utf-8")
ONE = 0x3F800000


def module_of(text):
    """Slashes part the lines."""
    return Module(assemble(text.replace("/", "\n") + "\n.bss 60000"), "test.qvm")


def probe_of(text, **options):
    return Probe(module_of(text), **options)


def refused(instruction, cause):
    return pytest.raises(ProbeError, match=f"test.qvm: instruction {instruction}: .*{cause}")


READ = "ENTER 0 / LOCAL 8 / LOAD4 / LOAD4 / LEAVE 0 / .data 5, 6 / .literal 1, 2, 3, 4"
TWO_CALLS = """
    ENTER 16 / CONST 500 / ARG 8 / CONST 2 / ARG 12 / CONST -25 / CALL
    CONST 600 / ARG 8 / CONST -25 / CALL / SUB / LEAVE 16"""
NESTED = """
    ENTER 16 / CONST 3 / ARG 8 / CONST outer / CALL / LEAVE 16
    outer: ENTER 16 / LOCAL 12 / ARG 8 / CONST inner / CALL / POP / CONST 500 / LOCAL 12 / LOAD4 / STORE2
        CONST 8 / LEAVE 16
    inner: ENTER 4 / LOCAL 0 / PUSH / STORE4 / LOCAL 12 / LOAD4 / CONST -1 / STORE4 / CONST 9 / LEAVE 4"""
OUTER, INNER = 6, 18


def test_the_modules_own_bytes_are_supplied_and_reads_of_them_are_reported():
    probe = probe_of(READ)
    run = probe.call(0, 6)
    assert (run.result, run.data_read) == (0x02010000, [6, 7, 8, 9])
    assert (run.instructions, run.steps) == ([0, 1, 2, 3, 4], 5)
    probe.write(6, b"\x07\x00")
    assert probe.call(0, 6).data_read == [8, 9]


def test_every_byte_of_a_read_must_be_supplied():
    probe = probe_of(READ)
    with refused(3, "byte at 12,"):
        probe.call(0, 9)
    probe.write(500, b"\1\2\3")
    with refused(3, "byte at 503,"):
        probe.call(0, 500)
    probe.write(503, b"\4")
    assert probe.call(0, 500).result == 0x04030201
    probe.memory.forget(0, 1)
    with refused(3, "byte at 0,"):
        probe.call(0, 0)


def test_arguments_and_locals_do_not_linger_from_earlier_calls():
    probe = probe_of(
        "ENTER 4 / LOCAL 0 / LOCAL 12 / LOAD4 / STORE4 / PUSH / LEAVE 4 / ENTER 4 / LOCAL 0 / LOAD4 / LEAVE 4"
    )
    probe.call(0, 1)
    with refused(9, r"\(LOCAL 0\)"):
        probe.call(7)
    with refused(3, r"\(LOCAL 12\)"):
        probe.call(0)


def test_values_are_supplied_as_words_unless_they_have_a_layout():
    memory = probe_of(READ).memory
    memory.write(
        500, -1, 2**32 - 2, 1.0, [np.array([1.0]), np.array([7])], np.array([1, 2], np.int16), b"\5\0\0\0"
    )
    assert memory.words(500, 7) == (-1, -2, ONE, ONE, 7, 0x20001, 5)
    assert memory.floats(508, 2).tolist() == [1, 1]
    with pytest.raises(BadInput, match="byte at 528"):
        memory.words(500, 8)
    with pytest.raises(BadInput, match="32 bits"):
        memory.write(500, 2**32)
    with pytest.raises(BadInput, match="do not fit"):
        memory.write(-4, bytes(100))


@pytest.mark.parametrize("value", ["inf", "-inf", "nan"])
@pytest.mark.parametrize(
    "code",
    [
        *(f"CONST 1.0 / CONST {{}} / {op}" for op in ("ADDF", "SUBF", "MULF", "DIVF")),
        "CONST {} / CONST 1.0 / MULF",
        *(f"IGNORE / CONST {{}} / {op}" for op in ("NEGF", "CVFI")),
        *(f"CONST {{}} / PUSH / {op}F 4 / PUSH" for op in ("EQ", "NE", "LT", "LE", "GT", "GE")),
    ],
)
def test_only_a_lenient_probe_computes_with_floats_that_are_not_finite(code, value):
    text = f"ENTER 0 / {code.format(value)} / LEAVE 0"
    with refused(3, "not finite"):
        probe_of(text).call(0)
    probe_of(text, lenient=True).call(0)


def test_integers_that_look_like_nan_are_no_error():
    assert probe_of("ENTER 0 / CONST -1 / CONST -1 / CVIF / NEGF / ADD / LEAVE 0").call(0).result == ONE - 1


def test_a_block_copy_carries_unsupplied_bytes():
    probe = probe_of("ENTER 0 / CONST 600 / CONST 500 / BLOCK_COPY 12 / CONST 608 / LOAD1 / LEAVE 0")
    probe.write(500, 7, b"\1\2")
    probe.write(600, 0, 0, 0)
    with refused(5, "byte at 608"):
        probe.call(0)
    assert probe.memory.known(600, 12).tolist() == [True] * 6 + [False] * 6
    stores = [store[1:] for store in probe.slice(1, 4).stores]
    assert stores == [(600, 4, 7), (604, 1, 1), (605, 1, 2), (606, 4, None), (610, 1, None), (611, 1, None)]


def test_a_call_needs_a_rule():
    with refused(4, "call of 6 is neither followed nor recorded"):
        probe_of(NESTED).call(0)
    with refused(6, "system call -25"):
        probe_of(TWO_CALLS, lenient=True).call(0)


def test_recorded_calls_get_results_and_writes_in_turn():
    probe = probe_of(TWO_CALLS)
    probe.record(-25, [10, 3], [{Argument(0, 4): 1.0}, {700: b"\1"}])
    run = probe.call(0)
    assert run.result == 7
    assert [(call.instruction, call.arguments, call.result) for call in run.calls] == [
        (6, (500, 2), 10),
        (10, (600,), 3),
    ]
    assert run.stores == [(6, 504, 4, ONE), (10, 700, 1, 1)]
    with refused(6, "have run out"):
        probe.call(0)


def test_a_python_function_answers_from_memory():
    def answer(call, memory):
        memory.write(600, 4)
        return memory.word(call.arguments[0])

    probe = probe_of(TWO_CALLS)
    probe.record(-25, answer)
    with refused(6, "byte at 500"):
        probe.call(0)
    probe.write(500, 9)
    assert probe.call(0).result == 5


def test_a_result_that_is_used_must_be_supplied():
    probe = probe_of(NESTED)
    probe.record(OUTER)
    with refused(4, "result of 6 is used"):
        probe.call(0)
    probe.record(INNER, writes={Argument(0): 1})
    assert probe.call(OUTER).calls[0].result is None
    probe.record(INNER, writes={Argument(1): 1})
    with refused(10, "no argument 1"):
        probe.call(OUTER)


def test_followed_calls_nest_with_their_stores():
    probe = probe_of(NESTED)
    probe.follow(OUTER, INNER)
    run = probe.call(0)
    outer, inner = run.all_calls
    local = run.frame - 16 + 12
    assert [call.target for call in run.calls] == [OUTER]
    assert (outer.arguments, outer.result, inner.arguments, inner.result) == ((3,), 8, (local,), 9)
    assert run.stores == [(21, run.frame - 20, 4, 0), (25, local, 4, -1), (15, 500, 2, 0xFFFF)]
    assert inner.lasting_stores == [(25, local, 4, -1)]
    assert outer.lasting_stores == run.lasting_stores == [(15, 500, 2, 0xFFFF)]


def test_a_slice_runs_on_supplied_locals_and_stops_before_its_end():
    probe = probe_of(NESTED)
    run = probe.slice(12, 16, locals={12: 77})
    assert (run.stores, run.instructions, run.result) == ([(15, 500, 2, 77)], [12, 13, 14, 15], None)
    assert probe.slice(12, locals={12: 77}).result == 8
    with refused(14, "LOCAL 12"):
        probe.slice(12, 16)
    with refused(13, "inside an expression"):
        probe.slice(13, 16)
    with refused(17, "without reaching 7"):
        probe.slice(16, 7)
    with pytest.raises(BadInput, match="not inside one function"):
        probe.slice(12, 19)


COUNT_DOWN = """
    ENTER 12 / LOCAL 20 / LOAD4 / CONST 0 / EQ done
    LOCAL 20 / LOAD4 / CONST 1 / SUB / ARG 8 / CONST 0 / CALL / POP
    done: CONST 500 / LOCAL 20 / LOAD4 / STORE4 / PUSH / LEAVE 12"""


def test_a_slice_does_not_stop_in_a_deeper_call_of_its_function_however_deep():
    probe = probe_of(COUNT_DOWN)
    probe.follow(0)
    run = probe.slice(1, 13, arguments=[3000])
    assert [store.value for store in run.stores] == list(range(3000))


def library_call(target, *arguments):
    passing = "".join(f"CONST {value} / ARG {8 + 4 * index} / " for index, value in enumerate(arguments))
    probe = probe_of(f'ENTER 20 / {passing} CONST {target} / CALL / LEAVE 20 / .literal "ab", 0, "d"')
    probe.serve_library()
    return probe


def test_the_library_is_served_on_request_and_fails_closed():
    assert library_call(-107, 6.25).call(0).result == to_word(2.5)
    assert library_call(-101, 500, 1, 5).call(0).stores == [(8, 500, 4, 0x01010101), (8, 504, 1, 1)]
    copied = library_call(-102, 500, 0, 8).call(0)
    assert ([store.value for store in copied.stores], copied.data_read) == ([0x64006261, None], [0, 1, 2, 3])
    copied = library_call(-103, 500, 0, 8).call(0)
    assert ([store.value for store in copied.stores], copied.data_read) == ([0x6261, 0], [0, 1, 2])
    with refused(8, "byte at 4,"):
        library_call(-103, 500, 3, 8).call(0)
    with refused(4, "not finite"):
        library_call(-104, "inf").call(0)
    with refused(4, "LOCAL 12"):
        library_call(-106, 1.0).call(0)
    with pytest.raises(Fault, match="instruction 8: a block"):
        library_call(-101, 500, 0, -1).call(0)


@pytest.mark.parametrize(
    ("text", "kind", "instruction"),
    [
        ("ENTER 0 / CONST 1 / JUMP", FaultKind.STEP_BUDGET, 2),
        ("ENTER 8 / CONST -1 / CALL / POP / CONST 1 / JUMP", FaultKind.STEP_BUDGET, 2),
        ("ENTER 8 / PUSH / CALL / LEAVE 8", FaultKind.STACK_OVERFLOW, 0),
        ("ENTER 8 / CONST 99 / CALL / LEAVE 8", FaultKind.WILD_CALL, 2),
        ("ENTER 8 / CONST -1 / CALL", FaultKind.WILD_JUMP, 2),
        ("ENTER 0 / LOAD4", FaultKind.OPERAND_STACK, 1),
        ("ENTER 0 / PUSH / PUSH / BLOCK_COPY 0x7FFFFFFF", FaultKind.OUTSIDE_MEMORY, 3),
        ("ENTER -4 / PUSH / LEAVE -4", FaultKind.BAD_FRAME, 0),
    ],
)
def test_a_probe_has_the_engines_faults(text, kind, instruction):
    probe = probe_of(text)
    probe.follow_all()
    probe.record(-1, 0)
    with pytest.raises(Fault) as caught:
        probe.call(0, steps=40_010)
    assert (caught.value.kind, caught.value.instruction) == (kind, instruction)


def test_a_lenient_probe_starts_from_zeros_and_keeps_its_memory():
    probe = probe_of("ENTER 0 / PUSH / PUSH / LOAD4 / CONST 1 / ADD / STORE4 / PUSH / LEAVE 0", lenient=True)
    assert [probe.call(0).stores[0].value for _ in range(3)] == [1, 2, 3]


def test_a_watch_sees_every_call_with_what_happened_inside():
    probe, seen = probe_of(COUNT_DOWN, lenient=True), []

    def leave(call, memory):
        inside = [each.arguments for each in call.calls]
        seen.append((call.before, call.result, inside, len(call.stores), memory.word(500)))

    probe.watch(0, enter=lambda call, memory: (call.arguments, call.result), exit=leave)
    probe.call(0, 2)
    assert seen == [
        (((0,), None), 0, [], 1, 0),
        (((1,), None), 0, [(0,)], 2, 1),
        (((2,), None), 0, [(1,)], 3, 2),
    ]


def test_a_recorded_call_can_be_watched():
    probe, seen = probe_of(TWO_CALLS), []
    probe.record(-25, [10, 3], {700: 1})
    probe.watch(-25, exit=lambda call, memory: seen.append((call.result, call.stores)))
    probe.call(0)
    assert seen == [(10, [(6, 700, 4, 1)]), (3, [(10, 700, 4, 1)])]


def test_a_probe_refuses_to_run_inside_itself_and_recovers():
    probe = probe_of(TWO_CALLS)
    probe.record(-25, lambda call, memory: probe.call(0))
    with pytest.raises(RuntimeError, match="own callbacks"):
        probe.call(0)
    probe.record(-25, 1)
    assert probe.call(0).result == 0


@pytest.fixture
def run_file(cli):
    def run(module, text, *options):
        Path("test.qvm").write_bytes(module.file)
        Path("probe.toml").write_text(text, "utf-8")
        return cli("qvm", "probe", "test.qvm", "probe.toml", *options)

    return run


def test_the_manuals_examples_run(run_file):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), names)
    module, text = names["module"], re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]
    first = run_file(module, text, "--json")
    assert first.out == run_file(module, text, "--json").out
    report = json.loads(first.out)
    assert report["module_sha256"] == hashlib.sha256(module.file).hexdigest()
    assert report["inputs"]["memory"] == [{"at": 1000, "values": [0x43A00000]}]
    assert (report["result"], report["read"]) == (7, [{"at": 1000, "words": [0x43200000]}])
    assert (report["instructions"], report["data_read"]) == ([[0, 16]], [[0, 4]])
    assert re.search(r"1000 +43200000 +1126170624 +160\.0", run_file(module, text).out)


def test_a_file_gives_each_call_its_own_answer(run_file):
    text = """version = 1
        function = 0
        [[record]]
        target = -25
        result = [10, 3]
        writes = [{ argument = 0, values = [1.0] }, { call = 1, at = 700, hex = "ff" }]"""
    report = json.loads(run_file(module_of(TWO_CALLS), text, "--json").out)
    assert [(call["arguments"], call["result"]) for call in report["calls"]] == [([500, 2], 10), ([600], 3)]
    assert [(each["address"], each["value"]) for each in report["stores"]] == [
        (500, ONE),
        (600, ONE),
        (700, 255),
    ]


def test_a_file_runs_a_slice_or_follows_calls(run_file):
    module = module_of(NESTED)
    sliced = run_file(
        module, "version = 1\nslice = [12, 16]\nlocals = [{ at = 12, values = [77] }]", "--json"
    )
    assert json.loads(sliced.out)["stores"] == [{"instruction": 15, "address": 500, "size": 2, "value": 77}]
    followed = json.loads(run_file(module, "version = 1\nfunction = 0\nfollow = 'all'", "--json").out)
    assert [(call["target"], call["depth"]) for call in followed["calls"]] == [(OUTER, 1), (INNER, 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("function = 0", "version"),
        ("version = 2 / function = 0", "version"),
        ("version = 1 / function = 0 / colour = 1", "unknown field `colour`"),
        ("version = 1", "either function or slice"),
        ("version = ", "not a probe"),
        ("version = 1 / function = 1", "not the start of a function"),
        ("version = 1 / function = 0 / arguments = [4294967296]", "arguments"),
        ("version = 1 / function = 0 / arguments = [1e39]", "too large"),
        ("version = 1 / function = 0 / memory = [{ at = 0, hex = 'f' }]", "hex"),
        ("version = 1 / function = 0 / memory = [{ at = 0 }]", "either values or hex"),
        ("version = 1 / function = 0 / follow = [0] / record = [{ target = 0 }]", "both"),
        (
            "version = 1 / function = 0 / arguments = [500]",
            "test.qvm: instruction 3: it reads the byte at 500",
        ),
        ("version = 1 / function = 0 / arguments = [0] / read = [{ at = 500 }]", "nobody supplied"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(run_file, text, cause):
    done = run_file(module_of(READ), text.replace("/", "\n"))
    assert (done.status, done.out) == (2, "")
    assert "probe.toml: " in done.err and cause in done.err
