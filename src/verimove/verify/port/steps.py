"""The order of events in one frame: the reference's steps, what differs first, and where the queries part."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.game import POINT_CONTENTS, TRACE
from verimove.verify.port.adapters.base import Query
from verimove.verify.port.batches import PortCheck
from verimove.verify.port.bytecode.instrumentation import MOTION, STORED
from verimove.verify.port.bytecode.instrumented_reference import Mutation
from verimove.verify.port.comparison import FLOATS
from verimove.verify.port.reference import USUAL_FRAME_MSEC
from verimove.verify.port.rows import (
    COMMAND_TIME,
    MOVE_RESULT,
    STATE,
    TRACE_QUERY,
    bits_text,
    frame_msec,
    number_text,
    vector_text,
)

_HABIT_FRAMES = 24  # right ones, from which it is learned which queries the port does without
_NO_NUMBER = 1e300
_NUDGES = (-7, -2, 5)  # of a word of the case, to see whether a query depends on it


class Parting(msgspec.Struct):
    """The first query on which the port and the reference part.

    `text` says how they differ, and what feeds the reference's. `step` is its index in a finding's `steps`,
    and `question` that in its `questions`. One of the two is None if that side asks nothing in its place.
    """

    text: str
    step: int | None
    question: int | None


class PartedQueries(NamedTuple):
    """Where two lists of queries part: an index into each, or None for a side that has no such query."""

    ours: int | None
    theirs: int | None


class Writer(NamedTuple):
    """The reference's last store to some wrong bits."""

    what: str  # the word, or its bits
    function: str  # empty if there is no store
    line: str
    time: int
    is_state: bool = True  # it is no detail, whose stores are not seen
    is_change: bool = False  # the store changed those bits


def queries_in(steps: Array) -> tuple[list[Query], list[int]]:
    """The queries among some logged steps, and the instruction that asked each."""
    asked = steps[np.isin(steps["call"], (TRACE, POINT_CONTENTS))]
    return [_query(each) for each in asked], asked["instruction"].tolist()


def _query(step: Array) -> Query:
    if step["call"] == POINT_CONTENTS:
        return Query(tuple(step["first"].tolist()), (int(step["result"]),))
    vectors = [each for name in ("first", "second", "mins", "maxs") for each in step[name].tolist()]
    return Query((*vectors, int(step["mask"])), (step["fraction"], step["normal"], step["result"]))


def _key(query: Query, which: Sequence[int] | None = None) -> tuple[float, ...]:
    """A query's arguments, or some of them. A point is padded to a trace's length, and NaN is a number."""
    padded = query.arguments + (_NO_NUMBER,) * (len(TRACE_QUERY) - len(query.arguments))
    chosen = padded if which is None else [padded[at] for at in which]
    return tuple(_NO_NUMBER if math.isnan(each) else each for each in chosen)


class FrameHistory:
    """Tells what happened in single frames. `controls` are frames that the port got right."""

    def __init__(self, check: PortCheck, controls: Array) -> None:
        self.check = check
        self.instrumented = check.instrumented
        self.notes = check.instrumented.info.notes
        self.request = check.requests["move"]
        self._tolerance = check.tolerance.get(FLOATS, 0)
        self._unasked = self._habits(controls) if check.port.declared.collision == "ask" else set()

    def _habits(self, controls: Array) -> set[int]:
        """The instructions whose queries the port mostly does without, even where it is right."""
        votes: dict[int, int] = {}
        for case in controls[frame_msec(controls) <= USUAL_FRAME_MSEC][:_HABIT_FRAMES]:
            ours, instructions = queries_in(self.instrumented.steps(case))
            for at, match in zip(instructions, self._matches(ours, self.asked(case)), strict=True):
                votes[at] = votes.get(at, 0) + (1 if match is None else -1)
        return {at for at, vote in votes.items() if vote > 0}

    def asked(self, case: Array) -> list[Query]:
        """The port's queries in a frame."""
        return self.check.port.queries_asked(self.check.reference.world, self.request, case)

    def queries(self, case: Array, mutations: Sequence[Mutation] = ()) -> list[Query]:
        """The reference's queries in a frame."""
        return queries_in(self.instrumented.steps(case, mutations))[0]

    def first_reader(self, case: Array, mutation: Mutation, others: Sequence[Mutation]) -> tuple[str, str]:
        """The function and the line of the first query or store that a mutation changes."""
        ours, mutated = (self.instrumented.steps(case, each) for each in (others, [*others, mutation]))
        assert mutation.start
        for one, other in zip(ours, mutated, strict=False):
            if one.tobytes() != other.tobytes() and (one["call"], one["word"]) != (STORED, mutation.start[0]):
                return self._function_and_line(one["instruction"])
        return "", ""

    def _matches(self, queries: Sequence[Query], others: Sequence[Query]) -> list[int | None]:
        """For each query, the index of the first of `others` that is the same, if one is."""
        firsts = {_key(each): at for at, each in reversed(list(enumerate(others)))}
        found = [firsts.get(_key(each)) for each in queries]
        if self._tolerance and others:
            table = np.array([_key(each) for each in others])
            for at in [at for at, each in enumerate(found) if each is None]:
                near = np.flatnonzero((abs(table - _key(queries[at])) <= self._tolerance).all(1)).tolist()
                found[at] = near[0] if near else None
        return found

    def part(self, steps: Array, theirs: Sequence[Query]) -> PartedQueries | None:
        """Find where the queries among `steps` part from the port's.

        Either side may leave out a query that was asked before, and the port those that it usually does.
        """
        if self.check.port.declared.collision != "ask":
            return None
        ours, instructions = queries_in(steps)
        missing = [at for at, match in enumerate(self._matches(ours, theirs)) if match is None]
        needed = next((at for at in missing if instructions[at] not in self._unasked), None)
        matches = self._matches(theirs, ours)
        if None not in matches:
            return None if needed is None else PartedQueries(needed, None)
        # Each side's first unmatched query is the other's counterpart, unless a shared one comes between.
        extra = matches.index(None)
        reached = max((each for each in matches[:extra] if each is not None), default=-1)
        if needed is not None and needed < reached:
            return PartedQueries(needed, None)
        alike = [at for at in missing if at > reached and ours[at].is_trace == theirs[extra].is_trace]
        return PartedQueries(min(alike[:1] + ([] if needed is None else [needed]), default=None), extra)

    def feeders(
        self,
        case: Array,
        number: int,
        arguments: list[int],
        mutations: Sequence[Mutation] = (),
        words: Sequence[int] | None = None,
    ) -> list[int]:
        """The words of a case, or those of `words`, on which some arguments of one of our queries depend."""
        ours, instructions = queries_in(self.instrumented.steps(case, mutations))
        layout = self.request.case
        counts = {}  # how many other values the arguments take when a word is nudged
        for word in layout.words.tolist() if words is None else words:
            values = {_key(ours[number], arguments)}
            for nudge in _NUDGES:
                nudged = case.copy()
                (nudged.view(np.float32) if layout.floats[word] else nudged)[word] += nudge
                steps = self.instrumented.steps(nudged, [*mutations, Mutation()])
                asked = steps[steps["call"] >= 0][: number + 1]
                if asked["instruction"].tolist() == instructions[: number + 1]:
                    values.add(_key(_query(asked[number]), arguments))
            counts[word] = len(values) - 1
        least = min(max(counts.values(), default=0), 2) or 1  # a word that only switches something says less
        return [word for word, count in counts.items() if count >= least and word != COMMAND_TIME]

    def differing_arguments(self, ours: Query, theirs: Query) -> list[int]:
        """The arguments in which two queries differ, or none if one is a trace and the other is not."""
        if ours.is_trace != theirs.is_trace:
            return []
        pairs = enumerate(zip(_key(ours), _key(theirs), strict=True))
        return [at for at, (one, other) in pairs if one != other and abs(one - other) > self._tolerance]

    def parting(self, case: Array, theirs: Sequence[Query], step_numbers: Sequence[int]) -> Parting | None:
        """Describe where the queries part. `step_numbers` has the index in the listing of each of ours."""
        steps = self.instrumented.steps(case)
        parted = self.part(steps, theirs)
        if parted is None:
            return None
        if parted.ours is None:
            return Parting("the reference asks nothing like the port's", None, parted.theirs)
        ours, instructions = queries_in(steps)
        query = ours[parted.ours]
        kind = "trace" if query.is_trace else "contents query"
        subject = f"the {kind} of {self.place(instructions[parted.ours])}"
        text = f"the port does not ask {subject}"
        if parted.theirs is not None and (
            differing := self.differing_arguments(query, theirs[parted.theirs])
        ):
            names = TRACE_QUERY.names if query.is_trace else "xyz"
            other = theirs[parted.theirs].arguments
            values = ", ".join(
                f"{names[at]} is {number_text(query.arguments[at])} and the port's {number_text(other[at])}"
                for at in differing
            )
            text = f"in {subject}, {values}"
            if feeders := self.feeders(case, parted.ours, differing):
                text += f". That is fed by {', '.join(self._word_text(case, word) for word in feeders)}"
        return Parting(text, step_numbers[parted.ours], parted.theirs)

    def _word_text(self, case: Array, word: int) -> str:
        layout = self.request.case
        if word in self.request.sent:
            return layout.names[word]
        return f"{layout.names[word]} (not declared, and so {number_text(layout.number(case, word))})"

    def place(self, instruction: int) -> str:
        """The function and the line of an instruction."""
        function, line = self._function_and_line(instruction)
        return f"{function} ({line})"

    def _function_and_line(self, instruction: int) -> tuple[str, str]:
        note = self.notes.get(instruction)
        return (note.function, note.line or f"instruction {instruction}") if note else ("?", "?")

    def writers(self, case: Array, wrong_bits: Array, mutations: Sequence[Mutation] = ()) -> list[Writer]:
        """The last store to each wrong word, the earliest first. `wrong_bits` has those of each word read."""
        steps = self.instrumented.steps(case, mutations)
        stores = steps[steps["call"] == STORED]
        found = []
        for at in np.flatnonzero(wrong_bits).tolist():
            word = self.request.read[at]
            bits = int(wrong_bits[at]) & 0xFFFFFFFF
            what = MOVE_RESULT.names[word]
            if MOVE_RESULT.flags[word] or (
                bits.bit_count() == 1 and bits > 2 and not MOVE_RESULT.floats[word]
            ):
                what = f"{bits_text(bits)} of {what}"
            is_own = stores["word"] == word
            changing = np.flatnonzero(is_own & (stores["result"] & wrong_bits[at] != 0))
            times = (changing if len(changing) else np.flatnonzero(is_own)).tolist()
            if times:
                found.append(
                    Writer(
                        what,
                        *self._function_and_line(stores["instruction"][times[-1]]),
                        times[-1],
                        is_change=len(changing) > 0,
                    )
                )
            else:
                found.append(Writer(what, "", "", len(stores), word < len(STATE)))
        return sorted(found, key=lambda each: each.time)

    def first_difference(self, case: Array, wrong_bits: Array) -> str:
        """Name the wrong word or bits that the reference is done with first, and their writer."""
        first = self.writers(case, wrong_bits)[0]
        if first.is_change:
            return f"{first.what}, last written by {first.function} ({first.line})"
        return f"{first.what}, which the reference leaves as it came" if first.is_state else first.what

    def listing(self, case: Array) -> tuple[list[str], list[int]]:
        """Say what the reference does in a frame. Also return the index in that list of each query."""
        lines = list(self._described(case))
        return [text for text, _ in lines], [at for at, (_, is_query) in enumerate(lines) if is_query]

    def _described(self, case: Array) -> Iterator[tuple[str, bool]]:
        """The queries, and each change of the motion."""
        steps = self.instrumented.steps(case, motion=True)
        steps = steps[steps["call"] != STORED]
        functions = [self._function_and_line(at)[0] for at in steps["instruction"].tolist()]
        state = self.request.case.view(case)
        motion = {name: vector_text(state[name]) for name in ("origin", "velocity")}
        for at, (step, function) in enumerate(zip(steps, functions, strict=True)):
            # Of a function's successive changes, such as those of a vector's lanes, only the last is told.
            goes_on = functions[at + 1 : at + 2] == [function] and steps[at + 1]["call"] == MOTION
            if step["call"] != MOTION:
                yield f"{function}: {_query(step)}", True
            elif function and not goes_on:
                now = {"origin": vector_text(step["first"]), "velocity": vector_text(step["second"])}
                for name, text in now.items():
                    if text != motion[name]:
                        yield f"{function}: {name} becomes {text}", False
                motion = now
