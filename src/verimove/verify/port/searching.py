"""A campaign's tasks: each makes a batch of cases from the seed and its number, and asks the port."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.maps.collision import GAP
from verimove.oracles.collision import PlainMap
from verimove.verify.port.asking.ports import ANSWERED, Form, Port, Trouble
from verimove.verify.port.exploring import Corpus
from verimove.verify.port.judging import FLOATS, ROUNDING, Judge, Tolerance
from verimove.verify.port.making import Maker, Scope
from verimove.verify.port.reference import Reference
from verimove.verify.port.words import POINT, TRACE
from verimove.verify.trace import cases as trace_cases

KINDS = ("trace", "contents", "move")
# in so many rounds of a batch, players go on; in so many, they start afresh
_RUN_FRAMES = 6
_SINGLES = 4
_NUDGES = 24
_NUDGED_ULPS = 8
_RESTING = 12  # one trace in so many is a position test that touches a surface
# failures of a batch, and of a long campaign
_KEPT = 48
_KEPT_IN_ALL = 1000


class Evidence(NamedTuple):
    """Cases, the reference's results, and the port's words."""

    cases: Array
    expected: Array
    got: Array

    def take(self, rows: Array | slice) -> "Evidence":
        return Evidence(*(each[rows] for each in self))

    def plus(self, other: "Evidence") -> "Evidence":
        return Evidence(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass
class Tally:
    """Of one kind of request."""

    counts: Counter[str]  # checked, mismatches, borderline, skipped, broke and unasked
    failures: Evidence  # a sample
    worst: Array  # the error of each word that is read, among the cases that passed
    troubles: list[tuple[Array, Trouble]] = field(default_factory=list)

    def add(self, other: "Tally", judge: Judge) -> None:
        self.counts.update(other.counts)
        self.failures, self.worst = self.failures.plus(other.failures), np.maximum(self.worst, other.worst)
        self.troubles += other.troubles
        if len(self.failures.cases) > 2 * _KEPT_IN_ALL:  # the rarest kinds stay
            self.failures = self.failures.take(varied_sample(judge, self.failures, _KEPT_IN_ALL))


@dataclass
class Job:
    """All that a task needs."""

    port: Port
    forms: dict[str, Form]
    reference: Reference
    scope: Scope
    tolerance: Tolerance
    seed: int
    plain_map: PlainMap | None = None  # for traces and points
    places: Array = field(default_factory=lambda: np.zeros((0, 6)))
    corpus: Corpus | None = None

    def generator(self, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *numbers])

    def maker(self, *numbers: int) -> Maker:
        maker = Maker(self.reference, self.scope, self.places, self.generator(*numbers))
        maker.telling = self.corpus.telling if self.corpus else maker.telling
        return maker

    def batch(self, kind: str, number: int, count: int) -> tuple[Array, Array]:
        """Cases and their right results."""
        if kind == "move":
            return self._frames(self.maker(KINDS.index(kind), number), count)
        assert self.plain_map
        cases = _queries(
            kind, self.plain_map, self.generator(KINDS.index(kind), number), count, self.scope.plain
        )
        return cases, self.reference.answer(kind, cases)

    def _frames(self, maker: Maker, count: int) -> tuple[Array, Array]:
        assert self.corpus
        known = self.corpus.cases
        share = -(-count // (_RUN_FRAMES + _SINGLES))

        def varied(many: int) -> Array:
            return maker.changed(known[maker.rng.integers(len(known), size=many)])

        play = self.reference.playable
        rounds = [play(varied(share * (_SINGLES - 1))), play(maker.fresh(share))]
        rounds.append(play(np.vstack([varied(share // 3), maker.fresh(share - share // 3)])))
        for _ in range(_RUN_FRAMES - 1):
            rounds.append(play(maker.following(*rounds[-1])))
        cases, results = (np.vstack(each)[:count] for each in zip(*rounds, strict=True))
        return cases, results

    def compare(self, kind: str, cases: Array, expected: Array, kept: int = _KEPT) -> tuple[Tally, Evidence]:
        """Also the cases on which the port is right."""
        judge = Judge(self.forms[kind], self.tolerance)
        answers = self.port.ask(self.reference.world, judge.form, cases)
        evidence = Evidence(cases, expected, answers.words)
        if len(answered := np.flatnonzero(answers.statuses == ANSWERED)) < len(cases):
            evidence = evidence.take(answered)
        wrong = judge.wrong(evidence.expected, evidence.got)
        off = np.flatnonzero(wrong.any(1))
        failing = off if judge.exact else off[~self.is_borderline(judge, evidence.take(off))]
        counts = Counter(
            answers.counts() | {"mismatches": len(failing), "borderline": len(off) - len(failing)}
        )
        right = evidence.take(np.flatnonzero(~wrong.any(1))) if len(off) else evidence
        worst = (
            np.zeros(wrong.shape[1])
            if judge.exact
            else judge.errors(right.expected, right.got).max(0, initial=0)
        )
        troubles = [(cases[at].copy(), trouble) for at, trouble in answers.troubles.items()]
        sample = evidence.take(failing[varied_sample(judge, evidence.take(failing), kept)])
        return Tally(counts, sample, worst, troubles), right

    def is_borderline(
        self, judge: Judge, evidence: Evidence, answer: Callable[[Array], Array] | None = None
    ) -> Array:
        """Whether the reference, or `answer`, agrees once the case moves by a few units in the last place."""
        form = judge.form
        rng = np.random.default_rng(0)
        answer = answer or partial(self.reference.answer, form.kind)
        moved = form.case.find(
            name for name in ("origin", "velocity", "start", "end", "point") if form.case.has(name)
        )
        left = np.arange(len(evidence.cases))
        for _ in range(_NUDGES):
            cases = evidence.cases[left]
            values = cases.view(np.float32)[:, moved]
            ulps = rng.integers(-_NUDGED_ULPS, _NUDGED_ULPS + 1, len(moved)) // rng.choice([1, 4])
            cases.view(np.float32)[:, moved] = values + ulps * np.spacing(np.maximum(abs(values), 64))
            left = left[judge.fails(answer(cases), evidence.got[left])]
        return ~np.isin(np.arange(len(evidence.cases)), left)


def search(job: Job, kind: str, number: int, count: int) -> tuple[str, Tally]:
    """Each task has a process of the port to itself, so that none depends on what came before."""
    job = copy.copy(job)
    with copy.copy(job.port) as job.port:
        return kind, job.compare(kind, *job.batch(kind, number, count))[0]


def varied_sample(judge: Judge, failures: Evidence, count: int) -> Array:
    """Numbers of rows, taken in turn from each set of words that are wrong, or far off."""
    ranks = []
    seen = Counter[bytes]()
    wrong = judge.wrong(failures.expected, failures.got)
    far = judge.errors(failures.expected, failures.got) > ROUNDING[FLOATS]
    for row in map(bytes, np.packbits(np.hstack([wrong, far]), 1)):
        seen[row] += 1
        ranks.append(seen[row])
    return np.sort(np.argsort(ranks, kind="stable")[:count])


def _queries(kind: str, plain_map: PlainMap, rng: np.random.Generator, count: int, plain: bool) -> Array:
    """None has the NaNs, huge numbers and inverted boxes that the engine's own twin is given."""
    spare = count + count // 20 + 100
    if kind == "contents":
        points = trace_cases.points(plain_map, rng, spare)
        return POINT.pack({"point": points}, spare)[np.flatnonzero((abs(points) < 32767).all(1))[:count]]
    queries = trace_cases.traces(plain_map, rng, spare)
    if plain:
        queries |= {"mins": np.array(maps.PLAYER_MINS), "maxs": np.array(maps.PLAYER_MAXS)}
        queries["mask"] = np.array(maps.MASK_PLAYERSOLID)
    tame = np.flatnonzero(queries["kind"] != trace_cases.WILD)
    cases = TRACE.pack(queries, spare)[tame[:count]]
    _rest_on_surfaces(plain_map, rng, TRACE.view(cases)[::_RESTING], plain)
    return cases


def _rest_on_surfaces(plain_map: PlainMap, rng: np.random.Generator, queries: Array, plain: bool) -> None:
    """Make position tests that rounding decides, from where these moves end. Odd sizes round the most."""
    scale = 1 if plain else rng.uniform(0.5, 1, (len(queries), 1))
    queries["mins"] *= scale
    queries["maxs"] *= scale
    hits = plain_map.trace(
        queries["start"], queries["end"], queries["mins"], queries["maxs"], queries["mask"]
    )
    touching = (hits["endpos"] - hits["normal"] * GAP).astype(np.float32)
    queries["start"] = queries["end"] = touching + np.spacing(touching) * rng.integers(-1, 2, touching.shape)
