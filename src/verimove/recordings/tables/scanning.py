"""Feeding a file to the kernels, and making columns of what they note."""

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.recordings.tables import kernels
from verimove.recordings.tables.cells import MAX_LINE, Column, as_column, same_throughout
from verimove.recordings.tables.columns import BY_KEY, KINDS, key
from verimove.recordings.tables.decimals import POWERS
from verimove.recordings.tables.kernels import EMPTY, PART, TEXT, UNREAD, Change, Heading, Scan, Span

MOST_ROWS = 64 * PART
_CHUNK = MAX_LINE - 1  # bytes, so that a line past the limit is never plain
_SLACK = 16
_KINDS = {"i": kernels.INTEGERS, "f": kernels.FLOATS, "O": kernels.TEXTS, None: kernels.UNKNOWN}


class Place(NamedTuple):
    """A line's offset in the file, and how many lines are before it."""

    offset: int
    line: int


class Changes(NamedTuple):
    """A column: the rows where it changes, and its cell from each of them on."""

    rows: Array
    cells: Array

    def column(self, count: int, texts: Sequence[Any], kind: str, comma: bool) -> Column:
        """Its errors name no place, so the caller reads those rows again the slow way."""
        bits, states = self.cells.view(np.int32).reshape(-1, 2).T
        highest = states.max()
        known = states != EMPTY
        if highest == UNREAD:
            raise BadInput("a number is not whole")
        values = np.full(len(bits), "", object) if kind == "O" else bits.view(f"{kind}4")
        if highest == TEXT:
            at = np.flatnonzero(states == TEXT)
            read = as_column([texts[index] for index in bits[at].tolist()], kind, comma, str)
            values = values.astype(np.promote_types(values.dtype, read.values.dtype))
            values[at], known[at] = read
        values = Column(values, known).narrowed().values
        if len(values) == 1:
            return Column(same_throughout(values, count), same_throughout(known, count))
        lengths = np.append(self.rows[1:], count) - self.rows
        known = same_throughout(known[:1], count) if known.all() else known.repeat(lengths)
        return Column(values.copy() if len(values) == count else values.repeat(lengths), known)


class Block(NamedTuple):
    """Whole parts of plain rows, or the file's last rows."""

    columns: list[Changes]
    texts: list[bytes]  # cells that are no plain numbers, as they are in the file
    lines: Array
    end: Place
    reached: Place  # which may be further on
    stopped: bool  # by a line there that is not plain


class Scanner:
    """`separator` is "" for JSON Lines. `names` are its keys as they are spelt, or a CSV's header alone."""

    def __init__(self, headings: Sequence[str], names: Sequence[bytes], separator: str = "") -> None:
        self.point = "."
        count = len(headings)
        self._kernel: Callable[[Array], int] = (kernels.scan_csv if separator else kernels.scan_json).call
        self._buffer = bytearray(_CHUNK + _SLACK)
        self._scan = np.zeros(1, Scan.dtype)
        self._arrays = arrays = {
            "text": np.frombuffer(self._buffer, np.uint8),
            "powers": POWERS,
            "names": np.frombuffer(b"".join(names) + bytes(_SLACK), np.uint8),
            "headings": np.zeros(count + 1, Heading.dtype),
            "cells": np.empty(count, np.int64),
            "above": np.empty(count, np.int64),
            "lines": np.empty(MOST_ROWS, np.int64),
            "ends": np.empty(MOST_ROWS, np.int64),
            "changes": np.empty(kernels.ENOUGH_CHANGES + PART * count, Change.dtype),
            "spans": np.empty(_CHUNK // 2 + 1, Span.dtype),
        }
        arrays["headings"]["kind"][:count] = [
            _KINDS[KINDS.get(BY_KEY.get(key(each), ""))] for each in headings
        ]
        if not separator:
            bounds = np.cumsum([0, *map(len, names)])
            keys = arrays["headings"]["key"]
            keys["start"][:count], keys["end"][:count] = bounds[:-1], bounds[1:]
        self._set(columns=count, separator=ord(separator or "\0"), header_size=sum(map(len, names)))
        self._set(**{name: each.ctypes.data for name, each in arrays.items()})

    def _set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._scan[name] = value

    def block(self, stream: BinaryIO, start: Place, most_rows: int) -> Block:
        """Read on from a place, as far as the lines are plain."""
        texts, offset, stopped = self._read(stream, start, most_rows)
        reached = Place(offset, int(self._scan["line"][0]))
        arrays = self._arrays
        rows = int(self._scan["rows"][0])
        rows -= rows % PART if stopped else 0
        if not rows:
            return Block([], [], np.zeros(0, np.int64), start, reached, stopped)
        changes = arrays["changes"][: self._scan["change_count"][0]]
        count = np.count_nonzero(changes["row"] < rows) if stopped else len(changes)
        places = np.zeros(len(arrays["cells"]) + 2, np.int64)
        at = np.empty(count, np.int32)
        cells = np.empty(count, np.int64)
        kernels.by_column.call(changes, int(count), places, at, cells)
        columns = [Changes(at[each], cells[each]) for each in map(slice, places[:-2], places[1:-1])]
        end = Place(int(arrays["ends"][rows - 1]), int(arrays["lines"][rows - 1]))
        return Block(columns, texts, arrays["lines"][:rows].copy(), end, reached, stopped)

    def _read(self, stream: Any, start: Place, most_rows: int) -> tuple[list[bytes], int, bool]:
        self._set(line=start.line, rows=0, most_rows=most_rows, change_count=0, text_count=0)
        self._set(point=ord(self.point))
        self._arrays["above"][:] = self._arrays["headings"]["text"][:] = -1
        buffer = self._buffer
        scan = self._scan[0]
        offset = start.offset
        texts = list[bytes]()
        text = memoryview(buffer)
        while True:
            stream.seek(offset)
            if not (size := stream.readinto(text[:_CHUNK])):
                return texts, offset, False
            if size < _CHUNK and not buffer.endswith(b"\n", 0, size):
                buffer[size] = ord("\n")
                size = size + 1
            # A return at the very end may have its newline in the next chunk.
            end = buffer.rfind(b"\n", 0, size) + 1 or buffer.rfind(b"\r", 0, size - 1) + 1
            self._set(offset=offset, end=end, first_text=len(texts))
            offset += (used := self._kernel(self._scan))
            spans = self._arrays["spans"][: scan["text_count"] - len(texts)]
            texts += [text[first:last].tobytes() for first, last in spans.tolist()]
            if scan["rows"] == scan["most_rows"]:
                return texts, offset, False
            if used < end or not end:
                return texts, offset, True
