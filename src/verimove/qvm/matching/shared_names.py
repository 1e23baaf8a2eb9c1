"""Pairing functions by their names, and passing names between partners."""

from collections import defaultdict
from collections.abc import Iterable

from verimove.qvm.matching.alignment import Aligned, counterparts, indices_by_key
from verimove.qvm.symbols import Symbols

_LEAST_SUPPORT = 0.8  # for a global's name: one use in a rewritten function may well be of another variable


def namesakes(a: Symbols, b: Symbols) -> list[tuple[int, int]]:
    """The first instructions of the functions that have one name in both modules, which no other has."""
    ours = list(a.code)
    theirs = list(b.code)
    groups = indices_by_key(a.code.values(), b.code.values())
    pairs = [(ours[x[0]], theirs[y[0]]) for x, y in groups if len(x) == len(y) == 1]
    return [pair for pair in pairs if min(pair) >= 0]


def paired_globals(aligned: Iterable[tuple[Aligned, float]]) -> dict[int, int]:
    """For a global of A, the address in B that stands in its place at most of the uses of each.

    A use counts for as much as its pair's similarity.
    """
    votes: dict[tuple[int, int], float] = defaultdict(float)
    of_a: dict[int, float] = defaultdict(float)
    of_b: dict[int, float] = defaultdict(float)
    for uses, similarity in aligned:
        for a, b in counterparts(uses):
            votes[a, b] += similarity
            of_a[a] += similarity
            of_b[b] += similarity
    return {
        a: b
        for (a, b), support in votes.items()
        if min(a, b) >= 0 and support >= _LEAST_SUPPORT and 2 * support > max(of_a[a], of_b[b])
    }


def carried(names: Symbols, functions: dict[int, int], data: dict[int, int]) -> Symbols:
    """One module's names at the places of their partners in the other, which the two dicts give.

    A system call is its own partner. A cvar's field, such as `g_speed.value`, has none.
    """
    code = {target: name for target, name in names.code.items() if target < 0}
    code |= {there: names.code[here] for here, there in functions.items() if here in names.code}
    whole = {address: name for address, name in names.data.items() if "." not in name}
    return Symbols(code, {there: whole[here] for here, there in data.items() if here in whole})


def inverse(partners: dict[int, int]) -> dict[int, int]:
    """The same pairs, from B to A."""
    return {b: a for a, b in partners.items()}
