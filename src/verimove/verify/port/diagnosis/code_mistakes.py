"""The slips of a port in mid-work, each as a mutation: code left out or out of order, operators and bits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from verimove.qvm import BRANCHES, Op
from verimove.verify.port.bytecode import instrumentation as flags
from verimove.verify.port.bytecode import other_arithmetic as operators
from verimove.verify.port.bytecode.debug_info import DebugInfo, functions_of
from verimove.verify.port.bytecode.instrumented_reference import HeldBits, Mutation
from verimove.verify.port.bytecode.statements import Statement, atoms_of, operations_of, statements_of
from verimove.verify.port.diagnosis.known_mistakes import Mistake
from verimove.verify.port.rows import MOVE_RESULT, STATE, bits_text

_LONGEST_OMISSION = 4  # statements in a row that have an effect
_FURTHEST_MOVE = 3  # statements that have an effect, past which one is moved
_MOST_WRONG_BITS = 4  # of a word, that are tried one by one
_SYMBOLS = {
    Op.ADD: "+",
    Op.SUB: "-",
    Op.ADDF: "+",
    Op.SUBF: "-",
    Op.MULF: "*",
    Op.DIVF: "/",
    Op.BAND: "&",
    Op.BOR: "|",
}
_OPPOSITES = dict(zip("+-*/&|", "-+/*|&", strict=True))
_OTHER_SYMBOLS = {Op.MULI: "*", Op.DIVI: "/", Op.BXOR: "^", Op.LSH: "<<", Op.RSHI: ">>"}
_NEGATIONS = {Op.NEGI: "-", Op.NEGF: "-", Op.BCOM: "~"}


class CodeMistakes:
    """The mistakes that a reference's code allows. `omissions` has one for each of `statements`."""

    def __init__(self, info: DebugInfo) -> None:
        self.notes = info.notes
        self.module = info.model.module
        atoms = atoms_of(self.module, info.notes)
        self.statements = statements_of(self.module, info.notes, atoms)
        self.omissions = [_omission(each) for each in self.statements]
        self.operators = [
            each
            for at in operations_of(self.module, info.notes, atoms).values()
            for each in self._of_operator(at)
        ]
        self.small_numbers = list(self._small_numbers())

    def _mistake(self, kind: str, text: str, mutation: Mutation) -> Mistake:
        """`text` has `{}` for the place of the mutation's instructions."""
        at = int(mutation.instructions[0])
        function = functions_of(self.notes[each] for each in mutation.instructions)
        line = self.notes[at].line or f"instruction {at}"
        return Mistake(kind, text.format(f"{function} ({line})"), mutation, function, line)

    def _of_operator(self, instructions: list[int]) -> Iterator[Mistake]:
        op = Op(self.module.ops[instructions[0]])
        changes = {}
        if op in _NEGATIONS:
            changes[operators.RIGHT_ALONE] = f"the port leaves out a `{_NEGATIONS[op]}` in {{}}"
        if op in _SYMBOLS:
            changes[operators.OPPOSITE] = (
                f"the port has `{_OPPOSITES[_SYMBOLS[op]]}` for a `{_SYMBOLS[op]}` in {{}}"
            )
        if symbol := (_SYMBOLS | _OTHER_SYMBOLS).get(op):
            changes[operators.LEFT_ALONE] = f"the port leaves out the right operand of a `{symbol}` in {{}}"
            changes[operators.RIGHT_ALONE] = f"the port leaves out the left operand of a `{symbol}` in {{}}"
        if op == Op.DIVF:
            changes[operators.BY_RECIPROCAL] = "the port multiplies by a reciprocal where {} divides"
        for change, text in changes.items():
            yield self._mistake("operator", text, Mutation(instructions, flags.OTHER_OPERATION, change))
        if Op.ADDF <= op <= Op.MULF:
            what = "sum" if op <= Op.SUBF else "product"
            text = f"the port takes the terms of a {what} in another order in {{}}"
            for grouping in (flags.REGROUP_FIRST, flags.REGROUP_SECOND):
                yield self._mistake("order", text, Mutation(instructions, grouping))

    def _small_numbers(self) -> Iterator[Mistake]:
        """A 0, 1 or -1 has no name. Those that are compared or stored are tried one higher and one lower."""
        ops = self.module.ops.tolist()
        words = self.module.operands.tolist()
        groups = defaultdict(list)
        for at, note in self.notes.items():
            is_used = ops[at] == Op.CONST and (
                Op.EQ <= ops[at + 1] <= Op.GEU or ops[at + 1] in (Op.STORE4, Op.ARG)
            )
            if is_used and abs(words[at]) <= 1 and note.function and not note.constant:
                is_test = ops[at + 1] in BRANCHES
                groups[note.line or at, is_test and self.notes[at + 1].condition, words[at]].append(at)
        for (_, _, usual), instructions in groups.items():
            for value in (usual - 1, usual + 1):
                text = f"a wrong constant: for the {usual} in {{}}, the port has {value}"
                yield self._mistake("constant", text, Mutation(instructions, flags.REPLACE_VALUE, value))

    def of_several(self, effective: Sequence[Statement], ran: Sequence[Statement]) -> Iterator[Mistake]:
        """Omit runs of the `effective` statements, and move each past those of `ran` beside it."""
        for row in _by_scope(effective):
            for at, first in enumerate(row):
                for last in row[at + 1 : at + _LONGEST_OMISSION]:
                    if _are_in_order(first, last):
                        text = f"the port leaves out {first.function} from {first.line} to {last.line}"
                        mutation = Mutation(first.starts, flags.SKIP, np.array(last.ends))
                        yield Mistake("omission", text, mutation, first.function, first.line)
        starts = {each.starts[0] for each in effective}
        for row in _by_scope(ran):
            for at, first in enumerate(row):
                for last in row[at + 1 : at + 1 + _FURTHEST_MOVE]:
                    if _are_in_order(first, last) and {first.starts[0], last.starts[0]} & starts:
                        yield _swap(first, last, first.ends, f"{_name(first)} after {_name(last)}")
                        if last.starts != first.ends:
                            yield _swap(first, last, last.starts, f"{_name(last)} before {_name(first)}")


def _omission(statement: Statement) -> Mistake:
    text = f"the port leaves out {statement.function}"
    if statement.callee:
        text = f"the port leaves out the call of {statement.callee} in {statement.place}"
    elif statement.is_jump:
        text = f"the port goes on where {statement.place} returns or jumps"
    elif statement.line:
        text = f"the port leaves out a statement in {statement.place}"
    mutation = Mutation(statement.starts, flags.SKIP, np.array(statement.ends))
    return Mistake("omission", text, mutation, statement.function, statement.line)


def _by_scope(statements: Sequence[Statement]) -> list[list[Statement]]:
    rows = defaultdict(list)
    for each in sorted(statements, key=lambda each: each.starts[0]):
        if each.line and not each.is_jump:
            rows[each.scope].append(each)
    return list(rows.values())


def _are_in_order(first: Statement, last: Statement) -> bool:
    return len(first.ends) == len(last.starts) and bool(np.less_equal(first.ends, last.starts).all())


def _name(statement: Statement) -> str:
    return f"{statement.callee or 'the statement'} ({statement.line})"


def _swap(first: Statement, last: Statement, middles: list[int], what: str) -> Mistake:
    which = np.repeat([flags.SWAP, flags.SWAP_MIDDLE], len(middles))
    mutation = Mutation(first.starts + middles, which, np.array(middles + last.ends))
    return Mistake(
        "order", f"in {first.function}, the port runs {what}", mutation, first.function, first.line
    )


def held_bits(word: int, wrong_bits: int) -> Iterator[Mistake]:
    """Ways to mishandle some bits of a word of the state, or all of it. Their writers are named later."""
    name = MOVE_RESULT.names[word]
    bits = [1 << bit for bit in range(31) if wrong_bits >> bit & 1]
    is_flags = not MOVE_RESULT.floats[word] and (len(bits) == 1 or MOVE_RESULT.flags[word])
    masks = dict.fromkeys([*bits, sum(bits)]) if is_flags and 0 < len(bits) <= _MOST_WRONG_BITS else {}
    field = MOVE_RESULT.find([MOVE_RESULT.owners[word]]).tolist() if MOVE_RESULT.floats[word] else [word]
    whole = MOVE_RESULT.owners[word] if len(field) > 1 else name
    ways = []
    for mask in masks:
        subject = f"{bits_text(mask)} of {name}"
        ways += [
            (f"never sets {subject}", HeldBits([word], mask, 0)),
            (f"never clears {subject}", HeldBits([word], 0, mask)),
            (f"never changes {subject}", HeldBits([word], mask, mask)),
            (f"never sets, and does not keep, {subject}", HeldBits([word], mask, 0, start=0)),
            (f"always sets {subject}", HeldBits([word], 0, mask, start=-1)),
        ]
    ways += [
        (f"never changes {whole}", HeldBits(field, -1, -1)),
        (f"always gives 0 for {whole}", HeldBits(field, -1, 0, start=0)),
    ]
    for text, held in ways:
        if word < len(STATE) and held.start is None:
            yield Mistake("bit", f"the port {text}", Mutation(held=held._replace(throughout=True)))
        if word < len(STATE) or held.start is not None:
            yield Mistake("bit", f"the port {text}", Mutation(held=held))
