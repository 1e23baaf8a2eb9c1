"""Rows of words as lines of decimal numbers, and back.

These are kernels, because in Python this would take longer than all the rest of a check.
"""

import math

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.lowlevel.structs import Double, Int64, Ptr, UInt8
from verimove.lowlevel.vectors import f32, f64, from_bits, to_bits
from verimove.recordings.tables import POWERS_OF_TEN, parse_decimal, times_power_of_ten

_DIGITS = 15  # so that a port that reads doubles has the binary32 to well within its rounding
_WIDEST = 26  # characters of a number, with its space
_SPACE, _TAB, _RETURN, _NEWLINE, _MINUS, _POINT, _ZERO, _E = b" \t\r\n-.0e"
_NAN = tuple(b"NaN")
_INFINITY = tuple(b"Infinity")


def to_lines(word: str, rows: Array, floats: Array) -> tuple[memoryview, Array]:
    """Write a line for each row, with `word` first. `floats` says which columns are floats.

    Return the text, and the offsets at which each line starts and the last one ends.
    """
    rows = np.ascontiguousarray(rows)
    head = np.frombuffer(word.encode(), np.uint8)
    text = np.empty(len(rows) * (len(head) + 1 + _WIDEST * len(floats)), np.uint8)
    starts = np.zeros(len(rows) + 1, np.int64)
    _write.call(head, len(head), rows, len(rows), floats, len(floats), POWERS_OF_TEN, text, starts)
    return text[: starts[-1]].data, starts


def from_lines(word: str, text: bytes, start: int, rows: Array, floats: Array) -> tuple[int, int]:
    """Fill rows from the lines at `start` that have `word` first, and then ordinary numbers.

    Return how many were read, and the offset of the first line that is incomplete or different.
    """
    head = np.frombuffer(word.encode(), np.uint8)
    offset = np.array([start], np.int64)
    chars = np.frombuffer(text, np.uint8)
    end = text.rfind(b"\n") + 1
    width = len(floats)
    count = _read.call(head, len(head), rows, len(rows), floats, width, POWERS_OF_TEN, chars, end, offset)
    return count, int(offset[0])


@inline
def _put_letters(text: Ptr[UInt8], at: int, letters: tuple[int, ...]) -> int:
    for index in range(len(letters)):
        text[at + index] = letters[index]
    return at + len(letters)


@inline
def _put_digits(text: Ptr[UInt8], at: int, number: int, decimals: int) -> int:
    """Write an integer with a point before its last `decimals` digits, and return where it ends."""
    if number < 0:
        text[at] = _MINUS
        at += 1
        number = -number
    count = 1
    rest = number // 10
    while rest or count <= decimals:
        count += 1
        rest //= 10
    end = at + count + 1 if decimals else at + count
    at = end
    for place in range(count):
        if decimals and place == decimals:
            at -= 1
            text[at] = _POINT
        at -= 1
        text[at] = _ZERO + number % 10
        number //= 10
    return end


@inline
def _put_float(text: Ptr[UInt8], at: int, word: int, powers: Ptr[Double]) -> int:
    """Write the binary32 that has these bits, and return where it ends."""
    size = abs(f64(from_bits(word)))
    if math.isnan(size):
        return _put_letters(text, at, _NAN)
    if word < 0:
        text[at] = _MINUS
        at += 1
    if size == np.inf:
        return _put_letters(text, at, _INFINITY)
    if word < 0 and size == 0:
        return _put_digits(text, at, 0, 1)  # as -0.0, since some languages read -0 as 0
    if size < 1e9 and size == int(size):
        return _put_digits(text, at, int(size), 0)
    decimals = _DIGITS - 1 - int(np.floor(np.log10(size)))
    digits = int(np.rint(times_power_of_ten(powers, size, decimals)))
    while digits % 10 == 0:
        digits //= 10
        decimals -= 1
    if 0 <= decimals <= _DIGITS + 4:
        return _put_digits(text, at, digits, decimals)
    at = _put_digits(text, at, digits, 0)
    text[at] = _E
    return _put_digits(text, at + 1, -decimals, 0)


@entry("the writer of lines")
def _write(
    head: Ptr[UInt8],
    length: int,
    rows: Ptr[int],
    count: int,
    floats: Ptr[UInt8],
    width: int,
    powers: Ptr[Double],
    text: Ptr[UInt8],
    starts: Ptr[Int64],
) -> None:
    at = 0
    for row in range(count):
        for index in range(length):
            text[at + index] = head[index]
        at += length
        for index in range(width):
            word = rows[row * width + index]
            text[at] = _SPACE
            text[at + 1] = _ZERO
            if word == 0:
                at += 2
            elif floats[index]:
                at = _put_float(text, at + 1, word, powers)
            else:
                at = _put_digits(text, at + 1, word, 0)
        text[at] = _NEWLINE
        at += 1
        starts[row + 1] = at


@inline
def _past_spaces(text: Ptr[UInt8], at: int) -> int:
    while text[at] == _SPACE or text[at] == _TAB or text[at] == _RETURN:
        at += 1
    return at


@entry("the reader of lines")
def _read(
    head: Ptr[UInt8],
    length: int,
    rows: Ptr[int],
    count: int,
    floats: Ptr[UInt8],
    width: int,
    powers: Ptr[Double],
    text: Ptr[UInt8],
    end: int,
    offset: Ptr[Int64],
) -> int:
    """The text has a newline just before `end`, and nothing is read past a newline."""
    for row in range(count):
        at = offset[0]
        for index in range(length):
            if at >= end or text[at] != head[index]:
                return row
            at += 1
        for index in range(width):
            if text[at] != _SPACE:
                return row
            at, value = parse_decimal(text, _past_spaces(text, at), _POINT, powers)
            is_word = -(2.0**31) <= value < 2.0**32 and value == int(value)
            if math.isnan(value) or not (floats[index] or is_word):
                return row
            rows[row * width + index] = to_bits(f32(value)) if floats[index] else int(value)
        at = _past_spaces(text, at)
        if text[at] != _NEWLINE:
            return row
        offset[0] = at + 1
    return count
