"""Deciding which function of A is which of B. Functions are numbered in the order of their files.

The surest pairs are made first, and each round's pairs vouch for their callers, callees and neighbours in the
next. A function has a bounded number of candidates and the rounds are counted, so the time is linear.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from verimove.qvm.matching.functions import Function
from verimove.qvm.matching.likeness import Likeness

Method = Literal["given", "identical", "content", "calls", "order"]

# The score that each round asks for, and whether order counts yet. It is the weakest evidence, so it waits.
_ROUNDS = [(0.8, False)] * 3 + [(0.8, True)] * 3 + [(0.7, True)] * 8
_MARGIN = 0.1  # over the next best score of either function
# beside a similarity of at most 1
_CALLS_WEIGHT = 0.35
_ORDER_WEIGHT = 0.25
# many shared callers and callees say more than one
_EACH_TIE = 0.02
_AMPLE_TIES = 6
_ASTRAY = 0.2  # taken from a pair that shares neither neighbour
_LEAST_SIMILARITY = 0.15
_ALIKE = 0.7
_AMPLE_EVIDENCE = 9  # rare features. Less counts in proportion
_MOST_RELATIVES = 16
_NEARBY = 3


class _Side:
    def __init__(self, functions: list[Function]) -> None:
        self.functions = functions
        self.partner: dict[int, int] = {}
        self.down = [each.callees | each.pointed for each in functions]
        self.up: list[set[int]] = [set() for _ in functions]
        for caller, callees in enumerate(self.down):
            for callee in callees:
                self.up[callee].add(caller)

    def survey(self, own_numbers: bool) -> None:
        """Note each free function's paired surroundings. A pair goes by the number that it has in A."""
        number = {index: index if own_numbers else other for index, other in self.partner.items()}
        self.free = [index for index in range(len(self.functions)) if index not in number]
        # A caller is told from a callee by its sign.
        self.ties = {
            index: {number[each] for each in self.down[index] if each in number}
            | {~number[each] for each in self.up[index] if each in number}
            for index in self.free
        }
        self.before: dict[int, tuple[int, int]] = {}  # the nearest pair, and how far it is
        self.after: dict[int, tuple[int, int]] = {}
        for nearest, step in ((self.before, -1), (self.after, 1)):
            for index in self.free[::-step]:
                pair, distance = nearest.get(index + step, (number.get(index + step, -1), 0))
                nearest[index] = pair, distance + 1


class Pairing:
    """`pairs` has, by A's function, that of B and how it was found."""

    def __init__(self, a: list[Function], b: list[Function], given: Iterable[tuple[int, int]] = ()) -> None:
        self._a = _Side(a)
        self._b = _Side(b)
        self.likeness = Likeness(a, b)
        self.pairs: dict[int, tuple[int, Method]] = {}
        for pair in given:
            self._join(*pair, "given")
        self._join_identical()
        self._lookalikes = {i: self.likeness.candidates(i) for i in range(len(a)) if i not in self.pairs}
        spent = None
        for rules in _ROUNDS:
            if rules != spent and not self._round(*rules):
                spent = rules
        self._join_runs()

    def _join(self, a: int, b: int, method: Method) -> None:
        if a not in self._a.partner and b not in self._b.partner:
            self._a.partner[a] = b
            self._b.partner[b] = a
            self.pairs[a] = (b, method)

    def _join_identical(self) -> None:
        bodies: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for which, side in enumerate((self._a, self._b)):
            for index, function in enumerate(side.functions):
                bodies[function.body][which].append(index)
        for a, b in bodies.values():
            if len(a) == len(b) == 1 and self.likeness.evidence(a[0], b[0]) >= _AMPLE_EVIDENCE:
                self._join(a[0], b[0], "identical")

    def _round(self, bar: float, ordered: bool) -> bool:
        self._a.survey(own_numbers=True)
        self._b.survey(own_numbers=False)
        tied: dict[int, list[int]] = defaultdict(list)
        for b, ties in self._b.ties.items():
            for tie in ties:
                tied[tie].append(b)
        scored = [
            (*self._score(a, b, ordered), a, b) for a in self._a.free for b in self._candidates(a, tied)
        ]
        scored.sort(reverse=True)
        of_a: dict[int, list[float]] = defaultdict(list)
        of_b: dict[int, list[float]] = defaultdict(list)
        for score, _, a, b in scored:
            of_a[a].append(score)
            of_b[b].append(score)
        count = len(self.pairs)
        for score, method, a, b in scored:
            rival = max([0, *of_a[a][1:2], *of_b[b][1:2]])
            if score >= max(bar, rival + _MARGIN) and self.likeness.between(a, b) >= _LEAST_SIMILARITY:
                self._join(a, b, method)
        return len(self.pairs) > count

    def _candidates(self, a: int, tied: dict[int, list[int]]) -> set[int]:
        found = set(self._lookalikes[a])
        relatives: set[int] = set()
        for group in sorted((tied[tie] for tie in self._a.ties[a] if tie in tied), key=len):
            if len(relatives) + len(group) > _MOST_RELATIVES:
                break
            relatives.update(group)
        for (pair, distance), step, end in (
            (self._a.before[a], 1, -1),
            (self._a.after[a], -1, len(self._b.functions)),
        ):
            place = self._a.partner.get(pair, end) + step * distance
            found.update(range(place - _NEARBY, place + _NEARBY + 1))
        return {b for b in found | relatives if b in self._b.ties}

    def _score(self, a: int, b: int, ordered: bool) -> tuple[float, Method]:
        similarity = self.likeness.between(a, b)
        content = similarity * (1 + min(self.likeness.evidence(a, b) / _AMPLE_EVIDENCE, 1)) / 2
        ours = self._a.ties[a]
        theirs = self._b.ties[b]
        shared = len(ours & theirs)
        calls = _CALLS_WEIGHT * 2 * shared / (len(ours) + len(theirs) + 1)
        calls += _EACH_TIE * min(shared, _AMPLE_TIES)
        if not shared and ours and theirs:
            calls = -_CALLS_WEIGHT / 2
        if not ordered:
            return content + calls - _ASTRAY / 2, "content" if content >= _ALIKE else "calls"
        order = 0.0
        for here, there in ((self._a.before[a], self._b.before[b]), (self._a.after[a], self._b.after[b])):
            if here[0] == there[0]:
                order += _ORDER_WEIGHT / (2 if here[1] == there[1] else 4)
        method: Method = "content" if content >= _ALIKE else "calls" if calls >= order else "order"
        return content + calls + (order or -_ASTRAY), method

    def _join_runs(self) -> None:
        """Twins that nothing else tells apart are paired if the whole run between two pairs is unchanged."""
        a = self._a.functions
        b = self._b.functions
        posts = [(-1, -1), *sorted(self._a.partner.items()), (len(a), len(b))]
        for (i, j), (next_i, next_j) in pairwise(posts):
            run = list(zip(range(i + 1, next_i), range(j + 1, next_j), strict=False))
            if next_i - i == next_j - j and all(
                a[x].body == b[y].body and y not in self._b.partner for x, y in run
            ):
                for pair in run:
                    self._join(*pair, "order")
