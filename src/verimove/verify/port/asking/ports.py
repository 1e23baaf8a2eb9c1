"""What any port offers, and asking it so that one case that breaks it does not end the run."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.maps import World
from verimove.verify.port.words import COMMAND_WORDS, HELD, HIT, MOVED, POINT, STATE, TRACE, Words

UNASKED, ANSWERED, SKIPPED, BROKE = range(4)
_COUNTED = "unasked", "checked", "skipped", "broke"  # those, in a report
PATIENCE = 20
PROBLEMS = {"crash": 1, "rubbish": 1, "hang": 10}  # with what each costs of the patience
_MOST_BUFFERED = 5000  # answers that a port may have made, and lost in its buffer, when it broke


class Offer(NamedTuple):
    """What a port answers. None is nothing of that kind, and no names are all the fields."""

    move: Sequence[str] | None = None
    settings: Sequence[str] = ()
    details: Sequence[str] = ()
    trace: Sequence[str] | None = None
    contents: bool = False
    collision: str = "own"
    slow: bool = False  # it takes one case at a time


class Form(NamedTuple):
    """A kind of request: which words of a case are sent, and which of its result are read."""

    kind: str
    reply: str
    case: Words
    result: Words
    sent: Array
    read: Array


def forms_of(offer: Offer, frames: Words) -> dict[str, Form]:
    forms = {}
    if offer.trace is not None:
        read = HIT.find(offer.trace or HIT.names)
        forms["trace"] = Form("trace", "hit", TRACE, HIT, np.arange(len(TRACE)), read)
    if offer.contents:
        forms["contents"] = Form(
            "contents", "holds", POINT, HELD, np.arange(len(POINT)), np.arange(len(HELD))
        )
    if offer.move is not None:
        state = STATE.find(offer.move) if offer.move else np.arange(len(STATE))
        settings = frames.find(offer.settings)
        details = MOVED.find(offer.details)
        if (settings <= COMMAND_WORDS[-1]).any() or (details < len(STATE)).any():
            raise BadInput("fields of the state are named after `move`, and are neither settings nor details")
        sent = np.concatenate([COMMAND_WORDS, settings, state])
        forms["move"] = Form("move", "moved", frames, MOVED, sent, np.concatenate([state, details]))
    return forms


class Trouble(NamedTuple):
    problem: str  # crash, hang or rubbish
    text: str
    alone: bool = True  # it came again when the cases were asked one at a time


class Answers(NamedTuple):
    words: Array  # those that the form reads
    statuses: Array
    troubles: dict[int, Trouble]

    def counts(self) -> dict[str, int]:
        found = np.bincount(self.statuses, minlength=len(_COUNTED)).tolist()
        return dict(zip(_COUNTED, found, strict=True))


class Port(ABC):
    """It starts when first needed, and again after any trouble."""

    offer: Offer
    questions: list[str] | None = None  # while they are overheard

    __copy__ = copy.deepcopy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, world: World, form: Form, cases: Array, patience: int = PATIENCE) -> Answers:
        """After too much trouble, the remaining cases are left unasked."""
        count = len(cases)
        at = 0
        answers = Answers(np.zeros((count, len(form.read)), np.int32), np.full(count, UNASKED, np.uint8), {})
        while at < count and patience > 0:
            singly = self.offer.slow or count - at == 1
            at, trouble = self._run(world, form, cases, answers, span := range(at, count), singly)
            if trouble and trouble.problem == "hang":  # a pause, as for a compiler, seldom comes twice
                at, trouble = self._run(world, form, cases, answers, span, singly)
            culprit = at
            after = at + 1
            if trouble and not singly:
                suspects = range(at, min(at + _MOST_BUFFERED, count))
                at, again = self._run(world, form, cases, answers, suspects, True)
                culprit, after, trouble = (
                    (at, at + 1, again) if again else (culprit, at, trouble._replace(alone=False))
                )
            if trouble:
                answers.statuses[culprit] = BROKE
                answers.troubles[culprit] = trouble
                at = after
                patience = patience - PROBLEMS[trouble.problem]
        return answers

    def overhear(self, world: World, form: Form, case: Array) -> list[str]:
        """The traces that the port asks for while it answers one case."""
        if self.offer.collision != "ask":
            return []
        self.questions = questions = list[str]()
        self.ask(world, form, case[None])
        self.questions = None
        return questions

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def _run(
        self, world: World, form: Form, cases: Array, answers: Answers, span: range, singly: bool
    ) -> tuple[int, Trouble | None]:
        """Answer the span's cases in turn. Return the first that has no answer, and why."""
