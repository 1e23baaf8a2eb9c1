"""Shrinking: making a case simpler for as long as it still fails."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from verimove.arguments import Array
from verimove.verify.campaign import minimise
from verimove.verify.port.adapters.base import RequestFormat
from verimove.verify.port.batches import PortCheck
from verimove.verify.port.rows import COMMAND_TIME, SERVER_TIME, set_words

_SHORTER_MSEC = (8, 16, 50, 67, 100, 201)
_FLOAT_GRIDS = (64, 8, 1, 1 / 8, 1 / 128)  # to round to, the coarsest first
_INTEGER_GRIDS = (8192, 100, 8)
_FLAG_BITS = 31  # all but the sign
_AMOUNT = re.compile("[tT]ime|angles|move$|gravity|speed")  # other integers are codes, and are not rounded


def shrink(check: PortCheck, kind: str, case: Array, fails: Callable[[Array], bool], tries: int) -> Array:
    """Shrink a case, asking `fails` at most `tries` times. `fails` gets an array of one row.

    A player who starts in the open is never moved into a solid, which would only confuse the reader.
    """
    reference = check.reference
    stay_free = kind == "move" and not reference.is_stuck(case[None])[0]

    def still_fails(candidate: Array) -> bool:
        rows = candidate[None].copy()
        return not (stay_free and reference.is_stuck(rows)[0]) and fails(rows)

    edits = partial(_edits, check.requests[kind], reference.default_case(kind))
    return minimise(case, edits, still_fails, tries, key=np.ndarray.tobytes)


def _edits(request: RequestFormat, default: Array, case: Array) -> Iterator[Callable[[Array], Array]]:
    """The boldest first: many words set to their defaults, then single ones, then rounder numbers."""
    layout = request.case
    is_frame = request.kind == "move"
    odd = np.flatnonzero(case != default)
    if is_frame:
        odd = odd[odd != SERVER_TIME]
        yield from (partial(_shortened, msec) for msec in _SHORTER_MSEC)
    for parts in (2, 6, len(odd)):
        for words in np.array_split(odd, max(parts, 1)):
            yield partial(_with_values, is_frame, words, default[words])
    for level, grid in enumerate(_FLOAT_GRIDS):
        for word in odd.tolist():
            if layout.floats[word]:
                yield partial(_with_rounder_float, word, grid)
            elif level < len(_INTEGER_GRIDS) and _AMOUNT.search(layout.names[word]):
                yield partial(_with_rounder_integer, word, _INTEGER_GRIDS[level])
    for word in odd.tolist():
        if layout.flags[word]:
            yield from (partial(_without_bit, word, bit) for bit in range(_FLAG_BITS))


def _shortened(msec: int, case: Array) -> Array:
    case = case.copy()
    case[SERVER_TIME] = min(case[SERVER_TIME], case[COMMAND_TIME] + msec)
    return case


def _with_values(is_frame: bool, words: Array, values: Array, case: Array) -> Array:
    case = case.copy()
    for word, value in zip(words.tolist(), values.tolist(), strict=True):
        if is_frame:
            set_words(case[None], 0, word, value)
        else:
            case[word] = value
    return case


def _with_rounder_float(word: int, grid: float, case: Array) -> Array:
    floats = case.view(np.float32).copy()
    floats[word] = np.rint(floats[word] / grid) * grid + 0.0
    return floats.view(np.int32)


def _with_rounder_integer(word: int, grid: int, case: Array) -> Array:
    """It is rounded toward zero, and so stays within its range."""
    case = case.copy()
    if value := int(case[word] / grid) * grid:
        set_words(case[None], 0, word, value)
    return case


def _without_bit(word: int, bit: int, case: Array) -> Array:
    case = case.copy()
    case[word] &= ~(1 << bit)
    return case
