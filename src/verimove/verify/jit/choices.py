"""The choices that make a random case, and shrinking a case by simplifying them.

A generator makes a valid case from any choices, and its simplest from zeros. So a shrunk case is valid too.
"""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")
_LONGEST_CUT = 4


class Choices:
    """Random ones from a seed, or given ones followed by zeros. `spans` has the choices of each part."""

    def __init__(self, source: str | Sequence[int]) -> None:
        self._random = Random(source).random if isinstance(source, str) else None
        self._given = iter(() if isinstance(source, str) else source)
        self.made: list[int] = []
        self.spans: list[tuple[int, int]] = []

    def below(self, limit: int) -> int:
        choice = int(self._random() * limit) if self._random else next(self._given, 0) % limit
        self.made.append(choice)
        return choice

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def one_in(self, times: int) -> bool:
        return self.below(times) == times - 1

    def end_part(self, start: int) -> None:
        self.spans.append((start, len(self.made)))


def shrink(
    first: Choices,
    make: Callable[[Choices], T],
    size: Callable[[T], int],
    fails: Callable[[T], bool],
    tries: int,
) -> T:
    """The smallest failing case that `tries` calls of `fails` can find."""
    best = first
    case = make(first)
    tried = set[tuple[int, ...]]()
    position = 0
    improved = False
    while len(tried) < tries:
        for candidate in _simpler(best, position):
            smaller = make(choices := Choices(candidate))
            if (size(smaller), choices.made) < (size(case), best.made) and tuple(choices.made) not in tried:
                tried.add(tuple(choices.made))
                if fails(smaller):
                    best = choices
                    case = smaller
                    improved = True
                    break
        else:
            position += 1
            if position >= len(best.made):
                if not improved:
                    break
                position = 0
                improved = False
    return case


def _simpler(choices: Choices, at: int) -> Iterator[list[int]]:
    """Drop a part that starts here, make it plain, or put a part of it in its place; or lower this choice."""
    before = choices.made[:at]
    made = choices.made
    for end in sorted((end for start, end in choices.spans if start == at), reverse=True):
        yield before + made[end:]
        for zeros in range(1, _LONGEST_CUT):
            yield before + [0] * zeros + made[end:]
        yield from (
            before + made[a:b] + made[end:] for a, b in reversed(choices.spans) if at < a and b <= end
        )
    if at < len(made) and made[at]:
        for cut in range(1, _LONGEST_CUT + 1):
            yield [*before, 0, *made[at + cut :]]
        yield [*before, made[at] // 2, *made[at + 1 :]]
