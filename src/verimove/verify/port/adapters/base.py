"""What every port has in common, and asking it so that a case that breaks it does not end the run."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from verimove.arguments import Array, real
from verimove.errors import BadInput
from verimove.maps import World
from verimove.recordings.tables import heading_key
from verimove.verify.port import rows
from verimove.verify.port.adapters.declared_fields import (
    ALL_BITS,
    bits_by_word,
    declared_names,
    listed,
    words_and_masks,
)
from verimove.verify.port.rows import FIRST_SETTING, MOVE_RESULT, STATE, TRACE_QUERY, TRACE_RESULT, RowLayout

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
    inputs: Sequence[str] = ()


class RequestFormat(NamedTuple):
    """One kind of request, as one port takes it."""

    kind: str  # the first word of the request: move, trace or contents
    reply: str  # the first word of the answer
    case: RowLayout
    result: RowLayout
    sent: Array  # the words of a case that the port is sent, in order
    read: Array  # the words of a result that it gives, in order
    compared: Array  # for each of those, the bits that count
    varied: Array  # for each word of a case, the bits that may differ from the default

    def compared_names(self, which: Array | slice = slice(None)) -> list[str]:
        """Name the fields that are compared, or those of some of the words that are read."""
        return declared_names(self.result, self.read[which], self.compared[which])

    def input_names(self) -> list[str]:
        """Name the fields of a frame's state that are varied and not compared, and any mask of buttons."""
        bits = self.varied[: len(STATE)] & ~bits_by_word(self.result, self.read, self.compared)[: len(STATE)]
        buttons = self.case.find(["cmd_buttons"])
        buttons = buttons[self.varied[buttons] != ALL_BITS]
        names = declared_names(self.case, buttons, self.varied[buttons])
        return declared_names(STATE, np.flatnonzero(bits), bits[bits != 0]) + [
            each.removeprefix("cmd_") for each in names
        ]


class Query(NamedTuple):
    """A trace or a point that was asked for during a frame."""

    arguments: tuple[float, ...]  # the numbers of its request
    answer: tuple[Any, ...]  # a trace's fraction, normal and allsolid, or the contents

    @property
    def is_trace(self) -> bool:
        """Whether it is no query of contents."""
        return len(self.arguments) == len(TRACE_QUERY)

    def __str__(self) -> str:
        if self.is_trace:
            return rows.trace_text(self.arguments[:3], self.arguments[3:6], *self.answer)
        return f"contents at {rows.vector_text(self.arguments)}: {self.answer[0]}"


def request_formats(declared: Declarations, frame: RowLayout) -> dict[str, RequestFormat]:
    """The format of each kind of request that a port answers. `frame` is the reference's layout."""
    formats = []
    if declared.trace is not None:
        formats.append(_query_format("trace", "hit", declared.trace or TRACE_RESULT.names))
    if declared.contents:
        formats.append(_query_format("contents", "holds", rows.POINT_RESULT.names))
    if declared.move is not None:
        formats.append(_move_format(declared, frame))
    elif declared.inputs:
        raise BadInput("`inputs` are fields of a frame, and the port does not answer move")
    return {each.kind: each for each in formats}


def _query_format(kind: str, reply: str, names: Sequence[str]) -> RequestFormat:
    query, result = rows.QUERIES[kind]
    varied = np.full(len(query), ALL_BITS, np.int32)
    return RequestFormat(kind, reply, query, result, query.words, *words_and_masks(result, names), varied)


def _move_format(declared: Declarations, frame: RowLayout) -> RequestFormat:
    named = listed(declared.inputs)
    buttons = [each for each in named if heading_key(each.partition("&")[0]) == "buttons"]
    inputs, input_masks = words_and_masks(STATE, [each for each in named if each not in buttons])
    input_bits = bits_by_word(STATE, inputs, input_masks)
    if declared.move:
        state, state_masks = words_and_masks(STATE, declared.move)
    else:  # all that is not an input
        state = np.flatnonzero(input_bits != ALL_BITS)
        state_masks = ~input_bits[state]
    if len(both := np.flatnonzero(input_bits & bits_by_word(STATE, state, state_masks))):
        names = ", ".join(STATE.fields(both.tolist()))
        raise BadInput(f"{names} is in both `move` and `inputs`; choose one, or give masks that share no bit")
    if masked := [each for each in declared.settings if "&" in each]:
        raise BadInput(f"{masked[0]!r:.60}: a setting takes no mask")
    settings = frame.find(declared.settings)
    details, detail_masks = words_and_masks(MOVE_RESULT, declared.details)
    if (settings < FIRST_SETTING).any() or (details < len(STATE)).any():
        raise BadInput("fields of the state are named after `move`, and are neither settings nor details")
    read = np.concatenate([state, details])
    if not len(read):
        raise BadInput("every field is one of the `inputs`, so there is nothing to compare")
    whole = np.concatenate([np.arange(len(STATE), FIRST_SETTING), settings])
    varied = bits_by_word(frame, np.concatenate([state, inputs]), np.concatenate([state_masks, input_masks]))
    varied[whole] = ALL_BITS
    if buttons:  # they are sent with the command in any case
        words, masks = words_and_masks(frame, [f"cmd_{each}" for each in buttons])
        varied[words] = np.bitwise_or.reduce(masks)
    sent = np.concatenate([whole, state, inputs[~np.isin(inputs, state)]])
    compared = np.concatenate([state_masks, detail_masks])
    return RequestFormat("move", "moved", frame, MOVE_RESULT, sent, read, compared, varied)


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


class AskedBatch(NamedTuple):
    """Cases that are put to a port, and what it has said to them."""

    world: World
    request: RequestFormat
    cases: Array
    words: Array  # for each case, those that `request` reads
    statuses: Array
    breakages: dict[int, Breakage]  # by the number of the case
    queries: list[Query] | None  # the first that the port asked for, if they are wanted

    def counts(self) -> dict[str, int]:
        """Count the cases of each status."""
        found = np.bincount(self.statuses, minlength=len(_STATUS_NAMES)).tolist()
        return dict(zip(_STATUS_NAMES, found, strict=True))


class Port(ABC):
    """A port behind an adapter. It starts again when it is next needed after a breakage or a `stop`."""

    declared: Declarations

    __copy__ = copy.deepcopy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, world: World, request: RequestFormat, cases: Array, logged: bool = False) -> AskedBatch:
        """Put cases to the port. When it breaks, find the case that broke it, and go on after that one.

        If `logged`, the queries that the port asks are kept.
        """
        count = len(cases)
        words = np.zeros((count, len(request.read)), np.int32)
        batch = AskedBatch(
            world, request, cases, words, np.full(count, UNASKED, np.uint8), {}, [] if logged else None
        )
        budget = _BREAKAGE_BUDGET
        at = 0
        while at < count and budget > 0:
            span = range(at, count)
            singly = self.declared.one_at_a_time or len(span) == 1
            at, breakage = self._ask_span(batch, span, singly)
            if breakage and breakage.problem == "hang":  # ask again: it may have paused to compile
                at, breakage = self._ask_span(batch, span, singly)
            if not breakage:
                break
            culprit = at
            if not singly:  # the culprit may come later, if the port lost some answers in its buffer
                suspects = range(at, min(at + _MOST_BUFFERED, count))
                at, again = self._ask_span(batch, suspects, True)
                culprit = at if again else culprit
                breakage = again or breakage._replace(alone=False)
            batch.statuses[culprit] = BROKE
            batch.breakages[culprit] = breakage
            budget -= BREAKAGE_COSTS[breakage.problem]
            at = max(at, culprit + 1)
        return batch

    def queries_asked(self, world: World, request: RequestFormat, case: Array) -> list[Query]:
        """List the traces and contents that the port asks for while it answers one case."""
        if self.declared.collision != "ask":
            return []
        return self.ask(world, request, case[None], logged=True).queries or []

    def stop(self) -> None:  # noqa: B027 (only some ports have one)
        """End the port's process, if it has one."""

    @abstractmethod
    def _ask_span(self, batch: AskedBatch, span: range, singly: bool) -> tuple[int, Breakage | None]:
        """Ask the span's cases in turn, and write the answers into `batch`.

        Return the number of the first case that got no answer, and why; or the span's end, and None. If
        `singly`, a case is sent only once the one before it is answered.
        """
