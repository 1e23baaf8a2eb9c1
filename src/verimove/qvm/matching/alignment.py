"""Lining up the uses of constants in two paired functions.

This is a patience diff with several keys in turn, which takes n log n time. difflib would take cubic time on
repetitive code.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from verimove.qvm.matching.lifting import GLOBAL, STORED_GLOBAL, ConstantUse

Aligned = list[tuple[ConstantUse, ConstantUse]]
Key = Callable[[ConstantUse], Hashable]

_EXACT, _FORM, _SHAPE, _NEAR = map(attrgetter, ("exact", "form", "shape", "near"))
_SHAPE_AND_VALUE = attrgetter("shape", "leaf.exact")
_NEAR_AND_VALUE = attrgetter("near", "leaf.exact")

# From strict to loose. Each key works only in the gaps that those before it have left.
_BY_OFFSETS = _EXACT, _EXACT, _FORM, _SHAPE_AND_VALUE, _NEAR_AND_VALUE, _FORM, _SHAPE, _NEAR
# Where a structure has grown, one field has the offset that another had, and only the values can be trusted.
_BY_VALUES = _SHAPE_AND_VALUE, _SHAPE_AND_VALUE, _NEAR_AND_VALUE, _SHAPE, _NEAR


def align(a: list[ConstantUse], b: list[ConstantUse]) -> Aligned:
    """Pair the uses in `a` with those in `b`. The result is in the order of A's instructions."""
    if list(map(_FORM, a)) == list(map(_FORM, b)):
        found = list(zip(a, b, strict=True))
    else:
        by_offsets = _align_in_passes(a, b, _BY_OFFSETS)
        by_values = _align_in_passes(a, b, _BY_VALUES)
        found = max(by_offsets, by_values, key=_agreement)
        # In a list of commands that was reordered, one string has not become another.
        common = {use.leaf.exact for use in a if use.string} & {use.leaf.exact for use in b}
        found = [
            (x, y)
            for x, y in found
            if x.leaf.exact == y.leaf.exact or common.isdisjoint((x.leaf.exact, y.leaf.exact))
        ]
    return sorted(found, key=lambda pair: pair[0].leaf.at)


def _agreement(aligned: Aligned) -> int:
    """A score for an alignment: its pairs, of which those with equal values count twice."""
    return sum(2 if x.leaf.exact == y.leaf.exact and not x.layout else 1 for x, y in aligned)


def _align_in_passes(a: list[ConstantUse], b: list[ConstantUse], keys: Iterable[Key]) -> Aligned:
    found: Aligned = []
    gaps = [(a, b)]
    for key in keys:
        narrower = []
        for left, right in gaps:
            i = 0
            j = 0
            for next_i, next_j in _longest_increasing(_anchors(left, right, key)):
                found.append((left[next_i], right[next_j]))
                narrower.append((left[i:next_i], right[j:next_j]))
                i = next_i + 1
                j = next_j + 1
            narrower.append((left[i:], right[j:]))
        gaps = [gap for gap in narrower if all(gap)]
    return found


def indices_by_key(a: Iterable[Hashable], b: Iterable[Hashable]) -> Iterable[tuple[list[int], list[int]]]:
    """For each distinct key, the indices at which it occurs in `a` and in `b`."""
    places: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, keys in enumerate((a, b)):
        for index, key in enumerate(keys):
            places[key][side].append(index)
    return places.values()


def _anchors(a: list[ConstantUse], b: list[ConstantUse], key: Key) -> list[tuple[int, int]]:
    """Pair the indices with equal keys. A key that is not equally frequent on both sides is ambiguous."""
    pairs: list[tuple[int, int]] = []
    for left, right in indices_by_key(map(key, a), map(key, b)):
        if len(left) == len(right):
            pairs += zip(left, right, strict=True)
    return sorted(pairs)


def _longest_increasing(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence of `pairs` in which no two cross, found by patience sorting."""
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        lengths.append(length)
        ends[length : length + 1] = [j]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def counterparts(aligned: Aligned) -> list[tuple[int, int]]:
    """The addresses of the globals that stand in each other's place."""
    of_globals = GLOBAL, STORED_GLOBAL
    return [(x.leaf.word, y.leaf.word) for x, y in aligned if x.leaf.op == y.leaf.op in of_globals]
