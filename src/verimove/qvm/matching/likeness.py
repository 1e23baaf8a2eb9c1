"""How alike two functions look, whatever their neighbours."""

import math
from collections import Counter, defaultdict

from verimove.qvm.matching.functions import Function

_RARE = 6  # a feature that more of B's functions have suggests no candidate
_CANDIDATES = 5


class Likeness:
    """The share of two functions' features that both have, where a rarer feature weighs more."""

    def __init__(self, a: list[Function], b: list[Function]) -> None:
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
        if (a, b) not in self._known:
            shared = sum(map(self._weight, self._a[a].features & self._b[b].features))
            total = self._totals[0][a] + self._totals[1][b]
            self._known[a, b] = 2 * shared / total if total else 1.0
        return self._known[a, b]

    def candidates(self, a: int) -> list[int]:
        """The few functions of B that share most of its rare features."""
        owners = (self._owners.get(feature, ()) for feature in self._a[a].features)
        votes = Counter(b for each in owners if len(each) <= _RARE for b in each)
        return [b for b, _ in votes.most_common(_CANDIDATES)]

    def evidence(self, a: int, b: int) -> float:
        """The weight of what they share. Small functions are alike by chance."""
        return self.between(a, b) * (self._totals[0][a] + self._totals[1][b]) / 2
