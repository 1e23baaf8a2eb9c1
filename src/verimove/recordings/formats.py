"""Loading and saving recordings, as an .npz or as a table. docs/formats.md describes the files."""

import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple, Union

import numpy as np

from verimove import demos, maps
from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.io import Arrays, StrPath, replacing
from verimove.movement import Model, check_batch
from verimove.recordings import games, to_game
from verimove.recordings.arrays import movement_arrays, read_tabular
from verimove.recordings.recording import MovementRecording, TabularRecording, TraceRecording
from verimove.recordings.runs import check_set_size
from verimove.recordings.tables import parquet, text
from verimove.recordings.tables.columns import RowGroup, Table
from verimove.recordings.tables.from_table import FileContents, contents_of
from verimove.recordings.tables.to_table import table_of

AnyRecording = Union[MovementRecording, TraceRecording, "games.GameRecording"]


class _TableFormat(NamedTuple):
    read: Callable[[Path], Iterable[RowGroup]]
    write: Callable[[BinaryIO, Iterable[Table]], None]


_TABLE_FORMATS = {
    ".csv": _TableFormat(text.CsvReader, text.write_csv),
    ".tsv": _TableFormat(text.CsvReader, partial(text.write_csv, separator="\t")),
    ".jsonl": _TableFormat(text.JsonLinesReader, text.write_json_lines),
    ".ndjson": _TableFormat(text.JsonLinesReader, text.write_json_lines),
    ".parquet": _TableFormat(parquet.read, parquet.write),
}


def is_recording(path: StrPath) -> bool:
    """Whether the name ends as a recording's does."""
    return Path(path).suffix.lower() in (".npz", *_TABLE_FORMATS)


def is_for_the_game(path: StrPath) -> bool:
    """Whether the name is that of a demo or of a console script."""
    return demos.is_demo(path) or Path(path).suffix.lower() == ".cfg"


def load(path: StrPath) -> AnyRecording:
    """Read the recording at `path`: an .npz, or a table (.csv, .tsv, .jsonl, .ndjson or .parquet).

    Returns a `MovementRecording`, a `TraceRecording` or a `GameRecording`. Raises BadInput if the file cannot
    be read, is not a recording, or is past a limit.
    """
    with reading(path):
        return _parse(Path(path), _read(Path(path)))


def export(recording: StrPath, out: StrPath, *, run: int | None = None) -> AnyRecording:
    """Convert the file `recording` to the format that the ending of `out` names, and return it as loaded.

    A whole game is no single table, so its table holds one client: `run`, or by default the first. With `run`
    an .npz does too. Raises BadInput as `load` does, and if there is no such client. The name of a demo or
    of a console script is refused too: those are made by `to_demo` and `to_script`.
    """
    if is_for_the_game(out):
        raise BadInput(f"{out}: make a demo with vm.verify.to_demo, and a console script with to_script")
    with reading(recording):
        contents = _read(Path(recording))
        recorded = _parse(Path(recording), contents)
    if not isinstance(recorded, TabularRecording) and (run is not None or table_format_of(out)):
        write_recording(out, to_game.RecordedClient(recording, recorded.script, run, None, recorded).table())
        return recorded
    if run is not None:
        raise BadInput(f"{recording}: it is no whole game, so all its runs are written")
    contents.arrays.pop("ignored_columns", None)
    _write(out, contents, recorded)
    return recorded


def save(
    path: StrPath, model: Model, world: maps.World, states: Array, commands: Array, **settings: Any
) -> None:
    """Play the commands, and write them with their results as a movement recording.

    `world`, `states` (N), `commands` (N, F) and the `settings` are the arguments of `model.record`. The file
    is a table if `path` ends as one does, and otherwise an .npz. Raises BadInput if the arguments do not fit
    each other, the recording would be past the limit on states, or the file cannot be written.
    """
    check_batch(states, commands)
    with reading(path):
        check_set_size(*commands.shape)
    write_recording(path, movement_arrays(model, world, states, commands, settings))


def write_recording(path: StrPath, named_arrays: Mapping[str, Any]) -> None:
    """Write the arrays of a recording: as a table if the name says so, and otherwise as an .npz."""
    arrays = Arrays({name: np.asarray(each) for name, each in named_arrays.items()})
    arrays.kind = "recording"
    contents = FileContents(arrays, {})
    _write(path, contents, _parse(Path(path), contents) if table_format_of(path) else None)


def table_format_of(path: StrPath) -> _TableFormat | None:
    """How a table of that name is read and written, or None if the name is not a table's."""
    return _TABLE_FORMATS.get(Path(path).suffix.lower())


def _read(path: Path) -> FileContents:
    if table_format := table_format_of(path):
        return contents_of(table_format.read(path))
    if demos.is_demo(path):
        raise BadInput("it is a demo, and not a recording; vm.demos.load reads it")
    return FileContents(Arrays.read(path, "recording"), {})


def _parse(path: Path, contents: FileContents) -> AnyRecording:
    if recorded := read_tabular(path, contents.arrays, contents.table_runs):
        return recorded
    if "calls" in contents.arrays:
        return games.read_game(path, contents.arrays)
    raise BadInput("not a recording: it has none of ps0 (movement), start (traces) and calls (a game)")


def _write(path: StrPath, contents: FileContents, recorded: AnyRecording | None) -> None:
    """`recorded` is the parsed contents, which only a table needs."""
    table_format = table_format_of(path)
    if table_format is None:
        _write_npz(path, contents)
    elif isinstance(recorded, TabularRecording):
        with replacing(path) as stream:
            table_format.write(stream, table_of(recorded, contents.arrays))
    else:
        raise BadInput(f"{path}: a whole game is no single table, so its name must end in .npz")


def _write_npz(path: StrPath, contents: FileContents) -> None:
    """A table's runs are padded and written in chunks, since whole they may be far larger than the table."""
    with replacing(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in contents.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        for prefix, runs in contents.table_runs.items():
            for name, leading_shape, chunks in runs.npz_arrays():
                with archive.open(f"{prefix}{name}.npy", "w", force_zip64=True) as member:
                    _write_npy(member, leading_shape, chunks)


def _write_npy(member: IO[bytes], leading_shape: tuple[int, ...], chunks: Iterable[Array]) -> None:
    for number, chunk in enumerate(chunks):
        if number == 0:
            shape = leading_shape + chunk.shape[len(leading_shape) :]
            header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)
        member.write(chunk.tobytes())
