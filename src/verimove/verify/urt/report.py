"""The report. Words are hexadecimal, and nothing in it depends on the time, the machine or a path."""

from typing import Literal

import msgspec

from verimove.oracles.urt import FIELDS
from verimove.verify.urt.bench import Outcome
from verimove.verify.urt.catching import Caught
from verimove.verify.urt.scene import INDEX, PLACES, name_of, words

Verdict = Literal["agrees", "disagrees"]


class CallReport(msgspec.Struct, omit_defaults=True):
    """`result`, `trace` and `writes` are the answer that the call was given."""

    function: str
    target: int
    arguments: list[str] = []
    result: str = ""
    trace: str = ""
    writes: dict[str, str] = {}


class RunReport(msgspec.Struct):
    """`stores` has the last value of each word that was stored to, leaving out the stack."""

    start: int
    arguments: list[str]
    calls: list[CallReport]
    stores: dict[str, str]
    result: str | None


class ProbeReport(msgspec.Struct):
    supplied: dict[str, str]
    runs: list[RunReport]
    verdict: Verdict
    disagreement: str | None


class GroupReport(msgspec.Struct):
    """`instructions` and `data` are the evidence: the first and last of each stretch that ran or was read."""

    name: str
    code: str
    instructions: list[tuple[int, int]]
    data: list[tuple[int, int]]
    left_out: list[str]
    disagreements: int
    probes: list[ProbeReport]


class FunctionReport(msgspec.Struct):
    name: str
    target: int
    caught: int = 0
    disagreements: int = 0
    first_disagreement: str | None = None


class CompositionReport(msgspec.Struct):
    """`problems` are all that is wrong but an oracle's disagreement."""

    map: str
    map_sha256: str
    runs: list[str]
    frames: int
    states_sha256: str
    functions: list[FunctionReport]
    problems: list[str]


class Report(msgspec.Struct):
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


def stretches(places: set[int]) -> list[tuple[int, int]]:
    firsts, lasts = (sorted(each for each in places if each + step not in places) for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


def describe(outcome: Outcome) -> ProbeReport:
    runs = []
    for run, caught in zip(outcome.runs, outcome.caught, strict=True):
        stored = sorted({store.address & ~3 for store in run.lasting_stores if store.address in INDEX})
        runs.append(
            RunReport(
                start=caught.function.target,
                arguments=[words(each) for each in caught.arguments],
                calls=[_call(each) for each in caught.calls],
                stores={name_of(address): caught.after.word(INDEX[address]) for address in stored},
                result=words(caught.result) or None,
            )
        )
    supplied = {name: words(FIELDS[name].format.encode(value)) for name, value in outcome.supplied.items()}
    return ProbeReport(
        supplied, runs, "disagrees" if outcome.disagreement else "agrees", outcome.disagreement
    )


def _call(call: Caught) -> CallReport:
    changed = [] if call.after == call.before else call.after.differences(call.before)
    return CallReport(
        function=call.function.name,
        target=call.function.target,
        arguments=[words(each) for each in call.arguments],
        result=words(call.result),
        trace=words(call.trace),
        writes={name_of(PLACES[index]): call.after.word(index) for index in changed},
    )
