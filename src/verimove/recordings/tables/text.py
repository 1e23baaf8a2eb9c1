"""Reading and writing CSV and JSON Lines.

Reading has two paths. The fast path, in `scanner.py`, reads simple lines. A row group with any other line
takes the slow path, through the standard library. So the slow path decides what is accepted, and words every
error.
"""

import codecs
import csv
import io
import itertools
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from verimove.errors import BadInput
from verimove.io import refuse_utf16
from verimove.recordings.runs import MAX_STATES
from verimove.recordings.tables import columns
from verimove.recordings.tables.columns import MAX_LINE, Cells, Column, RowGroup, Table, check_table_size
from verimove.recordings.tables.scan_kernels import GROUP_ROWS
from verimove.recordings.tables.scanner import MAX_SCAN_ROWS, FilePosition, ScannedRows, Scanner

_MAX_TITLE_LINES = 30  # a CSV's header is among so many first lines
_MIN_KNOWN_HEADINGS = 3  # and has so many of our columns
_MAX_CHARACTER_BYTES = 4
_FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell starts that a spreadsheet would run
_WITH_DECIMAL_POINT = re.compile(r"^-?\d+\.\d+ *$", re.MULTILINE)
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str).decode  # as text, -0 keeps its sign


def _check_line_count(path: Path) -> None:
    """Refuse a file of too many rows by counting its lines, which is faster than reading them."""
    with path.open("rb") as stream:
        lines = 0
        chunk = np.empty(1 << 18, np.uint8)
        while size := stream.readinto(chunk.data):
            lines += int(np.count_nonzero(chunk[:size] == ord("\n")))
            check_table_size(lines - 1)  # the first may be a header


class _LineReader:
    """A file's lines from a position on. `position` is that of the next, and `last` the last one's bytes."""

    def __init__(self, path: Path, position: FilePosition) -> None:
        self.position = position
        self.last = b""
        stream = path.open("rb")
        stream.seek(position.offset)
        self._stream = io.TextIOWrapper(stream, "latin-1", newline="")  # in which a character is a byte

    def close(self) -> None:
        self._stream.close()

    def read(self, ending: str | None = None) -> Iterator[str]:
        """Yield the lines. `ending` replaces a line's end that has a carriage return."""
        while raw := self._stream.readline(_MAX_CHARACTER_BYTES * (MAX_LINE + 1)).encode("latin-1"):
            self.position = FilePosition(self.position.offset + len(raw), self.position.line + 1)
            self.last = raw
            check_table_size(self.position.line - 2)  # the first is not counted, and the last may have no end
            refuse_utf16(raw)
            line = raw.decode(errors="replace")
            if ending and line.endswith(("\r", "\r\n")):
                line = line.rstrip("\r\n") + ending
            if len(line) > MAX_LINE:
                raise BadInput(f"line {self.position.line} is past the limit of {MAX_LINE:,} characters")
            yield line


class _TextReader(ABC):
    """Chooses between the two paths for each row group. A subclass supplies the format."""

    scanner: Scanner

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            has_byte_order_mark = stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        self.path = path
        self.start = FilePosition(len(codecs.BOM_UTF8) if has_byte_order_mark else 0, 0)

    def __iter__(self) -> Iterator[RowGroup]:
        """The first group has GROUP_ROWS rows on either path, since a file's settings are sought in it."""
        position = self.start
        size = self.path.stat().st_size
        counted = False
        with self.path.open("rb") as stream:
            while True:
                max_rows = GROUP_ROWS if position == self.start else MAX_SCAN_ROWS
                scanned = self.scanner.scan(stream, position, max_rows)
                too_long_at_this_rate = scanned.reached.line * size > MAX_STATES * scanned.reached.offset
                if too_long_at_this_rate and not counted:
                    _check_line_count(self.path)
                    counted = True
                if len(scanned.lines):
                    reread = partial(self._reread, position, len(scanned.lines))
                    group = self._fast_group(scanned)
                    position = scanned.end
                    yield from [group._replace(reread=reread)] if group else reread()
                elif not scanned.gave_up:
                    return
                if scanned.gave_up and not self._add_columns(scanned.reached):
                    group, position = self._read_slowly(position)
                    if not group:
                        return
                    yield group

    def _reread(self, position: FilePosition, rows: int) -> Iterator[RowGroup]:
        for _ in range(0, rows, GROUP_ROWS):
            group, position = self._read_slowly(position)
            if group:
                yield group

    def _read_slowly(self, position: FilePosition) -> tuple[RowGroup | None, FilePosition]:
        """One row group, or None at the end of the file, and the position after it."""
        with closing(_LineReader(self.path, position)) as lines:
            rows = list(itertools.islice(self._slow_rows(lines), GROUP_ROWS))
        return self._slow_group(*zip(*rows, strict=True)) if rows else None, lines.position

    def _add_columns(self, position: FilePosition) -> bool:
        """Give the scanner any new columns of the line where it gave up. Returns whether there were any."""
        return False

    @abstractmethod
    def _slow_rows(self, lines: _LineReader) -> Iterator[tuple[int, Any]]:
        """Parse rows with the standard library, and yield each after the number of its line."""

    @abstractmethod
    def _slow_group(self, numbers: Sequence[int], rows: Sequence[Any]) -> RowGroup:
        """The row group of some `_slow_rows`."""

    @abstractmethod
    def _fast_group(self, scanned: ScannedRows) -> RowGroup | None:
        """The row group of a scan, or None if its texts show that it must take the slow path."""


@contextmanager
def _csv_errors() -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise BadInput(f"it cannot be read as CSV: {error}") from None


class CsvReader(_TextReader):
    """Yields the row groups of a CSV with any of the usual separators."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with closing(_LineReader(path, self.start)) as lines, _csv_errors():
            self._separator, self._header = _find_header(lines.read())
        columns.refuse_repeats(self._header)
        self._width = max(at for at, heading in enumerate(self._header) if heading.strip()) + 1
        check_table_size(columns=self._width)
        self.start = lines.position
        self.scanner = Scanner(self._header[: self._width], [lines.last.rstrip(b"\r\n")], self._separator)
        self.scanner.decimal_mark = "." if self._separator == "," else ","

    def _slow_rows(self, lines: _LineReader) -> Iterator[tuple[int, Any]]:
        width = self._width
        reader = csv.reader(lines.read(), delimiter=self._separator, skipinitialspace=True, strict=True)
        with _csv_errors():
            for row in reader:
                if row == self._header or not any(map(str.strip, row)) or row[0].startswith("#"):
                    continue
                if len(row) > width and any(map(str.strip, row[width:])):
                    raise BadInput(f"line {lines.position.line} has {len(row)} cells, and the header {width}")
                yield lines.position.line, row + [""] * (width - len(row))

    def _slow_group(self, numbers: Sequence[int], rows: Sequence[Any]) -> RowGroup:
        headed = zip(self._header, zip(*rows, strict=False), strict=False)
        cells: dict[str, Cells] = {heading: _unescape_formulas(heading, each) for heading, each in headed}
        return RowGroup(cells, numbers, self._separator != "," and not _has_decimal_points(rows))

    def _fast_group(self, scanned: ScannedRows) -> RowGroup | None:
        texts = [_unquoted(each).decode(errors="replace") for each in scanned.texts]
        if self.scanner.decimal_mark == "," and _has_decimal_points([texts]):
            self.scanner.decimal_mark = "."
            return None
        cells: dict[str, Cells] = {
            heading: partial(column.decode, len(scanned.lines), _unescape_formulas(heading, texts))
            for heading, column in zip(self._header, scanned.columns, strict=False)
        }
        return RowGroup(cells, scanned.lines, self.scanner.decimal_mark == ",")


def _find_header(lines: Iterator[str]) -> tuple[str, list[str]]:
    """The separator and the cells of the first line that names enough of our columns."""
    for line in itertools.islice(lines, _MAX_TITLE_LINES):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if sum(1 for cell in cells if columns.column_name(cell)) >= _MIN_KNOWN_HEADINGS:
                return separator, cells
    raise BadInput("not a recording: no header row names columns such as run, frame and cmd_server_time")


def _has_decimal_points(rows: Iterable[list[str]]) -> bool:
    """If so, a comma in a number may stand between thousands, so it is refused."""
    return bool(_WITH_DECIMAL_POINT.search("\n".join(itertools.chain.from_iterable(rows))))


def _unquoted(cell: bytes) -> bytes:
    return cell[1:-1].replace(b'""', b'"') if cell.startswith(b'"') else cell


def _escape_formula(cell: str) -> str:
    """After an apostrophe, a spreadsheet shows a cell as text and does not run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescape_formulas(heading: str, cells: Sequence[str]) -> Sequence[str]:
    if columns.column_name(heading) not in ("map", "set"):
        return cells
    return [each.removeprefix("'") if _FORMULA.match(each) else each for each in cells]


class JsonLinesReader(_TextReader):
    """Yields the row groups of a file with a JSON object on each line."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._keys: dict[str, bytes] = {}  # each as the file spells it
        self.scanner = Scanner([], [])

    def _add_columns(self, position: FilePosition) -> bool:
        try:
            with closing(_LineReader(self.path, position)) as lines:
                _, row = next(self._slow_rows(lines), (0, {}))
        except BadInput:  # the slow path will come to it, after any earlier error
            return False
        new = [name for name in row if name not in self._keys]
        if not new or len(self._keys) + len(new) > columns.MAX_COLUMNS:
            return False
        for name in new:
            escaped = json.dumps(name).encode()
            unescaped = json.dumps(name, ensure_ascii=False).encode(errors="backslashreplace")
            self._keys[name] = escaped if escaped in lines.last else unescaped
        self.scanner = Scanner(list(self._keys), list(self._keys.values()))
        return True

    def _slow_rows(self, lines: _LineReader) -> Iterator[tuple[int, Any]]:
        for line in filter(str.strip, lines.read("\n")):
            number = lines.position.line
            try:
                row = _decode_json(line)
            except (ValueError, RecursionError) as error:
                raise BadInput(f"line {number} is not JSON: {getattr(error, 'msg', error)}") from None
            if not isinstance(row, dict):
                raise BadInput(f"line {number} is not a JSON object")
            yield number, row

    def _slow_group(self, numbers: Sequence[int], rows: Sequence[Any]) -> RowGroup:
        names = dict.fromkeys(itertools.chain.from_iterable(rows))
        check_table_size(columns=len(names))
        cells = [list(map(row.get, names)) for row in rows]
        return RowGroup(dict(zip(names, zip(*cells, strict=True), strict=True)), numbers)

    def _fast_group(self, scanned: ScannedRows) -> RowGroup | None:
        try:
            texts = _decode_json(f"[{b','.join(scanned.texts).decode(errors='replace')}]")
        except (ValueError, RecursionError):
            return None
        if len(texts) != len(scanned.texts):  # one was blank, or held a comma
            return None
        cells: dict[str, Cells] = {
            name: partial(column.decode, len(scanned.lines), texts)
            for name, column in zip(self._keys, scanned.columns, strict=True)
        }
        return RowGroup(cells, scanned.lines)


def write_csv(stream: BinaryIO, groups: Iterable[Table], separator: str = ",") -> None:
    """Write row groups that have the same columns, under one header."""
    for number, table in enumerate(groups):
        lines: list[str] = []
        # Only a writer whose lines end in "\r\n" quotes a cell with a "\r", which would start a new row.
        writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator, lineterminator="\r\n")
        if number == 0:
            writer.writerow(table)
        writer.writerows(zip(*(_cell_texts(each, _escape_formula) for each in table.values()), strict=True))
        stream.write("".join(line.removesuffix("\r\n") + "\n" for line in lines).encode(errors="replace"))


def write_json_lines(stream: BinaryIO, groups: Iterable[Table]) -> None:
    """Write each row as an object, which has no key for an empty cell."""
    for table in groups:
        used = {f"{json.dumps(name)}:": each for name, each in table.items() if each.known.any()}
        texts = [_cell_texts(each, json.dumps, key) for key, each in used.items()]
        lines = (f"{{{','.join(filter(None, row))}}}\n" for row in zip(*texts, strict=True))
        stream.writelines(map(str.encode, lines))


def _cell_texts(column: Column, quote: Callable[[str], str], json_key: str = "") -> list[str]:
    """Each cell as text after its `json_key`, or "" if it is empty. Each distinct value is formatted once."""
    values = column.values[column.known]
    texts = np.full(len(column.known), "", object)
    if values.dtype == object:
        quoted = {each: json_key + quote(each) for each in set(values)}
        texts[column.known] = [quoted[each] for each in values]
        return list(texts.tolist())
    if values.dtype.kind == "f":
        bits, which = np.unique(values.view(np.uint32), return_inverse=True)
        words = columns.float_texts(bits.view(np.float32))
        if json_key:  # JSON has no number for NaN or infinity
            for at in np.flatnonzero(~np.isfinite(bits.view(np.float32))):
                words[at] = quote(words[at])
    else:
        distinct, which = np.unique(values, return_inverse=True)
        words = list(map(str, distinct.tolist()))
    texts[column.known] = np.array([json_key + each for each in words], object)[which]
    return list(texts.tolist())
