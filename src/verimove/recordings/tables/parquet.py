"""Reading and writing Parquet, through PyArrow.

A small file can inflate to a vast amount of text, so texts are measured before they are expanded.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from verimove.errors import BadInput, extra
from verimove.recordings.tables import columns
from verimove.recordings.tables.columns import Column, RowGroup, Table, column_name

MAX_TEXT = 1 << 30  # bytes
_BATCH_ROWS = 1 << 14
_PREFIX_ENCODING = "DELTA_BYTE_ARRAY"


def _libraries() -> tuple[Any, Any]:
    return extra("pyarrow", "Parquet"), extra("pyarrow.parquet", "Parquet")


def read(path: Path) -> Iterator[RowGroup]:
    """The rows of a Parquet file."""
    arrow, parquet = _libraries()
    with path.open("rb") as stream:
        try:
            metadata = parquet.read_metadata(stream)
            columns.check_table_size(metadata.num_rows, metadata.num_columns)
            names = _measurable_columns(metadata)
            columns.refuse_repeats(names)
            # As dictionaries, texts that repeat can be measured before they are expanded.
            yield from _row_groups(arrow, parquet.ParquetFile(stream, read_dictionary=names), names)
        except (arrow.ArrowException, UnicodeError) as error:
            raise BadInput(f"it cannot be read as Parquet: {error}") from None


def _check_text_size(size: int) -> None:
    if size > MAX_TEXT:
        raise BadInput(f"its texts inflate past the limit of {MAX_TEXT >> 20} MiB")


def _measurable_columns(metadata: Any) -> list[str]:
    """The columns whose size is known before they are read: all but lists, and texts that share prefixes."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    names = []
    size = 0
    for number, column in enumerate(metadata.schema):
        chunks = [group.column(number) for group in groups] if column.physical_type == "BYTE_ARRAY" else []
        is_flat = column.path == column.name and not column.max_repetition_level
        if is_flat and not any(_PREFIX_ENCODING in each.encodings for each in chunks):
            names.append(column.name)
            size += sum(each.total_uncompressed_size for each in chunks)
            if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
                size += column.length * metadata.num_rows
    _check_text_size(size)
    return names


def _row_groups(arrow: Any, file: Any, names: list[str]) -> Iterator[RowGroup]:
    """Read the named columns. The others are given as empty, so that they are reported as ignored."""
    unread = [name for name in file.schema_arrow.names if name not in names]
    if ours := [name for name in unread if column_name(name)]:
        raise BadInput(
            f"column {ours[0]} is nested or in the encoding {_PREFIX_ENCODING}; save it as plain values"
        )
    done = 0
    size = 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=names):
        size += sum(_expanded_size(arrow, each) for each in batch)
        _check_text_size(size)
        cells = {name: _cells(arrow, each) for name, each in zip(batch.column_names, batch, strict=True)}
        cells |= {name: [None] * len(batch) for name in unread}
        yield RowGroup(cells, range(done + 1, done + len(batch) + 1))
        done += len(batch)


def _expanded_size(arrow: Any, values: Any) -> int:
    if not arrow.types.is_dictionary(values.type):
        return 0
    compute = extra("pyarrow.compute", "Parquet")
    lengths = compute.binary_length(values.dictionary).take(values.indices)
    return int(compute.sum(lengths, min_count=0).as_py())


def _cells(arrow: Any, values: Any) -> Any:
    if arrow.types.is_integer(values.type) or arrow.types.is_floating(values.type):
        return Column(values.fill_null(0).to_numpy(), values.is_valid().to_numpy(False))
    if not arrow.types.is_dictionary(values.type):
        return values.to_pylist()
    used = values.indices.dictionary_encode()  # a dictionary may hold the texts of other batches too
    texts = np.array([*values.dictionary.take(used.dictionary).to_pylist(), None], object)
    return texts[used.indices.fill_null(-1).to_numpy()].tolist()


def write(stream: BinaryIO, groups: Iterable[Table]) -> None:
    """Write one or more row groups that have the same columns."""
    arrow, parquet = _libraries()
    types = {"O": arrow.string(), "f": arrow.float32(), "i": arrow.int32()}

    def as_arrow(column: Column) -> Any:
        return arrow.array(column.values, types[column.values.dtype.kind], mask=np.logical_not(column.known))

    tables = (arrow.table({name: as_arrow(each) for name, each in group.items()}) for group in groups)
    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)
