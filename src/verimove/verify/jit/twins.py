"""Setting the bytecode compiler against the interpreter, on random programs."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.qvm import Engine, Fault, Instance, Module, Op, disassemble, open_engine
from verimove.verify.campaign import Campaign
from verimove.verify.jit.choices import Choices, shrink
from verimove.verify.jit.linking import MEMORY, STACK, Program, link
from verimove.verify.jit.programs import generate

Opener = Callable[[Module], Engine]
COMPILER: Opener = partial(open_engine, name="jit")
INTERPRETER: Opener = partial(open_engine, name="interpreter")

_BATCH = 100  # programs in a module, which share what it costs to start the compiler
_SHRINK_TRIES = 600


class Tally(NamedTuple):
    """What was really generated and run."""

    opcodes: Counter[str]
    endings: Counter[str]  # "returned" or a fault's kind, by the interpreter
    disagreeing: list[int]  # programs, by their number


class Finding(NamedTuple):
    program: int
    difference: str
    text: str  # for the assembler
    entry: int
    arguments: list[int]
    steps: int


class _Outcome(NamedTuple):
    ending: str
    summary: str


def compare(
    programs: int, seed: int, jobs: int | Campaign = 1, compiler: Opener = COMPILER
) -> Iterator[Tally]:
    """Yield the tally so far. A program depends only on the seed and its number."""
    batches = (range(first, min(first + _BATCH, programs)) for first in range(0, programs, _BATCH))
    tasks = [partial(_compare_batch, batch, seed, compiler) for batch in batches]
    total = Tally(Counter(), Counter(), [])
    for tally in Campaign.of(jobs).run(tasks, "programs"):
        total.opcodes.update(tally.opcodes)
        total.endings.update(tally.endings)
        total.disagreeing.extend(tally.disagreeing)
        yield total


def explain(number: int, seed: int, compiler: Opener = COMPILER) -> Finding:
    """Shrink a program that the engines disagree on. If they agree on it alone, keep its whole batch."""
    first = number - number % _BATCH

    def differs(program: Program) -> bool:
        return bool(_run([program], first, compiler)[2][0][1])

    if differs(generate(_choices(seed, number))):
        programs = [shrink(_choices(seed, number), generate, lambda each: each.size, differs, _SHRINK_TRIES)]
        index = 0
    else:
        programs = [generate(_choices(seed, first + n)) for n in range(_BATCH)]
        index = number - first
    module, entries, results = _run(programs, first, compiler)
    difference = results[index][1] or "the engines disagreed once, and agree now"
    return Finding(
        number,
        difference,
        disassemble(module),
        entries[index],
        programs[index].arguments,
        programs[index].steps,
    )


def _choices(seed: int, number: int) -> Choices:
    return Choices(f"{seed} {number}")


def _compare_batch(numbers: range, seed: int, compiler: Opener) -> Tally:
    module, _, results = _run(
        [generate(_choices(seed, number)) for number in numbers], numbers.start, compiler
    )
    opcodes = Counter(
        {Op(op).name: count for op, count in enumerate(np.bincount(module.ops).tolist()) if count}
    )
    disagreeing = list(itertools.compress(numbers, (difference for _, difference in results)))
    return Tally(opcodes, Counter(ending for ending, _ in results), disagreeing)


def _run(
    programs: Sequence[Program], first: int, compiler: Opener
) -> tuple[Module, list[int], list[tuple[str, str]]]:
    """The module, the entries, and for each program how it ended and what differs, if anything."""
    file, entries = link(programs, list_targets=first // _BATCH % 2 == 1)
    module = Module(file, "a random program")
    plain = Instance(module, INTERPRETER(module))
    fast = Instance(module, compiler(module))
    for instance in (plain, fast):
        _prepare(instance.engine, entries)
    initial = plain.memory.copy()
    results = []
    for entry, program in zip(entries, programs, strict=True):
        plain.memory[:] = fast.memory[:] = initial
        expected = _call(plain, entry, program)
        got = _call(fast, entry, program)
        if expected != got or expected.ending == "error":
            difference = f"the interpreter {expected.summary}, and the compiler {got.summary}"
        else:
            difference = _memory_difference(plain, fast, MEMORY if expected.ending == "returned" else STACK)
        results.append((expected.ending, difference))
    return module, entries, results


def _prepare(engine: Engine, entries: list[int]) -> None:
    if prepare_all := getattr(engine, "prepare_all", None):
        with contextlib.suppress(Exception):  # it comes again from the call of the program that caused it
            prepare_all(entries)


def _call(instance: Instance, entry: int, program: Program) -> _Outcome:
    try:
        return _Outcome(
            "returned", f"returned {instance.call(entry, *program.arguments, steps=program.steps)}"
        )
    except Fault as fault:
        kind = fault.kind.name
        return _Outcome(
            kind, f"stopped with {kind} at instruction {fault.instruction} (detail {fault.detail})"
        )
    except Exception as error:  # an engine that cannot take a program is a finding too
        return _Outcome("error", f"raised {error!r}")


def _memory_difference(plain: Instance, fast: Instance, end: int) -> str:
    expected = plain.memory[:end]
    got = fast.memory[:end]
    if expected.tobytes() == got.tobytes():
        return ""
    at = int(np.argmax(expected != got))
    return f"at address {at} the interpreter left {expected[at]:#04x}, and the compiler {got[at]:#04x}"
