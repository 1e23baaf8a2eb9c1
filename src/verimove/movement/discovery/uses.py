"""What the code under `Pmove` could use, on paths that a watched game may never take."""

import itertools
from collections import Counter

from verimove.movement.discovery.code import FRAME, Code, Statement, Value
from verimove.movement.discovery.shape import is_trace
from verimove.qvm import LOADS, STORES, Op

_ROWS = 64  # of a table that is indexed: its length is not in the code
_MOST_INDICES = 2
_TRACE_PARTS = {"mins": 3, "maxs": 4, "tracemask": 7}


class Uses:
    """`read`, `tables` and `stored` have globals by address. `fields` has offsets in the pmove_t."""

    def __init__(self, code: Code, entry: int) -> None:
        statements = [each for function in sorted(code.below([entry])) for each in code.statements(function)]
        values = [value for each in statements for part in each.parts for value in part.within()]
        loads = {(value.parts[0], value.op) for value in values if value.op in LOADS}
        self.read = {_word(source.place()[1], op) for source, op in loads if source.place()[0] is None}
        self.tables = {_word(address, op) for source, op in loads for address in _elements(source)}
        self.stored: Counter[int] = Counter()
        votes: Counter[tuple[str, int]] = Counter()
        counters = {offset for each in statements for offset in _counted(each)}
        for each in statements:
            if each.op in STORES or each.op == Op.BLOCK_COPY:
                base, address = each.parts[0].place()
                self.stored[_word(address, each.op)] += base is None
                votes.update(_touch_list(each.parts[0], counters))
            if each.op == Op.BLOCK_COPY and each.parts[1].op == Op.CONST:
                start = each.parts[1].number
                self.read.update(range(start, start + min(each.number, 4 * _ROWS), 4))
            if is_trace(each):
                for name, index in _TRACE_PARTS.items():
                    votes.update((name, offset) for offset in _field(each.parts[index], name == "tracemask"))
        self.stored = +self.stored
        self.fields = {name: offset for (name, offset), _ in reversed(votes.most_common())}


def _word(address: int, op: int) -> int:
    """The address of the word that an instruction reaches, or reaches a part of."""
    return address if op in (Op.LOAD4, Op.STORE4, Op.BLOCK_COPY) else address & -4


def _field(value: Value, loaded: bool) -> list[int]:
    """The offset, if this is the address of a field of some struct, or else is `loaded` from one."""
    if loaded and value.op != Op.LOAD4:
        return []
    base, offset = (value.parts[0] if loaded else value).place()
    return [offset] if base not in (None, FRAME) and offset > 0 else []


def _counted(store: Statement) -> list[int]:
    """The offset, if this adds one to a field."""
    if store.op != Op.STORE4:
        return []
    old, step = store.parts[1].place()
    return _field(store.parts[0], False) if old and step == 1 and old.op == Op.LOAD4 else []


def _touch_list(address: Value, counters: set[int]) -> list[tuple[str, int]]:
    """From a store to `pm->touchents[pm->numtouch]`."""
    if address.op == Op.ADD:
        for index, array in itertools.permutations(address.parts):
            if _stride(index) == 4 and index.op == Op.LSH and index.parts[0].op == Op.LOAD4:
                (owner, count) = index.parts[0].parts[0].place()
                (same, first) = array.place()
                if owner == same and owner not in (None, FRAME) and count in counters:
                    return [("numtouch", count), ("touchents", first)]
    return []


def _terms(value: Value) -> list[Value]:
    return [term for part in value.parts for term in _terms(part)] if value.op == Op.ADD else [value]


def _stride(term: Value) -> int | None:
    constants = [part.number for part in term.parts if part.op == Op.CONST]
    if term.op == Op.LSH and term.parts[1].op == Op.CONST:
        return 1 << (constants[-1] & 31)
    return constants[0] if term.op in (Op.MULI, Op.MULU) and constants else None


def _elements(address: Value) -> list[int]:
    """Where a load from a global table may fall."""
    terms = _terms(address)
    strides = [_stride(term) for term in terms if term.op != Op.CONST]
    if not 0 < len(strides) <= _MOST_INDICES or None in strides:
        return []
    found = [sum(term.number for term in terms if term.op == Op.CONST)]
    for stride in filter(None, strides):
        found = [start + row * stride for start in found for row in range(_ROWS)]
    return found
