"""From a recording to the rows of a table."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.io import Arrays
from verimove.recordings.arrays import FORMAT_VERSION
from verimove.recordings.compare import fields, flat_names
from verimove.recordings.recording import TabularRecording, TraceRecording
from verimove.recordings.runs import Runs
from verimove.recordings.tables.columns import LIST_COLUMNS, TEXT_COLUMNS, Column, Table

_GROUP_ROWS = 1 << 13


def table_of(recorded: TabularRecording, arrays: Arrays) -> Iterator[Table]:
    """The rows of a recording that was parsed from `arrays`, in one or more groups with the same columns."""
    header = _file_columns(arrays)
    if isinstance(recorded, TraceRecording):
        return _row_groups(recorded.sets(), _query_rows, _query_table, header)
    return _row_groups(recorded.sets, _frame_rows, _frame_table, header)


def _row_groups(
    sets: Mapping[str, Any],
    rows_of: Callable[..., Array],
    build: Callable[..., Table],
    header: dict[str, Array],
) -> Iterator[Table]:
    """Every group has the columns of all the sets, which are empty where its own set has none."""
    template: Table = {}
    for each in sets.values():
        template |= build("", each, np.zeros(0, int), header)
    for label, each in sets.items():
        rows = rows_of(each)
        for first in range(0, len(rows) or 1, _GROUP_ROWS):
            group = rows[first : first + _GROUP_ROWS]
            table = build(label, each, group, header)
            yield {
                name: table.get(name) or _empty_like(column, len(group)) for name, column in template.items()
            }


def _empty_like(column: Column, count: int) -> Column:
    return Column(np.zeros(count, column.values.dtype), np.zeros(count, bool))


def _frame_rows(runs: Runs) -> Array:
    """The flat index of each frame that is not padding."""
    return np.flatnonzero(np.arange(runs.shape[1]) < runs.numbering()[:, 2:])


def _frame_table(label: str, runs: Runs, rows: Array, header: dict[str, Array]) -> Table:
    """What holds for a whole run, or for the file, is written in the first row of each run."""
    run, frame = np.divmod(rows, runs.shape[1] or 1)
    run_numbers, first_frames, _ = runs.numbering()[run].T
    results = runs.results_at((run, frame))
    recorded = set(runs.result_names())
    partial_fields = results.keys() - recorded
    absent = {
        flat for name in partial_fields for flat in flat_names(name, results[name].shape[1:])
    } - recorded
    leading = {name: results.pop(name) for name in ("origin", "velocity") if name in results}
    once = {name: np.repeat(each, len(rows)) for name, each in header.items()} | runs.settings_of(run)
    index = {"set": np.full(len(rows), label, object), "run": run_numbers, "frame": first_frames + frame}
    return (
        _flatten(index)
        | _flatten(fields(runs.commands_at((run, frame))), "cmd_")
        | {name: column for name, column in _flatten(leading | results).items() if name not in absent}
        | _flatten(once, known=frame == 0)
        | _flatten(fields(runs.start_of(run)), "start_", frame == 0)
    )


def _query_rows(values: Mapping[str, Array]) -> Array:
    return np.arange(len(next(iter(values.values()))))


def _query_table(label: str, values: Mapping[str, Array], rows: Array, header: dict[str, Array]) -> Table:
    return (
        _flatten({"set": np.full(len(rows), label, object), "query": rows})
        | _flatten({name: each[rows] for name, each in values.items()})
        | _flatten({name: np.repeat(each, len(rows)) for name, each in header.items()}, known=rows == 0)
    )


def _file_columns(arrays: Arrays) -> dict[str, Array]:
    """The one value of each column that holds for the whole file."""
    texts = {name: arrays.text(name, "") for name in TEXT_COLUMNS}
    texts |= {
        name: json.dumps(arrays[name].tolist()) for name in LIST_COLUMNS if np.size(arrays.get(name, ()))
    }
    header = {name: np.array([text], object) for name, text in texts.items() if text}
    return {"format_version": np.array([FORMAT_VERSION])} | header


def _flatten(values: Mapping[str, Array], prefix: str = "", known: Array | bool = True) -> Table:
    """A column for each number of each field. A cell is empty where it is masked, or not `known`."""
    table: Table = {}
    for name, array in values.items():
        names = flat_names(prefix + name, array.shape[1:])
        data = np.ma.getdata(array).reshape(len(array), len(names))
        gaps = np.ma.getmaskarray(array).reshape(data.shape)
        if data.dtype.kind in "biu":
            data = data.astype(np.int64)
        table |= {flat: Column(data[:, part], ~gaps[:, part] & known) for part, flat in enumerate(names)}
    return table
