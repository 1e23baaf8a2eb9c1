"""Carrying names from A to B, and writing them down."""

from collections import defaultdict
from collections.abc import Iterable

from verimove.qvm.matching.alignment import Aligned, counterparts
from verimove.qvm.module import Module
from verimove.qvm.symbols import Symbols

_LEAST_SUPPORT = 0.8  # one use in a rewritten function may well be of another variable


def carry(names: Symbols, partners: dict[int, int], aligned: Iterable[tuple[Aligned, float]]) -> Symbols:
    """A global's name goes to the address that stands in its place at most of the uses of each.

    A use counts for as much as its pair's similarity.
    """
    code = {target: name for target, name in names.code.items() if target < 0}
    code |= {b: names.code[a] for a, b in partners.items() if a in names.code}
    votes: dict[tuple[int, int], float] = defaultdict(float)
    of_a: dict[int, float] = defaultdict(float)
    of_b: dict[int, float] = defaultdict(float)
    for sites, similarity in aligned:
        for a, b in counterparts(sites):
            votes[a, b] += similarity
            of_a[a] += similarity
            of_b[b] += similarity
    data = {
        b: names.data[a]
        for (a, b), support in votes.items()
        if a in names.data and b >= 0 and support >= _LEAST_SUPPORT and 2 * support > max(of_a[a], of_b[b])
    }
    return Symbols(code, data)


def symbol_file(symbols: Symbols, module: Module) -> bytes:
    """What `read_symbols` reads."""
    starts = [0, len(module.data), len(module.data) + len(module.literals)]
    rows = [(0, target & 0xFFFFFFFF, name) for target, name in sorted(symbols.code.items())]
    for address, name in sorted(symbols.data.items()):
        segment = sum(address >= start for start in starts)
        rows.append((segment, address - starts[segment - 1], name))
    return "".join(f"{segment} {value:8x} {name}\n" for segment, value, name in rows).encode()
