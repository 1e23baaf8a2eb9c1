"""Parquet, through PyArrow."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from verimove.errors import BadInput, extra
from verimove.recordings.tables.cells import Column, Part, Table, check_size
from verimove.recordings.tables.columns import BY_KEY, key, refuse_repeats

MAX_TEXT = 1 << 30  # bytes
_ROWS = 1 << 14  # at a time
_TEXT = "BYTE_ARRAY"
_FIXED = "FIXED_LEN_BYTE_ARRAY"
_BY_PREFIXES = "DELTA_BYTE_ARRAY"


def _libraries() -> tuple[Any, Any]:
    return extra("pyarrow", "Parquet"), extra("pyarrow.parquet", "Parquet")


def read(path: Path) -> Iterator[Part]:
    arrow, parquet = _libraries()
    with path.open("rb") as stream:
        try:
            metadata = parquet.read_metadata(stream)
            check_size(metadata.num_rows, metadata.num_columns)
            refuse_repeats(names := _measurable_columns(metadata))
            # As dictionaries, texts that repeat can be measured before they are spelt out.
            yield from _parts(arrow, parquet.ParquetFile(stream, read_dictionary=names), names)
        except (arrow.ArrowException, UnicodeError) as error:
            raise BadInput(f"it cannot be read as Parquet: {error}") from None


def _check_text(size: int) -> None:
    if size > MAX_TEXT:
        raise BadInput(f"its texts inflate past the limit of {MAX_TEXT >> 20} MiB")


def _measurable_columns(metadata: Any) -> list[str]:
    """Not lists or texts that share prefixes, whose size is known only once they are read."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    names = []
    size = 0
    for number, column in enumerate(metadata.schema):
        chunks = [group.column(number) for group in groups] if column.physical_type == _TEXT else []
        is_flat = column.path == column.name and not column.max_repetition_level
        if is_flat and not any(_BY_PREFIXES in each.encodings for each in chunks):
            names.append(column.name)
            size += sum(each.total_uncompressed_size for each in chunks)
            size += column.length * metadata.num_rows if column.physical_type == _FIXED else 0
    _check_text(size)
    return names


def _parts(arrow: Any, file: Any, names: list[str]) -> Iterator[Part]:
    """The columns that are not named come as empty ones."""
    unread = [name for name in file.schema_arrow.names if name not in names]
    done = 0
    size = 0
    if known := [name for name in unread if key(name) in BY_KEY]:
        raise BadInput(
            f"column {known[0]} is nested or in the encoding {_BY_PREFIXES}; save it as plain values"
        )
    for batch in file.iter_batches(_ROWS, columns=names):
        _check_text(size := size + sum(_text_size(arrow, each) for each in batch))
        cells = {name: _cells(arrow, each) for name, each in zip(batch.column_names, batch, strict=True)}
        yield Part(
            cells | {name: [None] * len(batch) for name in unread}, range(done + 1, done + len(batch) + 1)
        )
        done += len(batch)


def _text_size(arrow: Any, values: Any) -> int:
    if not arrow.types.is_dictionary(values.type):
        return 0
    compute = extra("pyarrow.compute", "Parquet")
    return int(
        compute.sum(compute.binary_length(values.dictionary).take(values.indices), min_count=0).as_py()
    )


def _cells(arrow: Any, values: Any) -> Any:
    if arrow.types.is_integer(values.type) or arrow.types.is_floating(values.type):
        return Column(values.fill_null(0).to_numpy(), values.is_valid().to_numpy(False))
    if not arrow.types.is_dictionary(values.type):
        return values.to_pylist()
    used = values.indices.dictionary_encode()  # a dictionary may hold the texts of other batches too
    texts = np.array([*values.dictionary.take(used.dictionary).to_pylist(), None], object)
    return texts[used.indices.fill_null(-1).to_numpy()].tolist()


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
