"""Searching for frames that take every branch of the reference, and that stand on its thresholds.

For each side of each condition the search keeps the frame that came nearest. It changes those at random,
plays on from them, and solves for the word of the frame that the condition's operands were computed from.
"""

from typing import NamedTuple

import numpy as np

from verimove.lowlevel.structs import Array
from verimove.verify.port.bytecode.watcher import JUMPED, NO_SOURCE, SIDES, STAYED, Nearest
from verimove.verify.port.bytecode.watching import Watched
from verimove.verify.port.making import Maker
from verimove.verify.port.words import CLOCK, FRAME_END, put

_BATCH = 400
_SITES_A_ROUND = 24
_MOST_ROUNDS = 60
_SHORT_MSEC = 8
_SECANT_STEPS = 4
_FRAMES_PLAYED_ON = 12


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
    for _ in range(min(len(watched.listing.sites) // _SITES_A_ROUND + 6, _MOST_ROUNDS) * search.has_cases()):
        search.take(maker.changed(search.parents(_BATCH)))
        search.take(
            search.played_on(
                np.vstack([maker.fresh(_BATCH // 2), maker.changed(search.parents(_BATCH // 2))])
            )
        )
        search.solve()
    return Corpus(_distinct(np.vstack([search.firsts, search.cases[search.found()]])), maker.telling)


class _Search:
    def __init__(self, watched: Watched, maker: Maker, thresholds: bool) -> None:
        self.watched, self.maker, self.rng, self.thresholds = watched, maker, maker.rng, thresholds
        self.nearest = np.zeros(SIDES * len(watched.listing.sites), Nearest.dtype)
        self.nearest["margin"] = np.inf
        self.cases = np.zeros((len(self.nearest), len(maker.words)), np.int32)
        self.outcomes = np.zeros(len(watched.listing.sites), np.uint8)
        self.ran = np.zeros(len(watched.listing.model.module.ops), bool)
        self.firsts = self.cases[:0]  # the frames that first ran an instruction
        self.sources: set[int] = set()

    def has_cases(self) -> bool:
        return bool(self.found().any())

    def found(self) -> Array:
        return np.asarray(np.isfinite(self.nearest["margin"]))

    def take(self, cases: Array, targets: Array | None = None) -> Array:
        """Keep those that get further or nearer than any before, and return the margins at the targets."""
        if targets is None:  # a long frame has more chances to come near, and would crowd out the cheap ones
            ends = np.minimum(cases[:, FRAME_END], cases[:, CLOCK] + _SHORT_MSEC)
            cases[:, FRAME_END] = np.where(self.rng.random(len(cases)) < 0.03, cases[:, FRAME_END], ends)
        seen = self.watched.play(cases, targets=targets)
        better = abs(seen.nearest["margin"]) < (
            abs(self.nearest["margin"]) if self.thresholds else np.where(self.found(), 0, np.inf)
        )
        better &= seen.played[seen.nearest["frame"]]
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
        """Most are of conditions that have gone only one way so far."""
        one_way = np.repeat(self.outcomes & (JUMPED | STAYED) != JUMPED | STAYED, SIDES)
        weights = self.found() * (unsettled + 12 * one_way + 1e-6)
        weights /= np.maximum(self.cases[:, FRAME_END] - self.cases[:, CLOCK], 4 * _SHORT_MSEC) ** 2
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
        """The secant method on one word of each frame. Its first step is by the margin, or flips a bit."""
        maker, rng, at = self.maker, self.rng, np.arange(_BATCH)
        margins = self.nearest["margin"].reshape(-1, SIDES)
        slots = self._slots(_BATCH, np.repeat(np.isinf(margins).any(1), SIDES) * float(self.thresholds))
        cases, margin, source = (
            self.cases[slots],
            self.nearest["margin"][slots],
            self.nearest["source"][slots],
        )
        guess = rng.choice(
            np.append(maker.words.find(["origin", "velocity"]).repeat(8), maker.telling), _BATCH
        )
        words = np.where(
            (source == NO_SOURCE) | ~np.isin(source, maker.open) | (rng.random(_BATCH) < 0.25), guess, source
        )
        is_float = maker.words.floats[words]

        def values() -> Array:
            return maker.words.numbers(cases[at, words], words)

        x = values()
        flipped = (
            cases[at, words] ^ 1 << rng.integers(16, size=_BATCH) + 15 * (rng.random(_BATCH) < 0.2)
        ) - x
        steps = [
            margin,
            -margin,
            maker.sizes(0.01, 100, _BATCH),
            np.where(is_float, maker.sizes(1, 1000, _BATCH), flipped),
        ]
        steps += [steps[-1], rng.integers(40, size=_BATCH) - x * ~is_float]
        step = np.choose(rng.integers(len(steps), size=_BATCH), steps)
        for _ in range(_SECANT_STEPS):
            put(cases, at, words, _stepped(x, step, is_float, rng))
            after, moved = self.take(maker.tidy(cases), slots // SIDES), values()
            with np.errstate(all="ignore"):
                step = np.where(np.isinf(after), (x - moved) / 2, after * (moved - x) / (margin - after))
            step = np.where(np.isfinite(step), step, maker.sizes(1, 1000, _BATCH))
            x, margin = moved, after


def _stepped(x: Array, step: Array, is_float: Array, rng: np.random.Generator) -> Array:
    """The words that are so much further on, and at least one unit in the last place away."""
    target = (x + step).clip(-(1 << 31), (1 << 31) - 1)
    old, new = (
        np.where(is_float, each.astype(np.float32).view(np.int32), np.rint(each)) for each in (x, target)
    )
    return np.asarray((new + (new == old) * rng.choice([-1, 1], len(x))).astype(np.int64).astype(np.int32))
