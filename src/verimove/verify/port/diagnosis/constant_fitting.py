"""Finding the value that a port has for a number: first from one wrong frame, and then from many."""

import math
from collections.abc import Callable, Generator, Sequence

import numpy as np

Scores = Callable[[list[float]], Sequence[int]]  # how many cases each of some values explains
Fit = Generator[list[float], Sequence[float], float | None]
_FIRST_FACTORS = (0, 0.5, 0.75, 0.9, 0.97, 0.999, 1.001, 1.03, 1.1, 1.3, 2, -1)
_DIGITS = 8
_REACH = 3  # steps of one digit to either side, in one try
_LONGEST_WALK = 8  # tries for one digit
_IDLE_DIGITS = 2  # after so many in a row that bring it no nearer, a fit ends
_REFINED_DIGITS = 6
_REFINED_REACH = 9
_HOPELESS = 0.7  # of a perfect score


def probes(usual: float) -> list[float]:
    """Two values of which one has an effect, if any value nearby has."""
    return [_of_same_type(usual, each) for each in ((usual / 2, usual * 2) if abs(usual) > 1e-9 else (-1, 1))]


def fit_constant(usual: float, guesses: Sequence[float], usual_distance: float) -> Fit:
    """Find the roundest value that is nearest to the port's answer, one decimal digit at a time.

    It yields values, and is sent the distance of each, so that many fits can share a run of the reference.
    It returns None if no value is nearer than the usual one.
    """
    known = {usual: usual_distance}

    def nearest(values: Sequence[float]) -> Generator[list[float], Sequence[float], float]:
        values = [_of_same_type(usual, each) for each in values]
        if new := [each for each in dict.fromkeys(values) if each not in known]:
            known.update(zip(new, (yield new), strict=True))
        return min(values, key=known.__getitem__)

    if isinstance(usual, int):
        neighbours = [usual - 1, usual + 1]
    else:
        neighbours = np.nextafter(np.float32(usual), np.array([-np.inf, np.inf], np.float32)).tolist()
    best = yield from nearest([usual, *guesses, *(usual * factor for factor in _FIRST_FACTORS), *neighbours])
    if best == usual:
        return None
    roundest = usual
    idle = 0
    for step in _digit_steps(max(usual, best, key=abs)):
        value = _of_same_type(usual, round(best / step) * step)
        for _ in range(_LONGEST_WALK):
            offsets = sorted(range(-_REACH, _REACH + 1), key=abs)
            start, value = (
                value,
                (yield from nearest([(round(value / step) + each) * step for each in offsets])),
            )
            if abs(value - start) < (_REACH - 0.5) * step:
                break
        idle = 0 if known[value] < known[roundest] else idle + (step < abs(best - usual) / 10)
        roundest = min(roundest, value, key=known.__getitem__)
        best = min(roundest, best, key=known.__getitem__)
        if known[roundest] == 0 or idle == _IDLE_DIGITS:
            break
    return best


def refine_constant(usual: float, found: float, score: Scores, perfect: int) -> tuple[float, list[float]]:
    """Return the value near `found` that scores best on many cases, and all that score as well, in order.

    This is needed because one case says only on which side of it a threshold lies.
    """
    scores: dict[float, int] = {}
    found = _of_same_type(usual, found)

    def try_values(values: Sequence[float]) -> None:
        new = [
            each
            for each in dict.fromkeys(_of_same_type(usual, each) for each in values)
            if each not in scores
        ]
        scores.update(zip(new, score(new), strict=True))

    margin = 1 if isinstance(usual, int) else abs(found - usual) / 20
    try_values([found, found - margin, found + margin])
    if scores[found] == perfect and sorted(scores.values())[-2:] != [perfect, perfect]:
        return found, [found]
    for step in _digit_steps(usual)[:_REFINED_DIGITS]:
        if step > 2 * abs(found - usual) and step > 1:
            continue
        before = max(scores.values())
        middle = round(max(scores, key=scores.__getitem__) / step)
        try_values([(middle + each) * step for each in range(-_REFINED_REACH, _REFINED_REACH + 1)])
        top = max(scores.values())
        is_stalled = top == before and (step < abs(usual) / 100 or top < _HOPELESS * perfect)
        if step < abs(usual) / 10 and (top == perfect or is_stalled):
            break
    best = sorted(value for value, each in scores.items() if each == max(scores.values()))
    median = best[len(best) // 2]
    return min(best, key=lambda value: (_digit_count(value), abs(value - median))), best


def _of_same_type(usual: float, value: float) -> float:
    if isinstance(usual, int):
        return min(max(round(value), -(1 << 31)), (1 << 31) - 1)
    return float(np.float32(min(max(value, -1e38), 1e38)))


def _digit_steps(usual: float) -> list[float]:
    """The worth of each decimal digit, from the first."""
    first = math.floor(math.log10(abs(usual) or 1))
    end = -1 if isinstance(usual, int) else first - _DIGITS
    return [10.0**power for power in range(first, end, -1)]


def _digit_count(value: float) -> int:
    return len(np.format_float_scientific(np.float32(value), trim="-").partition("e")[0].lstrip("-"))
