"""What the code under `Pmove` may access, as it shows without being run."""

import itertools
from collections import Counter

from verimove.game import Trap
from verimove.qvm import LOADS, STACK_FRAME, STORES, ModuleCode, Op, StackValue, Statement
from verimove.qvm.naming import is_trace

CONTENTS = ~Trap.G_POINT_CONTENTS
HOSTING_HINT = "Host the whole game with vm.game"  # the cure for a Pmove that cannot run alone
_ASSUMED_TABLE_ROWS = 64  # of a table that is indexed: its length is not in the code
_MAX_INDICES = 2
_TRACE_PARTS = {"mins": 3, "maxs": 4, "tracemask": 7}  # which arguments of a trace they are


class StaticAccesses:
    """What the code under `Pmove` could access, even on paths that an observed game never takes.

    `read` has the addresses of the globals that it loads, and `tables` those that an indexed load may reach.
    `stored` counts the instructions that store to each global. `fields` has the offsets in the pmove_t that
    most of its traces and its touch list agree on.
    """

    def __init__(self, code: ModuleCode, entry: int) -> None:
        statements = [each for function in sorted(code.below([entry])) for each in code.statements(function)]
        values = [value for each in statements for part in each.parts for value in part.within()]
        loads = {(value.parts[0], value.op) for value in values if value.op in LOADS}
        self.read = {_word(source.place()[1], op) for source, op in loads if source.place()[0] is None}
        self.tables = {_word(address, op) for source, op in loads for address in _elements(source)}
        self.stored: Counter[int] = Counter()
        votes: Counter[tuple[str, int]] = Counter()
        counters = {offset for each in statements for offset in _incremented_field(each)}
        for each in statements:
            if each.op in STORES or each.op == Op.BLOCK_COPY:
                base, address = each.parts[0].place()
                if base is None:
                    self.stored[_word(address, each.op)] += 1
                votes.update(_touch_list(each.parts[0], counters))
            if each.op == Op.BLOCK_COPY and each.parts[1].op == Op.CONST:
                start = each.parts[1].number
                self.read.update(range(start, start + min(each.number, 4 * _ASSUMED_TABLE_ROWS), 4))
            if is_trace(each):
                for name, index in _TRACE_PARTS.items():
                    offsets = _field_offset(each.parts[index], loaded=name == "tracemask")
                    votes.update((name, offset) for offset in offsets)
        self.fields = {name: offset for (name, offset), _ in reversed(votes.most_common())}


def _word(address: int, op: int) -> int:
    """The address of the word that an instruction accesses, in whole or in part."""
    return address if op in (Op.LOAD4, Op.STORE4, Op.BLOCK_COPY) else address & -4


def _field_offset(value: StackValue, loaded: bool) -> list[int]:
    """A list of the offset, if this is the address of a struct's field, or is `loaded` from one."""
    if loaded and value.op != Op.LOAD4:
        return []
    base, offset = (value.parts[0] if loaded else value).place()
    return [offset] if base not in (None, STACK_FRAME) and offset > 0 else []


def _incremented_field(store: Statement) -> list[int]:
    """A list of the offset, if this statement adds one to a struct's field."""
    if store.op != Op.STORE4:
        return []
    old, step = store.parts[1].place()
    return _field_offset(store.parts[0], False) if old and step == 1 and old.op == Op.LOAD4 else []


def _touch_list(address: StackValue, counters: set[int]) -> list[tuple[str, int]]:
    """The two offsets, if this address has the form `pm->touchents[pm->numtouch]`, as in PM_AddTouchEnt."""
    if address.op == Op.ADD:
        for index, array in itertools.permutations(address.parts):
            if _index_scale(index) == 4 and index.op == Op.LSH and index.parts[0].op == Op.LOAD4:
                owner, count = index.parts[0].parts[0].place()
                same, first = array.place()
                if owner == same and owner not in (None, STACK_FRAME) and count in counters:
                    return [("numtouch", count), ("touchents", first)]
    return []


def _terms(value: StackValue) -> list[StackValue]:
    return [term for part in value.parts for term in _terms(part)] if value.op == Op.ADD else [value]


def _index_scale(term: StackValue) -> int | None:
    """The constant by which a term of an address multiplies its index, if it has one."""
    constants = [part.number for part in term.parts if part.op == Op.CONST]
    if term.op == Op.LSH and term.parts[1].op == Op.CONST:
        return 1 << (constants[-1] & 31)
    return constants[0] if term.op in (Op.MULI, Op.MULU) and constants else None


def _elements(address: StackValue) -> list[int]:
    """The addresses that a load from a global table may read."""
    terms = _terms(address)
    strides = [_index_scale(term) for term in terms if term.op != Op.CONST]
    if not 0 < len(strides) <= _MAX_INDICES or None in strides:
        return []
    found = [sum(term.number for term in terms if term.op == Op.CONST)]
    for stride in filter(None, strides):
        found = [start + row * stride for start in found for row in range(_ASSUMED_TABLE_ROWS)]
    return found
