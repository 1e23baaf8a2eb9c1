"""What pairing and comparing need to know of a module's functions."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from verimove.errors import BadInput
from verimove.qvm import graphs
from verimove.qvm.library import MEMCPY, MEMSET
from verimove.qvm.matching.memory import Memory
from verimove.qvm.matching.statements import ADD, CALL, CALLEE, CONST, GLOBAL, LOAD4, LOCAL, PLACE, Node, lift
from verimove.qvm.module import Module
from verimove.qvm.opcodes import LOADS, STORES, Op

# Urban Terror has 1,224 and 298,900
MAX_FUNCTIONS = 1 << 15
MAX_INSTRUCTIONS = 1 << 20

_ADDRESSING = {*LOADS, *STORES, Op.BLOCK_COPY}  # their first operand is an address
_INDEXING = {Op.ADD, Op.MULI, Op.MULU, Op.LSH}


class Site(NamedTuple):
    """One use of a constant, a global or a function. The first four fields hash ever less of its context."""

    exact: int
    form: int
    shape: int
    near: int
    leaf: Node
    parent: int  # the opcode that takes it
    layout: bool  # it is part of an address, or a size in memory
    string: bool
    base: int | None  # where the value that it is added to is kept


class Function(NamedTuple):
    """`callees` and `pointed` have other functions' indices. Equal code has an equal `body`."""

    span: range
    body: int
    features: set[int]
    sites: list[Site]
    callees: set[int]
    pointed: set[int]


class Program:
    """`pointers` has the places whose values are used as addresses, and `written` the globals stored to."""

    def __init__(self, module: Module) -> None:
        if len(module.functions) > MAX_FUNCTIONS or len(module.ops) > MAX_INSTRUCTIONS:
            raise BadInput(
                f"{module.source}: it is past the limit for matching, which is {MAX_FUNCTIONS:,} functions "
                f"and {MAX_INSTRUCTIONS:,} instructions"
            )
        self.module = module
        self.memory = Memory(module)
        self.pointers: set[int | None] = set()
        self.written: set[int] = set()
        ops = module.ops.tolist()
        operands = module.operands.tolist()
        entries = list(self.memory.entries)
        spans = map(range, entries, [*entries[1:], len(ops)])
        self.functions = [self._describe(span, lift(ops, operands, span, self.memory)) for span in spans]

    def reached(self, roots: Iterable[int]) -> set[int]:
        """These functions and all that they call directly, by index."""
        return graphs.reached(roots, lambda index: self.functions[index].callees)

    def _describe(self, span: range, statements: list[Node]) -> Function:
        function = Function(span, hash(tuple(each.exact for each in statements)), set(), [], set(), set())
        repeats: Counter[int] = Counter()
        previous = 0
        for statement in statements:
            repeats[statement.shape] += 1
            function.features.add(hash((statement.shape, repeats[statement.shape])))
            function.features.add(hash((previous, statement.shape)))
            previous = statement.shape
            self._walk(statement, function)
        entries = self.memory.entries
        for site in function.sites:
            op = site.leaf.op
            word = site.leaf.word
            if op == PLACE:
                self.written.add(word)
            elif op == CALLEE and word in entries:
                function.callees.add(entries[word])
            elif op == CONST and word in entries and not site.layout and self.memory.is_address(word):
                function.pointed.add(entries[word])
        return function

    def _walk(self, statement: Node, function: Function) -> None:
        """A shared subtree is visited once, which keeps this linear."""
        features = function.features
        entry = function.span.start
        waiting = [(statement, 0, False)]
        while waiting:
            node, path, addressing = waiting.pop()
            op = node.op
            parts = node.parts
            if addressing and op in (LOAD4, GLOBAL):
                self.pointers.add(_home(node, entry))
            if node.seen or not parts:
                continue
            node.seen = True
            features.update((node.shape, node.exact))
            indexing = op in _INDEXING and (addressing or self._is_indexed(node))
            sized = op == CALL and parts[0].op == CALLEE and parts[0].word in (~MEMSET, ~MEMCPY)
            for index, part in enumerate(parts):
                step = hash((path, index))
                layout = indexing or (index == 0 and op in _ADDRESSING) or (sized and index == 3)
                waiting.append((part, step, layout and (op == ADD or not indexing)))
                if part.op in (CONST, GLOBAL, PLACE, CALLEE):
                    if not layout:  # what stays when a structure grows
                        features.update((part.exact, hash((node.shape, part.exact))))
                    other = parts[1 - index] if len(parts) == 2 else node
                    site = Site(
                        hash((statement.exact, step)),
                        hash((statement.form, step)),
                        hash((statement.shape, step)),
                        hash((op, index, len(parts)) if op == CALL else (op, other.shape)),
                        part,
                        op,
                        layout,
                        part.op == CONST and self.memory.string(part.word) is not None,
                        _home(other, entry) if op == ADD else None,
                    )
                    function.sites.append(site)

    def _is_indexed(self, node: Node) -> bool:
        """`array + size * index` is an address wherever it goes."""
        return (
            node.op == ADD
            and any(part.op in _INDEXING and part.op != ADD for part in node.parts)
            and any(part.op == CONST and self.memory.is_address(part.word) for part in node.parts)
        )


def _home(value: Node, entry: int) -> int | None:
    """Where a value was loaded from: a global, a local, or a field at some offset of any structure."""
    if value.op == GLOBAL:
        return hash((GLOBAL, value.word))
    if value.op != LOAD4:
        return None
    address = value.parts[0]
    if address.op == LOCAL:
        return hash((LOCAL, entry, address.word))
    offsets = [part.word for part in address.parts if address.op == ADD and part.op == CONST]
    return hash((ADD, *offsets)) if offsets else hash((LOAD4, address.shape))
