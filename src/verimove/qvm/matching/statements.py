"""A function as a list of expression trees, in a form that hides the compiler's choices.

Compilers differ in which repeated expressions they keep in temporaries, and in the order of operands that
commute. So a short expression that is stored in a local takes the place of that local's loads up to the next
label, and operands that commute are sorted.
"""

import zlib

from verimove.qvm.matching.memory import Memory
from verimove.qvm.opcodes import BRANCHES, LEAVES, LOADS, STORES, TAKES, Op

# Plain integers, since comparing with an enum's member would take half the time of the loop.
CONST, LOCAL, CALL, ARG, JUMP, ADD = map(int, (Op.CONST, Op.LOCAL, Op.CALL, Op.ARG, Op.JUMP, Op.ADD))
LOAD4, STORE4, POP, BLOCK_COPY = map(int, (Op.LOAD4, Op.STORE4, Op.POP, Op.BLOCK_COPY))
# Leaves that are no opcode: a global's value, a global that is written, a call's target, and its result.
GLOBAL, PLACE, CALLEE, RESULT = range(len(Op), len(Op) + 4)

_COMMUTING = {Op.ADD, Op.MULI, Op.MULU, Op.BAND, Op.BOR, Op.BXOR, Op.ADDF, Op.MULF}
_COMMUTING |= {Op.EQ, Op.NE, Op.EQF, Op.NEF}
_TAKES = TAKES.tolist()
_LEAVES = LEAVES.tolist()
_MOST_FORWARDED = 16  # nodes. With more, one edit would change the look of all that follows it
_MOST_COPIED = 16  # bytes of a copied global that are compared: a vector


class Node:
    """Three hashes say what it is, and none depends on an address or on a local's place in the frame.

    `shape` leaves out all constants, `form` keeps those that are added, which are mostly fields' offsets, and
    `exact` keeps them all. `word` is a leaf's operand, and `width` the bytes that a GLOBAL reads.
    """

    __slots__ = ("at", "exact", "form", "op", "parts", "seen", "shape", "size", "used", "width", "word")

    def __init__(
        self, op: int, parts: tuple["Node", ...], at: int = 0, word: int = 0, exact: int = 0
    ) -> None:
        self.op = op
        self.parts = parts
        self.at = at
        self.word = word
        self.seen = self.used = False
        self.width = 4
        self.size = 1
        # A mod often makes a variable of a constant.
        self.shape = CONST if op == GLOBAL else op
        self.form = op
        self.exact = hash((op, exact))
        for part in parts:
            self.size += part.size
            self.shape = hash((self.shape, part.shape))
            self.form = hash((self.form, part.exact if op == ADD and part.op == CONST else part.form))
            self.exact = hash((self.exact, part.exact))


def lift(ops: list[int], operands: list[int], span: range, memory: Memory) -> list[Node]:
    labels = {operands[at] for at in span if ops[at] in BRANCHES}
    labels |= {operands[at - 1] for at in span if ops[at] == JUMP}
    statements: list[Node] = []
    stack: list[Node] = []
    arguments: list[Node] = []
    assigned: dict[int, Node] = {}  # the latest store to each local
    for at in span:
        op = ops[at]
        word = operands[at]
        if at in labels:
            assigned.clear()
        if op == CONST:
            stack.append(Node(op, (), at, word, _meaning(word, memory)))
        elif not (takes := _TAKES[op]):
            if _LEAVES[op]:
                stack.append(Node(op, (), at, word))
        elif takes > len(stack):
            stack.clear()
        elif takes == 1:
            value = stack.pop()
            if op == LOAD4 and value.op == LOCAL and (store := assigned.get(value.word)):
                store.used = True
                stack.append(store.parts[1])
            elif op in LOADS and value.op == CONST:
                stack.append(_global(value, LOADS[Op(op)]))
            elif op == ARG:
                arguments.append(value)
            elif op == CALL:
                if value.op == CONST:
                    value = Node(CALLEE, (), value.at, value.word, ~min(value.word, 0))
                statements.append(Node(op, (value, *arguments)))
                arguments.clear()
                stack.append(Node(RESULT, ()))
            elif op != POP and not (op == JUMP and value.op == CONST):
                (stack if _LEAVES[op] else statements).append(Node(op, (value,)))
        else:
            right = stack.pop()
            left = stack.pop()
            if op in _COMMUTING and _rank(left) > _rank(right):
                left, right = right, left
            if op in STORES or op == BLOCK_COPY:
                statements.append(_store(op, left, right, word, assigned))
            else:
                (stack if _LEAVES[op] else statements).append(Node(op, (left, right)))
    return [statement for statement in statements if not statement.used]


def _rank(node: Node) -> tuple[int, int, int]:
    """Not by `exact`, or a changed constant would swap the operands."""
    return node.shape, node.form, node.word if node.op == CONST else 0


def _store(op: int, target: Node, value: Node, size: int, assigned: dict[int, Node]) -> Node:
    if target.op == CONST:
        target = Node(PLACE, (), target.at, target.word)
    if op == BLOCK_COPY and value.op == CONST:
        value = _global(value, min(size, _MOST_COPIED))
    store = Node(op, (target, value))
    if target.op == LOCAL:
        assigned.pop(target.word, None)
        if (
            op == STORE4
            and value.op == LOAD4
            and (value.parts[0].op, value.parts[0].word) == (LOCAL, target.word)
        ):
            store.used = True  # some compilers copy each float parameter onto itself
        elif op == STORE4 and value.size <= _MOST_FORWARDED:
            assigned[target.word] = store
    return store


def _global(address: Node, width: int) -> Node:
    node = Node(GLOBAL, (), address.at, address.word)
    node.width = width
    return node


def _meaning(word: int, memory: Memory) -> int:
    """A number for a constant that stays the same when things move."""
    if (text := memory.string(word)) is not None:
        return (2 << 32) + zlib.crc32(text.encode("latin-1"))
    return 1 << 32 if memory.is_address(word) else word & 0xFFFFFFFF
