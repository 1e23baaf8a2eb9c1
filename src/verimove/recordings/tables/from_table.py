"""From the rows of a table to the arrays of a recording, with errors that name the line and the column."""

import json
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.io import Arrays
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE
from verimove.recordings.arrays import setting_names
from verimove.recordings.compare import fields, flat_layout, flat_names
from verimove.recordings.recording import MAIN_SET, TRACE_QUERY, TRACE_RESULT
from verimove.recordings.runs import check_set_size
from verimove.recordings.tables import columns
from verimove.recordings.tables.columns import Column, RowGroup, Table, as_column, collapsed, heading_key
from verimove.recordings.tables.table_runs import TableRuns, field_at, fill_records

_MAX_SETS = 64
_INT32 = np.dtype(np.int32)


class FileContents(NamedTuple):
    """A recording's arrays, as an .npz has them. A table's runs are kept apart, by their set's prefix."""

    arrays: Arrays
    table_runs: dict[str, TableRuns]


class _Rows:
    """A table with the line that each row came from, so that its checks can say where a bad cell is."""

    def __init__(self, table: Table, lines: Array) -> None:
        self.table = table
        self.lines = lines

    def take(self, rows: Array) -> "_Rows":
        if np.array_equal(rows, np.arange(len(self.lines))):  # as in most files, and a copy is large
            return self
        return _Rows({name: each.take(rows) for name, each in self.table.items()}, self.lines[rows])

    def refuse(self, wrong: Array, name: str, complaint: str) -> None:
        """Raise BadInput for the first row that is `wrong`, if there is one."""
        if wrong.any():
            raise BadInput(f"line {self.lines[wrong.argmax()]}, column {name}: {complaint}")

    def required(self, name: str) -> Array:
        """The values of a column that must be there, with no empty cell."""
        if name not in self.table:
            raise BadInput(f"it has no column named {name}")
        self.refuse(~collapsed(self.table[name].known), name, "the cell is empty")
        return self.table[name].values

    def columns_of(self, record: np.dtype[Any], prefix: str = "", no_gaps: bool = False) -> Table:
        """The columns of a record that have any cell, by their flat names without the prefix."""
        found = {}
        for flat, (name, _) in flat_layout(record).items():
            column = self.table.get(prefix + flat)
            if column and collapsed(column.known).any():
                found[flat] = Column(self.values_as(prefix + flat, record[name].base), column.known)
                if no_gaps:
                    self.required(prefix + flat)
        return found

    def values_as(self, name: str, dtype: np.dtype[Any]) -> Array:
        """A column's values in that type or a narrower one. A 32-bit word may be signed or unsigned."""
        values = self.table[name].values
        if np.can_cast(values.dtype, dtype):
            return values
        cast = values.astype(dtype)
        fits = cast == values
        if dtype.itemsize == _INT32.itemsize:
            fits |= values.astype(np.uint32) == values
        self.refuse(~fits, name, f"the number does not fit in {dtype}")
        return cast

    def one_per_group(self, name: str, groups: Array, count: int, group_name: str) -> Column:
        """For each of `count` groups of rows, the value that all its filled cells must have."""
        values, known = self.table[name]
        if len(collapsed(values)) == len(collapsed(known)) == 1:
            return Column(values[:count], known[:count])
        rows = np.flatnonzero(known)
        values = values[rows]
        groups = groups[rows]
        result = Column(np.zeros(count, values.dtype), np.zeros(count, bool))
        result.values[groups[::-1]] = values[::-1]  # in reverse, so that each group's first cell is kept
        result.known[groups] = True
        same = (values == result.values[groups]) | (values != values)
        complaint = f"it differs from an earlier cell, and must be the same for {group_name}"
        _Rows({}, self.lines[rows]).refuse(~same, name, complaint)
        return result


def contents_of(groups: Iterable[RowGroup]) -> FileContents:
    """The contents of a recording, from the row groups of its file."""
    rows, ignored = _gather(groups)
    if {"snapshot", "game_state"} <= set(ignored) and "cmd_server_time" not in rows.table:
        raise BadInput("it is a table of a demo, which has no commands to replay; give the demo itself")
    arrays = Arrays({"ignored_columns": np.array(ignored, str)})
    arrays.kind = "recording"
    file_columns = *columns.TEXT_COLUMNS, *columns.LIST_COLUMNS, "format_version"
    for name in (each for each in file_columns if each in rows.table):
        (value,), (known,) = rows.one_per_group(name, np.zeros(len(rows.lines), int), 1, "the whole file")
        if known:
            arrays[name] = _parse_list(name, value) if name in columns.LIST_COLUMNS else np.array(value)
    if "cmd_server_time" in rows.table:
        if "physics" in rows.table and "format_version" not in arrays:  # so verimove did not write it
            values, known = rows.table["physics"]
            complaint = "66 would mean steps of 8 ms: write 0 for steps of 66 ms, and 1 for 8 ms"
            rows.refuse(known & (values == 66), "physics", complaint)
        return FileContents(arrays, _movement_sets(rows, setting_names(arrays), "qvm_sha256" in arrays))
    if not rows.table.keys() & {"end_x", "point_x"}:
        hint = suggestion("cmd_server_time", ignored).replace("did you mean", "is it")
        raise BadInput(f"it has no column cmd_server_time (for movement) or end_x (for traces){hint}")
    arrays.update(_trace_arrays(rows))
    return FileContents(arrays, {})


def _parse_list(name: str, text: str) -> Array:
    try:
        return np.array(json.loads(text), np.float32 if name == "solid_places" else np.int32)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise BadInput(f"column {name}: {text!r:.40} is not a JSON list of numbers") from None


def _gather(groups: Iterable[RowGroup]) -> tuple[_Rows, list[str]]:
    """All the rows of the columns that we know, and the headings of the other columns."""
    tables = list[Table]()
    lines = list[Array]()
    ignored = dict[str, None]()
    names = columns.NAME_BY_KEY
    count = 0
    for given in groups:
        if not tables:
            names = _known_names(given)
        for group, table in _convert_or_reread(given, names):
            tables.append(table)
            lines.append(np.array(group.lines))
            keys = {heading.strip(): heading_key(heading) for heading in group.cells}
            ignored |= dict.fromkeys(heading for heading, key in keys.items() if key and key not in names)
            count += len(group.lines)
            columns.check_table_size(count, len(ignored))
    if not tables:
        raise BadInput("it has no rows")
    whole = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        pieces = [
            table.pop(name) if name in table else _empty_column(name, len(numbers))
            for table, numbers in zip(tables, lines, strict=True)
        ]
        whole[name] = Column(*map(columns.concatenate_rows, zip(*pieces, strict=True)))
    return _Rows(whole, np.concatenate(lines)), list(ignored)


def _known_names(first_group: RowGroup) -> dict[str, str]:
    """Our columns' names by their keys, with those of the settings that the file's first rows name."""
    settings = []
    for heading, cells in first_group.cells.items():
        if heading_key(heading) == "settings":
            settings = " ".join(as_column(cells, "O", False, str).values).split()
    return {heading_key(name): name for name in settings} | columns.NAME_BY_KEY


def _empty_column(name: str, count: int) -> Column:
    return as_column([""], columns.COLUMN_TYPES.get(name, "i"), False, str).repeated(count)


def _convert_or_reread(group: RowGroup, names: dict[str, str]) -> Iterator[tuple[RowGroup, Table]]:
    """The fast path cannot say where a bad cell is, so after an error its rows are read again slowly."""
    try:
        yield group, _convert(group, names)
    except BadInput:
        if group.reread is None:
            raise
        yield from ((each, _convert(each, names)) for each in group.reread())


def _convert(group: RowGroup, names: dict[str, str]) -> Table:
    def place(name: str, row: int) -> str:
        return f"line {group.lines[row]}, column {name}"

    table = {}
    for heading, cells in group.cells.items():
        if name := names.get(heading_key(heading)):
            if name in table:
                raise BadInput(f"it has two columns named {name}")
            kind = columns.COLUMN_TYPES.get(name, "i")
            table[name] = as_column(cells, kind, group.decimal_comma, partial(place, name))
    return table


def _movement_sets(rows: _Rows, settings: list[str], of_module: bool) -> dict[str, TableRuns]:
    """Sort the rows into sets, which are returned by their prefix in an .npz."""
    count = len(rows.lines)
    one_run = Column(np.zeros(1, np.int8), np.ones(1, bool)).repeated(count)
    rows.table.setdefault("run", one_run)
    rows.table.setdefault("frame", Column(np.arange(count), one_run.known))
    cells = collapsed(rows.table.pop("set", _empty_column("set", count)).values)
    changes = _changing_rows(cells)
    cells = cells[changes]
    labels = {cell: unicodedata.normalize("NFC", cell.lower()) or MAIN_SET for cell in dict.fromkeys(cells)}
    sets = {label: number for number, label in enumerate(dict.fromkeys(labels.values()))}
    if len(sets) > _MAX_SETS:
        raise BadInput(f"it is past the limit of {_MAX_SETS} sets")
    set_numbers = np.array([sets[labels[cell]] for cell in cells], np.int8)
    set_of_row = set_numbers.repeat(np.diff(changes, append=count))
    order = _sorted_rows(rows.required("frame"), rows.required("run"))
    runs = {}
    for label, number in sets.items():
        prefix = "" if label == MAIN_SET else f"{label}_"
        runs[prefix] = _runs_of_set(rows.take(order[set_of_row[order] == number]), settings, of_module)
    return runs


def _changing_rows(values: Array) -> Array:
    """The rows that differ from the one above."""
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def _sorted_rows(frames: Array, runs: Array) -> Array:
    """The order of the rows by run and frame. Most files have it already, and a sort is slow."""
    if ((runs[:-1] < runs[1:]) | (runs[:-1] == runs[1:]) & (frames[:-1] <= frames[1:])).all():
        return np.arange(len(runs))
    return np.lexsort((frames, runs))


def _runs_of_set(rows: _Rows, settings: list[str], of_module: bool) -> TableRuns:
    """The runs of one set, from its sorted rows. A module's runs need every field of their starts."""
    extents, first_rows, run_of_row = _split_into_runs(rows)
    names = [name for name in rows.table if name.startswith("start_") or name in settings]
    table = {name: rows.one_per_group(name, run_of_row, len(first_rows), "a whole run") for name in names}
    per_run = _Rows(table, rows.lines[first_rows])
    if "start_origin_x" in table:
        complaint = "the cell is empty, yet by its set, run and frame this row is the first of a run"
        per_run.refuse(~table["start_origin_x"].known, "start_origin_x", complaint)
    for flat in flat_layout(PLAYER_STATE) if of_module else flat_names("origin", (3,)):
        per_run.required(f"start_{flat}")
    starts = per_run.columns_of(PLAYER_STATE, "start_", no_gaps=True)
    rows.required("cmd_server_time")
    commands = rows.columns_of(COMMAND, "cmd_", no_gaps=True)
    values = {}
    for name in (each for each in settings if each in table and table[each].known.any()):
        per_run.required(name)
        values[name] = per_run.values_as(name, _INT32).astype(_INT32)
    results = rows.columns_of(PLAYER_STATE) | rows.columns_of(DETAILS)
    return TableRuns(starts, commands, values, results, extents, first_rows)


def _split_into_runs(rows: _Rows) -> tuple[Array, Array, Array]:
    """The extents of the runs, the first row of each, and the run of each row."""
    frames = rows.values_as("frame", _INT32)
    runs = rows.values_as("run", _INT32)
    changes = _changing_rows(runs)
    numbers, firsts, which = np.unique(runs[changes], return_index=True, return_inverse=True)
    firsts = changes[firsts]
    run_of_row = which.astype(_INT32).repeat(np.diff(changes, append=len(runs)))
    gaps = frames != (frames[firsts] - firsts)[run_of_row] + np.arange(len(run_of_row))
    rows.refuse(gaps, "frame", "a frame before it is missing or repeated")
    lengths = np.bincount(run_of_row)
    check_set_size(len(numbers), int(lengths.max()))
    return np.stack([numbers, frames[firsts], lengths], 1, dtype=_INT32), firsts, run_of_row


def _trace_arrays(rows: _Rows) -> dict[str, Array]:
    is_point = rows.table["point_x"].known if "point_x" in rows.table else np.zeros(len(rows.lines), bool)
    traces = rows.take(np.flatnonzero(~is_point))
    points = rows.take(np.flatnonzero(is_point))
    arrays = _whole_records(traces, TRACE_QUERY) | _whole_records(points, columns.POINT_QUERY)
    results = traces.columns_of(TRACE_RESULT)
    for name in TRACE_RESULT.names or ():
        if found := field_at(TRACE_RESULT, name, results, np.arange(len(traces.lines))):
            arrays[name] = found.values
            if not found.known.all():
                arrays[f"{name}_known"] = found.known
    return arrays


def _whole_records(rows: _Rows, record: np.dtype[Any]) -> dict[str, Array]:
    """The fields of a record for each row. If there is any row, they are all required."""
    count = len(rows.lines)
    if count:
        for flat in flat_layout(record):
            rows.required(flat)
    return fields(fill_records(np.zeros(count, record), rows.columns_of(record), np.arange(count)))
