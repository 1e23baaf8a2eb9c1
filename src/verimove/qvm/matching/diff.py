"""`match`, which runs the steps of a binary diff, and its result. Functions go by their first instruction."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from msgspec import Struct

from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.qvm.disassembler import Listing
from verimove.qvm.matching.alignment import Aligned, align, counterparts
from verimove.qvm.matching.constants import Constant, ConstantChange, ConstantDiff, ConstantReader
from verimove.qvm.matching.lifting import LiftedModule
from verimove.qvm.matching.pairing import Method, Pairing
from verimove.qvm.module import Module
from verimove.qvm.symbols import Symbols, read_symbols

_LEAST_SUPPORT = 0.8  # for a global's name: one use in a rewritten function may well be of another variable


class FunctionPair(Struct, frozen=True):
    """The function `a` of A, called `name`, and its partner `b`. `similarity` is from 0 to 1.

    `removed` and `added` have the values that only one of the two uses. `shifted` counts the changed offsets.
    """

    a: int
    b: int
    name: str
    similarity: float
    method: Method
    changes: list[ConstantChange]
    removed: list[Constant]
    added: list[Constant]
    shifted: int


class UnpairedFunction(Struct, frozen=True):
    """A function with no partner in the other module."""

    entry: int
    name: str
    instructions: int


class ModuleDiff(Struct, frozen=True):
    """What `match` found. `symbols` has the names carried to B, always for the whole module."""

    pairs: list[FunctionPair]
    only_a: list[UnpairedFunction]
    only_b: list[UnpairedFunction]
    symbols: Symbols


def match(
    a: Module,
    b: Module,
    names: Symbols | StrPath | None = None,
    *,
    function: str | int | None = None,
    given: Iterable[tuple[int, int]] = (),
) -> ModuleDiff:
    """Pair the functions of the modules `a` and `b`, and list the constants that differ.

    `names` is A's symbols, or the path of its .map file. `function` is a name or an instruction in A, and
    limits the lists to it, its partner and what they call. `given` has pairs that are already known, by their
    first instructions.

    The result has the lists `pairs`, `only_a` and `only_b`, and B's `symbols`. Raises `BadInput` for an
    unknown function, a symbol file that does not fit A, or a module that is too large.
    """
    if not isinstance(names, Symbols):
        names = Symbols({}, {}) if names is None else read_symbols(names, a)
    old = LiftedModule(a)
    new = LiftedModule(b)
    listing = Listing(a, names)
    root = None if function is None else listing.find(str(function))
    pairing = Pairing(old.functions, new.functions, [(_index(old, x), _index(new, y)) for x, y in given])
    pairs = {i: j for i, (j, _) in sorted(pairing.pairs.items())}
    partners = {old.functions[i].span.start: new.functions[j].span.start for i, j in pairs.items()}
    aligned = {i: align(old.functions[i].uses, new.functions[j].uses) for i, j in pairs.items()}
    similarities = {i: pairing.similarity.between(i, j) for i, j in pairs.items()}
    symbols = _carry_names(names, partners, ((aligned[i], similarities[i]) for i in pairs))
    reader_a = ConstantReader(old, names.data)
    reader_b = ConstantReader(new, symbols.data)
    comparison = ConstantDiff(reader_a, reader_b, partners, aligned.values())

    def pair(i: int, j: int) -> FunctionPair:
        x = old.functions[i]
        y = new.functions[j]
        changes, shifted = comparison.changes(aligned[i])
        not_added = chain(reader_a.all_of(x.uses), (change.b for change in changes))
        not_removed = chain(reader_b.all_of(y.uses), (change.a for change in changes))
        removed = reader_a.unmatched(x.uses, (use for use, _ in aligned[i]), not_removed)
        added = reader_b.unmatched(y.uses, (use for _, use in aligned[i]), not_added)
        similarity = round(similarities[i], 3)
        method = pairing.pairs[i][1]
        name = listing.names[x.span.start]
        starts = x.span.start, y.span.start
        return FunctionPair(*starts, name, similarity, method, changes, removed, added, shifted)

    in_a = set(range(len(old.functions)))
    in_b = set(range(len(new.functions)))
    if root is not None:
        first = _index(old, root)
        in_a = old.reachable([first])
        in_b = new.reachable([pairs[first]] if first in pairs else [])
    only_a = _unpaired(old, in_a - pairs.keys(), listing)
    only_b = _unpaired(new, in_b - set(pairs.values()), Listing(b))
    listed = [pair(i, j) for i, j in pairs.items() if i in in_a or j in in_b]
    return ModuleDiff(listed, only_a, only_b, symbols)


def _index(lifted: LiftedModule, entry: int) -> int:
    if entry not in lifted.memory.entries:
        raise BadInput(f"{lifted.module.source}: no function starts at instruction {entry}")
    return lifted.memory.entries[entry]


def _unpaired(lifted: LiftedModule, indices: set[int], listing: Listing) -> list[UnpairedFunction]:
    spans = (lifted.functions[index].span for index in sorted(indices))
    return [UnpairedFunction(span.start, listing.names[span.start], len(span)) for span in spans]


def _carry_names(
    names: Symbols, partners: dict[int, int], aligned: Iterable[tuple[Aligned, float]]
) -> Symbols:
    """Give B's functions and globals the names of their counterparts in A.

    A global's name goes to the address that stands in its place at most of the uses of each. A use counts for
    as much as its pair's similarity.
    """
    code = {target: name for target, name in names.code.items() if target < 0}
    code |= {b: names.code[a] for a, b in partners.items() if a in names.code}
    votes: dict[tuple[int, int], float] = defaultdict(float)
    of_a: dict[int, float] = defaultdict(float)
    of_b: dict[int, float] = defaultdict(float)
    for uses, similarity in aligned:
        for a, b in counterparts(uses):
            votes[a, b] += similarity
            of_a[a] += similarity
            of_b[b] += similarity
    data = {}
    for (a, b), support in votes.items():
        has_majority = 2 * support > max(of_a[a], of_b[b])
        if a in names.data and b >= 0 and support >= _LEAST_SUPPORT and has_majority:
            data[b] = names.data[a]
    return Symbols(code, data)
