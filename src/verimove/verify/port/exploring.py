"""Searching for frames that take every branch of the reference, and that stand on its thresholds.

For each side of each condition the search keeps the frame that came nearest. It changes those at random,
plays on from them, and solves for the word of the frame that the condition's operands were computed from.
"""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.watcher import JUMPED, SIDES, STAYED, Nearest
from verimove.verify.port.bytecode.watching import Watched
from verimove.verify.port.making import Maker
from verimove.verify.port.words import CLOCK, FRAME_END, lengths, put

_BATCH = 400
_SITES_A_ROUND = 24
_FEWEST_ROUNDS = 6
_MOST_ROUNDS = 60
_SHORT_MSEC = 8
_SECANT_STEPS = 4
_FRAMES_PLAYED_ON = 12
_LONG_SHARE = 0.03
_GUESSED_SHARE = 0.25
_ONE_WAY_WEIGHT = 12
_UNRUN_WEIGHT = 48


class Corpus(NamedTuple):
    cases: Array
    telling: Array  # words that decide branches


def joined(parts: list[Corpus]) -> Corpus:
    cases, telling = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Corpus(_distinct(cases), np.unique(telling))


def _distinct(cases: Array) -> Array:
    rows = dict.fromkeys(map(bytes, cases))
    return np.frombuffer(b"".join(rows), np.int32).reshape(len(rows), cases.shape[1]).copy()


def explore(watched: Watched, maker: Maker, thresholds: bool = True) -> Corpus:
    search = _Search(watched, maker, thresholds)
    search.take(maker.fresh(_BATCH))
    rounds = min(_FEWEST_ROUNDS + len(watched.listing.sites) // _SITES_A_ROUND, _MOST_ROUNDS)
    for _ in range(rounds if search.found().any() else 0):
        search.take(maker.changed(search.parents(_BATCH)))
        starts = np.vstack([maker.fresh(_BATCH // 2), maker.changed(search.parents(_BATCH // 2))])
        search.take(search.played_on(starts))
        search.solve()
    return Corpus(_distinct(np.vstack([search.firsts, search.cases[search.found()]])), maker.telling)


class _Search:
    def __init__(self, watched: Watched, maker: Maker, thresholds: bool) -> None:
        self.watched = watched
        self.maker = maker
        self.rng = maker.rng
        self.thresholds = thresholds
        self.nearest = np.zeros(SIDES * len(watched.listing.sites), Nearest.dtype)
        self.nearest["margin"] = np.inf
        self.cases = np.zeros((len(self.nearest), len(maker.words)), np.int32)
        self.outcomes = np.zeros(len(watched.listing.sites), np.uint8)
        module = watched.listing.model.module
        branches = [each.instructions[0] for each in watched.listing.sites]
        self.exits = np.array([np.add(branches, 1), module.operands[branches]], int).clip(
            0, len(module.ops) - 1
        )
        self.ran = np.zeros(len(module.ops), bool)
        self.firsts = self.cases[:0]  # the frames that first ran an instruction
        self.sources: set[int] = set()

    def found(self) -> Array:
        return np.asarray(np.isfinite(self.nearest["margin"]))

    def _guards_new_code(self) -> Array:
        """For each condition, whether one of its ways leads to an instruction that has not run."""
        return np.asarray(~self.ran[self.exits].all(0))

    def _is_better(self, distances: Array) -> Array:
        """Before new code, as near will do, so that the search wanders where a margin is flat."""
        best = abs(self.nearest["margin"]) if self.thresholds else np.where(self.found(), 0, np.inf)
        level = (distances == best) & self.found() & np.repeat(self._guards_new_code(), SIDES)
        return np.asarray((distances < best) | level)

    def take(self, cases: Array, targets: Array | None = None) -> Array:
        """Keep those that get further or nearer than any before, and return the margins at the targets."""
        if targets is None:  # a long frame has more chances to come near, and would crowd out the cheap ones
            ends = np.minimum(cases[:, FRAME_END], cases[:, CLOCK] + _SHORT_MSEC)
            cases[:, FRAME_END] = np.where(
                self.rng.random(len(cases)) < _LONG_SHARE, cases[:, FRAME_END], ends
            )
        seen = self.watched.play(cases, targets=targets)
        better = self._is_better(abs(seen.nearest["margin"])) & seen.played[seen.nearest["frame"]]
        self.nearest[better], self.cases[better] = seen.nearest[better], cases[seen.nearest["frame"][better]]
        self.outcomes |= np.bitwise_or.reduce(seen.outcomes[seen.played], 0, initial=0)
        new = (seen.first_frames >= 0) & ~self.ran & seen.played[seen.first_frames]
        self.ran |= new
        self.firsts = np.vstack([self.firsts, cases[np.unique(seen.first_frames[new])]])
        self.sources |= set(seen.nearest["source"][np.isfinite(seen.nearest["margin"])].tolist())
        if len(telling := np.intersect1d(list(self.sources), self.maker.open)):
            self.maker.telling = telling
        return seen.margins

    def _slots(self, count: int, unsettled: Array | float = 1) -> Array:
        """Most are of conditions that have gone only one way so far, above all if the other has new code."""
        one_way = self.outcomes & (JUMPED | STAYED) != JUMPED | STAYED
        worth = one_way * np.where(self._guards_new_code(), _UNRUN_WEIGHT, _ONE_WAY_WEIGHT)
        weights = self.found() * (unsettled + np.repeat(worth, SIDES) + 1e-6)
        weights /= np.maximum(lengths(self.cases), 4 * _SHORT_MSEC) ** 2
        return np.asarray(self.rng.choice(len(weights), count, p=weights / weights.sum()))

    def parents(self, count: int) -> Array:
        recent = self.firsts[-(self.rng.random(count // 4) ** 2 * len(self.firsts)).astype(int) - 1]
        return np.vstack([self.cases[self._slots(count - len(recent))], recent])

    def played_on(self, cases: Array) -> Array:
        """Each some frames later."""
        done = []
        for left in range(_FRAMES_PLAYED_ON, 0, -1):
            cases = self.maker.following(*self.maker.reference.playable(cases), whims=0.15)
            cases = cases[self.rng.permutation(len(cases))]
            done.append(cases[: len(cases) // left])
            cases = cases[len(cases) // left :]
        return np.vstack(done)

    def solve(self) -> None:
        """The secant method on one word of each frame."""
        maker = self.maker
        rng = self.rng
        at = np.arange(_BATCH)
        lacks_a_side = np.isinf(self.nearest["margin"].reshape(-1, SIDES)).any(1)
        slots = self._slots(_BATCH, np.repeat(lacks_a_side, SIDES) * float(self.thresholds))
        cases = self.cases[slots]
        margin = self.nearest["margin"][slots]
        words = self._unknowns(self.nearest["source"][slots])
        x = maker.words.numbers(cases[at, words], words)
        step = self._first_steps(cases[at, words], words, margin)
        for _ in range(_SECANT_STEPS):
            put(cases, at, words, _stepped(x, step, maker.words.floats[words], rng))
            after = self.take(maker.tidy(cases), slots // SIDES)
            moved = maker.words.numbers(cases[at, words], words)
            with np.errstate(all="ignore"):
                step = np.where(np.isinf(after), (x - moved) / 2, after * (moved - x) / (margin - after))
            step = np.where(np.isfinite(step), step, maker.sizes(1, 1000, _BATCH))
            x = moved
            margin = after

    def _unknowns(self, sources: Array) -> Array:
        """The word to solve for in each frame: mostly the one that its condition's operands came from."""
        maker = self.maker
        rng = self.rng
        guess = rng.choice(
            np.append(maker.words.find(["origin", "velocity"]).repeat(8), maker.telling), _BATCH
        )
        return np.where(np.isin(sources, maker.open) & (rng.random(_BATCH) >= _GUESSED_SHARE), sources, guess)

    def _first_steps(self, bits: Array, words: Array, margin: Array) -> Array:
        """By the margin, at random, by flipping a bit, or to a small number or zero."""
        maker = self.maker
        rng = self.rng
        x = maker.words.numbers(bits, words)
        is_float = maker.words.floats[words]
        flipped = bits ^ 1 << rng.integers(16, size=_BATCH) + 15 * (rng.random(_BATCH) < 0.2)
        small = maker.sizes(0.01, 100, _BATCH)
        large = np.where(is_float, maker.sizes(1, 1000, _BATCH), flipped - x)
        steps = [margin, -margin, small, large, large, rng.integers(40, size=_BATCH) - x * ~is_float, -x]
        return np.asarray(np.choose(rng.integers(len(steps), size=_BATCH), steps))


def _stepped(x: Array, step: Array, is_float: Array, rng: np.random.Generator) -> Array:
    """The words that are so much further on, and at least one unit in the last place away."""
    target = (x + step).clip(-(1 << 31), (1 << 31) - 1)
    old, new = (
        np.where(is_float, each.astype(np.float32).view(np.int32), np.rint(each)) for each in (x, target)
    )
    return np.asarray((new + (new == old) * rng.choice([-1, 1], len(x))).astype(np.int64).astype(np.int32))
