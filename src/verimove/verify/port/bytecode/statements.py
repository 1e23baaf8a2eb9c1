"""A reference's code as statements, calls and basic blocks: the pieces that a port may omit or misplace.

An *atom* is a run of instructions that starts and ends with an empty operand stack. In a translation, a
statement is the atoms of one line, with all that it inlines. In a module it is one atom, with those before it
that pass its arguments.
"""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.qvm import BRANCHES, Module, Op
from verimove.verify.port.bytecode.emitter import SourceNote

_Path = tuple[tuple[str, str], ...]  # the function and the line of each enclosing call, and then its own
_ENDS_A_BLOCK = [*BRANCHES, Op.JUMP, Op.LEAVE]


class Statement(NamedTuple):
    """A statement, or a function's whole body. It has a stretch of code for each inlined copy."""

    function: str
    line: str  # empty for a body
    callee: str  # the function that it calls, if any
    starts: list[int]
    ends: list[int]  # the instruction after each stretch
    scope: object = None  # the statements that have the same one follow each other in the source
    is_jump: bool = False  # a return, a break or a continue

    @property
    def place(self) -> str:
        """Its function and line."""
        return f"{self.function} ({self.line})" if self.line else self.function


def block_numbers(module: Module) -> Array:
    """For each instruction, the number of its basic block."""
    ops = module.ops
    is_first = np.append(True, np.isin(ops, _ENDS_A_BLOCK))
    is_direct = np.append((ops[:-1] == Op.CONST) & (ops[1:] == Op.JUMP), False)
    is_first[module.operands[np.isin(ops, list(BRANCHES)) | is_direct].clip(0, len(ops))] = True
    return np.asarray(np.cumsum(is_first[:-1]) - 1)


def atoms_of(module: Module, instructions: Container[int]) -> list[range]:
    """The atoms of some instructions."""
    depths = np.append(module.depths, 0)
    edges = np.flatnonzero(depths == 0).tolist()
    return [range(start, end) for start, end in itertools.pairwise(edges) if start in instructions]


def statements_of(module: Module, notes: dict[int, SourceNote], atoms: list[range]) -> list[Statement]:
    """The bodies of functions, and the statements that control can pass through, in the order of the code."""
    if any(notes[atom[-1]].callers for atom in atoms):
        found = _Inlined(module).statements([(atom, _path(notes[atom[-1]])) for atom in atoms], 0)
    else:
        found = _of_module(module, notes, atoms)
    merged: dict[object, Statement] = {}
    for each in found:
        same = merged.setdefault((each.function, each.line, each.is_jump), each._replace(starts=[], ends=[]))
        same.starts.extend(each.starts)
        same.ends.extend(each.ends)
    return list(merged.values())


def _of_module(module: Module, notes: dict[int, SourceNote], atoms: list[range]) -> Iterator[Statement]:
    ops = module.ops.tolist()
    start = None
    for atom in atoms:
        function = notes[atom.start].function
        last = ops[atom[-1]]
        start = atom.start if start is None else start
        if last == Op.ARG:
            continue
        if last == Op.ENTER:
            ending = module.function_at(atom.start).stop - 2
            if ops[ending : ending + 2] == [Op.PUSH, Op.LEAVE]:
                yield Statement(function, "", "", [atom.stop], [ending])
        elif last not in BRANCHES and last != Op.LEAVE:
            calls = [at for at in atom if ops[at] == Op.CALL and ops[at - 1] == Op.CONST]
            called = [notes[target].function for at in calls if (target := module.operands[at - 1]) in notes]
            line = f"instruction {(calls or atom)[-1]}"
            yield Statement(
                function, line, "".join(called[:1]), [start], [atom.stop], function, last == Op.JUMP
            )
        start = None


def _path(note: SourceNote) -> _Path:
    """A helper that is not reported has its caller's line, and adds nothing to the path."""
    path = (each for each in (*note.callers, (note.function, note.line)) if all(each))
    return tuple(key for key, _ in itertools.groupby(path))


class _Inlined:
    """Finds the statements of a translation, from the paths of its atoms."""

    def __init__(self, module: Module) -> None:
        self.ops = module.ops.tolist()
        self.targets = module.operands.tolist()

    def statements(self, atoms: list[tuple[range, _Path]], level: int) -> Iterator[Statement]:
        """Those of one inlined call, whose atoms' paths agree below `level`, and those of its callees."""
        for place, group in itertools.groupby(atoms, lambda each: each[1][level : level + 1]):
            members = list(group)
            if not place:
                continue
            function, line = place[0]
            deeper = (name for _, path in members for name, _ in path[level:] if name != function)
            own = [atom for atom, _ in members]
            while own and self.ops[own[-1][-1]] == Op.JUMP and len(members[len(own) - 1][1]) == level + 1:
                own.pop()  # the jumps that close an `if` or a loop have the line of its last statement
            if not own and len(members) > 1:
                yield Statement(function, line, "", [members[0][0].start], [members[0][0].stop], is_jump=True)
            elif own and self._stays_within(own):
                scope = members[0][1][:level]
                yield Statement(function, line, next(deeper, ""), [own[0].start], [own[-1].stop], scope)
            for name, inner in itertools.groupby(
                members, lambda each: each[1][level + 1 :][:1] and each[1][level + 1][0]
            ):
                call = list(inner)
                if name and name != function:
                    yield Statement(str(name), "", "", [call[0][0].start], [call[-1][0].stop])
                if name:
                    yield from self.statements(call, level + 1)

    def _stays_within(self, atoms: list[range]) -> bool:
        """Whether no branch leaves them, as that of an `if` or a loop does."""
        targets = (self.targets[atom[-1]] for atom in atoms if self.ops[atom[-1]] in BRANCHES)
        return all(atoms[0].start <= each <= atoms[-1].stop for each in targets) and not any(
            self.ops[atom[-1]] in BRANCHES for atom in atoms[-1:]
        )


def operations_of(
    module: Module, notes: dict[int, SourceNote], atoms: list[range]
) -> dict[object, list[int]]:
    """The instructions of each operator in the source. Those that compute an address are left out.

    In a translation, an operator has an instruction for each inlined copy and each lane of a vector.
    """
    ops = module.ops.tolist()
    addresses = address_arithmetic(module, atoms)
    groups: dict[object, list[int]] = defaultdict(list)
    for atom in atoms:
        counts: dict[object, int] = defaultdict(int)
        for at in atom:
            note = notes[at]
            if ops[at] >= Op.NEGI and at not in addresses and note.function:
                key = (note.line, note.unit, ops[at]) if note.line else at
                counts[key] += 1
                groups[key, counts[key]].append(at)
    return groups


def address_arithmetic(module: Module, atoms: list[range]) -> set[int]:
    """The instructions whose values only go into the address of a load, a store, a call or a jump."""
    ops = module.ops.tolist()
    depths = [*module.depths.tolist(), 0]
    found: set[int] = set()
    for atom in atoms:
        stack: list[list[int]] = []  # for each operand, the instructions that computed it since the last load
        for at in atom:
            op = ops[at]
            pushes = (
                op in (Op.CALL, Op.PUSH, Op.CONST, Op.LOCAL) or Op.LOAD1 <= op <= Op.LOAD4 or op >= Op.SEX8
            )
            kept = max(depths[at + 1] - pushes, 0)
            stack, operands = stack[:kept], stack[kept:]
            if op in (Op.CALL, Op.JUMP, Op.BLOCK_COPY) or Op.LOAD1 <= op <= Op.STORE4:
                found.update(*operands[: 2 if op == Op.BLOCK_COPY else 1])
                operands = []
            if pushes:
                stack.append([*itertools.chain(*operands), at])
    return found
