"""From a recording to the rows of a table."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.io import Arrays
from verimove.recordings.arrays import FORMAT_VERSION
from verimove.recordings.compare import fields, flat_names
from verimove.recordings.recording import TabularRecording, TraceRecording
from verimove.recordings.runs import Runs
from verimove.recordings.tables.columns import LIST_COLUMNS, TEXT_COLUMNS, Column, Table

GROUP_ROWS = 1 << 13


def table_of(recorded: TabularRecording, arrays: Arrays) -> Iterator[Table]:
    """The rows of a recording that was parsed from `arrays`, in one or more groups.

    Every group has the columns of all the sets, which are empty where its own set has none.
    """
    header = _file_columns(arrays)
    if isinstance(recorded, TraceRecording):
        sets = [
            (partial(_query_table, label, values), np.arange(len(next(iter(values.values())))))
            for label, values in recorded.sets().items()
        ]
    else:
        sets = [(partial(_frame_table, *each), _frame_rows(each[1])) for each in recorded.sets.items()]
    empty_tables = [build(rows[:0], header) for build, rows in sets]
    types = {name: column.values.dtype for table in empty_tables for name, column in table.items()}
    for build, rows in sets:
        for group in np.split(rows, range(GROUP_ROWS, len(rows), GROUP_ROWS)):
            table = build(group, header)
            yield {name: table.get(name) or _empty_column(len(group), dtype) for name, dtype in types.items()}


def _empty_column(count: int, dtype: np.dtype[Any]) -> Column:
    return Column(np.zeros(count, dtype), np.zeros(count, bool))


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
    their_columns = {flat for name in partial_fields for flat in flat_names(name, results[name].shape[1:])}
    absent = their_columns - recorded
    leading = {name: results.pop(name) for name in ("origin", "velocity") if name in results}
    once = {name: np.repeat(each, len(rows)) for name, each in header.items()} | runs.settings_of(run)
    index = {"set": np.full(len(rows), label, object), "run": run_numbers, "frame": first_frames + frame}
    return (
        flatten(index)
        | flatten(fields(runs.commands_at((run, frame))), "cmd_")
        | {name: column for name, column in flatten(leading | results).items() if name not in absent}
        | flatten(once, known=frame == 0)
        | flatten(fields(runs.start_of(run)), "start_", frame == 0)
    )


def _query_table(label: str, values: Mapping[str, Array], rows: Array, header: dict[str, Array]) -> Table:
    return (
        flatten({"set": np.full(len(rows), label, object), "query": rows})
        | flatten({name: each[rows] for name, each in values.items()})
        | flatten({name: np.repeat(each, len(rows)) for name, each in header.items()}, known=rows == 0)
    )


def _file_columns(arrays: Arrays) -> dict[str, Array]:
    """The one value of each column that holds for the whole file."""
    texts = {name: arrays.text(name, "") for name in TEXT_COLUMNS}
    lists = [name for name in LIST_COLUMNS if np.size(arrays.get(name, ()))]
    texts |= {name: json.dumps(arrays[name].tolist()) for name in lists}
    header = {name: np.array([text], object) for name, text in texts.items() if text}
    return {"format_version": np.array([FORMAT_VERSION])} | header


def flatten(values: Mapping[str, Array], prefix: str = "", known: Array | bool = True) -> Table:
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
