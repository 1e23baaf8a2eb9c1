"""One finding for each cause: a small case, what differs in it, and why."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from verimove.arguments import Array, integer
from verimove.verify.port.adapters.base import ANSWERED, BREAKAGE_COSTS, Breakage, RequestFormat
from verimove.verify.port.batches import BatchTally, PortCheck
from verimove.verify.port.comparison import AnsweredCases, Comparator
from verimove.verify.port.diagnosis import Cause
from verimove.verify.port.rows import NOUNS, number_text
from verimove.verify.port.shrinking import shrink
from verimove.verify.port.steps import FrameHistory, Parting

# How often the port is asked while a case shrinks. Each try of the last three problems restarts it.
_TRIES = {"differs": 500, "crash": 40, "rubbish": 40, "hang": 3}
_MOST_BREAKAGES = 4
_VALUES = re.compile(r"[-+.\d]+|'.*")  # in the text of a crash: a number, or the rest of a line from a quote
_SIGNATURE_LENGTH = 300
_NOT_ALONE = "the case passes when it is asked alone: does the port keep something between requests?"


class Difference(msgspec.Struct):
    """One number that the port has wrong.

    `field` names it, `expected` is the reference's value and `got` the port's, and the two `bits` are those
    in hexadecimal. For a float, `ulps` is how many units in the last place the port is too high.
    """

    field: str
    expected: float
    got: float
    expected_bits: str
    got_bits: str
    ulps: int | None

    def __str__(self) -> str:
        values = f"{self.field}: expected {number_text(self.expected)}, got {number_text(self.got)}"
        if self.ulps is None:
            return values
        return f"{values} ({self.ulps:+,} ulps; {self.expected_bits}, {self.got_bits})"


class Finding(msgspec.Struct, kw_only=True):
    """One cause of disagreement, with the smallest case that shows it.

    `kind` is "frame", "trace" or "point". `problem` is "differs", "crash", "hang" or "rubbish". `mistake` is
    the class of the cause, such as "constant", and `cause` says it in a sentence. `cases` is how many of a
    sample of the failures have this cause.

    `case` has the case's numbers by name; for a frame, only those that are not a new player's. `request` is
    the case as a line of the protocol. `differences` are the numbers that the port has wrong, `steps` what
    the reference did in the frame, and `questions` the traces and contents that the port asked for. `file` is
    where the case is saved, if it is.

    For a frame, `function` is the reference's function that is blamed, if one is. `first_difference` names
    the wrong field or bits that the reference is done with first, and the line that writes them. `parting` is
    the first query on which a port that asks and the reference part: its `text`, and its indices `step` and
    `question`, either of which may be None.
    """

    kind: str
    problem: str
    mistake: str
    cause: str
    cases: int
    case: dict[str, float]
    request: str
    differences: list[Difference] = []
    steps: list[str] = []
    questions: list[str] = []
    file: str | None = None
    function: str = ""
    first_difference: str = ""
    parting: Parting | None = None

    __copy__ = copy.deepcopy

    def lines(self, most: int = 40) -> Iterator[str]:
        """Yield the lines that `verify port` prints, with at `most` so many items of each list.

        The query on which the two sides part is marked with `>`, and is never left out.
        """
        most = integer(most, "most")
        first, *more = self.cause.splitlines()
        yield f"{first[0].upper()}{first[1:]}"
        yield from (f"    {line}" for line in more)
        values = ", ".join(f"{name} {number_text(each)}" for name, each in self.case.items())
        yield f"  The {self.kind}: {values}"
        if self.parting:
            yield f"  The queries part at >: {self.parting.text}"
        if self.first_difference:
            yield f"  The first field to differ: {self.first_difference}"
        sections: list[tuple[str, Sequence[object], int | None]] = [
            ("Differs", self.differences, None),
            ("The reference's steps", self.steps, self.parting.step if self.parting else None),
            ("The port asked", self.questions, self.parting.question if self.parting else None),
        ]
        for title, items, marked in sections:
            if items:
                yield f"  {title}:"
                yield from _listed(items, most, marked)
        if self.file:
            yield f"  The case is in {self.file}"


def _listed(items: Sequence[object], most: int, marked: int | None) -> Iterator[str]:
    """The first items. If the marked one is not among them, half give way to those up to and after it."""
    shown = list(range(min(most, len(items))))
    if marked is not None and marked >= most:
        around = max(most // 2, 1)
        first = min(marked - around // 2, len(items) - around)
        shown = sorted({*shown[: most - around], *range(first, first + around)})
    for before, at in zip([-1, *shown], shown, strict=False):
        if at > before + 1:
            yield f"    … {at - before - 1} more"
        yield f"  {'>' if at == marked else ' '} {items[at]}"
    if rest := len(items) - 1 - max(shown, default=-1):
        yield f"    and {rest} more"


def differences(comparator: Comparator, expected: Array, got: Array) -> list[Difference]:
    """List the wrong words of one case."""
    layout = comparator.request.result
    found = []
    got = comparator.as_compared(expected[None], got[None])[0]
    for at in np.flatnonzero(comparator.wrong(expected[None], got[None])[0]).tolist():
        word = comparator.request.read[at]
        pair = np.array([expected[word], got[at]])
        values = (pair.view(np.float32) if layout.floats[word] else pair).tolist()
        ulps = None
        if layout.floats[word] and not np.isnan(values).any():
            ulps = _rank(int(pair[1])) - _rank(int(pair[0]))
        bits = [f"0x{each:08X}" for each in pair.view(np.uint32).tolist()]
        found.append(Difference(layout.names[word], values[0], values[1], bits[0], bits[1], ulps))
    return found


def _rank(bits: int) -> int:
    """How many binary32 numbers lie between zero and this one, with its sign."""
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)


def new_finding(
    request: RequestFormat, case: Array, default: Array | int, mistake: str, cause: str, cases: int
) -> Finding:
    """Describe a case. A frame's words that equal `default` are left out. `mistake` may be a breakage."""
    layout = request.case
    numbers = layout.numbers(case).tolist()
    values = [each if layout.floats[at] else int(each) for at, each in enumerate(numbers)]
    shown = case != default if request.kind == "move" else np.ones(len(case), bool)
    shown[layout.find_any("origin", "cmd_server_time")] = True
    return Finding(
        kind=NOUNS[request.kind],
        problem=mistake if mistake in BREAKAGE_COSTS else "differs",
        mistake=mistake,
        cause=cause,
        cases=cases,
        case={layout.names[at]: values[at] for at in np.flatnonzero(shown)},
        request=" ".join([request.kind, *(repr(values[at]) for at in request.sent)]),
    )


def of_cause(
    check: PortCheck, kind: str, cause: Cause, history: FrameHistory | None
) -> tuple[Finding, Array]:
    """Shrink a cause's example so that it still shows that cause. Return the finding and its case.

    `history` is for a frame.
    """
    reference = check.reference
    request = check.requests[kind]
    comparator = check.comparator(kind)

    def ask(rows: Array) -> AnsweredCases:
        rows, expected = reference.playable(rows) if kind == "move" else (rows, reference.answer(kind, rows))
        answers = check.port.ask(reference.world, request, rows)
        return AnsweredCases(rows, expected, answers.words).take(answers.statuses == ANSWERED)

    def shows_cause(rows: Array) -> bool:
        answered = ask(rows)
        if not (comparator.fails(answered.expected, answered.got).any() and cause.shown_by(answered).any()):
            return False
        return comparator.exact or not check.is_borderline(comparator, answered).any()

    case = cause.example.cases[0]
    if shows_cause(cause.example.cases):
        case = shrink(check, kind, case, shows_cause, _TRIES["differs"])
    small = ask(case[None])
    if not comparator.fails(small.expected, small.got).any():
        small = cause.example
        cause = cause._replace(kind="state", text=_NOT_ALONE)
    case = small.cases[0]
    finding = new_finding(request, case, reference.default_case(kind), cause.kind, cause.text, cause.cases)
    finding.differences = differences(comparator, small.expected[0], small.got[0])
    finding.function = cause.function if cause.kind != "state" else ""
    asked = check.port.queries_asked(reference.world, request, case)
    finding.questions = list(map(str, asked))
    if history:
        finding.steps, step_numbers = history.listing(case)
        finding.first_difference = history.first_difference(
            case, comparator.wrong_bits(small.expected, small.got)[0]
        )
        finding.parting = history.parting(case, asked, step_numbers)
    return finding, case


def of_breakages(check: PortCheck, tally: BatchTally) -> Iterator[tuple[Finding, Array]]:
    """Yield a finding and its shrunk case for each distinct way in which the port broke."""
    request = check.requests[tally.kind]
    groups = defaultdict(list)
    for case, breakage in tally.breakages:
        groups[_signature(breakage)].append((case, breakage))
    default = check.reference.default_case(tally.kind)
    for group in list(groups.values())[:_MOST_BREAKAGES]:
        case, breakage = group[0]
        if breakage.alone:
            case, breakage = _shrink_breakage(check, tally.kind, case, breakage)
        text = breakage.text if breakage.alone else f"{breakage.text}\n{_NOT_ALONE}"
        yield new_finding(request, case, default, breakage.problem, text, len(group)), case


def _shrink_breakage(check: PortCheck, kind: str, case: Array, breakage: Breakage) -> tuple[Array, Breakage]:
    """Return the smallest case that breaks the port in the same way, and how it broke on that case."""
    seen = [breakage]

    def breaks(rows: Array) -> bool:
        answers = check.port.ask(check.reference.world, check.requests[kind], rows)
        same = [each for each in answers.breakages.values() if _signature(each) == _signature(breakage)]
        seen.extend(same)
        return bool(same)

    smallest = shrink(check, kind, case, breaks, _TRIES[breakage.problem])
    return smallest, seen[-1]


def _signature(breakage: Breakage) -> str:
    """All hangs count as one, and so does all rubbish. So do crashes that differ only in their values."""
    if breakage.problem != "crash":
        return breakage.problem
    return _VALUES.sub("", breakage.text)[:_SIGNATURE_LENGTH]
