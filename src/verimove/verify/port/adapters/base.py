"""What every port has in common, and asking it so that a case that breaks it does not end the run."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from verimove.arguments import Array, real
from verimove.errors import BadInput
from verimove.maps import World
from verimove.verify.port.rows import (
    FIRST_SETTING,
    MOVE_RESULT,
    POINT_QUERY,
    POINT_RESULT,
    STATE,
    TRACE_QUERY,
    TRACE_RESULT,
    RowLayout,
)

TIMEOUT = 3.0  # seconds
MOST_TIMEOUT = 86400
UNASKED, ANSWERED, SKIPPED, BROKE = range(4)  # the status of a case
_STATUS_NAMES = "unasked", "checked", "skipped", "broke"  # in a report
BREAKAGE_COSTS = {"crash": 1, "rubbish": 1, "hang": 10}
_BREAKAGE_BUDGET = 20  # for a batch; once it is spent, the remaining cases are left unasked
_MOST_BUFFERED = 5000  # answers that a port may have made, and lost in its buffer, when it broke


class Declarations(NamedTuple):
    """What a port answers. For `move` and `trace`, None means not at all, and no names mean all fields."""

    move: Sequence[str] | None = None
    settings: Sequence[str] = ()
    details: Sequence[str] = ()
    trace: Sequence[str] | None = None
    contents: bool = False
    collision: str = "own"  # as in the protocol; or "given", for functions that get the world
    one_at_a_time: bool = False


class RequestFormat(NamedTuple):
    """One kind of request, as one port takes it."""

    kind: str  # the first word of the request: move, trace or contents
    reply: str  # the first word of the answer
    case: RowLayout
    result: RowLayout
    sent: Array  # the words of a case that the port is sent, in order
    read: Array  # the words of a result that it gives, in order


def request_formats(declared: Declarations, frame: RowLayout) -> dict[str, RequestFormat]:
    """The format of each kind of request that a port answers. `frame` is the reference's layout."""
    formats = {}
    if declared.trace is not None:
        sent = np.arange(len(TRACE_QUERY))
        read = TRACE_RESULT.find(declared.trace or TRACE_RESULT.names)
        formats["trace"] = RequestFormat("trace", "hit", TRACE_QUERY, TRACE_RESULT, sent, read)
    if declared.contents:
        sent = np.arange(len(POINT_QUERY))
        read = np.arange(len(POINT_RESULT))
        formats["contents"] = RequestFormat("contents", "holds", POINT_QUERY, POINT_RESULT, sent, read)
    if declared.move is not None:
        state = STATE.find(declared.move) if declared.move else np.arange(len(STATE))
        settings = frame.find(declared.settings)
        details = MOVE_RESULT.find(declared.details)
        if (settings < FIRST_SETTING).any() or (details < len(STATE)).any():
            raise BadInput("fields of the state are named after `move`, and are neither settings nor details")
        sent = np.concatenate([np.arange(len(STATE), FIRST_SETTING), settings, state])
        read = np.concatenate([state, details])
        formats["move"] = RequestFormat("move", "moved", frame, MOVE_RESULT, sent, read)
    return formats


def checked_timeout(timeout: float) -> float:
    """Return a user's timeout in seconds, or raise `BadInput`."""
    seconds = real(timeout, "timeout", 0, MOST_TIMEOUT)
    if not seconds:
        raise BadInput("timeout must be more than 0")
    return seconds


class Breakage(NamedTuple):
    """Why a port gave no answer to a case."""

    problem: str  # crash, hang or rubbish
    text: str
    alone: bool = True  # it happened again when the cases were asked one at a time


class PortAnswers(NamedTuple):
    """What a port said to a batch of cases."""

    words: Array  # for each case, those that its format reads
    statuses: Array
    breakages: dict[int, Breakage]  # by the number of the case

    def counts(self) -> dict[str, int]:
        """Count the cases of each status."""
        found = np.bincount(self.statuses, minlength=len(_STATUS_NAMES)).tolist()
        return dict(zip(_STATUS_NAMES, found, strict=True))


class Port(ABC):
    """A port behind an adapter. It starts again when it is next needed after a breakage or a `stop`."""

    declared: Declarations
    _trace_log: list[str] | None = None  # while `traces_asked` is listening

    __copy__ = copy.deepcopy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, world: World, request: RequestFormat, cases: Array) -> PortAnswers:
        """Put cases to the port. When it breaks, find the case that broke it, and go on after that one."""
        count = len(cases)
        words = np.zeros((count, len(request.read)), np.int32)
        answers = PortAnswers(words, np.full(count, UNASKED, np.uint8), {})
        budget = _BREAKAGE_BUDGET
        at = 0
        while at < count and budget > 0:
            span = range(at, count)
            singly = self.declared.one_at_a_time or len(span) == 1
            at, breakage = self._ask_span(world, request, cases, answers, span, singly)
            if breakage and breakage.problem == "hang":  # a pause, as for a compiler, seldom comes twice
                at, breakage = self._ask_span(world, request, cases, answers, span, singly)
            if not breakage:
                break
            culprit = at
            if not singly:  # the culprit may come later, if the port lost some answers in its buffer
                suspects = range(at, min(at + _MOST_BUFFERED, count))
                at, again = self._ask_span(world, request, cases, answers, suspects, True)
                culprit = at if again else culprit
                breakage = again or breakage._replace(alone=False)
            answers.statuses[culprit] = BROKE
            answers.breakages[culprit] = breakage
            budget -= BREAKAGE_COSTS[breakage.problem]
            at = max(at, culprit + 1)
        return answers

    def traces_asked(self, world: World, request: RequestFormat, case: Array) -> list[str]:
        """List the traces that the port asks for while it answers one case."""
        if self.declared.collision != "ask":
            return []
        log = list[str]()
        self._trace_log = log
        self.ask(world, request, case[None])
        self._trace_log = None
        return log

    @abstractmethod
    def stop(self) -> None:
        """End the port's process, if it has one."""

    @abstractmethod
    def _ask_span(
        self, world: World, request: RequestFormat, cases: Array, into: PortAnswers, span: range, singly: bool
    ) -> tuple[int, Breakage | None]:
        """Ask the span's cases in turn. Return the first that got no answer, or the span's end, and why."""
