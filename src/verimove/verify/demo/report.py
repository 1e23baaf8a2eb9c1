"""What the check of a demo found."""

import copy
from typing import Literal

import msgspec

Verdict = Literal["obeys the rules", "breaks the rules", "unfair settings", "too little evidence"]


class Stretch(msgspec.Struct):
    """So many unexplained `gaps` in a row, with one likely `cause`.

    They lie between the snapshots `first` and `last`, and begin so many `seconds` into the demo. `miss` is
    the largest by which a replay ended off, in map units, or None if there was none.
    """

    first: int
    last: int
    seconds: float
    gaps: int
    cause: str
    miss: float | None

    __copy__ = copy.deepcopy


class DemoReport(msgspec.Struct, kw_only=True):
    """What `check_demo` found.

    `gaps` counts the pairs of consecutive snapshots of a living player with a command between them, and
    `explained` those that replay exactly. `by_commands` has both counts for each number of commands in a gap.
    `stretches` lists the rest. `verdict` is one of "obeys the rules", "breaks the rules", "unfair settings"
    and "too little evidence", and `reasons` has the evidence for any but the first.

    `finish_msec` is the time of the player's fastest run by Defrag's timer, or None, and `splits` has that
    run's times at the checkpoints. `settings` has each setting that is off the mod's default, as a pair of
    its value and that default. `map`, `mod` and `arithmetic` say with what the demo was replayed.

    The rest are None without a module. `resets` counts the times that the hosted game's player had to be
    given a snapshot's state, apart from the first. `unreplayed` counts the gaps that no game played, as after
    the module has faulted. `replayed_msec` is the time that the game's own timer gave for the fastest run, if
    it gave one. `differing_fields` counts, for each field that a demo holds, the snapshots at which the
    game's differed in any bit, leaving out those of a reset.
    """

    verdict: Verdict = "too little evidence"
    reasons: list[str] = []
    gaps: int = 0
    explained: int = 0
    by_commands: dict[int, tuple[int, int]] = {}
    stretches: list[Stretch] = []
    finish_msec: int | None = None
    splits: list[int] = []
    settings: dict[str, tuple[float, float]] = {}
    map: str = ""
    mod: str = ""
    arithmetic: str = ""
    resets: int | None = None
    unreplayed: int | None = None
    replayed_msec: int | None = None
    differing_fields: dict[str, int] | None = None

    __copy__ = copy.deepcopy

    @property
    def passed(self) -> bool:
        """False if the movement breaks the rules, or a timed run had unfair settings."""
        return self.verdict in ("obeys the rules", "too little evidence")
