"""`match`, which runs the steps of a binary diff, and its result. Functions go by their first instruction."""

from collections.abc import Iterable
from itertools import chain

from msgspec import Struct

from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.qvm.disassembler import Listing
from verimove.qvm.matching.alignment import align
from verimove.qvm.matching.constants import Constant, ConstantChange, ConstantDiff, ConstantReader
from verimove.qvm.matching.lifting import LiftedModule
from verimove.qvm.matching.pairing import Method, Pairing
from verimove.qvm.matching.shared_names import carried, inverse, namesakes, paired_globals
from verimove.qvm.module import Module, reachable
from verimove.qvm.naming import find_symbols, pmove_of, printing_functions
from verimove.qvm.statements import ModuleCode
from verimove.qvm.symbols import Symbols, read_symbols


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
    """What `match` found. `symbols` has B's own names and those from A, always for the whole module."""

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
    movement: bool = False,
    given: Iterable[tuple[int, int]] = (),
) -> ModuleDiff:
    """Pair the functions of the modules `a` and `b`, and list the constants that differ.

    `names` is A's symbols, or the path of its .map file. Both modules also have the names that `find_symbols`
    gives, and each takes those of the other. `function` is a name or an instruction in A, and limits the
    lists to it, its partner and what they call. `movement` limits them to `Pmove` and what it calls, less
    what only serves printing. `given` has pairs that are already known, by their first instructions.

    The result has the lists `pairs`, `only_a` and `only_b`, and B's `symbols`. Raises `BadInput` for an
    unknown function, a symbol file that does not fit A, a module that is too large, or with `movement`, one
    that has no `Pmove`.
    """
    if movement and function is not None:
        raise BadInput("give movement or function, not both")
    old = LiftedModule(a)
    new = LiftedModule(b)
    if not isinstance(names, Symbols):
        names = Symbols({}, {}) if names is None else read_symbols(names, a)
    ours = names.filled_from(find_symbols(a))
    theirs = find_symbols(b)
    if movement:
        pmoves = pmove_of(a), pmove_of(b)
        given = [pmoves, *given]
        function = pmoves[0]
        ours = ours.filled_from(Symbols({pmoves[0]: "Pmove"}, {}))
    known = ([(_index(old, x), _index(new, y)) for x, y in each] for each in (given, namesakes(ours, theirs)))
    pairing = Pairing(old.functions, new.functions, *known)
    pairs = {i: j for i, (j, _) in sorted(pairing.pairs.items())}
    partners = {old.functions[i].span.start: new.functions[j].span.start for i, j in pairs.items()}
    aligned = {i: align(old.functions[i].uses, new.functions[j].uses) for i, j in pairs.items()}
    similarities = {i: pairing.similarity.between(i, j) for i, j in pairs.items()}
    moved = paired_globals((aligned[i], similarities[i]) for i in pairs)
    # A mod may read a new global where an old one was, as a ladder's friction for that of flight.
    unchanged = {x: y for x, y in moved.items() if old.memory.initial(x) == new.memory.initial(y)}
    symbols = (
        carried(names, partners, moved).filled_from(theirs).filled_from(carried(ours, partners, unchanged))
    )
    ours = ours.filled_from(carried(theirs, inverse(partners), inverse(unchanged)))
    listing = Listing(a, ours)
    reader_a = ConstantReader(old, ours.data)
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
    if function is not None:
        first = _index(old, listing.find(str(function)))
        in_a = _below(old, [first], printing=not movement)
        in_b = _below(new, [pairs[first]] if first in pairs else [], printing=not movement)
    only_a = _unpaired(old, in_a - pairs.keys(), listing)
    only_b = _unpaired(new, in_b - set(pairs.values()), Listing(b, symbols))
    listed = [pair(i, j) for i, j in pairs.items() if i in in_a or j in in_b]
    return ModuleDiff(listed, only_a, only_b, symbols)


def _index(lifted: LiftedModule, entry: int) -> int:
    if entry not in lifted.memory.entries:
        raise BadInput(f"{lifted.module.source}: no function starts at instruction {entry}")
    return lifted.memory.entries[entry]


def _unpaired(lifted: LiftedModule, indices: set[int], listing: Listing) -> list[UnpairedFunction]:
    spans = (lifted.functions[index].span for index in sorted(indices))
    return [UnpairedFunction(span.start, listing.names[span.start], len(span)) for span in spans]


def _below(lifted: LiftedModule, roots: list[int], printing: bool) -> set[int]:
    """These functions and all that they call directly, by index. The walk may stop short of `printing`."""
    entries = lifted.memory.entries
    left_out = (
        set() if printing else {entries[each] for each in printing_functions(ModuleCode(lifted.module))}
    )
    return reachable(roots, lambda index: lifted.functions[index].callees - left_out)
