"""A named check, and what it measured."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Measure:
    what: str
    got: float
    right: float
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        for key in ("got", "right", "tolerance"):  # NumPy's numbers have no JSON
            object.__setattr__(self, key, np.asarray(getattr(self, key)).item())

    @property
    def passed(self) -> bool:
        return bool(abs(self.got - self.right) <= self.tolerance)

    @property
    def share(self) -> float:
        """Of its tolerance, if it passed."""
        return abs(self.got - self.right) / self.tolerance if self.tolerance else 0.0

    def __str__(self) -> str:
        if isinstance(self.got, bool):
            return f"{self.what}: {'yes' if self.got else 'no'}"
        if not self.right and self.tolerance:
            return f"{self.what}: {self.got:.2g} (at most {self.tolerance:.2g})"
        leeway = f" +- {self.tolerance:.3g}" if self.tolerance else ""
        return f"{self.what}: {self.got:.10g} (should be {self.right:.10g}{leeway})"


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    measures: list[Measure]
    error: str  # what was raised, if the check could not finish


def error_of(what: str, got: ArrayLike, right: ArrayLike, tolerance: float) -> Measure:
    """The largest difference. It is infinite if there are more or fewer numbers than are right."""
    alike = np.shape(got) == np.shape(right)
    error = float(np.abs(np.subtract(got, right)).max(initial=0.0)) if alike else np.inf
    return Measure(f"error in {what}", error, 0.0, tolerance)


def holds(what: str, truth: object) -> Measure:
    return Measure(what, bool(truth), True)


def run_check(name: str, measure: Callable[[], Iterable[Measure]]) -> Check:
    measures = []
    error = ""
    try:
        for each in measure():
            measures.append(each)
    except Exception as raised:  # a fault may show in any way
        error = f"{type(raised).__name__}: {raised}"
    return Check(
        name, bool(measures) and not error and all(each.passed for each in measures), measures, error
    )
