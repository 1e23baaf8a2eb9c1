"""Rows of words as lines of decimal numbers, and back. In Python that would take longer than all the rest."""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.lowlevel.structs import Double, Int64, Ptr, UInt8
from verimove.lowlevel.vectors import f32, f64, from_bits, to_bits
from verimove.recordings.tables import POWERS, get_number, scaled

_DIGITS = 15  # so that a port that reads doubles has the binary32 to well within its rounding
_WIDEST = 26  # characters of a number, with its space
_SPACE, _TAB, _RETURN, _NEWLINE, _MINUS, _POINT, _ZERO, _E = b" \t\r\n-.0e"
_NAN = tuple(b"NaN")
_INFINITY = tuple(b"Infinity")


def to_lines(word: str, rows: Array, floats: Array) -> tuple[memoryview, Array]:
    """The text, and where each line starts in it and the last ends."""
    rows = np.ascontiguousarray(rows)
    head = np.frombuffer(word.encode(), np.uint8)
    text = np.empty(len(rows) * (len(head) + 1 + _WIDEST * len(floats)), np.uint8)
    starts = np.zeros(len(rows) + 1, np.int64)
    _write.call(head, len(head), rows, len(rows), floats, len(floats), POWERS, text, starts)
    return text[: starts[-1]].data, starts


def from_lines(word: str, text: bytes, start: int, rows: Array, floats: Array) -> tuple[int, int]:
    """Fill rows up to the first line that is not whole or plain. Say how many, and where that line is."""
    head = np.frombuffer(word.encode(), np.uint8)
    place = np.array([start], np.int64)
    end = text.rfind(b"\n") + 1
    count = _read.call(
        head,
        len(head),
        rows,
        len(rows),
        floats,
        len(floats),
        POWERS,
        np.frombuffer(text, np.uint8),
        end,
        place,
    )
    return count, int(place[0])


@inline
def _put_digits(text: Ptr[UInt8], at: int, number: int, decimals: int) -> int:
    if number < 0:
        text[at] = _MINUS
        at = at + 1
        number = -number
    count = 1
    rest = number // 10
    while rest or count <= decimals:
        count = count + 1
        rest = rest // 10
    end = at + count + (decimals > 0)
    for place in range(count):
        text[end - 1 - place - (0 < decimals <= place)] = _ZERO + number % 10
        number = number // 10
    if decimals:
        text[end - 1 - decimals] = _POINT
    return end


@inline
def _put_float(text: Ptr[UInt8], at: int, word: int, powers: Ptr[Double]) -> int:
    size = abs(f64(from_bits(word)))
    if word < 0 and size == size:
        text[at] = _MINUS
        at = at + 1
    if not size < np.inf:
        for index in range(len(_INFINITY) if size == size else len(_NAN)):
            text[at] = _INFINITY[index] if size == size else _NAN[index]
            at = at + 1
        return at
    if size < 1e9 and size == int(size):
        return _put_digits(text, at, int(size), int(word < 0 and size == 0))  # some languages read -0 as 0
    decimals = _DIGITS - 1 - int(np.floor(np.log10(size)))
    digits = int(np.rint(scaled(powers, size, decimals)))
    while digits % 10 == 0:
        digits = digits // 10
        decimals = decimals - 1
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
            else:
                at = (
                    _put_float(text, at + 1, word, powers)
                    if floats[index]
                    else _put_digits(text, at + 1, word, 0)
                )
        text[at] = _NEWLINE
        at = at + 1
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
    place: Ptr[Int64],
) -> int:
    """The text has a newline just before `end`, and nothing is read past a newline."""
    for row in range(count):
        at = place[0]
        for index in range(length):
            if at >= end or text[at] != head[index]:
                return row
            at += 1
        for index in range(width):
            if text[at] != _SPACE:
                return row
            at, value = get_number(text, _past_spaces(text, at), _POINT, powers)
            if value != value or not (
                floats[index] or (-(2.0**31) <= value < 2.0**32 and value == int(value))
            ):
                return row
            rows[row * width + index] = to_bits(f32(value)) if floats[index] else int(value)
        at = _past_spaces(text, at)
        if text[at] != _NEWLINE:
            return row
        place[0] = at + 1
    return count
