"""What Python callers pass: the common types, and checks of counts, times and flags."""

import math
import numbers
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verimove.errors import BadInput, WrongType

Array = NDArray[Any]
Progress = Callable[[int, int], object]  # called with the work done so far, and the total


def integer(value: object, name: str, least: int | None = 0, most: int | None = None) -> int:
    """A whole number from `least` to `most`; None sets no bound. 3.0 counts as one, and 2.5 does not."""
    given = value if type(value) is int else _scalar(value)
    if type(given) is float and given.is_integer():
        given = int(given)
    if not isinstance(given, int) or isinstance(given, bool):
        raise WrongType(f"{name} must be a whole number, not {reprlib.repr(value)}")
    if (least is not None and given < least) or (most is not None and given > most):
        raise BadInput(f"{name} must be {_range(least, most)}, not {reprlib.repr(value)}")
    return given


def real(value: object, name: str, least: float | None = 0, most: float | None = None) -> float:
    """A finite number from `least` to `most`; None sets no bound. `most=math.inf` also allows infinity."""
    given = _scalar(value)
    if not isinstance(given, numbers.Real) or isinstance(given, bool):
        raise WrongType(f"{name} must be a number, not {reprlib.repr(value)}")
    try:
        number = float(given)
    except OverflowError:
        number = math.nan
    if not math.isfinite(number) and number != most:
        raise BadInput(f"{name} must be a finite number, not {reprlib.repr(value)}")
    if (least is not None and number < least) or (most is not None and number > most):
        raise BadInput(f"{name} must be {_range(least, most)}, not {reprlib.repr(value)}")
    return number


def seconds_and_frames(seconds: object, frames: object) -> tuple[float, float]:
    """A search's budget of time and its limit on frames, as plain numbers. One of the two may be inf."""
    budget = real(seconds, "the budget", None, math.inf)
    most = math.inf if frames == math.inf else integer(frames, "frames", 1)
    if not (budget > 0 and min(budget, most) < math.inf):
        raise BadInput(f"the budget ({budget}) must be above 0, and it or the frames finite")
    return budget, most


def flag(value: object, name: str) -> bool:
    """True or False, which may be written 1 or 0. Python would take "no" and (True, False) for true."""
    given = _scalar(value)
    if not (isinstance(given, int) and given in (0, 1)):
        raise WrongType(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(given)


def require_type(value: object, name: str, *kinds: type) -> None:
    """Raise unless the argument `name` is of one of the `kinds`."""
    if not isinstance(value, kinds):
        wanted = " or ".join("None" if kind is type(None) else kind.__name__ for kind in kinds)
        raise WrongType(f"{name} must be of the type {wanted}, not {type(value).__name__}")


def _scalar(value: object) -> object:
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value


def _range(least: float | None, most: float | None) -> str:
    if most is None or most == math.inf:
        return f"at least {least:,}"
    return f"at most {most:,}" if least is None else f"from {least:,} to {most:,}"
