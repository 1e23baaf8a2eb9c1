"""Pairing the functions of two modules, and listing the constants that differ. See docs/match.md."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.lazy import on_first_use
from verimove.qvm.disassembler import Listing
from verimove.qvm.matching.alignment import align
from verimove.qvm.matching.constants import Comparison, Reader
from verimove.qvm.matching.functions import Program
from verimove.qvm.matching.names import carry
from verimove.qvm.matching.pairing import Pairing
from verimove.qvm.matching.report import Match, Pair, Unpaired
from verimove.qvm.module import Module
from verimove.qvm.symbols import Symbols, read_symbols

if TYPE_CHECKING:
    from verimove.qvm.matching.names import symbol_file
    from verimove.qvm.matching.report import Constant
else:
    __getattr__, __dir__ = on_first_use(__name__)


def match(
    a: Module,
    b: Module,
    names: Symbols | StrPath | None = None,
    *,
    function: str | int | None = None,
    given: Iterable[tuple[int, int]] = (),
) -> Match:
    """Compare B with A, whose symbols or symbol file are `names`.

    `function` is a name or an instruction in A, and keeps the lists to it, its partner and what they call.
    `given` has pairs that are known already, by their first instructions.
    """
    if not isinstance(names, Symbols):
        names = Symbols({}, {}) if names is None else read_symbols(names, a)
    old = Program(a)
    new = Program(b)
    listing = Listing(a, names)
    root = None if function is None else listing.find(str(function))
    pairing = Pairing(old.functions, new.functions, [(_index(old, x), _index(new, y)) for x, y in given])
    pairs = {i: j for i, (j, _) in sorted(pairing.pairs.items())}
    partners = {old.functions[i].span.start: new.functions[j].span.start for i, j in pairs.items()}
    aligned = {i: align(old.functions[i].sites, new.functions[j].sites) for i, j in pairs.items()}
    similarities = {i: pairing.likeness.between(i, j) for i, j in pairs.items()}
    symbols = carry(names, partners, ((aligned[i], similarities[i]) for i in pairs))
    readers = Reader(old, names.data), Reader(new, symbols.data)
    comparison = Comparison(*readers, partners, aligned.values())

    def pair(i: int, j: int) -> Pair:
        x = old.functions[i]
        y = new.functions[j]
        changes, shifted = comparison.changes(aligned[i])
        removed, added = comparison.leftovers(x.sites, y.sites, aligned[i], changes)
        similarity = round(similarities[i], 3)
        method = pairing.pairs[i][1]
        name = listing.names[x.span.start]
        return Pair(x.span.start, y.span.start, name, similarity, method, changes, removed, added, shifted)

    in_a = set(range(len(old.functions)))
    in_b = set(range(len(new.functions)))
    if root is not None:
        first = _index(old, root)
        in_a = old.reached([first])
        in_b = new.reached([pairs[first]] if first in pairs else [])
    return Match(
        [pair(i, j) for i, j in pairs.items() if i in in_a or j in in_b],
        _unpaired(old, in_a - pairs.keys(), listing),
        _unpaired(new, in_b - set(pairs.values()), Listing(b)),
        symbols,
    )


def _index(program: Program, entry: int) -> int:
    if entry not in program.memory.entries:
        raise BadInput(f"{program.module.source}: no function starts at instruction {entry}")
    return program.memory.entries[entry]


def _unpaired(program: Program, indices: set[int], listing: Listing) -> list[Unpaired]:
    spans = (program.functions[index].span for index in sorted(indices))
    return [Unpaired(span.start, listing.names[span.start], len(span)) for span in spans]
