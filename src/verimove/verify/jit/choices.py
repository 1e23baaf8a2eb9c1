"""The sequence of random choices from which a program is generated, and shrinking by editing that sequence.

This is how Hypothesis shrinks. The generator makes a valid program from any choices, and its simplest from
zeros, so a shrunk program is valid too.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeVar

from verimove.verify.campaign import Shrinker
from verimove.verify.jit.linking import RandomProgram

T = TypeVar("T")
_Made = tuple["Choices", RandomProgram]  # a program, with the choices that made it
_Generator = Callable[["Choices"], RandomProgram]
_LONGEST_CUT = 4


class Choices:
    """Random choices from a string as the seed, or else the given choices followed by zeros.

    `made` records them, and `spans` has the range of them that made each statement or expression.
    """

    def __init__(self, source: str | Sequence[int]) -> None:
        self._random = Random(source).random if isinstance(source, str) else None
        self._given = iter(() if isinstance(source, str) else source)
        self.made: list[int] = []
        self.spans: list[tuple[int, int]] = []

    def below(self, limit: int) -> int:
        """An integer from 0 to `limit` - 1."""
        choice = int(self._random() * limit) if self._random else next(self._given, 0) % limit
        self.made.append(choice)
        return choice

    def pick(self, options: Sequence[T]) -> T:
        """One of `options`. Shrinking moves toward the first."""
        return options[self.below(len(options))]

    def way(self, **weights: int) -> str:
        """The name of one keyword, with a chance in proportion to its weight."""
        return self.pick(_weighted_names(**weights))

    def one_in(self, times: int) -> bool:
        """True once in so many `times`. Shrinking moves toward False."""
        return self.below(times) == times - 1

    def end_span(self, start: int) -> None:
        """Note that the choices from `start` until now made one statement or expression."""
        self.spans.append((start, len(self.made)))


def weighted(weights: dict[T, int]) -> list[T]:
    """The keys, each repeated by its weight, for `Choices.pick`."""
    return [option for option, weight in weights.items() for _ in range(weight)]


@functools.cache
def _weighted_names(**weights: int) -> list[str]:
    return weighted(weights)


def shrink(
    first: Choices, make: _Generator, fails: Callable[[RandomProgram], bool], tries: int
) -> RandomProgram:
    """The smallest failing program that `tries` calls of `fails` can find, starting from `make(first)`."""

    def improve_at(position: int, shrinker: Shrinker[_Made]) -> bool:
        best, case = shrinker.case
        for candidate in map(Choices, _simpler(best, position)):
            smaller = make(candidate)
            is_simpler = (smaller.size, candidate.made) < (case.size, best.made)
            if is_simpler and shrinker.attempt((candidate, smaller)):
                return True
        return False

    def one_pass(shrinker: Shrinker[_Made]) -> None:
        position = 0
        while shrinker.tries_left and position < len(shrinker.case[0].made):
            if not improve_at(position, shrinker):
                position += 1

    start = first, make(first)
    shrinker = Shrinker(start, lambda each: fails(each[1]), tries, key=lambda each: tuple(each[0].made))
    return shrinker.repeat(one_pass)[1]


def _simpler(choices: Choices, at: int) -> Iterator[list[int]]:
    """Drop a span that starts here, zero it, or put an inner span in its place; or lower this one choice."""
    before = choices.made[:at]
    made = choices.made
    for end in sorted((end for start, end in choices.spans if start == at), reverse=True):
        for zeros in range(_LONGEST_CUT):
            yield before + [0] * zeros + made[end:]
        for inner_start, inner_end in reversed(choices.spans):
            if at < inner_start and inner_end <= end:
                yield before + made[inner_start:inner_end] + made[end:]
    if made[at]:
        for cut in range(1, _LONGEST_CUT + 1):
            yield [*before, 0, *made[at + cut :]]
        yield [*before, made[at] // 2, *made[at + 1 :]]
