"""What a named check is: a function that yields measurements, each with its right value and a tolerance."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Measurement:
    """A number that was measured, which must be within `tolerance` of the `right` one."""

    what: str
    got: float
    right: float
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        for key in ("got", "right", "tolerance"):  # NumPy's numbers have no JSON
            object.__setattr__(self, key, np.asarray(getattr(self, key)).item())

    @property
    def passed(self) -> bool:
        """A NaN does not pass."""
        return bool(abs(self.got - self.right) <= self.tolerance)

    @property
    def share(self) -> float:
        """How much of its tolerance it used, if it passed."""
        return abs(self.got - self.right) / self.tolerance if self.tolerance else 0.0

    def __str__(self) -> str:
        if isinstance(self.got, bool):
            return f"{self.what}: {'yes' if self.got else 'no'}"
        if not self.right and self.tolerance:
            return f"{self.what}: {self.got:.2g} (at most {self.tolerance:.2g})"
        margin = f" +- {self.tolerance:.3g}" if self.tolerance else ""
        return f"{self.what}: {self.got:.10g} (should be {self.right:.10g}{margin})"


@dataclass(frozen=True)
class CheckResult:
    """What one named check measured."""

    name: str
    passed: bool
    measures: list[Measurement]
    error: str  # what was raised, if the check could not finish

    def lines(self) -> list[str]:
        """What is wrong, or else the measurement that came nearest to failing."""
        wrong = [str(each) for each in self.measures if not each.passed]
        if self.error:
            wrong.append(self.error)
        return wrong or [str(max(reversed(self.measures), key=lambda each: each.share))]


def error_of(what: str, got: ArrayLike, right: ArrayLike, tolerance: float) -> Measurement:
    """The largest difference between two arrays. It is infinite if their shapes differ."""
    alike = np.shape(got) == np.shape(right)
    error = float(np.abs(np.subtract(got, right)).max(initial=0.0)) if alike else np.inf
    return Measurement(f"error in {what}", error, 0.0, tolerance)


def holds(what: str, truth: object) -> Measurement:
    """A measurement that passes if `truth` is true."""
    return Measurement(what, bool(truth), True)


def run_check(name: str, measure: Callable[[], Iterable[Measurement]]) -> CheckResult:
    """Collect a check's measurements. It fails if any does, if it raises, or if it measures nothing."""
    measures = []
    error = ""
    try:
        for each in measure():
            measures.append(each)
    except Exception as raised:  # a fault may show in any way
        error = f"{type(raised).__name__}: {raised}"
    passed = bool(measures) and not error and all(each.passed for each in measures)
    return CheckResult(name, passed, measures, error)
