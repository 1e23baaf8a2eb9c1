"""A coverage-guided search for frames that take every branch of the reference, and sit on its thresholds.

A condition's *margin* is its left operand minus its right. The search has three *slots* for each condition,
for margins below zero, at zero and above it, and each slot keeps the frame whose margin was smallest. In each
round it varies those frames at random, plays on from them, and solves for a margin of zero.
"""

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.instrumentation import FELL_THROUGH, JUMPED, SIDES
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference, no_nearest_frames
from verimove.verify.port.case_generation import Corpus, FrameGenerator, FrameScope
from verimove.verify.port.reference import USUAL_FRAME_MSEC, Reference
from verimove.verify.port.rows import COMMAND_TIME, SERVER_TIME, frame_msec, set_words

_BATCH = 400  # frames
_CONDITIONS_A_ROUND = 24  # a larger reference gets more rounds
_FEWEST_ROUNDS = 6
_MOST_ROUNDS = 60
_SECANT_STEPS = 4
_FRAMES_PLAYED_ON = 12
_LONG_SHARE = 0.03  # of the frames, which are not cut to the usual length
_GUESSED_SHARE = 0.25  # of the frames, in which a word is solved for at random
_ONE_WAY_WEIGHT = 12  # of a condition that has gone only one way
_NEW_CODE_WEIGHT = 48  # of such a condition, if the other way has code that has not run
_BOTH_WAYS = JUMPED | FELL_THROUGH


def search(reference: Reference, scope: FrameScope, starts: Array, seed: list[int], exact: bool) -> Corpus:
    """Run one search. Unless `exact`, any frame that takes a branch will do, and thresholds are ignored."""
    return _GuidedSearch(FrameGenerator(reference, scope, starts, np.random.default_rng(seed)), exact).run()


def merged(parts: list[Corpus]) -> Corpus:
    """Join the results of several searches."""
    cases = np.concatenate([each.cases for each in parts])
    return Corpus(_distinct(cases), np.unique(np.concatenate([each.deciding_words for each in parts])))


def _distinct(cases: Array) -> Array:
    rows = dict.fromkeys(map(bytes, cases))
    return np.frombuffer(b"".join(rows), np.int32).reshape(len(rows), cases.shape[1]).copy()


class _GuidedSearch:
    def __init__(self, generator: FrameGenerator, exact: bool) -> None:
        self.instrumented = InstrumentedReference(generator.reference)
        self.generator = generator
        self.rng = generator.rng
        self.exact = exact
        conditions = self.instrumented.info.conditions
        module = self.instrumented.info.model.module
        # For each slot.
        self.nearest = no_nearest_frames(len(conditions))
        self.cases = np.zeros((len(self.nearest), len(generator.layout)), np.int32)
        # For each condition: what has happened at it, and the two instructions that it can go to.
        self.outcomes = np.zeros(len(conditions), np.uint8)
        branches = [each.instructions[0] for each in conditions]
        exits = np.array([np.add(branches, 1), module.operands[branches]], int)
        self.exits = exits.clip(0, len(module.ops) - 1)
        self.ran = np.zeros(len(module.ops), bool)
        self.discoverers = self.cases[:0]  # the frames that first ran an instruction, in order
        self.sources: set[int] = set()  # the words that operands have come from

    def run(self) -> Corpus:
        generator = self.generator
        self._try(generator.fresh(_BATCH))
        rounds = min(_FEWEST_ROUNDS + len(self.outcomes) // _CONDITIONS_A_ROUND, _MOST_ROUNDS)
        for _ in range(rounds if self._filled().any() else 0):
            self._try(generator.varied(self._parents(_BATCH)))
            starts = np.vstack([generator.fresh(_BATCH // 2), generator.varied(self._parents(_BATCH // 2))])
            self._try(self._played_on(starts))
            self._solve_for_thresholds()
        cases = np.vstack([self.discoverers, self.cases[self._filled()]])
        return Corpus(_distinct(cases), generator.deciding_words)

    def _filled(self) -> Array:
        """Whether each slot has a frame."""
        return np.asarray(np.isfinite(self.nearest["margin"]))

    def _guards_new_code(self) -> Array:
        """For each condition, whether one of its ways leads to an instruction that has not run."""
        return np.asarray(~self.ran[self.exits].all(0))

    def _is_better(self, distances: Array) -> Array:
        """In front of new code an equal distance will do, so the search wanders where a margin is flat."""
        best = abs(self.nearest["margin"]) if self.exact else np.where(self._filled(), 0, np.inf)
        as_good = (distances == best) & self._filled() & np.repeat(self._guards_new_code(), SIDES)
        return np.asarray((distances < best) | as_good)

    def _try(self, cases: Array, targets: Array | None = None) -> Array:
        """Play frames, and keep those that get further or nearer. Return their margins at the `targets`."""
        if targets is None:  # a long frame has more chances to come near, and would crowd out the cheap ones
            short_ends = np.minimum(cases[:, SERVER_TIME], cases[:, COMMAND_TIME] + USUAL_FRAME_MSEC)
            stays_long = self.rng.random(len(cases)) < _LONG_SHARE
            cases[:, SERVER_TIME] = np.where(stays_long, cases[:, SERVER_TIME], short_ends)
        seen = self.instrumented.play(cases, targets=targets)
        better = self._is_better(abs(seen.nearest["margin"])) & seen.played[seen.nearest["frame"]]
        self.nearest[better] = seen.nearest[better]
        self.cases[better] = cases[seen.nearest["frame"][better]]
        self.outcomes |= np.bitwise_or.reduce(seen.outcomes[seen.played], 0, initial=0)
        new = (seen.first_frames >= 0) & ~self.ran & seen.played[seen.first_frames]
        self.ran |= new
        self.discoverers = np.vstack([self.discoverers, cases[np.unique(seen.first_frames[new])]])
        self.sources |= set(seen.nearest["source"][np.isfinite(seen.nearest["margin"])].tolist())
        deciding_words = np.intersect1d(list(self.sources), self.generator.free_words)
        if len(deciding_words):
            self.generator.deciding_words = deciding_words
        return seen.margins

    def _draw_slots(self, count: int, base_weights: Array | float = 1) -> Array:
        """Draw filled slots. Conditions that have gone only one way are favoured, and so are short frames."""
        one_way = self.outcomes & _BOTH_WAYS != _BOTH_WAYS
        bonus = np.where(one_way, np.where(self._guards_new_code(), _NEW_CODE_WEIGHT, _ONE_WAY_WEIGHT), 0)
        weights = np.where(self._filled(), base_weights + np.repeat(bonus, SIDES) + 1e-6, 0)
        weights /= np.maximum(frame_msec(self.cases), 4 * USUAL_FRAME_MSEC) ** 2
        return np.asarray(self.rng.choice(len(weights), count, p=weights / weights.sum()))

    def _parents(self, count: int) -> Array:
        """Draw frames to vary. A quarter are discoverers, mostly recent ones."""
        ages = (self.rng.random(count // 4) ** 2 * len(self.discoverers)).astype(int)
        recent = self.discoverers[-1 - ages]
        return np.vstack([self.cases[self._draw_slots(count - len(recent))], recent])

    def _played_on(self, cases: Array) -> Array:
        """Play each on for a random number of frames."""
        done = []
        for left in range(_FRAMES_PLAYED_ON, 0, -1):
            cases = self.generator.following(*self.generator.reference.playable(cases), key_changes=0.15)
            cases = cases[self.rng.permutation(len(cases))]
            done.append(cases[: len(cases) // left])
            cases = cases[len(cases) // left :]
        return np.vstack(done)

    def _solve_for_thresholds(self) -> None:
        """Use the secant method on one word of each frame, to bring its condition's margin to zero."""
        generator = self.generator
        layout = generator.layout
        at = np.arange(_BATCH)
        has_empty_slot = np.isinf(self.nearest["margin"].reshape(-1, SIDES)).any(1)
        slots = self._draw_slots(_BATCH, np.repeat(has_empty_slot, SIDES) if self.exact else 0)
        cases = self.cases[slots]
        margin = self.nearest["margin"][slots]
        words = self._choose_unknowns(self.nearest["source"][slots])
        x = layout.numbers(cases[at, words], words)
        step = self._first_steps(cases[at, words], words, margin)
        for _ in range(_SECANT_STEPS):
            set_words(cases, at, words, self._stepped(x, step, layout.floats[words]))
            new_margin = self._try(generator.clamped(cases), slots // SIDES)
            new_x = layout.numbers(cases[at, words], words)
            with np.errstate(all="ignore"):
                secant = new_margin * (new_x - x) / (margin - new_margin)
                step = np.where(np.isinf(new_margin), (x - new_x) / 2, secant)  # go back if it was not met
            step = np.where(np.isfinite(step), step, generator.log_uniform(1, 1000, _BATCH))
            x = new_x
            margin = new_margin

    def _choose_unknowns(self, sources: Array) -> Array:
        """The word to solve for in each frame: mostly the one that its condition's operands came from."""
        generator = self.generator
        motion = generator.layout.find(["origin", "velocity"]).repeat(8)
        guesses = self.rng.choice(np.append(motion, generator.deciding_words), _BATCH)
        trusted = np.isin(sources, generator.free_words) & (self.rng.random(_BATCH) >= _GUESSED_SHARE)
        return np.where(trusted, sources, guesses)

    def _first_steps(self, bits: Array, words: Array, margin: Array) -> Array:
        """Step by the margin, by a random amount, by flipping a bit, or to a small number or zero."""
        generator = self.generator
        rng = self.rng
        x = generator.layout.numbers(bits, words)
        is_float = generator.layout.floats[words]
        bit = rng.integers(16, size=_BATCH) + np.where(rng.random(_BATCH) < 0.2, 15, 0)
        flipped = bits ^ (1 << bit)
        small = generator.log_uniform(0.01, 100, _BATCH)
        large = np.where(is_float, generator.log_uniform(1, 1000, _BATCH), flipped - x)
        to_small_integer = rng.integers(40, size=_BATCH) - np.where(is_float, 0, x)
        steps = [margin, -margin, small, large, large, to_small_integer, -x]
        return np.asarray(np.choose(rng.integers(len(steps), size=_BATCH), steps))

    def _stepped(self, x: Array, step: Array, is_float: Array) -> Array:
        """The words for x + step, each at least one unit in the last place away from x."""

        def as_words(values: Array) -> Array:
            return np.where(is_float, values.astype(np.float32).view(np.int32), np.rint(values))

        new = as_words((x + step).clip(-(1 << 31), (1 << 31) - 1))
        one_ulp = self.rng.choice([-1, 1], len(x))
        return np.where(new == as_words(x), new + one_ulp, new).astype(np.int64).astype(np.int32)
