"""Recordings as plain tables, which any language can read and write. docs/formats.md describes them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from verimove.errors import BadInput
from verimove.io import StrPath, replacing
from verimove.lazy import on_first_use
from verimove.recordings.tables import parquet, text, text_writing
from verimove.recordings.tables.cells import Part, Table
from verimove.recordings.tables.reading import Contents, contents_of

if TYPE_CHECKING:
    from verimove.recordings.tables.cells import number_of
    from verimove.recordings.tables.columns import key
    from verimove.recordings.tables.decimals import POWERS, get_number, scaled
else:
    __getattr__, __dir__ = on_first_use(__name__)


_FORMATS: dict[str, tuple[Callable[[Path], Iterator[Part]], Callable[..., None]]] = {
    ".csv": (text.read_csv, text_writing.write_csv),
    ".tsv": (text.read_csv, text_writing.write_tsv),
    ".jsonl": (text.read_lines, text_writing.write_lines),
    ".ndjson": (text.read_lines, text_writing.write_lines),
    ".parquet": (parquet.read, parquet.write),
}
SUFFIXES = tuple(_FORMATS)


def is_table(path: StrPath) -> bool:
    return Path(path).suffix.lower() in _FORMATS


def read(path: Path) -> Contents:
    return contents_of(_FORMATS[path.suffix.lower()][0](path))


def write(path: StrPath, parts: Iterable[Table]) -> None:
    """The parts have the same columns, and there is at least one."""
    if not is_table(path):
        raise BadInput(f"{path}: a recording's name ends in .csv, .jsonl, .parquet or .npz")
    with replacing(path) as stream:
        _FORMATS[Path(path).suffix.lower()][1](stream, parts)
