"""Whether a port's answers are right: in every bit, or within a tolerance."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, real
from verimove.errors import reading
from verimove.verify.port.adapters.base import RequestFormat
from verimove.verify.port.rows import MOVE_RESULT, TRACE_RESULT

Tolerance = Mapping[str, float]  # the absolute error that is allowed, by field
FLOATS = "floats"  # as the name of a field: every float that is not named
ROUNDING = {FLOATS: 0.01, "velocity": 1.01, "fraction": 0.001}  # what other arithmetic does to one frame
_NUDGES = 24
_NUDGED_ULPS = 8
_LEAST_NUDGED_SIZE = 64  # a smaller coordinate is nudged as far as one of this size


def tolerances(given: float | Tolerance | None) -> dict[str, float]:
    """Check a user's tolerance. A bare number is for all floats, and None allows no error."""
    if given is None:
        return {}
    tolerance = dict(given) if isinstance(given, Mapping) else {FLOATS: given}
    for name, limit in tolerance.items():
        tolerance[name] = real(limit, f"the tolerance of {name}", 0, math.inf)
        if name != FLOATS and not TRACE_RESULT.has(name):
            with reading("the tolerance"):
                MOVE_RESULT.find([name])
    return tolerance


class AnsweredCases(NamedTuple):
    """Cases with both answers, a row for each."""

    cases: Array
    expected: Array  # the reference's whole results
    got: Array  # only the words that the port gives

    def take(self, rows: Array | slice) -> "AnsweredCases":
        """Select some of them."""
        return AnsweredCases(*(each[rows] for each in self))

    def plus(self, other: "AnsweredCases") -> "AnsweredCases":
        """Append others."""
        return AnsweredCases(*map(np.concatenate, zip(self, other, strict=True)))


class Comparator:
    """Compares the answers to one kind of request, as `AnsweredCases` holds them. All NaNs count as equal."""

    def __init__(self, request: RequestFormat, tolerance: Tolerance) -> None:
        self.request = request
        self.exact = not tolerance
        limits = np.where(request.result.floats, tolerance.get(FLOATS, 0), 0.0)
        for name, limit in tolerance.items():
            limits[request.result.find_any(name)] = limit
        self._limits = limits[request.read]
        self._is_masked = bool((request.compared != -1).any())

    def as_compared(self, expected: Array, got: Array) -> Array:
        """The port's words, with the reference's bits wherever a declared mask leaves them out."""
        if not self._is_masked:
            return got
        mask = self.request.compared
        return np.asarray(got & mask | expected[:, self.request.read] & ~mask)

    def errors(self, expected: Array, got: Array) -> Array:
        """How far each word is off. A NaN is infinitely far from a number."""
        read = self.request.read
        ours = self.request.result.numbers(expected[:, read], read)
        theirs = self.request.result.numbers(self.as_compared(expected, got), read)
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        with np.errstate(invalid="ignore"):
            errors = np.where(same, 0, abs(ours - theirs))
        return np.asarray(np.nan_to_num(errors, nan=np.inf, posinf=np.inf))

    def wrong(self, expected: Array, got: Array) -> Array:
        """Whether each word is wrong."""
        wrong: Array = expected[:, self.request.read] != self.as_compared(expected, got)
        rows = np.flatnonzero(wrong.any(1))
        if not len(rows):
            return wrong
        errors = self.errors(expected[rows], got[rows])
        if self.exact:
            both_nan = np.isnan(self.request.result.numbers(got[rows], self.request.read)) & (errors == 0)
            wrong[rows] &= ~both_nan
        else:
            wrong[rows] = errors > self._limits
        return wrong

    def wrong_bits(self, expected: Array, got: Array) -> Array:
        """The bits that differ in each wrong word."""
        bits = (expected[:, self.request.read] ^ got) & self.request.compared
        return np.asarray(bits * self.wrong(expected, got))

    def wrong_parts(self, expected: Array, got: Array) -> Array:
        """For each word, 1 if it is wrong. Each bit of a word of flags is a part of its own."""
        bits = self.wrong_bits(expected, got)
        return np.where(self.request.result.flags[self.request.read], bits, bits != 0)

    def fails(self, expected: Array, got: Array) -> Array:
        """Whether each case has a wrong word."""
        return np.asarray(self.wrong(expected, got).any(1))

    def is_borderline(self, answered: AnsweredCases, answer: Callable[[Array], Array]) -> Array:
        """Whether `answer` agrees with the port once each case is moved by a few units in the last place."""
        rng = np.random.default_rng(0)
        nudged = self.request.case.find_any("origin", "velocity", "start", "end", "point")
        left = np.arange(len(answered.cases))
        for _ in range(_NUDGES):
            cases = answered.cases[left]
            values = cases.view(np.float32)[:, nudged]
            ulps = rng.integers(-_NUDGED_ULPS, _NUDGED_ULPS + 1, len(nudged)) // rng.choice([1, 4])
            ulp = np.spacing(np.maximum(abs(values), _LEAST_NUDGED_SIZE))
            cases.view(np.float32)[:, nudged] = values + ulps * ulp
            left = left[self.fails(answer(cases), answered.got[left])]
        return ~np.isin(np.arange(len(answered.cases)), left)

    def varied_sample(self, failures: AnsweredCases, count: int) -> AnsweredCases:
        """Take failures in turn from each pattern of wrong words and far-off words, so rare patterns stay."""
        wrong = self.wrong_parts(failures.expected, failures.got)
        far = self.errors(failures.expected, failures.got) > ROUNDING[FLOATS]
        turns: dict[bytes, Iterator[int]] = defaultdict(itertools.count)
        ranks = [next(turns[bytes(pattern)]) for pattern in np.hstack([wrong, far])]
        return failures.take(np.sort(np.argsort(ranks, kind="stable")[:count]))
