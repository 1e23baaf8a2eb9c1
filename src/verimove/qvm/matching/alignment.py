"""Lining up the sites of two paired functions, in n log n. difflib would be cubic on repetitive code."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from verimove.qvm.matching.functions import Site
from verimove.qvm.matching.statements import GLOBAL, PLACE

Aligned = list[tuple[Site, Site]]
Key = Callable[[Site], Hashable]

_EXACT, _FORM, _SHAPE, _NEAR = map(attrgetter, ("exact", "form", "shape", "near"))
_SHAPE_AND_VALUE = attrgetter("shape", "leaf.exact")
_NEAR_AND_VALUE = attrgetter("near", "leaf.exact")

# From strict to loose. Each key works only in the gaps that those before it have left.
_BY_OFFSETS = _EXACT, _EXACT, _FORM, _SHAPE_AND_VALUE, _NEAR_AND_VALUE, _FORM, _SHAPE, _NEAR
# Where a structure has grown, one field has the offset that another had, and only the values can be trusted.
_BY_VALUES = _SHAPE_AND_VALUE, _SHAPE_AND_VALUE, _NEAR_AND_VALUE, _SHAPE, _NEAR


def align(a: list[Site], b: list[Site]) -> Aligned:
    """In the order of A's instructions."""
    if list(map(_FORM, a)) == list(map(_FORM, b)):
        found = list(zip(a, b, strict=True))
    else:
        found = max(_narrow(a, b, _BY_OFFSETS), _narrow(a, b, _BY_VALUES), key=_agreement)
        # In a list of commands that was reordered, one string has not become another.
        common = {site.leaf.exact for site in a if site.string} & {site.leaf.exact for site in b}
        found = [
            (x, y)
            for x, y in found
            if x.leaf.exact == y.leaf.exact or common.isdisjoint((x.leaf.exact, y.leaf.exact))
        ]
    return sorted(found, key=lambda pair: pair[0].leaf.at)


def _agreement(aligned: Aligned) -> int:
    return sum(1 + (x.leaf.exact == y.leaf.exact and not x.layout) for x, y in aligned)


def _narrow(a: list[Site], b: list[Site], keys: Iterable[Key]) -> Aligned:
    found: Aligned = []
    gaps = [(a, b)]
    for key in keys:
        narrower = []
        for left, right in gaps:
            i = j = 0
            for next_i, next_j in _rising(_partners(left, right, key)):
                found.append((left[next_i], right[next_j]))
                narrower.append((left[i:next_i], right[j:next_j]))
                i = next_i + 1
                j = next_j + 1
            narrower.append((left[i:], right[j:]))
        gaps = [gap for gap in narrower if all(gap)]
    return found


def _partners(a: list[Site], b: list[Site], key: Key) -> list[tuple[int, int]]:
    """A key must be as frequent on both sides. Otherwise it is unsure which site is which."""
    places: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, sites in enumerate((a, b)):
        for index, site in enumerate(sites):
            places[key(site)][side].append(index)
    return sorted(
        pair
        for left, right in places.values()
        if len(left) == len(right)
        for pair in zip(left, right, strict=True)
    )


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs that do not cross."""
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect_left(ends, j))
        ends[length : length + 1] = [j]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def counterparts(aligned: Aligned) -> list[tuple[int, int]]:
    """The addresses of the globals that stand in each other's place."""
    return [(x.leaf.word, y.leaf.word) for x, y in aligned if x.leaf.op == y.leaf.op in (GLOBAL, PLACE)]
