"""The Python side of the fast path: it feeds a file to `scan_kernels`, and makes columns of their output."""

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.lowlevel.bounds import address_of
from verimove.recordings.tables import scan_kernels as kernels
from verimove.recordings.tables.columns import COLUMN_TYPES, MAX_LINE, Column, as_column, column_name
from verimove.recordings.tables.scan_kernels import EMPTY, GROUP_ROWS, NOT_INT32, TEXT

MAX_SCAN_ROWS = 64 * GROUP_ROWS
_BUFFER_BYTES = MAX_LINE - 1  # so that a line past the limit is left to the slow path
_PADDING = 16  # bytes after a buffer, since the kernels read eight at a time
_KERNEL_TYPES = {"i": kernels.INTEGER_COLUMN, "f": kernels.FLOAT_COLUMN, "O": kernels.TEXT_COLUMN}


class FilePosition(NamedTuple):
    """The start of a line: its offset in bytes, and how many lines are before it."""

    offset: int
    line: int


class RunLengthColumn(NamedTuple):
    """A column as the kernels store it: the rows where it changes, and its cell from each of them on."""

    rows: Array
    cells: Array

    def decode(self, count: int, texts: Sequence[Any], kind: str, decimal_comma: bool) -> Column:
        """Expand it to `count` rows. An error names no line, so the caller then rereads the rows slowly."""
        words, tags = self.cells.view(np.int32).reshape(-1, 2).T
        highest_tag = tags.max()
        known = tags != EMPTY
        if highest_tag == NOT_INT32:
            raise BadInput("a number is not whole")
        values = np.full(len(words), "", object) if kind == "O" else words.view(f"{kind}4")
        if highest_tag == TEXT:
            at = np.flatnonzero(tags == TEXT)
            parsed = as_column([texts[index] for index in words[at].tolist()], kind, decimal_comma, str)
            values = values.astype(np.promote_types(values.dtype, parsed.values.dtype))
            values[at], known[at] = parsed
        values = Column(values, known).narrowed().values
        if len(values) == 1:
            return Column(values, known).repeated(count)
        lengths = np.append(self.rows[1:], count) - self.rows
        known = np.broadcast_to(known[:1], count) if known.all() else known.repeat(lengths)
        return Column(values.copy() if len(values) == count else values.repeat(lengths), known)


class ScannedRows(NamedTuple):
    """The result of one scan: whole row groups, or the file's last rows."""

    columns: list[RunLengthColumn]
    texts: list[bytes]  # the cells that are not simple numbers, as they are in the file
    lines: Array  # the line of each row
    end: FilePosition  # of these rows
    reached: FilePosition  # by the kernel, which may be further on
    gave_up: bool  # whether the line there is not simple


class Scanner:
    """Runs the kernels over a file with these columns, and owns their buffers.

    `separator` is "" for JSON Lines. `names` are its keys as the file spells them, or a CSV's header line.
    """

    def __init__(self, headings: Sequence[str], names: Sequence[bytes], separator: str = "") -> None:
        self.decimal_mark = "."
        count = len(headings)
        self._kernel: Callable[[Array], int] = (kernels.scan_csv if separator else kernels.scan_json).call
        self._buffer = bytearray(_BUFFER_BYTES + _PADDING)
        self._state = np.zeros(1, kernels.ScanState.dtype)
        self._arrays = {
            "text": np.frombuffer(self._buffer, np.uint8),
            "powers": kernels.POWERS_OF_TEN,
            "names": np.frombuffer(b"".join(names) + bytes(_PADDING), np.uint8),
            "columns": np.zeros(count + 1, kernels.ColumnState.dtype),
            "cells": np.empty(count, np.int64),
            "cells_above": np.empty(count, np.int64),
            "row_lines": np.empty(MAX_SCAN_ROWS, np.int64),
            "row_ends": np.empty(MAX_SCAN_ROWS, np.int64),
            "changes": np.empty(kernels.MAX_CHANGES + GROUP_ROWS * count, kernels.CellChange.dtype),
            "texts": np.empty(_BUFFER_BYTES // 2 + 1, kernels.ByteRange.dtype),
        }
        columns = self._arrays["columns"][:count]
        types = [COLUMN_TYPES.get(column_name(each), "") for each in headings]
        columns["kind"] = [_KERNEL_TYPES.get(each, kernels.UNKNOWN_COLUMN) for each in types]
        if not separator:
            bounds = np.cumsum([0, *map(len, names)])
            columns["key"]["start"] = bounds[:-1]
            columns["key"]["end"] = bounds[1:]
        self._set(column_count=count, separator=ord(separator or "\0"), header_size=sum(map(len, names)))
        self._set(**{name: address_of(each) for name, each in self._arrays.items()})

    def _set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._state[name] = value

    def scan(self, stream: BinaryIO, start: FilePosition, max_rows: int) -> ScannedRows:
        """Read on from `start` while the lines are simple. A row group with any other line is left unread."""
        texts, offset, gave_up = self._feed(stream, start, max_rows)
        reached = FilePosition(offset, int(self._state["line"][0]))
        arrays = self._arrays
        rows = int(self._state["rows"][0])
        if gave_up:
            rows -= rows % GROUP_ROWS
        if not rows:
            return ScannedRows([], [], np.zeros(0, np.int64), start, reached, gave_up)
        changes = arrays["changes"][: self._state["change_count"][0]]
        count = np.count_nonzero(changes["row"] < rows) if gave_up else len(changes)
        starts = np.zeros(len(arrays["cells"]) + 2, np.int64)
        sorted_rows = np.empty(count, np.int32)
        cells = np.empty(count, np.int64)
        kernels.sort_by_column.call(changes, int(count), starts, sorted_rows, cells)
        slices = map(slice, starts[:-2], starts[1:-1])
        columns = [RunLengthColumn(sorted_rows[own], cells[own]) for own in slices]
        end = FilePosition(int(arrays["row_ends"][rows - 1]), int(arrays["row_lines"][rows - 1]))
        return ScannedRows(columns, texts, arrays["row_lines"][:rows].copy(), end, reached, gave_up)

    def _feed(self, stream: Any, start: FilePosition, max_rows: int) -> tuple[list[bytes], int, bool]:
        """Call the kernel on each bufferful. Returns the texts, the new offset, and whether it gave up."""
        self._set(line=start.line, rows=0, max_rows=max_rows, change_count=0, text_count=0)
        self._set(decimal_mark=ord(self.decimal_mark))
        self._arrays["cells_above"][:] = -1  # no cell is that, so the first row is a change in every column
        self._arrays["columns"]["last_text"][:] = -1
        buffer = self._buffer
        state = self._state[0]
        offset = start.offset
        texts = list[bytes]()
        text = memoryview(buffer)
        while True:
            stream.seek(offset)
            if not (size := stream.readinto(text[:_BUFFER_BYTES])):
                return texts, offset, False
            if size < _BUFFER_BYTES and not buffer.endswith(b"\n", 0, size):
                buffer[size] = ord("\n")
                size += 1
            # A carriage return at the very end may have its newline in the next bufferful.
            end = buffer.rfind(b"\n", 0, size) + 1 or buffer.rfind(b"\r", 0, size - 1) + 1
            self._set(offset=offset, end=end, first_text=len(texts))
            used = self._kernel(self._state)
            offset += used
            ranges = self._arrays["texts"][: state["text_count"] - len(texts)]
            texts += [text[first:last].tobytes() for first, last in ranges.tolist()]
            if state["rows"] == state["max_rows"]:
                return texts, offset, False
            if used < end or not end:
                return texts, offset, True
