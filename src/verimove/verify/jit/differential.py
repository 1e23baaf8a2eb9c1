"""Running random programs on the compiler and the interpreter, and shrinking those on which they differ."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.qvm import ExecutionEngine, Fault, Instance, Module, Op, disassemble, open_engine
from verimove.qvm.jit import Compiler
from verimove.verify.campaign import Campaign
from verimove.verify.jit.choices import Choices, shrink
from verimove.verify.jit.linking import MEMORY, STACK, RandomProgram, link
from verimove.verify.jit.programs import generate

EngineFactory = Callable[[Module], ExecutionEngine]
COMPILER: EngineFactory = partial(open_engine, name="jit")
INTERPRETER: EngineFactory = partial(open_engine, name="interpreter")

_BATCH = 100  # programs in a module, which share what it costs to start the compiler
_SHRINK_TRIES = 600


class ProgramTally(NamedTuple):
    """What was really generated and run."""

    opcodes: Counter[str]
    endings: Counter[str]  # "returned" or a fault's kind, by the interpreter
    disagreeing: list[int]  # programs, by their number


class Disagreement(NamedTuple):
    """A shrunk program on which the engines differ, and the call that shows it."""

    program: int
    difference: str
    text: str  # for the assembler
    entry: int
    arguments: list[int]
    steps: int

    def source(self, file: Path, comment: str) -> bytes:
        """The contents of `file`: the text, headed by `comment` and the commands that run it again."""
        call = " ".join(map(str, [self.entry, *self.arguments, "--steps", self.steps]))
        header = (
            f"; {comment}\n"
            f"; verimove qvm asm {file.name}\n"
            f"; verimove qvm call {file.stem}.qvm {call} --engine jit\n\n"
        )
        return (header + self.text).encode()


class _Ending(NamedTuple):
    kind: str  # "returned", "error", or a fault's kind
    summary: str


class _Compared(NamedTuple):
    entry: int
    ending: str  # its kind, on the interpreter
    difference: str  # empty if the engines agree


def compare(
    programs: int, seed: int, jobs: int | Campaign = 1, compiler: EngineFactory = COMPILER
) -> Iterator[ProgramTally]:
    """Yield the tally after each batch of `programs`. A program depends only on the seed and its number."""
    batches = (range(first, min(first + _BATCH, programs)) for first in range(0, programs, _BATCH))
    tasks = [partial(_compare_batch, batch, seed, compiler) for batch in batches]
    total = ProgramTally(Counter(), Counter(), [])
    for tally in Campaign.of(jobs).run(tasks, "programs"):
        total.opcodes.update(tally.opcodes)
        total.endings.update(tally.endings)
        total.disagreeing.extend(tally.disagreeing)
        yield total


def explain(number: int, seed: int, compiler: EngineFactory = COMPILER) -> Disagreement:
    """Shrink a program that the engines disagree on. If they agree on it alone, keep its whole batch."""
    first = number - number % _BATCH

    def differs(program: RandomProgram) -> bool:
        _, (result,) = _run([program], first, compiler)
        return bool(result.difference)

    if differs(generate(_choices(seed, number))):
        programs = [shrink(_choices(seed, number), generate, differs, _SHRINK_TRIES)]
        index = 0
    else:
        programs = [generate(_choices(seed, first + n)) for n in range(_BATCH)]
        index = number - first
    module, results = _run(programs, first, compiler)
    entry = results[index].entry
    difference = results[index].difference or "the engines disagreed once, and agree now"
    program = programs[index]
    return Disagreement(number, difference, disassemble(module), entry, program.arguments, program.steps)


def _choices(seed: int, number: int) -> Choices:
    return Choices(f"{seed} {number}")


def _compare_batch(numbers: range, seed: int, compiler: EngineFactory) -> ProgramTally:
    programs = [generate(_choices(seed, number)) for number in numbers]
    module, results = _run(programs, numbers.start, compiler)
    counts = np.bincount(module.ops).tolist()
    opcodes = Counter({Op(op).name: count for op, count in enumerate(counts) if count})
    disagreeing = [number for number, result in zip(numbers, results, strict=True) if result.difference]
    return ProgramTally(opcodes, Counter(result.ending for result in results), disagreeing)


def _run(
    programs: Sequence[RandomProgram], first: int, compiler: EngineFactory
) -> tuple[Module, list[_Compared]]:
    """Link a batch whose first program has the number `first`, and run each program on both engines."""
    file, entries = link(programs, list_targets=first // _BATCH % 2 == 1)  # the formats take turns
    module = Module(file, "a random program")
    interpreted = Instance(module, INTERPRETER(module))
    compiled = Instance(module, compiler(module))
    if isinstance(compiled.engine, Compiler):
        with contextlib.suppress(Exception):  # it comes again from the call of the program that caused it
            compiled.engine.prepare_many(entries)
    initial = interpreted.memory.copy()
    results = []
    for entry, program in zip(entries, programs, strict=True):
        interpreted.memory[:] = initial
        compiled.memory[:] = initial
        expected = _call(interpreted, entry, program)
        got = _call(compiled, entry, program)
        if expected != got or expected.kind == "error":
            difference = f"the interpreter {expected.summary}, and the compiler {got.summary}"
        else:  # after a fault, the stack may hold anything
            end = MEMORY if expected.kind == "returned" else STACK
            difference = _memory_difference(interpreted.memory[:end], compiled.memory[:end])
        results.append(_Compared(entry, expected.kind, difference))
    return module, results


def _call(instance: Instance, entry: int, program: RandomProgram) -> _Ending:
    try:
        result = instance.call(entry, *program.arguments, steps=program.steps)
    except Fault as fault:
        where = f"at instruction {fault.instruction} (detail {fault.detail})"
        return _Ending(fault.kind.name, f"stopped with {fault.kind.name} {where}")
    except Exception as error:  # an engine that cannot take a program is a finding too
        return _Ending("error", f"raised {error!r}")
    return _Ending("returned", f"returned {result}")


def _memory_difference(expected: Array, got: Array) -> str:
    if expected.tobytes() == got.tobytes():
        return ""
    at = int(np.argmax(expected != got))
    return f"at address {at} the interpreter left {expected[at]:#04x}, and the compiler {got[at]:#04x}"
