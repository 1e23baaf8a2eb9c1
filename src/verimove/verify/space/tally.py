"""What really ran, and how near it came to failing."""

from collections import Counter
from dataclasses import dataclass, field

QUANTITIES = ("time", "contact position", "position", "velocity", "spin")
KINDS = ("contact", "taut", "enter", "leave", "expire")
ENDINGS = ("agreed", "both stopped", "unsettled", "disagreed")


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
class Tally:
    endings: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)  # that both sides had, by kind
    counts: Counter[str] = field(default_factory=Counter)
    errors: dict[str, Errors] = field(default_factory=lambda: {each: Errors() for each in QUANTITIES})

    def add(self, other: "Tally") -> None:
        self.endings.update(other.endings)
        self.events.update(other.events)
        self.counts.update(other.counts)
        for quantity, errors in other.errors.items():
            self.errors[quantity].add(errors)
