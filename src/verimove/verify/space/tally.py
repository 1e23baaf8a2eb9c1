"""What really ran, and how near it came to failing."""

import math
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from verimove.verify.space.sides import Differs

QUANTITIES = ("time", "contact position", "position", "velocity", "spin")
STEPPED = ("stepped position", "stepped speed")  # in the smallest radius, and in the speeds of the leg
INVARIANTS = ("overlap", "energy gain", "gap under a force", "excess of force", "imbalance")
KINDS = ("contact", "taut", "enter", "leave", "expire")
ENDINGS = ("agreed", "crushed", "unsettled", "disagreed")


@dataclass
class Errors:
    """Of one quantity, in the units of each scene."""

    compared: int = 0
    by_rounding: int = 0  # of those, the ones whose budget was above the tolerance
    worst_share: float = 0.0  # of its budget
    worst_plain: float = 0.0  # where the budget was the tolerance
    worst: float = 0.0
    widest_budget: float = 0.0

    def add(self, other: "Errors") -> None:
        self.compared += other.compared
        self.by_rounding += other.by_rounding
        self.worst_share = max(self.worst_share, other.worst_share)
        self.worst_plain = max(self.worst_plain, other.worst_plain)
        self.worst = max(self.worst, other.worst)
        self.widest_budget = max(self.widest_budget, other.widest_budget)


@dataclass
class Shares:
    """Of a quantity that has no unit."""

    compared: int = 0
    worst_share: float = 0.0  # of its budget
    worst: float = 0.0
    log_budgets: float = 0.0  # their sum

    @property
    def usual_budget(self) -> float:
        """The geometric mean."""
        return math.exp(self.log_budgets / self.compared) if self.compared else 0.0

    def summary(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in ("compared", "worst_share", "worst", "usual_budget")}

    def add(self, other: "Shares") -> None:
        self.compared += other.compared
        self.worst_share = max(self.worst_share, other.worst_share)
        self.worst = max(self.worst, other.worst)
        self.log_budgets += other.log_budgets


@dataclass
class Tally:
    endings: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)  # that both sides had, by kind
    counts: Counter[str] = field(default_factory=Counter)
    legs: Counter[str] = field(default_factory=Counter)  # those stepped, and by its reason each that was not
    errors: dict[str, Errors] = field(default_factory=lambda: {each: Errors() for each in QUANTITIES})
    shares: dict[str, Shares] = field(
        default_factory=lambda: {each: Shares() for each in STEPPED + INVARIANTS}
    )

    def judge(
        self, quantity: str, error: ArrayLike, budget: ArrayLike, subject: Callable[[int], str]
    ) -> None:
        """`subject` is given the index of the worst error."""
        errors, budgets = np.broadcast_arrays(np.atleast_1d(error), np.maximum(budget, sys.float_info.min))
        if not errors.size:
            return
        worst = int((errors / budgets).argmax())  # which is a NaN if there is one
        share = float(errors[worst] / budgets[worst])
        self.shares[quantity].add(
            Shares(errors.size, share, float(errors.max()), float(np.log(budgets).sum()))
        )
        if not share <= 1:
            amounts = f"{errors[worst]:.3g}, with a budget of {budgets[worst]:.3g}"
            raise Differs(quantity, f"{quantity} of {subject(worst)}: {amounts}")

    def add(self, other: "Tally") -> None:
        self.endings.update(other.endings)
        self.events.update(other.events)
        self.counts.update(other.counts)
        self.legs.update(other.legs)
        for quantity, errors in other.errors.items():
            self.errors[quantity].add(errors)
        for quantity, shares in other.shares.items():
            self.shares[quantity].add(shares)
