"""Whether a port's answers are right: in every bit, or within a tolerance."""

import math
from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array, real
from verimove.errors import reading
from verimove.verify.port.asking.ports import Form
from verimove.verify.port.words import HIT, MOVED

Tolerance = Mapping[str, float]
FLOATS = "floats"  # as the name of a field: every float that is not named
ROUNDING = {FLOATS: 0.01, "velocity": 1.01, "fraction": 0.001}  # what other arithmetic does to one frame


def tolerances(given: float | Tolerance | None) -> dict[str, float]:
    tolerance = dict(given) if isinstance(given, Mapping) else {} if given is None else {FLOATS: given}
    for name, limit in tolerance.items():
        tolerance[name] = real(limit, f"the tolerance of {name}", 0, math.inf)
        if name != FLOATS and not HIT.has(name):
            with reading("the tolerance"):
                MOVED.find([name])
    return tolerance


class Judge:
    """It takes the reference's whole results, and the port's words. All NaNs count as equal."""

    def __init__(self, form: Form, tolerance: Tolerance) -> None:
        self.form = form
        self.exact = not tolerance
        words = form.result
        limits = np.where(words.floats, tolerance.get(FLOATS, 0), 0.0)
        for name in (each for each in tolerance if words.has(each)):
            limits[words.find([name])] = tolerance[name]
        self.limits = limits[form.read]

    def errors(self, expected: Array, got: Array) -> Array:
        """How far each word is off. A NaN is infinitely far from a number."""
        right, theirs = (
            self.form.result.numbers(each, self.form.read) for each in (expected[:, self.form.read], got)
        )
        with np.errstate(invalid="ignore"):
            errors = np.where((right == theirs) | np.isnan(right) & np.isnan(theirs), 0, abs(right - theirs))
        return np.asarray(np.nan_to_num(errors, nan=np.inf, posinf=np.inf))

    def wrong(self, expected: Array, got: Array) -> Array:
        """For each word."""
        wrong: Array = expected[:, self.form.read] != got
        rows = np.flatnonzero(wrong.any(1))
        if len(rows) and self.exact:
            wrong[rows] &= ~(
                np.isnan(self.form.result.numbers(got[rows], self.form.read))
                & (self.errors(expected[rows], got[rows]) == 0)
            )
        elif len(rows):
            wrong[rows] = self.errors(expected[rows], got[rows]) > self.limits
        return wrong

    def fails(self, expected: Array, got: Array) -> Array:
        return np.asarray(self.wrong(expected, got).any(1))
