"""Reading and writing recordings. docs/formats.md describes them."""

import itertools
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

import msgspec
import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.io import Arrays, StrPath, replacing
from verimove.movement import DETAILS, PLAYER_STATE, Model, Quake3, check_batch
from verimove.recordings import games, tables
from verimove.recordings.compare import fields, held, masked
from verimove.recordings.recorded import (
    MAIN_SET,
    QUERY,
    TRACE_RESULT,
    USUAL_SETTINGS,
    VERSION,
    WORDS,
    Recording,
    Runs,
    as_states,
    check_length,
    command_arrays,
    read_commands,
    read_world,
    spans,
    take_fields,
    world_arrays,
)
from verimove.recordings.tables import writing
from verimove.recordings.tables.reading import Contents
from verimove.recordings.tables.runs import TableRuns

__all__ = ["AnyRecording", "MovementRecording", "Runs", "TraceRecording", "export", "load", "save"]
TRACE_QUERY = QUERY.names or ()
_MAX_IGNORED = 1 << 20
_KNOWN = np.dtype([(name, bool, PLAYER_STATE[name].shape) for name in PLAYER_STATE.names or ()])


@dataclass(frozen=True)
class MovementRecording(Recording):
    model: Quake3 | None  # None if it was made with a module
    qvm_sha256: str
    cvars: dict[str, float | str]
    sets: dict[str, Runs]
    ignored: list[str] = field(default_factory=list)  # a table's columns that mean nothing to us
    port_answer: str = ""  # of a saved case: FIELD=VALUE for each field that the port got wrong

    def compared(self) -> list[str]:
        """The results that it holds: whole fields, or the parts that it has of one."""
        return list(dict.fromkeys(name for runs in self.sets.values() for name in runs.held()))

    def own_model(self) -> Quake3:
        if self.model is None:
            raise BadInput(
                f"{self.path}: it was recorded with a game module (SHA-256 {self.qvm_sha256[:12]}...), "
                "so give that module's file"
            )
        return self.model


@dataclass(frozen=True)
class TraceRecording(Recording):
    queries: list[Array]  # the arguments of World.trace
    results: dict[str, Array]
    points: Array
    point_contents: Array
    ignored: list[str] = field(default_factory=list)
    port_answer: str = ""

    def compared(self) -> list[str]:
        return [*held(self.results, 1), *["point_contents"] * bool(len(self.points))]

    def sets(self) -> dict[str, dict[str, Array]]:
        traces = dict(zip(TRACE_QUERY, self.queries, strict=True)) | self.results
        points = {"point": self.points, "point_contents": self.point_contents}
        return {"traces": traces} | ({"points": points} if len(self.points) else {})


TabularRecording = MovementRecording | TraceRecording  # a test for GameRecording would import the games
AnyRecording = Union[MovementRecording, TraceRecording, "games.recording.GameRecording"]


def is_recording(path: StrPath) -> bool:
    """By its name."""
    return Path(path).suffix.lower() in (".npz", *tables.SUFFIXES)


def load(path: StrPath) -> AnyRecording:
    """From an .npz, or from a table: .csv, .jsonl or .parquet."""
    with reading(path):
        return _parse(Path(path), _read(Path(path)))


def export(recording: StrPath, out: StrPath) -> AnyRecording:
    """Write a recording again, in the format that the ending of `out` gives."""
    with reading(recording):
        recorded = _parse(Path(recording), contents := _read(Path(recording)))
    contents.arrays.pop("ignored_columns", None)
    _write(out, contents, recorded)
    return recorded


def write(path: StrPath, contents: Mapping[str, Any]) -> None:
    """Write the arrays of a recording: as a table if the name says so, and otherwise as an .npz."""
    arrays = Arrays({name: np.asarray(each) for name, each in contents.items()})
    arrays.kind = "recording"
    whole = Contents(arrays, {})
    _write(path, whole, _parse(Path(path), whole) if tables.is_table(path) else None)


def _write(path: StrPath, contents: Contents, recorded: AnyRecording | None) -> None:
    arrays = contents.arrays
    if not tables.is_table(path):
        _write_npz(path, contents)
    elif isinstance(recorded, MovementRecording):
        tables.write(path, writing.movement(arrays, recorded.sets))
    elif isinstance(recorded, TraceRecording):
        tables.write(path, writing.traces(arrays, recorded.sets()))
    else:
        raise BadInput(f"{path}: a whole game is no single table, so its name must end in .npz")


def _write_npz(path: StrPath, contents: Contents) -> None:
    """A table's arrays are made and written in pieces, since whole they may be far larger than the table."""
    with replacing(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in contents.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        for prefix, runs in contents.runs.items():
            for name, lead, pieces in _pieces(runs):
                with archive.open(f"{prefix}{name}.npy", "w", force_zip64=True) as member:
                    for number, piece in enumerate(pieces):
                        if number == 0:
                            shape = lead + piece.shape[len(lead) :]
                            header = {"descr": piece.dtype.str, "fortran_order": False, "shape": shape}
                            np.lib.format.write_array_header_1_0(member, header)
                        member.write(piece.tobytes())


def _pieces(runs: TableRuns) -> Iterator[tuple[str, tuple[int, ...], Iterable[Array]]]:
    """Each array's name, the sizes of its axes of runs and frames, and its pieces in order."""
    count, length = runs.shape
    yield "ps0", (count,), (runs.start_of(some)[:, None].view(np.int32) for some in spans(count))
    for name, values in ({"extents": runs.extents} | runs.settings).items():
        yield name, (count,), [values]
    for name, make in runs.arrays():
        yield name, runs.shape, map(make, itertools.product(spans(count, length), spans(length)))


def _read(path: Path) -> Contents:
    return tables.read(path) if tables.is_table(path) else Contents(Arrays.read(path, "recording"), {})


def _parse(path: Path, contents: Contents) -> AnyRecording:
    arrays, given = contents
    if "format_version" in arrays and (version := arrays.take("format_version", np.int32)) > VERSION:
        raise BadInput(f"its format is version {version}, and this verimove reads up to {VERSION}")
    ignored = arrays.texts("ignored_columns", _MAX_IGNORED) if "ignored_columns" in arrays else []
    answer = arrays.text("port_answer", "")
    prefixes = sorted(given or (name.removesuffix("ps0") for name in arrays if name.endswith("ps0")))
    if prefixes:
        sets = {
            prefix.rstrip("_") or MAIN_SET: given.get(prefix) or _read_runs(arrays, prefix)
            for prefix in prefixes
        }
        return MovementRecording(*read_world(path, arrays), *_read_model(arrays), sets, ignored, answer)
    if "start" in arrays:
        return TraceRecording(*read_world(path, arrays), *_read_traces(arrays), ignored, answer)
    if "calls" in arrays:
        return games.recording.read(path, arrays)
    raise BadInput("not a recording: it has none of ps0 (movement), start (traces) and calls (a game)")


def _read_model(arrays: Arrays) -> tuple[Quake3 | None, str, dict[str, float | str]]:
    keywords = arrays.text("model", "{}")
    cvars = arrays.text("cvars", "{}")
    module = arrays.text("qvm_sha256", "")
    try:
        values = msgspec.json.decode(cvars, type=dict[str, float | str])
        return None if module else Quake3(**json.loads(keywords)), module.lower(), values
    except (TypeError, ValueError, RecursionError, OverflowError, msgspec.DecodeError) as error:
        raise BadInput(f"its model and cvars must be JSON objects of known keywords: {error}") from None


def _read_runs(arrays: Arrays, prefix: str) -> Runs:
    start = as_states(arrays.take(f"{prefix}ps0", np.int32, None, WORDS))
    shape = arrays.take(f"{prefix}cmd_server_time", np.int32, len(start), None).shape
    check_length(*shape)
    commands = read_commands(arrays, prefix, *shape)
    names = arrays.text("settings", " ".join(USUAL_SETTINGS)).split()
    settings = {
        name: arrays.take(prefix + name, np.int32, len(start)) for name in names if prefix + name in arrays
    }
    results = {}
    if f"{prefix}ps" in arrays:
        results = fields(as_states(arrays.take(f"{prefix}ps", np.int32, *shape, WORDS)))
        if f"{prefix}ps_known" in arrays:
            known = _known_words(arrays, f"{prefix}ps_known", *shape, WORDS).view(_KNOWN)[..., 0]
            parts = fields(known)
            results = {name: masked(results[name], each) for name, each in parts.items() if each.any()}
    results |= _read_results(arrays, prefix, DETAILS, DETAILS.names or (), *shape)
    extents = (
        arrays.take(f"{prefix}extents", np.int32, len(start), 3) if f"{prefix}extents" in arrays else None
    )
    return Runs(start, commands, settings, results, extents)


def _known_words(arrays: Arrays, name: str, *shape: int) -> Array:
    kind = bool if arrays[name].dtype == bool else np.int32
    return np.ascontiguousarray(arrays.take(name, kind, *shape), bool)


def _read_results(
    arrays: Arrays, prefix: str, record: np.dtype[Any], names: Iterable[str], *shape: int
) -> dict[str, Array]:
    """Those of the record's fields that the file has."""
    results = take_fields(arrays, prefix, record, [name for name in names if prefix + name in arrays], *shape)
    for name, values in results.items():
        if (known := f"{prefix}{name}_known") in arrays:
            results[name] = masked(values, arrays.take(known, bool, *values.shape))
    return results


def _read_traces(arrays: Arrays) -> tuple[list[Array], dict[str, Array], Array, Array]:
    count = len(arrays.take("start", np.float32, None, 3))
    queries = list(take_fields(arrays, "", QUERY, TRACE_QUERY, count).values())
    points = np.zeros((0, 3), np.float32)
    contents = np.zeros(0, np.int32)
    if "point" in arrays:
        points = arrays.take("point", np.float32, None, 3)
        contents = arrays.take("point_contents", np.int32, len(points))
    return queries, _read_results(arrays, "", maps.TRACE, TRACE_RESULT, count), points, contents


def save(
    path: StrPath, model: Model, world: maps.World, states: Array, commands: Array, **settings: Any
) -> None:
    """Play the commands, and write them with their results as a movement recording."""
    check_batch(states, commands)
    with reading(path):
        check_length(*commands.shape)
    write(path, played(model, world, states, commands, settings))


def played(
    model: Model, world: maps.World, states: Array, commands: Array, settings: dict[str, Any]
) -> dict[str, Any]:
    """The arrays of a movement recording."""
    frames, details = model.record(world, states, commands, details=True, **settings)
    columns = dict(zip(model.default_settings, model.setting_columns(settings, len(states)), strict=False))
    return {
        "format_version": VERSION,
        **model.describe(),
        **world_arrays(world),
        "ps0": np.ascontiguousarray(states).view(np.int32).reshape(len(states), WORDS),
        "label": np.full(len(states), "verimove"),
        **{name: np.resize(column, len(states)) for name, column in columns.items()},
        "settings": " ".join(columns),
        **command_arrays(commands),
        "ps": frames.view(np.int32).reshape(*frames.shape, WORDS),
        "viewheight": frames["viewheight"],
        **fields(details),
    }
