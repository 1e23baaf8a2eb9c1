"""The report of `verify urt`, as docs/verify-urt.md describes it.

Words are hexadecimal, and nothing in it depends on the time, the machine or a path.
"""

from typing import Literal

import msgspec

from verimove.oracles.urt import FIELDS
from verimove.qvm.probe import Run
from verimove.verify.urt.player_memory import WATCHED_ADDRESSES, WATCHED_INDEX, hex_words, name_of
from verimove.verify.urt.probe_harness import ProbeResult
from verimove.verify.urt.record_replay import RecordedCall

Verdict = Literal["agrees", "disagrees"]


class CallReport(msgspec.Struct, omit_defaults=True):
    """A call that a probe made. `result`, `trace` and `writes` are the answer that it was given."""

    function: str
    target: int
    arguments: list[str] = []
    result: str = ""
    trace: str = ""
    writes: dict[str, str] = {}


class ProbeRunReport(msgspec.Struct):
    """One function's run. `stores` has the last value of each word stored to, leaving out the stack."""

    start: int
    arguments: list[str]
    calls: list[CallReport]
    stores: dict[str, str]
    result: str | None


class ProbeReport(msgspec.Struct):
    """One probe: the fields that it was given, and a run for each piece of its group."""

    supplied: dict[str, str]
    runs: list[ProbeRunReport]
    verdict: Verdict
    disagreement: str | None


class GroupReport(msgspec.Struct):
    """One group of probes. `instructions` and `data` are the ranges that ran and that were read."""

    name: str
    code: str
    instructions: list[tuple[int, int]]
    data: list[tuple[int, int]]
    left_out: list[str]
    disagreements: int
    probes: list[ProbeReport]


class FunctionReport(msgspec.Struct):
    """How many calls of one function the whole frames made (`caught`), and how many of them disagreed."""

    name: str
    target: int
    caught: int = 0
    disagreements: int = 0
    first_disagreement: str | None = None


class CompositionReport(msgspec.Struct):
    """The whole frames. `problems` are all that is wrong apart from an oracle's disagreement."""

    map: str
    map_sha256: str
    runs: list[str]
    frames: int
    states_sha256: str
    functions: list[FunctionReport]
    problems: list[str]


class UrtReport(msgspec.Struct):
    """The whole report."""

    sha256: str
    known_module: bool
    verdict: Verdict
    probes: int
    calls_caught: int
    disagreements: int
    first_disagreement: str | None
    method: str
    groups: list[GroupReport]
    composition: CompositionReport


def consecutive_ranges(numbers: set[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of consecutive numbers."""
    firsts = sorted(each for each in numbers if each - 1 not in numbers)
    lasts = sorted(each for each in numbers if each + 1 not in numbers)
    return list(zip(firsts, lasts, strict=True))


def describe_probe(result: ProbeResult) -> ProbeReport:
    """The report of one probe."""
    runs = list(map(_run, result.runs, result.recorded))
    supplied = {name: hex_words(FIELDS[name].codec.encode(value)) for name, value in result.supplied.items()}
    return ProbeReport(supplied, runs, "disagrees" if result.disagreement else "agrees", result.disagreement)


def _run(run: Run, recorded: RecordedCall) -> ProbeRunReport:
    stored = {store.address & ~3 for store in run.lasting_stores if store.address in WATCHED_INDEX}
    return ProbeRunReport(
        start=recorded.function.target,
        arguments=[hex_words(each) for each in recorded.arguments],
        calls=[_call(each) for each in recorded.calls],
        stores={name_of(address): recorded.after.word(WATCHED_INDEX[address]) for address in sorted(stored)},
        result=hex_words(recorded.result) or None,
    )


def _call(call: RecordedCall) -> CallReport:
    changed = [] if call.after == call.before else call.after.differences(call.before)
    return CallReport(
        function=call.function.name,
        target=call.function.target,
        arguments=[hex_words(each) for each in call.arguments],
        result=hex_words(call.result),
        trace=hex_words(call.trace),
        writes={name_of(WATCHED_ADDRESSES[index]): call.after.word(index) for index in changed},
    )
