"""Writing CSV and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from verimove.recordings.tables.cells import Column, Table, float_texts

FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell starts that a spreadsheet would run


def _texts(column: Column, quote: Any, key: str = "") -> list[str]:
    """Empty cells are empty texts. `quote` writes a text. In JSON, each of the others follows its `key`."""
    values = column.values[column.known]
    texts = np.full(len(column.known), "", object)
    if values.dtype == object:
        spelt = {each: key + quote(each) for each in set(values)}
        texts[column.known] = [spelt[each] for each in values]
        return list(texts.tolist())
    if values.dtype.kind == "f":
        bits, which = np.unique(values.view(np.uint32), return_inverse=True)
        words = float_texts(bits.view(np.float32))
        for at in np.flatnonzero(~np.isfinite(bits.view(np.float32)) & bool(key)):
            words[at] = quote(words[at])
    else:
        distinct, which = np.unique(values, return_inverse=True)
        words = list(map(str, distinct.tolist()))
    texts[column.known] = np.array([key + each for each in words], object)[which]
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
        columns = [_texts(each, json.dumps, name) for name, each in used.items()]
        lines = (f"{{{','.join(filter(None, row))}}}\n" for row in zip(*columns, strict=True))
        stream.writelines(map(str.encode, lines))
