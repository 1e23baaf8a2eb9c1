"""Reading a decimal number in a kernel."""

import numpy as np

from verimove.compiled import inline
from verimove.lowlevel.structs import Double, Ptr, UInt8
from verimove.lowlevel.vectors import f64

_MOST_POWER = 80
POWERS = np.array([float(f"1e{power}") for power in range(_MOST_POWER + 1)])
_LOWER_CASE, _MINUS, _PLUS, _ZERO, _E = b" -+0e"
_FULL = 10**17  # a mantissa that another digit might overflow


@inline
def scaled(powers: Ptr[Double], value: float, power: int) -> float:
    """Times a power of ten. `powers` is POWERS."""
    return value * powers[min(power, _MOST_POWER)] if power >= 0 else value / powers[min(-power, _MOST_POWER)]


@inline
def _get_digits(text: Ptr[UInt8], at: int, number: int) -> tuple[int, int, int]:
    """Where they end, the number with them added, and how many of them it has."""
    used = 0
    while 0 <= text[at] - _ZERO < 10:
        if number < _FULL:
            number = 10 * number + text[at] - _ZERO
            used = used + 1
        at += 1
    return at, number, used


@inline
def get_number(text: Ptr[UInt8], at: int, point: int, powers: Ptr[Double]) -> tuple[int, float]:
    """Where it ends, and its value, which is NaN if it is no plain number.

    Within the range of a binary32, the value is right to a few of a double's last places.
    """
    sign = -1.0 if text[at] == _MINUS else 1.0
    first = at + (text[at] == _MINUS)
    at, digits, used = _get_digits(text, first, 0)
    power = at - first - used
    valid = at > first
    if text[at] == point:
        first = at + 1
        at, digits, used = _get_digits(text, first, digits)
        power = power - used
        valid = valid and at > first
    if text[at] | _LOWER_CASE == _E:
        downward = text[at + 1] == _MINUS
        at, exponent, used = _get_digits(text, at + 1 + (downward or text[at + 1] == _PLUS), 0)
        power = power - exponent if downward else power + exponent
        valid = valid and used > 0
    return at, sign * scaled(powers, f64(digits), power) if valid else np.nan
