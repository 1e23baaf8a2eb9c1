"""Writing CSV and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from verimove.verify.tables.cells import Column, Table, float_texts

FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell starts that a spreadsheet would run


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
            _texts(each, lambda cell: "'" * bool(FORMULA.match(cell)) + cell) for each in table.values()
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
