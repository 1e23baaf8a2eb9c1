"""Making a case plainer while it still fails."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.verify.campaign import minimise
from verimove.verify.port.asking.ports import Form
from verimove.verify.port.searching import Job
from verimove.verify.port.words import CLOCK, FRAME_END, POINT, TRACE, put

_GRIDS = (64, 8, 1, 1 / 8, 1 / 128)  # of floats
_STEPS = (8192, 100, 8)  # of integers
_AMOUNT = re.compile("[tT]ime|angles|move$|gravity|speed")  # other integers are codes
_PLAIN_TRACE = {
    "start": 0,
    "end": 0,
    "mins": maps.PLAYER_MINS,
    "maxs": maps.PLAYER_MAXS,
    "mask": maps.MASK_PLAYERSOLID,
}


def plain_case(job: Job, form: Form) -> Array:
    if form.kind == "move":
        return job.reference.plain()
    return np.asarray(
        (TRACE.pack(_PLAIN_TRACE, 1) if form.kind == "trace" else POINT.pack({"point": 0}, 1))[0]
    )


def shrink(job: Job, form: Form, case: Array, fails: Callable[[Array], bool], tries: int) -> Array:
    """`fails` takes one case as a row of an array."""
    edits = partial(_edits, form, plain_case(job, form))
    is_stuck = job.reference.is_stuck
    stay_free = form.kind == "move" and not is_stuck(case[None])[0]

    def still_fails(each: bytes) -> bool:
        return not (stay_free and is_stuck(_rows(each))[0]) and fails(_rows(each))

    return _rows(minimise(case.tobytes(), edits, still_fails, tries)).ravel()


def _rows(case: bytes) -> Array:
    return np.frombuffer(case, np.int32)[None].copy()


def _edits(form: Form, plain: Array, case: bytes) -> Iterator[Callable[[bytes], bytes]]:
    """The boldest first: many words made plain, then single ones, then rounder numbers."""
    odd = np.flatnonzero(_rows(case)[0] != plain)
    is_frame = form.kind == "move"
    if is_frame:
        odd = odd[odd != FRAME_END]
        yield from (partial(_shortened, msec) for msec in (8, 16, 50, 67, 100, 201))
    for parts in (2, 6, len(odd)):
        for words in np.array_split(odd, max(parts, 1)):
            yield partial(_with, is_frame, words, plain[words])
    for level, grid in enumerate(_GRIDS):
        for word in np.flatnonzero(_rows(case)[0] != plain).tolist():
            if form.case.floats[word] or (
                level < len(_STEPS) and word != FRAME_END and _AMOUNT.search(form.case.names[word])
            ):
                yield partial(_rounder, form, word, grid if form.case.floats[word] else _STEPS[level])
    for word in (
        each for each in odd.tolist() if form.case.names[each].lower().endswith(("flags", "buttons"))
    ):
        yield from (partial(_without_bit, word, bit) for bit in range(31))


def _shortened(msec: int, case: bytes) -> bytes:
    rows = _rows(case)
    rows[0, FRAME_END] = min(rows[0, FRAME_END], rows[0, CLOCK] + msec)
    return rows.tobytes()


def _with(is_frame: bool, words: Array, values: Array, case: bytes) -> bytes:
    rows = _rows(case)
    for word, value in zip(words.tolist(), values.tolist(), strict=True):
        if is_frame:
            put(rows, 0, word, value)
        rows[0, word] = value
    return rows.tobytes()


def _rounder(form: Form, word: int, grid: float, case: bytes) -> bytes:
    """Integers go toward zero, and so stay within their ranges."""
    rows = _rows(case)
    if form.case.floats[word]:
        rows.view(np.float32)[0, word] = np.rint(rows.view(np.float32)[0, word] / grid) * grid + 0.0
    elif value := int(int(rows[0, word] / grid) * grid):
        put(rows, 0, word, value)
    return rows.tobytes()


def _without_bit(word: int, bit: int, case: bytes) -> bytes:
    rows = _rows(case)
    rows[0, word] &= ~(1 << bit)
    return rows.tobytes()
