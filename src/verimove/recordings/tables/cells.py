"""Columns, and numbers as text that gives the same bits back."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.recordings.recorded import MAX_STATES

MAX_COLUMNS = 1024
MAX_LINE = 1 << 20  # characters
_USUAL_NAN = 0x7FC00000
_NAN_WITH_BITS = re.compile(r"nan\(0x([0-9a-f]{8})\)")
_WORDS = {"true": 1.0, "false": 0.0}


def same_throughout(one: Array, count: int) -> Array:
    """A column's array that takes no memory. It cannot be written."""
    return np.broadcast_to(one, count)


def _is_same_throughout(array: Array) -> bool:
    return array.strides == (0,) and len(array) > 0


def distinct(array: Array) -> Array:
    """Enough of a column's array to have each of its values."""
    return array[:1] if _is_same_throughout(array) else array


def taken(array: Array, rows: Array) -> Array:
    """`array[rows]`, for a column's array."""
    return np.broadcast_to(array[:1], rows.shape) if _is_same_throughout(array) else array[rows]


def joined(pieces: Sequence[Array]) -> Array:
    """A column's array, from those of its parts."""
    first = pieces[0][:1]
    if all(_is_same_throughout(each) and each[:1].tobytes() == first.tobytes() for each in pieces):
        return same_throughout(first, sum(map(len, pieces)))
    return np.concatenate(pieces)


class Column(NamedTuple):
    """`values` are integers, float32, or objects that are text. Where `known` is false, the cell is empty."""

    values: Array
    known: Array

    def take(self, rows: Array) -> "Column":
        return Column(taken(self.values, rows), taken(self.known, rows))

    def narrowed(self) -> "Column":
        """Most of a state's words are small, and would take most of the memory as int64."""
        if self.values.dtype.kind != "i":
            return self
        largest = max(int(self.values.max(initial=0)), ~int(self.values.min(initial=0)))
        return Column(self.values.astype(np.min_scalar_type(~largest)), self.known)


Table = dict[str, Column]
Cells = Sequence[Any] | Column | Callable[[str, bool], Column]  # the last takes `kind` and `comma`


class Part(NamedTuple):
    """Some rows of a file: the cells under each heading, and where each row is, for messages."""

    cells: dict[str, Cells]
    lines: Sequence[int] | Array
    decimal_comma: bool = False
    again: Callable[[], Iterable["Part"]] | None = None  # reads them the slow way, which can name a bad cell


def check_size(rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_STATES:
        raise BadInput(f"it is past the limit of {MAX_STATES:,} rows")
    if columns > MAX_COLUMNS:
        raise BadInput(f"it is past the limit of {MAX_COLUMNS:,} columns")


def float_texts(floats: Array) -> list[str]:
    """The shortest that is right both when read as binary32, and when read as a double and then rounded."""
    bits = floats.view(np.uint32)
    texts = floats.astype(str).astype(object)
    for at in np.flatnonzero(texts.astype(float).astype(np.float32).view(np.uint32) != bits):
        texts[at] = f"nan(0x{bits[at]:08X})" if np.isnan(floats[at]) else repr(float(floats[at]))
    return list(texts)


def as_column(cells: Cells, kind: str, comma: bool, place: Callable[[int], str]) -> Column:
    """`kind` is i, f, or O for text. `place` names a row."""
    if callable(cells):
        return cells(kind, comma)
    if isinstance(cells, Column):
        return _converted(*cells, kind, comma, place).narrowed()
    if len(cells) > 1 and isinstance(cells[-1], str | None) and cells.count(cells[-1]) == len(cells):
        return as_column(cells[:1], kind, comma, place).take(np.zeros(len(cells), int))  # most never change
    given = np.fromiter(cells, object, len(cells))
    known = (given != "") & np.not_equal(given, None)  # type: ignore[call-overload]
    return _converted(given, known, kind, comma, place).narrowed()


def _converted(given: Array, known: Array, kind: str, comma: bool, place: Callable[[int], str]) -> Column:
    if given.dtype == np.float32 if kind == "f" else given.dtype.kind == kind == "i":
        return Column(given, known)
    rows = np.flatnonzero(known)
    if kind == "O":
        values = np.full(len(given), "", object)
        values[rows] = [str(each).strip() for each in given[rows]]
        return Column(values, values != "")
    values = np.zeros(len(given), np.float32 if kind == "f" else np.int64)
    with np.errstate(all="ignore"):
        numbers = _numbers(given[rows], comma, lambda at: place(rows[at]))
        values[rows] = numbers
    if kind == "i" and len(wrong := np.flatnonzero(values[rows] != numbers)):
        raise BadInput(f"{place(rows[wrong[0]])}: {given[rows[wrong[0]]]!r:.40} is not a whole number")
    if kind == "f":
        for row in rows[np.isnan(numbers)]:
            match = _NAN_WITH_BITS.fullmatch(str(given[row]).strip().lower())
            values.view(np.uint32)[row] = int(match[1], 16) if match else _USUAL_NAN
    return Column(values, known)


def _numbers(cells: Array, comma: bool, place: Callable[[int], str]) -> Array:
    try:
        return cells.astype(float)
    except (ValueError, TypeError, OverflowError):
        numbers = np.zeros(len(cells))
    for at, cell in enumerate(cells.tolist()):
        try:
            numbers[at] = number_of(str(cell).strip().lower().replace("\N{MINUS SIGN}", "-"), comma)
        except (ValueError, OverflowError):
            raise BadInput(f"{place(at)}: {cell!r:.40} is not a plain number") from None
    return numbers


def number_of(text: str, comma: bool = False) -> float:
    if _NAN_WITH_BITS.fullmatch(text):
        return np.nan
    if text.startswith("0x"):
        return float(int(text, 16))
    return _WORDS[text] if text in _WORDS else float(text.replace(",", ".") if comma else text)
