"""Lifting bytecode to expression trees that hide the compiler's choices, and fingerprinting each function.

Compilers differ in which repeated expressions they keep in temporaries, and in the order of operands that
commute. So a short expression that is stored in a local is forwarded to that local's loads up to the next
label, and operands that commute are sorted.
"""

import zlib
from collections import Counter
from typing import NamedTuple

from verimove.errors import BadInput
from verimove.qvm.cvars import MAX_STRING_BYTES, VARIABLE_FIELDS, cvar_table
from verimove.qvm.disassembler import LEAST_ADDRESS, literal_at
from verimove.qvm.library import MEMCPY, MEMSET
from verimove.qvm.module import Module
from verimove.qvm.opcodes import BRANCHES, LOADS, POPS, PUSHES, STORES, Op

# Plain integers, since comparing with an enum's member would take half the time of the loop.
CONST, LOCAL, CALL, ARG, JUMP, ADD = map(int, (Op.CONST, Op.LOCAL, Op.CALL, Op.ARG, Op.JUMP, Op.ADD))
LOAD4, STORE4, POP, BLOCK_COPY = map(int, (Op.LOAD4, Op.STORE4, Op.POP, Op.BLOCK_COPY))
# Leaves that are no opcode: a global's value, a global that is written, a call's target, and its result.
GLOBAL, STORED_GLOBAL, CALLEE, RESULT = range(len(Op), len(Op) + 4)

_COMMUTING = {Op.ADD, Op.MULI, Op.MULU, Op.BAND, Op.BOR, Op.BXOR, Op.ADDF, Op.MULF}
_COMMUTING |= {Op.EQ, Op.NE, Op.EQF, Op.NEF}
_POPS = POPS.tolist()
_PUSHES = PUSHES.tolist()
_MOST_FORWARDED = 16  # nodes. With more, one edit would change the look of all that follows it
_MOST_COPIED = 16  # bytes of a copied global that are compared: a vector
_ANY_ADDRESS = 1 << 32  # the stable value of every address, above that of any number
_FIRST_STRING = 2 << 32
MAX_FUNCTIONS = 1 << 15  # Urban Terror has 1,224
MAX_INSTRUCTIONS = 1 << 20  # Urban Terror has 298,900
_SIZE_ARGUMENT = 3  # among the children of a call of memset or memcpy, which start with the target
_ADDRESSING = {*LOADS, *STORES, Op.BLOCK_COPY}  # their first operand is an address
_INDEXING = {Op.ADD, Op.MULI, Op.MULU, Op.LSH}
Children = tuple["Expression", ...]


class InitialMemory:
    """A module's memory as loaded, with guesses at what a constant means there. Bytecode has no types.

    `entries` has each function's index, by its first instruction. `cvars` has each cvar's name and
    default, by the address at which code reads its value.
    """

    def __init__(self, module: Module) -> None:
        self._module = module
        self._image = module.data + module.literals
        self._literals = len(module.data)
        self._end = len(self._image) + module.bss
        self._strings: dict[int, str | None] = {}
        self.entries = {entry: index for index, entry in enumerate(module.functions.tolist())}
        self.cvars = {
            row.variable + VARIABLE_FIELDS[field]: (row.name, row.default)
            for row in cvar_table(module)
            for field in ("value", "integer")
        }

    def initial(self, address: int, size: int = 4) -> int | None:
        """The value at `address`; None for zeroed memory, which says nothing of what it will hold."""
        if not 0 <= address <= len(self._image) - size:
            return None
        return int.from_bytes(self._image[address : address + size], "little", signed=size == 4)

    def string(self, address: int) -> str | None:
        """The string literal that starts at `address`, if one does."""
        if address not in self._strings:
            text = literal_at(self._module, address, MAX_STRING_BYTES)
            self._strings[address] = None if text is None else text.decode("latin-1")
        return self._strings[address]

    def holds(self, word: int) -> bool:
        """Whether `word` is in the range of likely addresses."""
        return LEAST_ADDRESS <= word < self._end

    def is_address(self, word: int) -> bool:
        """Whether `word` is more likely the address of data or of a function than a number."""
        if word < LEAST_ADDRESS or _is_round(word):
            return False
        in_data = word < self._end and (word % 4 == 0 or self._literals <= word < len(self._image))
        return in_data or word in self.entries


def _is_round(word: int) -> bool:
    """People choose such numbers, and a linker seldom does."""
    return word % 100 == 0 or word.bit_count() == 1


class Expression:
    """A node of an expression tree, or the root of a statement.

    Three hashes describe its subtree, and none depends on an address or on a local's place in the frame.
    `shape` leaves out all constants. `form` keeps those that are added, which are mostly fields' offsets.
    `exact` keeps them all.

    `at` and `word` are a leaf's instruction and operand, `width` is the bytes that a GLOBAL reads, and `size`
    counts the nodes. A store is `forwarded` once its value has replaced a load of its local.
    """

    def __init__(
        self, op: int, children: Children = (), at: int = 0, word: int = 0, exact: int = 0, width: int = 4
    ) -> None:
        self.op = op
        self.children = children
        self.at = at
        self.word = word
        self.visited = False
        self.forwarded = False
        self.width = width
        self.size = 1
        # A global has the shape of a constant, since a mod often turns a constant into a variable.
        self.shape = CONST if op == GLOBAL else op
        self.form = op
        self.exact = hash((op, exact))
        for child in children:
            self.size += child.size
            self.shape = hash((self.shape, child.shape))
            self.form = hash((self.form, child.exact if op == ADD and child.op == CONST else child.form))
            self.exact = hash((self.exact, child.exact))


def _lift(ops: list[int], operands: list[int], span: range, memory: InitialMemory) -> list[Expression]:
    """The statements of the function whose instructions are `span`."""
    labels = {operands[at] for at in span if ops[at] in BRANCHES}
    labels |= {operands[at - 1] for at in span if ops[at] == JUMP}
    statements: list[Expression] = []
    stack: list[Expression] = []
    arguments: list[Expression] = []
    assigned: dict[int, Expression] = {}  # the latest store to each local
    for at in span:
        op = ops[at]
        word = operands[at]
        if at in labels:
            assigned.clear()
        if op == CONST:
            stack.append(Expression(op, (), at, word, _stable_value(word, memory)))
        elif not (pops := _POPS[op]):
            if _PUSHES[op]:
                stack.append(Expression(op, (), at, word))
        elif pops > len(stack):  # malformed code, which would fault
            stack.clear()
        elif pops == 1:
            value = stack.pop()
            if op == LOAD4 and value.op == LOCAL and (store := assigned.get(value.word)):
                store.forwarded = True
                stack.append(store.children[1])
            elif op in LOADS and value.op == CONST:
                stack.append(Expression(GLOBAL, (), value.at, value.word, width=LOADS[Op(op)]))
            elif op == ARG:
                arguments.append(value)
            elif op == CALL:
                if value.op == CONST:  # only a system call's number counts in the hash
                    value = Expression(CALLEE, (), value.at, value.word, ~min(value.word, 0))
                statements.append(Expression(op, (value, *arguments)))
                arguments.clear()
                stack.append(Expression(RESULT))
            elif op != POP and not (op == JUMP and value.op == CONST):
                (stack if _PUSHES[op] else statements).append(Expression(op, (value,)))
        else:
            right = stack.pop()
            left = stack.pop()
            if op in _COMMUTING and _rank(left) > _rank(right):
                left, right = right, left
            if op in STORES or op == BLOCK_COPY:
                statements.append(_store(op, left, right, word, assigned))
            else:
                (stack if _PUSHES[op] else statements).append(Expression(op, (left, right)))
    return [statement for statement in statements if not statement.forwarded]


def _rank(node: Expression) -> tuple[int, int, int]:
    """The key that sorts operands which commute. With `exact`, a changed constant would swap them."""
    return node.shape, node.form, node.word if node.op == CONST else 0


def _store(
    op: int, target: Expression, value: Expression, size: int, assigned: dict[int, Expression]
) -> Expression:
    """Make the statement for a store or a block copy, and keep `assigned` up to date."""
    if target.op == CONST:
        target = Expression(STORED_GLOBAL, (), target.at, target.word)
    if op == BLOCK_COPY and value.op == CONST:
        value = Expression(GLOBAL, (), value.at, value.word, width=min(size, _MOST_COPIED))
    store = Expression(op, (target, value))
    if target.op == LOCAL:
        assigned.pop(target.word, None)
        source = value.children[0] if value.op == LOAD4 else None
        if op == STORE4 and source and source.op == LOCAL and source.word == target.word:
            store.forwarded = True  # some compilers copy each float parameter onto itself
        elif op == STORE4 and value.size <= _MOST_FORWARDED:
            assigned[target.word] = store
    return store


def _stable_value(word: int, memory: InitialMemory) -> int:
    """A number for a constant that stays the same when strings and data move."""
    if (text := memory.string(word)) is not None:
        return _FIRST_STRING + zlib.crc32(text.encode("latin-1"))
    return _ANY_ADDRESS if memory.is_address(word) else word & 0xFFFFFFFF


class ConstantUse(NamedTuple):
    """One use of a constant, a global or a function. The first four fields hash ever less of its context."""

    exact: int  # this and the next two are its statement's hashes, with the path down to it
    form: int
    shape: int
    near: int  # only its parent and its sibling
    leaf: Expression
    parent: int  # the opcode that takes it
    layout: bool  # whether it is part of an address, or a size in memory
    string: bool
    base: int | None  # the `_origin` of the value that it is added to


class FunctionFeatures(NamedTuple):
    """The fingerprint of one function. Other functions go by their index in the module."""

    span: range  # its instructions
    body: int  # a hash that is equal for equal code
    features: set[int]  # hashes of its subtrees, its constants, and its pairs of consecutive statements
    uses: list[ConstantUse]
    callees: set[int]
    referenced: set[int]  # the functions whose address it takes


class LiftedModule:
    """A module with the fingerprints of its `functions`.

    `pointers` has the origins of the values that are used as addresses, and `written` the addresses of the
    globals that are stored to.
    """

    def __init__(self, module: Module) -> None:
        if len(module.functions) > MAX_FUNCTIONS or len(module.ops) > MAX_INSTRUCTIONS:
            raise BadInput(
                f"{module.source}: it is past the limit for matching, which is {MAX_FUNCTIONS:,} functions "
                f"and {MAX_INSTRUCTIONS:,} instructions"
            )
        self.module = module
        self.memory = InitialMemory(module)
        self.pointers: set[int | None] = set()
        self.written: set[int] = set()
        ops = module.ops.tolist()
        operands = module.operands.tolist()
        entries = list(self.memory.entries)
        spans = map(range, entries, [*entries[1:], len(ops)])
        self.functions = [self._describe(span, _lift(ops, operands, span, self.memory)) for span in spans]

    def _describe(self, span: range, statements: list[Expression]) -> FunctionFeatures:
        body = hash(tuple(each.exact for each in statements))
        function = FunctionFeatures(span, body, set(), [], set(), set())
        repeats: Counter[int] = Counter()
        previous = 0
        for statement in statements:
            repeats[statement.shape] += 1
            function.features.add(hash((statement.shape, repeats[statement.shape])))
            function.features.add(hash((previous, statement.shape)))
            previous = statement.shape
            self._walk(statement, function)
        entries = self.memory.entries
        for use in function.uses:
            op = use.leaf.op
            word = use.leaf.word
            if op == STORED_GLOBAL:
                self.written.add(word)
            elif op == CALLEE and word in entries:
                function.callees.add(entries[word])
            elif op == CONST and word in entries and not use.layout and self.memory.is_address(word):
                function.referenced.add(entries[word])
        return function

    def _walk(self, statement: Expression, function: FunctionFeatures) -> None:
        """Collect a statement's features and uses. A shared subtree is visited once, to keep this linear."""
        features = function.features
        entry = function.span.start
        waiting = [(statement, 0, False)]
        while waiting:
            node, path, addressing = waiting.pop()
            op = node.op
            children = node.children
            if addressing and op in (LOAD4, GLOBAL):
                self.pointers.add(_origin(node, entry))
            if node.visited or not children:
                continue
            node.visited = True
            features.update((node.shape, node.exact))
            indexing = op in _INDEXING and (addressing or self._is_indexed(node))
            sized = op == CALL and children[0].op == CALLEE and children[0].word in (~MEMSET, ~MEMCPY)
            for index, child in enumerate(children):
                step = hash((path, index))
                layout = indexing or (index == 0 and op in _ADDRESSING) or (sized and index == _SIZE_ARGUMENT)
                waiting.append((child, step, layout and (op == ADD or not indexing)))
                if child.op in (CONST, GLOBAL, STORED_GLOBAL, CALLEE):
                    if not layout:  # what stays when a structure grows
                        features.update((child.exact, hash((node.shape, child.exact))))
                    other = children[1 - index] if len(children) == 2 else node
                    use = ConstantUse(
                        hash((statement.exact, step)),
                        hash((statement.form, step)),
                        hash((statement.shape, step)),
                        hash((op, index, len(children)) if op == CALL else (op, other.shape)),
                        child,
                        op,
                        layout,
                        child.op == CONST and self.memory.string(child.word) is not None,
                        _origin(other, entry) if op == ADD else None,
                    )
                    function.uses.append(use)

    def _is_indexed(self, node: Expression) -> bool:
        """Whether it has the form `array + size * index`, which is an address wherever it goes."""
        return (
            node.op == ADD
            and any(child.op in _INDEXING and child.op != ADD for child in node.children)
            and any(child.op == CONST and self.memory.is_address(child.word) for child in node.children)
        )


def _origin(value: Expression, entry: int) -> int | None:
    """A hash of where a value was loaded from: a global, a local, or some offset in any structure."""
    if value.op == GLOBAL:
        return hash((GLOBAL, value.word))
    if value.op != LOAD4:
        return None
    address = value.children[0]
    if address.op == LOCAL:
        return hash((LOCAL, entry, address.word))
    offsets = [child.word for child in address.children if address.op == ADD and child.op == CONST]
    return hash((ADD, *offsets)) if offsets else hash((LOAD4, address.shape))
