"""The compiler against the interpreter on random programs, and whether that check can fail."""

import json
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from verimove.io import cache
from verimove.lowlevel import backend
from verimove.qvm.assembler import assemble, encode
from verimove.qvm.instance import Instance
from verimove.qvm.jit import memory, native
from verimove.qvm.machine import ENTRY_FRAME, Fault, FaultKind
from verimove.qvm.module import Module
from verimove.qvm.opcodes import Op
from verimove.verify.jit import differential
from verimove.verify.jit.choices import Choices
from verimove.verify.jit.differential import INTERPRETER, compare, explain
from verimove.verify.jit.linking import MEMORY, STACK, link
from verimove.verify.jit.programs import generate


def mistaking(right, wrong, module):
    """An engine with a planted fault."""
    ops = np.where(module.ops == right, wrong, module.ops)
    return INTERPRETER(Module(encode(ops, module.operands, module.data, module.literals, module.bss)))


def tally(*arguments):
    return list(compare(*arguments))[-1]


def test_the_engines_agree(cli):
    result = cli("verify", "jit", "--programs", 600, "--jobs", 1, "--json")
    report = json.loads(result.out)
    assert (result.status, report["programs"], report["findings"]) == (0, 600, [])
    assert len(report["opcodes"]) == 60 and all(report["opcodes"].values())
    assert not list(Path().iterdir())


def test_most_programs_return_and_some_fault_in_each_way():
    endings = tally(2000, 0, 1, INTERPRETER).endings
    faults = {kind.name for kind in FaultKind if kind} - {"REFUSED"}  # which only a game's host can cause
    assert set(endings) == {"returned", *faults}
    assert endings["returned"] > 1500


def test_some_programs_depend_on_what_the_stack_held_before():
    programs = [generate(Choices(f"stack {n}")) for n in range(1000)]
    file, entries = link(programs, list_targets=False)
    instance = Instance(Module(file), "interpreter")
    initial = instance.memory.copy()

    def outcome(entry, program, litter):
        instance.memory[:] = initial
        instance.memory[STACK : MEMORY - ENTRY_FRAME + 8] = litter
        try:
            ending = instance.call(entry, *program.arguments, steps=program.steps)
        except Fault as fault:
            ending = str(fault)
        return ending, instance.memory[:STACK].tobytes()

    assert (
        sum(outcome(*each, 0) != outcome(*each, 0xA5) for each in zip(entries, programs, strict=True)) > 100
    )


def test_a_compiler_that_leaves_no_locals_on_the_stack_is_found(monkeypatch):
    monkeypatch.setattr(memory.MemoryLowering, "_must_write_back", lambda self, address: False)
    assert len(tally(100, 0, 1).disagreeing) > 10


def test_a_compiler_that_clears_unwritten_locals_is_found(monkeypatch):
    usual = memory.MemoryLowering._memmove

    def move(self, target, source, size):
        if target != "%private":
            return usual(self, target, source, size)
        return self._ir.emit(f"call void @llvm.memset.p0.i64(ptr %private, i8 0, i64 {size}, i1 false)")

    monkeypatch.setattr(memory.MemoryLowering, "_memmove", move)
    assert tally(600, 0, 1).disagreeing


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(Op.RSHI, Op.RSHU), (Op.GEF, Op.GTF), (Op.MODU, Op.MODI), (Op.STORE2, Op.STORE1), (Op.UNDEF, Op.IGNORE)],
    ids=lambda op: op.name,
)
def test_a_planted_fault_is_found_and_shrunk(right, wrong):
    engine = partial(mistaking, right, wrong)
    finding = explain(tally(1500, 0, 1, engine).disagreeing[0], 0, engine)
    ops = Module(assemble(finding.text)).ops
    assert right in ops and len(ops) <= 20


def test_an_engine_that_raises_is_a_finding():
    class Broken:
        def __init__(self, module):
            pass

        def prepare(self, entry):
            raise RuntimeError("no code")

    assert tally(3, 0, 1, Broken).disagreeing == [0, 1, 2]
    assert "no code" in explain(0, 0, Broken).difference


def test_the_findings_are_the_same_for_any_number_of_jobs():
    engine = partial(mistaking, Op.RSHI, Op.RSHU)
    alone = tally(450, 7, 1, engine)
    assert alone.disagreeing and alone == tally(450, 7, 2, engine)


def test_a_saved_disagreement_runs_again_by_the_commands_in_its_header(cli, monkeypatch):
    engine = partial(mistaking, Op.BCOM, Op.NEGI)
    monkeypatch.setattr(differential, "compare", partial(compare, compiler=engine))
    monkeypatch.setattr(differential, "explain", partial(explain, compiler=engine))
    result = cli("verify", "jit", "--programs", 100, "--jobs", 1, "--out", ".", "--json")
    assert result.status == 1
    finding = next(
        each for each in json.loads(result.out)["findings"] if "interpreter returned" in each["difference"]
    )
    commands = [shlex.split(line)[2:] for line in Path(finding["file"]).read_text().splitlines()[1:3]]
    assert cli(*commands[0]).status == 0
    assert f"the interpreter returned {cli(*commands[1]).out.strip()}," in finding["difference"]


@pytest.mark.parametrize("level", [0, 2])
def test_a_nan_stored_in_place_of_a_square_root_keeps_its_bits(level, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(native, "_optimised", lambda text: backend.assemble(text, level))
    replace_nan = "CONST {0}; LOAD4; CONST {0}; LOAD4; EQF l{0}; CONST {0}; CONST 0x7fc00000; STORE4; l{0}:"
    text = f"""ENTER 12; CONST 4; CONST 8; LOAD4; ARG 8; CONST -107; CALL; STORE4; {replace_nan.format(4)}
        CONST 0; CONST 4; LOAD4; STORE4; {replace_nan.format(0)}; CONST 0; LEAVE 12; .data 0, 0, -7"""
    instance = vm.qvm.Instance(vm.qvm.load(vm.qvm.assemble(text.replace(";", "\n"))))
    instance.call(0)
    assert instance.memory[:8].view("<u4").tolist() == [0x7FC00000] * 2


def test_a_real_game_leaves_the_same_bytes_in_all_of_memory_on_both_engines(game_recording):
    recorded = vm.verify.load(game_recording.path)
    module = real_modules.find(recorded.qvm_sha256)
    games = [
        recorded.setup(game_recording.world, module, engine=each).start() for each in ("jit", "interpreter")
    ]
    for game in games:
        game.call_all(recorded.script.calls, recorded.script.texts)
    assert np.array_equal(games[0].memory, games[1].memory)
