"""Making a batch of cases from the seed, asking the port and the reference, and tallying the answers."""

import copy
import enum
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from verimove.arguments import Array
from verimove.oracles.collision import PlainMap
from verimove.verify.port.adapters.base import ANSWERED, Breakage, Port, RequestFormat
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference
from verimove.verify.port.case_generation import Corpus, FrameGenerator, FrameScope, make_points, make_traces
from verimove.verify.port.comparison import AnsweredCases, Comparator, Tolerance
from verimove.verify.port.reference import Reference

_KEPT_OF_A_BATCH = 48  # failures
_KEPT_IN_ALL = 2500


class RandomStream(enum.IntEnum):
    """Each use of random numbers has a stream of its own, so that none disturbs another.

    The first three are for batches, and are looked up by the kind of request.
    """

    TRACE = 0
    CONTENTS = 1
    MOVE = 2
    GUIDED_SEARCH = 3
    NEIGHBOURS = 4
    DRIFT = 5
    CORPUS_ORDER = 6


@dataclass
class BatchTally:
    """The results of one or more batches of one kind of request."""

    kind: str
    counts: Counter[str]  # checked, mismatches, borderline, skipped, broke and unasked
    failures: AnsweredCases  # a sample of the mismatches
    controls: AnsweredCases  # the cases of the first batch that the port got right
    worst: Array  # the largest error of each word that is read, among the cases that passed
    breakages: list[tuple[Array, Breakage]]  # each with its case

    def add(self, other: "BatchTally", comparator: Comparator) -> None:
        """Add another batch. However long the campaign, the sample of failures stays bounded."""
        self.counts.update(other.counts)
        self.failures = self.failures.plus(other.failures)
        self.worst = np.maximum(self.worst, other.worst)
        self.breakages += other.breakages
        if len(self.failures.cases) > 2 * _KEPT_IN_ALL:
            self.failures = comparator.varied_sample(self.failures, _KEPT_IN_ALL)


@dataclass
class PortCheck:
    """All that is fixed during one check of a port. Each task of the campaign gets a copy."""

    port: Port
    requests: dict[str, RequestFormat]  # by kind, those that the port answers
    reference: Reference
    scope: FrameScope
    tolerance: Tolerance
    seed: int
    plain_map: PlainMap | None = None  # the map's planes, at which traces and points are aimed
    starts: Array = field(default_factory=lambda: np.zeros((0, 6)))  # from `start_positions`
    corpus: Corpus | None = None

    @cached_property
    def instrumented(self) -> InstrumentedReference:
        """The reference as instrumented bytecode. It holds addresses, so use it only after the last task."""
        return InstrumentedReference(self.reference)

    def rng(self, stream: RandomStream, *numbers: int) -> np.random.Generator:
        """Make the random numbers of one use, or of one numbered part of it."""
        return np.random.default_rng([self.seed, int(stream), *numbers])

    def comparator(self, kind: str) -> Comparator:
        """Make a comparator with the user's tolerance."""
        return Comparator(self.requests[kind], self.tolerance)

    def frame_generator(self, stream: RandomStream, number: int) -> FrameGenerator:
        """Make a generator that knows from the corpus which words decide branches."""
        assert self.corpus
        generator = FrameGenerator(self.reference, self.scope, self.starts, self.rng(stream, number))
        generator.deciding_words = self.corpus.deciding_words
        return generator

    def make_batch(self, kind: str, number: int, count: int) -> tuple[Array, Array]:
        """Make the cases of a numbered batch, and their right results. The first frames are the corpus."""
        stream = RandomStream[kind.upper()]
        if kind == "move":
            assert self.corpus
            corpus = self.corpus.cases
            opening = self.rng(RandomStream.CORPUS_ORDER).permutation(corpus) if number == 0 else corpus[:0]
            return self.frame_generator(stream, number).batch(opening, corpus, count)
        assert self.plain_map
        if kind == "trace":
            cases = make_traces(self.plain_map, self.rng(stream, number), count, self.scope.plain)
        else:
            cases = make_points(self.plain_map, self.rng(stream, number), count)
        return cases, self.reference.answer(kind, cases)

    def compare(self, kind: str, cases: Array, expected: Array, kept: int = _KEPT_OF_A_BATCH) -> BatchTally:
        """Ask the port, and return the tally, which has at most `kept` failures."""
        comparator = self.comparator(kind)
        answers = self.port.ask(self.reference.world, comparator.request, cases)
        answered = AnsweredCases(cases, expected, answers.words)
        if (answers.statuses != ANSWERED).any():
            answered = answered.take(answers.statuses == ANSWERED)
        fails = comparator.fails(answered.expected, answered.got)
        right = answered.take(~fails) if fails.any() else answered
        failures = answered.take(fails)
        worst = np.zeros(len(comparator.request.read))
        if not comparator.exact:
            failures = failures.take(~self.is_borderline(comparator, failures))
            worst = comparator.errors(right.expected, right.got).max(0, initial=0)
        counts = Counter(answers.counts())
        counts["mismatches"] = len(failures.cases)
        counts["borderline"] = int(fails.sum()) - len(failures.cases)
        breakages = [(cases[at].copy(), breakage) for at, breakage in answers.breakages.items()]
        return BatchTally(kind, counts, comparator.varied_sample(failures, kept), right, worst, breakages)

    def is_borderline(self, comparator: Comparator, failures: AnsweredCases) -> Array:
        """Whether the reference gives the port's answer to a case that is almost the same."""
        return comparator.is_borderline(failures, partial(self.reference.answer, comparator.request.kind))


def run_batch(check: PortCheck, kind: str, number: int, count: int) -> BatchTally:
    """A task of the campaign. It starts the port afresh, so that no batch depends on what came before."""
    with copy.copy(check.port) as port:
        tally = replace(check, port=port).compare(kind, *check.make_batch(kind, number, count))
    return replace(tally, controls=tally.controls.take(slice(0)))  # too many to send back, and not needed
