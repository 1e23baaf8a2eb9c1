"""Which of the reference's branches and instructions some frames reach."""

import copy
import itertools

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.listing import Listing, Site
from verimove.verify.port.bytecode.watcher import JUMPED, STAYED, TIED
from verimove.verify.port.bytecode.watching import Watched


class Share(msgspec.Struct):
    reached: int
    total: int

    def __str__(self) -> str:
        return f"{self.reached:,} of {self.total:,} ({self.reached / max(self.total, 1):.1%})"


class Function(msgspec.Struct):
    name: str
    reached: int
    total: int
    aside: str  # "weapons" or "printing", if it is known to serve only that
    missed: list[tuple[int, int]]  # the first and last instruction of each stretch

    __copy__ = copy.deepcopy


class Coverage(msgspec.Struct):
    """A branch is one way that a condition can go. Only a module has instructions and functions."""

    branches: Share
    ties: int  # conditions that were met with equal operands
    reached: list[str]
    missed: list[str]
    settings: list[str]  # of the reference
    instructions: Share | None = None
    instructions_weapons_aside: Share | None = None
    instructions_weapons_and_printing_aside: Share | None = None
    functions: list[Function] = []

    __copy__ = copy.deepcopy


def branch_name(site: Site, outcome: int) -> str:
    if "(instruction " in site.name:
        return f"{site.name} {'jumps' if outcome == JUMPED else 'does not jump'}"
    return f"{site.name} is {'true' if (outcome == JUMPED) != site.negated else 'false'}"


def measure(watched: Watched, cases: Array, of_module: bool) -> Coverage:
    seen = watched.play(cases)
    listing = watched.listing
    outcomes = np.bitwise_or.reduce(seen.outcomes, 0, initial=0).tolist()
    reached = list[str]()
    missed = list[str]()
    for (site, outcome), way in itertools.product(
        zip(listing.sites, outcomes, strict=True), (JUMPED, STAYED)
    ):
        (reached if outcome & way else missed).append(branch_name(site, way))
    ties = sum(bool(each & TIED) for each in outcomes)
    coverage = Coverage(
        Share(len(reached), 2 * len(outcomes)), ties, reached, missed, list(listing.model.default_settings)
    )
    if of_module:
        coverage.functions = functions = _functions(listing, seen.first_frames >= 0)
        coverage.instructions = _total(functions)
        if listing.asides:
            coverage.instructions_weapons_aside = _total(
                [each for each in functions if each.aside != "weapons"]
            )
            coverage.instructions_weapons_and_printing_aside = _total(
                [each for each in functions if not each.aside]
            )
    return coverage


def _functions(listing: Listing, ran: Array) -> list[Function]:
    functions = []
    for name, own in listing.grouped("function").items():
        edges = np.flatnonzero(np.diff(~ran[own], prepend=False, append=False)).reshape(-1, 2) + own[0]
        stretches = [(first, end - 1) for first, end in edges.tolist()]
        functions.append(
            Function(name, int(ran[own].sum()), len(own), listing.asides.get(own[0], ""), stretches)
        )
    return functions


def _total(functions: list[Function]) -> Share:
    return Share(sum(each.reached for each in functions), sum(each.total for each in functions))
