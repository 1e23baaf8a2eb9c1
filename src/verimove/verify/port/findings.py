"""One finding for each cause: a small case, what differs in it, and why."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from verimove.arguments import Array, integer
from verimove.verify.port import wording
from verimove.verify.port.asking.ports import ANSWERED, PROBLEMS, Form, Trouble
from verimove.verify.port.bytecode.watching import Watched
from verimove.verify.port.causes.frames import Cause
from verimove.verify.port.judging import Judge
from verimove.verify.port.searching import Evidence, Job
from verimove.verify.port.shrinking import plain_case, shrink

NOUNS = {"move": "frame", "trace": "trace", "contents": "point"}
_TRIES = {"differs": 500, "crash": 40, "rubbish": 40, "hang": 3}  # each of the last three restarts the port
_MOST_TROUBLES = 4
_NOT_ALONE = "the case passes when it is asked alone: does the port keep something between requests?"


class Difference(msgspec.Struct):
    field: str
    expected: float
    got: float
    expected_bits: str
    got_bits: str
    ulps: int | None  # for floats: how many units in the last place the port is above the right value

    def __str__(self) -> str:
        expected, got = map(wording.number_text, (self.expected, self.got))
        values = f"{self.field}: expected {expected}, got {got}"
        return (
            values
            if self.ulps is None
            else f"{values} ({self.ulps:+,} ulps; {self.expected_bits}, {self.got_bits})"
        )


class Finding(msgspec.Struct, kw_only=True):
    kind: str  # frame, trace or point
    problem: str  # differs, crash, hang or rubbish
    mistake: str  # the kind of cause
    cause: str
    cases: int  # how many of the sampled cases have this cause
    case: dict[str, float]  # the fields that are not plain
    request: str  # the case as a line of the protocol
    differences: list[Difference] = []
    steps: list[str] = []  # the reference's
    questions: list[str] = []  # the traces that the port asked for
    file: str | None = None

    __copy__ = copy.deepcopy

    def lines(self, most: int = 40) -> Iterator[str]:
        most = integer(most, "most")
        first, *more = self.cause.splitlines()
        yield f"{first[0].upper()}{first[1:]}"
        yield from (f"    {line}" for line in more)
        values = ", ".join(f"{name} {wording.number_text(each)}" for name, each in self.case.items())
        yield f"  The {self.kind}: {values}"
        for title, items in (
            ("Differs", self.differences),
            ("The reference's steps", self.steps),
            ("The port asked", self.questions),
        ):
            if items:
                yield from (f"  {title}:", *(f"    {each}" for each in items[:most]))
            if len(items) > most:
                yield f"    and {len(items) - most} more"
        if self.file:
            yield f"  The case is in {self.file}"


def differences(judge: Judge, expected: Array, got: Array) -> list[Difference]:
    """Of one case."""
    form = judge.form
    found = []
    for at in np.flatnonzero(judge.wrong(expected[None], got[None])[0]).tolist():
        word = form.read[at]
        pair = np.array([expected[word], got[at]])
        values = (pair.view(np.float32) if form.result.floats[word] else pair).tolist()
        ranks = [each if each >= 0 else -(each & 0x7FFFFFFF) for each in pair.tolist()]
        ulps = ranks[1] - ranks[0] if form.result.floats[word] and not np.isnan(values).any() else None
        bits = [f"0x{each:08X}" for each in pair.view(np.uint32).tolist()]
        found.append(Difference(form.result.names[word], values[0], values[1], bits[0], bits[1], ulps))
    return found


def described(form: Form, case: Array, plain: Array | int, mistake: str, cause: str, cases: int) -> Finding:
    """`mistake` may also be a way of breaking."""
    values = [
        float(value) if is_float else int(value)
        for value, is_float in zip(form.case.numbers(case), form.case.floats, strict=True)
    ]
    odd = case != plain if form.kind == "move" else np.ones(len(case), bool)
    odd[form.case.find(name for name in ("origin", "cmd_server_time") if form.case.has(name))] = True
    return Finding(
        kind=NOUNS[form.kind],
        problem=mistake if mistake in PROBLEMS else "differs",
        mistake=mistake,
        cause=cause,
        cases=cases,
        case={form.case.names[at]: values[at] for at in np.flatnonzero(odd)},
        request=" ".join([form.kind, *(repr(values[at]) for at in form.sent)]),
    )


def of_cause(job: Job, form: Form, cause: Cause, watched: Watched | None) -> tuple[Finding, Array]:
    """The finding, and its case."""
    judge = Judge(form, job.tolerance)

    def evidence(case: Array) -> Evidence:
        case, expected = job.reference.answered(form.kind, case)
        answers = job.port.ask(job.reference.world, form, case)
        return Evidence(case, expected, answers.words).take(answers.statuses == ANSWERED)

    def shows(case: Array) -> bool:
        found = evidence(case)
        wrong = judge.fails(found.expected, found.got).any() and cause.shows(found).any()
        return bool(wrong and (judge.exact or not job.is_borderline(judge, found).any()))

    first = cause.first.cases
    case = shrink(job, form, first[0], shows, _TRIES["differs"]) if shows(first) else first[0]
    small = evidence(case[None])
    if not judge.fails(small.expected, small.got).any():
        small = cause.first
        cause = cause._replace(kind="state", text=_NOT_ALONE)
    case = small.cases[0]
    finding = described(form, case, plain_case(job, form), cause.kind, cause.text, cause.cases)
    finding.differences = differences(judge, small.expected[0], small.got[0])
    finding.questions = job.port.overhear(job.reference.world, form, case)
    finding.steps = _steps(form, case, watched)
    return finding, case


def _steps(form: Form, case: Array, watched: Watched | None) -> list[str]:
    return wording.steps_of(watched, case) if watched and form.kind == "move" else []


def of_troubles(
    job: Job, form: Form, troubles: list[tuple[Array, Trouble]], watched: Watched | None
) -> Iterator[tuple[Finding, Array]]:
    """Those that differ only in their numbers are one."""
    groups = defaultdict(list)
    for case, trouble in troubles:
        groups[_gist(trouble)].append((case, trouble))
    for group in list(groups.values())[:_MOST_TROUBLES]:
        case, trouble = group[0]
        if trouble.alone:
            case, trouble = _smallest(job, form, case, trouble)
        text = trouble.text if trouble.alone else f"{trouble.text}\n{_NOT_ALONE}"
        finding = described(form, case, plain_case(job, form), trouble.problem, text, len(group))
        finding.steps = _steps(form, case, watched)
        yield finding, case


def _smallest(job: Job, form: Form, case: Array, trouble: Trouble) -> tuple[Array, Trouble]:
    last = [trouble]

    def breaks(rows: Array) -> bool:
        answers = job.port.ask(job.reference.world, form, rows)
        same = [each for each in answers.troubles.values() if _gist(each) == _gist(trouble)]
        last.extend(same)
        return bool(same)

    return shrink(job, form, case, breaks, _TRIES[trouble.problem]), last[-1]


def _gist(trouble: Trouble) -> tuple[str, str]:
    return trouble.problem, re.sub(r"[-+.\d]+|'.*", "", trouble.text)[:300] * (trouble.problem == "crash")
