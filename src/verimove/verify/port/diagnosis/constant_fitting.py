"""Finding the value that a port has for a constant: first from one wrong frame, and then from many."""

import math
from collections.abc import Callable

import numpy as np

Score = Callable[[float], int]  # how many cases a value explains
_FIRST_FACTORS = (0, 0.5, 0.75, 0.9, 0.97, 0.999, 1.001, 1.03, 1.1, 1.3, 2)
_DIGITS = 8
_REFINED_DIGITS = 6
_LONGEST_WALK = 30  # steps of one digit
_REFINED_REACH = 12  # steps of one digit to either side


def fit_constant(usual: float, distance: Callable[[float], float], usual_distance: float) -> float | None:
    """Find the roundest value whose `distance` from the port's answer is 0, one decimal digit at a time."""
    known = {usual: usual_distance}

    def distance_at(value: float) -> float:
        value = _of_same_type(usual, value)
        if value not in known:
            known[value] = distance(value)
        return known[value]

    if isinstance(usual, int):
        neighbours = [usual - 1, usual + 1]
    else:
        neighbours = np.nextafter(np.float32(usual), np.array([-np.inf, np.inf], np.float32)).tolist()
    scaled = [_of_same_type(usual, usual * factor) for factor in _FIRST_FACTORS]
    best = min([usual, *scaled, *neighbours], key=distance_at)
    if all(each in (usual_distance, np.inf) for each in known.values()):  # the constant has no effect
        return None
    for step in _digit_steps(usual):
        count = round(best / step)
        for _ in range(_LONGEST_WALK):
            better = min(count, count - 1, count + 1, key=lambda each: distance_at(each * step))
            if better == count:
                break
            count = better
        if distance_at(count * step) == 0:
            return _of_same_type(usual, count * step)
        best = min(best, _of_same_type(usual, count * step), key=distance_at)
    return best if distance_at(best) == 0 else None


def refine_constant(usual: float, found: float, score: Score, perfect: int) -> tuple[float, list[float]]:
    """Return the value near `found` that scores best on many cases, and all that score as well, in order.

    This is needed because one case says only on which side of it a threshold lies.
    """
    scores = {found: score(found)}
    for step in _digit_steps(usual)[:_REFINED_DIGITS]:
        middle = round(max(scores, key=scores.__getitem__) / step)
        for count in range(middle - _REFINED_REACH, middle + _REFINED_REACH + 1):
            value = _of_same_type(usual, count * step)
            if value not in scores:
                scores[value] = score(value)
        if max(scores.values()) == perfect and step < abs(usual) / 10:
            break
    best = sorted(value for value, each in scores.items() if each == max(scores.values()))
    median = best[len(best) // 2]
    return min(best, key=lambda value: (_digit_count(value), abs(value - median))), best


def _of_same_type(usual: float, value: float) -> float:
    return round(value) if isinstance(usual, int) else float(np.float32(value))


def _digit_steps(usual: float) -> list[float]:
    """The worth of each decimal digit, from the first."""
    first = math.floor(math.log10(abs(usual) or 1))
    end = -1 if isinstance(usual, int) else first - _DIGITS
    return [10.0**power for power in range(first, end, -1)]


def _digit_count(value: float) -> int:
    return len(np.format_float_scientific(np.float32(value), trim="-").partition("e")[0].lstrip("-"))
