"""Deciding which function of A is which of B. Functions go by their index in their module.

The surest pairs are made first. Each round then uses the pairs so far as evidence for their relatives (their
callers and callees), and for their neighbours in the file. A function has a bounded number of candidates and
the number of rounds is fixed, so the time is linear.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from verimove.qvm.matching.alignment import indices_by_key
from verimove.qvm.matching.lifting import FunctionFeatures

Method = Literal["given", "identical", "name", "content", "calls", "order"]

# The score that each round asks for, and whether order counts yet. It is the weakest evidence, so it waits.
_ROUNDS = [(0.8, False)] * 3 + [(0.8, True)] * 3 + [(0.7, True)] * 8
_MARGIN = 0.1  # over the next best score of either function

# The terms of a score, which are added to a similarity of at most 1.
_CALLS_WEIGHT = 0.35  # times the share of relatives that are in common
_EACH_RELATIVE = 0.02  # many relatives in common say more than one
_AMPLE_RELATIVES = 6
_ORDER_WEIGHT = 0.25  # for lying between the same two pairs in the file
_OUT_OF_ORDER = 0.2  # taken from a pair that shares neither of those

_LEAST_SIMILARITY = 0.15  # of any pair
_ALIKE = 0.7  # from here on, a pair's method is "content"
_AMPLE_EVIDENCE = 9  # rare features. Less counts in proportion

# A function's candidates come from its features, its relatives and its place in the file.
_RARE = 6  # a feature that more of B's functions have suggests no candidate
_CANDIDATES = 5  # by features
_MOST_RELATIVES = 16
_NEARBY = 3  # functions on each side of the expected place


class Similarity:
    """A weighted Dice coefficient of two functions' features, in which a rarer feature weighs more."""

    def __init__(self, a: list[FunctionFeatures], b: list[FunctionFeatures]) -> None:
        self._a = a
        self._b = b
        counts = Counter(feature for function in (*a, *b) for feature in function.features)
        half = (len(a) + len(b)) / 2  # a feature of just one pair weighs 1
        by_count = {count: math.log(1 + 2 * half / max(count, 2), 1 + half) for count in set(counts.values())}
        self._weight = {feature: by_count[count] for feature, count in counts.items()}.__getitem__
        self._totals = [[sum(map(self._weight, each.features)) for each in side] for side in (a, b)]
        self._owners: dict[int, list[int]] = defaultdict(list)
        for index, function in enumerate(b):
            for feature in function.features:
                if counts[feature] > 1:
                    self._owners[feature].append(index)
        self._known: dict[tuple[int, int], float] = {}

    def between(self, a: int, b: int) -> float:
        """The similarity of a function of A and one of B, from 0 to 1."""
        if (a, b) not in self._known:
            shared = sum(map(self._weight, self._a[a].features & self._b[b].features))
            total = self._totals[0][a] + self._totals[1][b]
            self._known[a, b] = 2 * shared / total if total else 1.0
        return self._known[a, b]

    def candidates(self, a: int) -> list[int]:
        """The few functions of B that share the most rare features with the function `a` of A."""
        owners = (self._owners.get(feature, ()) for feature in self._a[a].features)
        votes = Counter(b for each in owners if len(each) <= _RARE for b in each)
        return [b for b, _ in votes.most_common(_CANDIDATES)]

    def evidence(self, a: int, b: int) -> float:
        """The total weight of the features in common. It is low for small functions, alike by chance."""
        return self.between(a, b) * (self._totals[0][a] + self._totals[1][b]) / 2


class _Side:
    """One module's call graph, and which of its functions are paired so far."""

    def __init__(self, functions: list[FunctionFeatures]) -> None:
        self.functions = functions
        self.partner: dict[int, int] = {}
        self.callees = [each.callees | each.referenced for each in functions]
        self.callers: list[set[int]] = [set() for _ in functions]
        for caller, callees in enumerate(self.callees):
            for callee in callees:
                self.callers[callee].add(caller)

    def update_context(self, own_numbers: bool) -> None:
        """Note each unpaired function's paired relatives and nearest paired neighbours.

        A pair goes by its index in A, on both sides, so `own_numbers` is true for A.
        """
        number = {index: index if own_numbers else other for index, other in self.partner.items()}
        self.unpaired = [index for index in range(len(self.functions)) if index not in number]
        # A caller is stored as ~index, to tell it from a callee.
        self.relatives = {
            index: {number[each] for each in self.callees[index] if each in number}
            | {~number[each] for each in self.callers[index] if each in number}
            for index in self.unpaired
        }
        self.before: dict[int, tuple[int, int]] = {}  # the nearest pair, or -1, and how far away it is
        self.after: dict[int, tuple[int, int]] = {}
        for nearest, step in ((self.before, -1), (self.after, 1)):
            for index in self.unpaired[::-step]:
                pair, distance = nearest.get(index + step, (number.get(index + step, -1), 0))
                nearest[index] = pair, distance + 1


class Pairing:
    """Pairs the functions. `pairs` has, for a function of A, its partner in B and how it was found."""

    def __init__(
        self,
        a: list[FunctionFeatures],
        b: list[FunctionFeatures],
        given: Iterable[tuple[int, int]] = (),
        namesakes: Iterable[tuple[int, int]] = (),
    ) -> None:
        self._a = _Side(a)
        self._b = _Side(b)
        self.similarity = Similarity(a, b)
        self.pairs: dict[int, tuple[int, Method]] = {}
        for pair in given:
            self._join(*pair, "given")
        self._join_identical()
        for pair in namesakes:
            self._join(*pair, "name")
        self._similar = {i: self.similarity.candidates(i) for i in range(len(a)) if i not in self.pairs}
        exhausted = None  # the rules of the last round that paired nothing, which are not tried again
        for rules in _ROUNDS:
            if rules != exhausted and not self._round(*rules):
                exhausted = rules
        self._join_runs()

    def _join(self, a: int, b: int, method: Method) -> None:
        if a not in self._a.partner and b not in self._b.partner:
            self._a.partner[a] = b
            self._b.partner[b] = a
            self.pairs[a] = (b, method)

    def _join_identical(self) -> None:
        bodies = ([each.body for each in side.functions] for side in (self._a, self._b))
        for a, b in indices_by_key(*bodies):
            if len(a) == len(b) == 1 and self.similarity.evidence(a[0], b[0]) >= _AMPLE_EVIDENCE:
                self._join(a[0], b[0], "identical")

    def _round(self, threshold: float, ordered: bool) -> bool:
        """Pair the candidates that reach `threshold` and clearly beat their rivals. Say if any did."""
        self._a.update_context(own_numbers=True)
        self._b.update_context(own_numbers=False)
        by_relative: dict[int, list[int]] = defaultdict(list)
        for b, relatives in self._b.relatives.items():
            for relative in relatives:
                by_relative[relative].append(b)
        candidates = ((a, b) for a in self._a.unpaired for b in self._candidates(a, by_relative))
        scored = sorted(((*self._score(a, b, ordered), a, b) for a, b in candidates), reverse=True)
        of_a: dict[int, list[float]] = defaultdict(list)
        of_b: dict[int, list[float]] = defaultdict(list)
        for score, _, a, b in scored:
            of_a[a].append(score)
            of_b[b].append(score)
        count = len(self.pairs)
        for score, method, a, b in scored:
            rival = max([0, *of_a[a][1:2], *of_b[b][1:2]])
            is_clear_winner = score >= max(threshold, rival + _MARGIN)
            if is_clear_winner and self.similarity.between(a, b) >= _LEAST_SIMILARITY:
                self._join(a, b, method)
        return len(self.pairs) > count

    def _candidates(self, a: int, by_relative: dict[int, list[int]]) -> set[int]:
        """The unpaired functions of B that look like `a`, share a relative with it, or lie near its place."""
        found = set(self._similar[a])
        through_calls: set[int] = set()
        groups = (by_relative[relative] for relative in self._a.relatives[a] if relative in by_relative)
        for group in sorted(groups, key=len):
            if len(through_calls) + len(group) > _MOST_RELATIVES:
                break
            through_calls.update(group)
        neighbours = (self._a.before[a], 1, -1), (self._a.after[a], -1, len(self._b.functions))
        for (pair, distance), step, end in neighbours:
            place = self._a.partner.get(pair, end) + step * distance
            found.update(range(place - _NEARBY, place + _NEARBY + 1))
        return {b for b in found | through_calls if b in self._b.relatives}

    def _score(self, a: int, b: int, ordered: bool) -> tuple[float, Method]:
        """The sum of the evidence for a pair, and which kind of evidence counted most."""
        similarity = self.similarity.between(a, b)
        content = similarity * (1 + min(self.similarity.evidence(a, b) / _AMPLE_EVIDENCE, 1)) / 2
        ours = self._a.relatives[a]
        theirs = self._b.relatives[b]
        shared = len(ours & theirs)
        calls = _CALLS_WEIGHT * 2 * shared / (len(ours) + len(theirs) + 1)
        calls += _EACH_RELATIVE * min(shared, _AMPLE_RELATIVES)
        if not shared and ours and theirs:
            calls = -_CALLS_WEIGHT / 2
        if not ordered:
            return content + calls - _OUT_OF_ORDER / 2, "content" if content >= _ALIKE else "calls"
        order = 0.0
        for here, there in ((self._a.before[a], self._b.before[b]), (self._a.after[a], self._b.after[b])):
            if here[0] == there[0]:
                order += _ORDER_WEIGHT / (2 if here[1] == there[1] else 4)
        score = content + calls + (order or -_OUT_OF_ORDER)
        if content >= _ALIKE:
            return score, "content"
        return score, "calls" if calls >= order else "order"

    def _join_runs(self) -> None:
        """Pair identical functions that nothing tells apart, if all between two pairs are unchanged."""
        a = self._a.functions
        b = self._b.functions
        anchors = [(-1, -1), *sorted(self._a.partner.items()), (len(a), len(b))]
        for (i, j), (next_i, next_j) in pairwise(anchors):
            run = list(zip(range(i + 1, next_i), range(j + 1, next_j), strict=False))
            unchanged = all(a[x].body == b[y].body and y not in self._b.partner for x, y in run)
            if unchanged and next_i - i == next_j - j:
                for pair in run:
                    self._join(*pair, "order")
