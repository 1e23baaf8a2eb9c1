"""CSV and JSON Lines."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np

from verimove.errors import BadInput
from verimove.verify.tables.cells import Column, Part, Table, check_size, float_texts
from verimove.verify.tables.columns import BY_KEY, key, refuse_repeats

MAX_LINE = 1 << 20  # characters
_ROWS = 1024  # at a time
_TITLE_LINES = 30
_FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell starts that a spreadsheet would run
_WITH_POINT = re.compile(r"^-?\d+\.\d+ *$", re.MULTILINE)


def _check_length(path: Path) -> None:
    """Counting lines is a hundred times as fast as reading them. The first is not counted."""
    with path.open("rb") as stream:
        ends = 0
        while chunk := stream.read(1 << 20):
            check_size((ends := ends + chunk.count(b"\n")) - 1)


def _lines(stream: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), 1):
        if "\0" in line:
            raise BadInput("it is not UTF-8 text; save it as UTF-8")
        if len(line) > MAX_LINE:
            raise BadInput(f"line {number} is past the limit of {MAX_LINE:,} characters")
        yield line


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The first line that names three of our columns: its number, its separator and its cells."""
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if sum(key(cell) in BY_KEY for cell in cells) >= 3:
                return number, separator, cells
    raise BadInput("not a recording: no header row names columns such as run, frame and cmd_server_time")


def _rows(lines: Iterator[str], first: int, separator: str, header: list[str]) -> Iterator[tuple[int, Any]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    named = max(at for at, heading in enumerate(header) if heading.strip()) + 1
    check_size(columns=named)
    for row in reader:
        if row == header or not any(map(str.strip, row)) or row[0].startswith("#"):
            continue
        if len(row) > named and any(map(str.strip, row[named:])):
            raise BadInput(f"line {first + reader.line_num} has {len(row)} cells, and the header {named}")
        yield first + reader.line_num, row + [""] * (named - len(row))


def read_csv(path: Path) -> Iterator[Part]:
    _check_length(path)
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        try:
            first, separator, header = _header(lines := _lines(stream))
            refuse_repeats(header)
            rows = _rows(lines, first, separator, header)
            while some := list(itertools.islice(rows, _ROWS)):
                numbers, cells = zip(*some, strict=True)
                columns = dict(zip(header, zip(*cells, strict=False), strict=False))
                yield Part(_unguarded(columns), numbers, separator != "," and _has_decimal_commas(cells))
        except csv.Error as error:
            raise BadInput(f"it cannot be read as CSV: {error}") from None


def _has_decimal_commas(rows: Iterable[list[str]]) -> bool:
    """Beside decimal points, a comma may be between thousands, and is refused."""
    return not _WITH_POINT.search("\n".join(itertools.chain.from_iterable(rows)))


def _unguarded(columns: dict[str, Any]) -> dict[str, Any]:
    for heading in [each for each in columns if key(each) in ("map", "set")]:
        columns[heading] = [
            each.removeprefix("'") if _FORMULA.match(each) else each for each in columns[heading]
        ]
    return columns


def _texts(column: Column, quote: Any, quote_words: bool = False) -> list[str]:
    """Empty cells are empty texts. `quote` writes a text."""
    values, texts = column.values[column.known], np.full(len(column.known), "", object)
    if values.dtype == object:
        texts[column.known] = [quote(each) for each in values]
    elif values.dtype.kind == "f":
        texts[column.known] = float_texts(values)
        for row in np.flatnonzero(column.known & ~np.isfinite(column.values) & quote_words):
            texts[row] = quote(texts[row])
    else:
        distinct, which = np.unique(values, return_inverse=True)
        texts[column.known] = np.array(list(map(str, distinct.tolist())), object)[which]
    return list(texts.tolist())


def write_csv(stream: BinaryIO, parts: Iterable[Table], separator: str = ",") -> None:
    for number, table in enumerate(parts):
        writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
        if number == 0:
            writer.writerow(table)
        columns = (
            _texts(each, lambda cell: "'" * bool(_FORMULA.match(cell)) + cell) for each in table.values()
        )
        writer.writerows(zip(*columns, strict=True))
        stream.write(text.getvalue().encode(errors="replace"))


write_tsv = partial(write_csv, separator="\t")


def write_lines(stream: BinaryIO, parts: Iterable[Table]) -> None:
    for table in parts:
        used = {f"{json.dumps(name)}:": each for name, each in table.items() if each.known.any()}
        columns = [
            [text and name + text for text in _texts(each, json.dumps, True)] for name, each in used.items()
        ]
        lines = (f"{{{','.join(filter(None, row))}}}\n" for row in zip(*columns, strict=True))
        stream.write("".join(lines).encode())


def _objects(stream: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode  # as text, -0 keeps its sign
    for number, line in enumerate(_lines(stream), 1):
        if line.strip():
            try:
                row = decode(line)
            except (ValueError, RecursionError) as error:
                raise BadInput(f"line {number} is not JSON: {getattr(error, 'msg', error)}") from None
            if not isinstance(row, dict):
                raise BadInput(f"line {number} is not a JSON object")
            yield number, row


def read_lines(path: Path) -> Iterator[Part]:
    _check_length(path)
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        objects = _objects(stream)
        while some := list(itertools.islice(objects, _ROWS)):
            numbers, rows = zip(*some, strict=True)
            names = dict.fromkeys(itertools.chain.from_iterable(rows))
            check_size(columns=len(names))
            cells = [list(map(row.get, names)) for row in rows]
            yield Part(dict(zip(names, zip(*cells, strict=True), strict=True)), numbers)
