"""Parquet, through PyArrow."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from verimove.errors import BadInput, extra
from verimove.verify.tables.cells import Column, Part, Table, check_size

_ROWS = 1 << 16  # at a time


def _libraries() -> tuple[Any, Any]:
    return extra("pyarrow", "Parquet"), extra("pyarrow.parquet", "Parquet")


def read(path: Path) -> Iterator[Part]:
    (arrow, parquet), done = _libraries(), 0
    with path.open("rb") as stream:
        try:
            file = parquet.ParquetFile(stream)
            check_size(file.metadata.num_rows, file.metadata.num_columns)
            for batch in file.iter_batches(_ROWS):
                cells = {
                    name: _cells(arrow, each) for name, each in zip(batch.column_names, batch, strict=True)
                }
                yield Part(cells, range(done + 1, done + len(batch) + 1))
                done += len(batch)
        except (arrow.ArrowException, UnicodeError) as error:
            raise BadInput(f"it cannot be read as Parquet: {error}") from None


def _cells(arrow: Any, values: Any) -> Any:
    if arrow.types.is_integer(values.type) or arrow.types.is_floating(values.type):
        return Column(values.fill_null(0).to_numpy(), values.is_valid().to_numpy(False))
    return values.to_pylist()


def write(stream: BinaryIO, parts: Iterable[Table]) -> None:
    arrow, parquet = _libraries()
    kinds = {"O": arrow.string(), "f": arrow.float32(), "i": arrow.int32()}
    tables = (
        arrow.table(
            {
                name: arrow.array(values, kinds[values.dtype.kind], mask=np.logical_not(known))
                for name, (values, known) in part.items()
            }
        )
        for part in parts
    )
    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)
