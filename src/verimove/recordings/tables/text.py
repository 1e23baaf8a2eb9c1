"""Reading CSV and JSON Lines.

The kernels read plain rows. A part of the file with any other row is read the slow way, by the standard
library, which so decides what is accepted and words every complaint.
"""

import codecs
import csv
import io
import itertools
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from verimove.errors import BadInput
from verimove.recordings.recorded import MAX_STATES
from verimove.recordings.tables.cells import MAX_COLUMNS, MAX_LINE, Cells, Part, check_size
from verimove.recordings.tables.columns import BY_KEY, key, refuse_repeats
from verimove.recordings.tables.kernels import PART
from verimove.recordings.tables.scanning import MOST_ROWS, Block, Place, Scanner
from verimove.recordings.tables.text_writing import FORMULA

_TITLE_LINES = 30
_MOST_BYTES = 4  # of a character
_WITH_POINT = re.compile(r"^-?\d+\.\d+ *$", re.MULTILINE)
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode  # as text, -0 keeps its sign


def _check_length(path: Path) -> None:
    """Counting lines is faster than reading them. The first is not counted."""
    with path.open("rb") as stream:
        ends = 0
        chunk = np.empty(1 << 18, np.uint8)
        while size := stream.readinto(chunk.data):
            check_size((ends := ends + int(np.count_nonzero(chunk[:size] == ord("\n")))) - 1)


class _Lines:
    """A file's lines from a place on. `place` is that of the next, and `last` has the last one's bytes."""

    def __init__(self, path: Path, place: Place) -> None:
        self.place = place
        self.last = b""
        (stream := path.open("rb")).seek(place.offset)
        self._stream = io.TextIOWrapper(stream, "latin-1", newline="")  # in which a character is a byte

    def close(self) -> None:
        self._stream.close()

    def read(self, ending: str | None = None) -> Iterator[str]:
        """`ending` takes the place of any line's end."""
        while raw := self._stream.readline(_MOST_BYTES * (MAX_LINE + 1)).encode("latin-1"):
            self.place = Place(self.place.offset + len(raw), self.place.line + 1)
            self.last = raw
            check_size(self.place.line - 2)  # the first is not counted, and the last may have no end
            line = raw.decode(errors="replace")
            if ending and line.endswith(("\r", "\r\n")):
                line = line.rstrip("\r\n") + ending
            if "\0" in line[: MAX_LINE + 1]:
                raise BadInput("it is not UTF-8 text; save it as UTF-8")
            if len(line) > MAX_LINE:
                raise BadInput(f"line {self.place.line} is past the limit of {MAX_LINE:,} characters")
            yield line


class _File(ABC):
    scanner: Scanner

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            marked = stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        self.path = path
        self.start = Place(len(codecs.BOM_UTF8) * marked, 0)

    def parts(self) -> Iterator[Part]:
        """The first has PART rows, since that is where a file's own settings are looked for."""
        place = self.start
        size = self.path.stat().st_size
        counted = False
        with self.path.open("rb") as stream:
            while True:
                block = self.scanner.block(stream, place, PART if place == self.start else MOST_ROWS)
                too_long_at_this_rate = block.reached.line * size > MAX_STATES * block.reached.offset
                if too_long_at_this_rate and not counted:
                    _check_length(self.path)
                    counted = True
                if len(block.lines):
                    again = partial(self._slowly, place, len(block.lines))
                    part = self.plain_part(block)
                    place = block.end
                    yield from [part._replace(again=again)] if part else again()
                if not (block.stopped or len(block.lines)):
                    return
                if block.stopped and not self.learn(block.reached):
                    part, place = self._slow_part(place)
                    if not part:
                        return
                    yield part

    def _slowly(self, place: Place, rows: int) -> Iterator[Part]:
        for _ in range(0, rows, PART):
            part, place = self._slow_part(place)
            yield from [part] if part else []

    def _slow_part(self, place: Place) -> tuple[Part | None, Place]:
        with closing(_Lines(self.path, place)) as lines:
            some = list(itertools.islice(self.rows(lines), PART))
        return self.part_of(*zip(*some, strict=True)) if some else None, lines.place

    def learn(self, place: Place) -> bool:
        """Let the scanner read the line that it stopped at, and say whether that is worth a try."""
        return False

    @abstractmethod
    def rows(self, lines: _Lines) -> Iterator[tuple[int, Any]]:
        """Each with the number of its line."""

    @abstractmethod
    def part_of(self, numbers: Sequence[int], rows: Sequence[Any]) -> Part: ...

    @abstractmethod
    def plain_part(self, block: Block) -> Part | None:
        """None if its texts show that it must be read the slow way."""


@contextmanager
def _as_csv() -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise BadInput(f"it cannot be read as CSV: {error}") from None


class _Csv(_File):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with closing(_Lines(path, self.start)) as lines, _as_csv():
            self._separator, self._header = _header(lines.read())
        refuse_repeats(self._header)
        self._named = max(at for at, heading in enumerate(self._header) if heading.strip()) + 1
        check_size(columns=self._named)
        self.start = lines.place
        self.scanner = Scanner(self._header[: self._named], [lines.last.rstrip(b"\r\n")], self._separator)
        self.scanner.point = "." if self._separator == "," else ","

    def rows(self, lines: _Lines) -> Iterator[tuple[int, Any]]:
        named = self._named
        with _as_csv():
            for row in csv.reader(
                lines.read(), delimiter=self._separator, skipinitialspace=True, strict=True
            ):
                if row == self._header or not any(map(str.strip, row)) or row[0].startswith("#"):
                    continue
                if len(row) > named and any(map(str.strip, row[named:])):
                    raise BadInput(f"line {lines.place.line} has {len(row)} cells, and the header {named}")
                yield lines.place.line, row + [""] * (named - len(row))

    def part_of(self, numbers: Sequence[int], rows: Sequence[Any]) -> Part:
        columns = zip(self._header, zip(*rows, strict=False), strict=False)
        cells: dict[str, Cells] = {heading: _unguarded(heading, each) for heading, each in columns}
        return Part(cells, numbers, self._separator != "," and _has_decimal_commas(rows))

    def plain_part(self, block: Block) -> Part | None:
        texts = [_unquoted(each).decode(errors="replace") for each in block.texts]
        if self.scanner.point == "," and not _has_decimal_commas([texts]):
            self.scanner.point = "."
            return None
        cells: dict[str, Cells] = {
            heading: partial(each.column, len(block.lines), _unguarded(heading, texts))
            for heading, each in zip(self._header, block.columns, strict=False)
        }
        return Part(cells, block.lines, self.scanner.point == ",")


def _header(lines: Iterator[str]) -> tuple[str, list[str]]:
    """The first line that names three of our columns: its separator and its cells."""
    for line in itertools.islice(lines, _TITLE_LINES):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if sum(key(cell) in BY_KEY for cell in cells) >= 3:
                return separator, cells
    raise BadInput("not a recording: no header row names columns such as run, frame and cmd_server_time")


def _has_decimal_commas(rows: Iterable[list[str]]) -> bool:
    """Beside decimal points, a comma may be between thousands, and is refused."""
    return not _WITH_POINT.search("\n".join(itertools.chain.from_iterable(rows)))


def _unquoted(cell: bytes) -> bytes:
    return cell[1:-1].replace(b'""', b'"') if cell.startswith(b'"') else cell


def _unguarded(heading: str, cells: Sequence[str]) -> Sequence[str]:
    if key(heading) not in ("map", "set"):
        return cells
    return [each.removeprefix("'") if FORMULA.match(each) else each for each in cells]


class _JsonLines(_File):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._keys: dict[str, bytes] = {}  # each as the file spells it
        self.scanner = Scanner([], [])

    def learn(self, place: Place) -> bool:
        try:
            with closing(_Lines(self.path, place)) as lines:
                _, row = next(self.rows(lines), (0, {}))
        except BadInput:  # the slow way will come to it, after any earlier complaint
            return False
        new = [name for name in row if name not in self._keys]
        if not new or len(self._keys) + len(new) > MAX_COLUMNS:
            return False
        for name in new:
            escaped = json.dumps(name).encode()
            as_it_is = json.dumps(name, ensure_ascii=False).encode(errors="backslashreplace")
            self._keys[name] = escaped if escaped in lines.last else as_it_is
        self.scanner = Scanner(list(self._keys), list(self._keys.values()))
        return True

    def rows(self, lines: _Lines) -> Iterator[tuple[int, Any]]:
        for line in filter(str.strip, lines.read("\n")):
            number = lines.place.line
            try:
                row = _decode(line)
            except (ValueError, RecursionError) as error:
                raise BadInput(f"line {number} is not JSON: {getattr(error, 'msg', error)}") from None
            if not isinstance(row, dict):
                raise BadInput(f"line {number} is not a JSON object")
            yield number, row

    def part_of(self, numbers: Sequence[int], rows: Sequence[Any]) -> Part:
        names = dict.fromkeys(itertools.chain.from_iterable(rows))
        check_size(columns=len(names))
        cells = [list(map(row.get, names)) for row in rows]
        return Part(dict(zip(names, zip(*cells, strict=True), strict=True)), numbers)

    def plain_part(self, block: Block) -> Part | None:
        try:
            texts = _decode(f"[{b','.join(block.texts).decode(errors='replace')}]")
        except (ValueError, RecursionError):
            return None
        if len(texts) != len(block.texts):  # one was blank, or held a comma
            return None
        cells: dict[str, Cells] = {
            name: partial(each.column, len(block.lines), texts)
            for name, each in zip(self._keys, block.columns, strict=True)
        }
        return Part(cells, block.lines)


def read_csv(path: Path) -> Iterator[Part]:
    return _Csv(path).parts()


def read_lines(path: Path) -> Iterator[Part]:
    return _JsonLines(path).parts()
