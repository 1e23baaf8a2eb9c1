"""Finding the value that a port has for a constant."""

import math
from collections.abc import Callable, Iterator

import numpy as np

_FACTORS = (0, 0.5, 0.75, 0.9, 0.97, 0.999, 1.001, 1.03, 1.1, 1.3, 2)
_DIGITS = 8
_LONGEST_WALK = 30
_REACH = 12  # steps of a digit to either side


def _like(usual: float, value: float) -> float:
    return round(value) if isinstance(usual, int) else float(np.float32(value))


def _steps(usual: float) -> Iterator[float]:
    """The worth of each decimal digit."""
    first = math.floor(math.log10(abs(usual) or 1))
    return (10.0**power for power in range(first, -1 if isinstance(usual, int) else first - _DIGITS, -1))


def solve(usual: float, distance: Callable[[float], float], start: float) -> float | None:
    """The roundest value found at distance 0. `start` is the usual value's distance."""
    near = (
        [usual - 1, usual + 1]
        if isinstance(usual, int)
        else np.nextafter(np.float32(usual), np.array([-np.inf, np.inf], np.float32)).tolist()
    )
    known = {usual: start}

    def at(value: float) -> float:
        value = _like(usual, value)
        return known[value] if value in known else known.setdefault(value, distance(value))

    best = min([usual, *(_like(usual, usual * factor) for factor in _FACTORS), *near], key=at)
    if all(each in (start, np.inf) for each in known.values()):
        return None
    for step in _steps(usual):
        count = round(best / step)
        for _ in range(_LONGEST_WALK):
            if (better := min(count, count - 1, count + 1, key=lambda each: at(each * step))) == count:
                break
            count = better
        if at(count * step) == 0:
            return _like(usual, count * step)
        best = min(best, _like(usual, count * step), key=at)
    return best if at(best) == 0 else None


def refine(
    usual: float, found: float, score: Callable[[float], int], perfect: int
) -> tuple[float, list[float]]:
    """One case says only on which side a threshold lies. Give the best value for many, and those as good."""
    scores = {found: score(found)}
    for step in list(_steps(usual))[:6]:
        middle = round(max(scores, key=scores.__getitem__) / step)
        for value in (_like(usual, count * step) for count in range(middle - _REACH, middle + _REACH + 1)):
            scores[value] = scores[value] if value in scores else score(value)
        if max(scores.values()) == perfect and step < abs(usual) / 10:
            break
    best = sorted(value for value, each in scores.items() if each == max(scores.values()))
    return min(best, key=lambda value: (_digits(value), abs(value - best[len(best) // 2]))), best


def _digits(value: float) -> int:
    return len(np.format_float_scientific(np.float32(value), trim="-").partition("e")[0].lstrip("-"))
