"""The frames on which mistakes are tried, and what a mutation does to each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference, Mutation, Trials
from verimove.verify.port.comparison import AnsweredCases, Comparator

_LONGER = 3  # a trial may take so many times the instructions of its frame, and _SPARE more
_SPARE = 20_000
_FAR = 1e9  # the error that stands for NaN, and for a fault


class Effect(NamedTuple):
    """What a mutation does to some frames. Each array has an entry, or a row, for each of `rows`."""

    rows: Array
    improved: Array  # less is wrong, and nothing new
    spoilt: Array  # something that was right is wrong
    mended: Array  # nothing is wrong
    changed: Array  # for each word that is read: the reference's is no longer the same
    results: Array

    def take(self, which: Array | slice) -> "Effect":
        """Select some of the frames."""
        return Effect(*(each[which] for each in self))


def is_improved(before: Array, after: Array) -> Array:
    """Whether each frame has fewer wrong words or flags, and no new ones. See `Comparator.wrong_parts`."""
    return np.asarray((before & ~after).any(1) & ~(after & ~before).any(1))


class Evidence:
    """Frames that the port has answered, set against the reference with the `accepted` mutations.

    For each frame, `wrong` has what still differs, as `Comparator.wrong_parts` gives it. `visits` has the
    basic blocks that it runs, and `lengths` how many instructions.
    """

    def __init__(self, instrumented: InstrumentedReference, comparator: Comparator, answered: AnsweredCases):
        self.instrumented = instrumented
        self.comparator = comparator
        self.accepted: list[Mutation] = []
        self.answered, self.results, self.visits, self.lengths = self._played(answered)
        self.wrong = comparator.wrong_parts(self.results, self.answered.got)

    def __len__(self) -> int:
        return len(self.results)

    def _played(self, answered: AnsweredCases) -> tuple[AnsweredCases, Array, Array, Array]:
        """Frames that are too slow to be played under a mutation are left out."""
        mutations = [*self.accepted, Mutation()]
        seen = self.instrumented.play(answered.cases, mutations, observe=False, visits=True)
        kept = seen.played if seen.played.any() else ~seen.played
        return answered.take(kept), seen.results[kept], seen.visits[kept], seen.lengths[kept]

    def add(self, answered: AnsweredCases) -> Array:
        """Take in more frames, and return their rows."""
        first = len(self)
        answered, results, visits, lengths = self._played(answered)
        self.answered = self.answered.plus(answered)
        self.results = np.vstack([self.results, results])
        self.visits = np.vstack([self.visits, visits])
        self.lengths = np.append(self.lengths, lengths)
        self.wrong = np.vstack([self.wrong, self.comparator.wrong_parts(results, answered.got)])
        return np.arange(first, len(self))

    def loosen(self, comparator: Comparator) -> None:
        """Judge all frames by another comparator from now on."""
        self.comparator = comparator
        self.wrong = comparator.wrong_parts(self.results, self.answered.got)

    def accept(self, mutation: Mutation) -> Effect:
        """Keep a mutation in force, and return its effect on the frames that reach it."""
        rows = self.reaching(mutation, np.arange(len(self)))
        self.accepted = [*self.accepted, mutation]
        seen = self.instrumented.play(self.answered.cases[rows], self.accepted, observe=False, visits=True)
        effect = self._effect(rows, seen.results, seen.played)
        rows = rows[seen.played]
        self.results[rows] = seen.results[seen.played]
        self.visits[rows] = seen.visits[seen.played]
        self.wrong[rows] = self.comparator.wrong_parts(self.results[rows], self.answered.got[rows])
        return effect

    def wrong_bits(self, rows: Array | list[int]) -> Array:
        """The bits that still differ in some of the frames."""
        return self.comparator.wrong_bits(self.results[rows], self.answered.got[rows])

    def wrong_under(
        self, answered: AnsweredCases, mutations: Sequence[Mutation], comparator: Comparator | None = None
    ) -> Array:
        """What differs in any frames when the reference has just these mutations."""
        seen = self.instrumented.play(answered.cases, mutations, observe=False)
        wrong = (comparator or self.comparator).wrong_parts(seen.results, answered.got)
        return np.where(seen.played[:, None], wrong, -1)

    def agrees(
        self, answered: AnsweredCases, mutations: Sequence[Mutation], comparator: Comparator | None = None
    ) -> Array:
        """Whether the reference with just these mutations gives the port's answer to each frame."""
        return np.asarray(~self.wrong_under(answered, mutations, comparator).any(1))

    def is_borderline(self, answered: AnsweredCases, mutations: Sequence[Mutation]) -> Array:
        """Whether it does so once each frame is moved by a few units in the last place."""
        return self.comparator.is_borderline(
            answered, lambda cases: self.instrumented.play(cases, mutations, observe=False).results
        )

    def reaching(self, mutation: Mutation, rows: Array) -> Array:
        """Those of the rows whose frames run any of a mutation's instructions."""
        if not len(mutation.instructions):
            return rows
        blocks = np.unique(self.instrumented.blocks[mutation.instructions])
        return np.asarray(rows[self.visits[np.ix_(rows, blocks)].any(1)])

    def on_frame(self, mutations: Sequence[Mutation], row: int) -> Effect:
        """Try each mutation on one frame. The effect has an entry for each mutation."""
        return self._tried(mutations, np.full(len(mutations), row), np.ones(len(mutations), int))

    def on_frames(self, mutations: Sequence[Mutation], rows: Sequence[Array]) -> list[Effect]:
        """Try each mutation on rows of its own."""
        if not mutations:
            return []
        counts = np.array([len(each) for each in rows])
        effect = self._tried(mutations, np.concatenate(rows), counts)
        return [
            effect.take(slice(end - count, end)) for count, end in zip(counts, counts.cumsum(), strict=True)
        ]

    def _tried(self, mutations: Sequence[Mutation], rows: Array, counts: Array) -> Effect:
        """Mutations are played in groups: those of one arithmetic, with shadows or without, make a run."""
        results = self.results[rows]
        played = np.ones(len(rows), bool)
        runs: dict[object, list[int]] = {}
        for at, mutation in enumerate(mutations):
            runs.setdefault((mutation.needs_shadows, *mutation.fields.items()), []).append(at)
        owners = np.arange(len(mutations)).repeat(counts)
        for members in runs.values():
            own = np.isin(owners, members)
            limits = self.lengths[rows[own]] * _LONGER + _SPARE
            trials = Trials([mutations[at] for at in members], counts[members], limits)
            shared = [*self.accepted, Mutation(fields=mutations[members[0]].fields)]
            seen = self.instrumented.play(
                self.answered.cases[rows[own]], shared, trials=trials, observe=False
            )
            results[own] = seen.results
            played[own] = seen.played
        return self._effect(rows, results, played)

    def _effect(self, rows: Array, results: Array, played: Array) -> Effect:
        request = self.comparator.request
        before = self.wrong[rows]
        changed = (results[:, request.read] ^ self.results[rows][:, request.read]) & request.compared != 0
        changed &= played[:, None]
        after = before.copy()
        some = changed.any(1)
        after[some] = self.comparator.wrong_parts(results[some], self.answered.got[rows[some]])
        after[~played] = -1
        spoilt = np.asarray((after & ~before).any(1))
        return Effect(rows, is_improved(before, after), spoilt, np.asarray(~after.any(1)), changed, results)

    def distances(self, effect: Effect) -> Array:
        """How far each of an effect's results is from the port's answer. It is 0 only if they agree."""
        errors = self.comparator.errors(effect.results, self.answered.got[effect.rows]).clip(max=_FAR)
        wrong = self.comparator.wrong(effect.results, self.answered.got[effect.rows])
        faulted = effect.spoilt & ~effect.changed.any(1)
        return np.where(faulted, np.inf, np.where(wrong, errors + 1 / _FAR, 0).sum(1))
