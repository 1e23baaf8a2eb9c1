"""From the rows of a table to the arrays of a recording."""

import json
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from verimove.errors import BadInput, suggestion
from verimove.lowlevel.structs import Array
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE, Quake3
from verimove.npz import Arrays
from verimove.verify.compare import flat_names
from verimove.verify.recorded import (
    MAIN_SET,
    QUERY,
    USUAL_SETTINGS,
    WORDS,
    at_rest,
    check_length,
    word_count,
)
from verimove.verify.tables.cells import Column, Part, Table, as_column, check_size
from verimove.verify.tables.columns import BY_KEY, HIT, KINDS, LISTS, POINT, TEXTS, key

_MAX_SETS = 64


class _Rows:
    """A table that can say where a cell was."""

    def __init__(self, table: Table, lines: Array) -> None:
        self.table, self.lines = table, lines

    def take(self, rows: Array) -> "_Rows":
        if np.array_equal(rows, np.arange(len(self.lines))):  # as in most files, and a copy is large
            return self
        return _Rows({name: each.take(rows) for name, each in self.table.items()}, self.lines[rows])

    def refuse(self, wrong: Array, name: str, complaint: str) -> None:
        if wrong.any():
            raise BadInput(f"line {self.lines[wrong.argmax()]}, column {name}: {complaint}")

    def needed(self, name: str) -> Array:
        if name not in self.table:
            raise BadInput(f"it has no column named {name}")
        self.refuse(~self.table[name].known, name, "the cell is empty")
        return self.table[name].values

    def fill(self, records: Array, prefix: str = "", whole: bool = False) -> dict[str, Array]:
        """Put in what the table has of these records, and say which parts that was. `whole`: no gaps."""
        given = {}
        for name in records.dtype.names or ():
            field = records[name].reshape(len(records), word_count(records.dtype[name]))
            known = np.zeros(field.shape, bool)
            for part, flat in enumerate(flat_names(prefix + name, records.dtype[name].shape)):
                if flat in self.table and self.table[flat].known.any():
                    values = self.fitting(flat, field.dtype)
                    known[:, part] = self.table[flat].known
                    np.copyto(field[:, part], values, where=known[:, part])
                    if whole:
                        self.needed(flat)
            given[name] = known.reshape(records[name].shape)
        return given

    def fitting(self, name: str, kind: np.dtype[Any]) -> Array:
        """A 32-bit word may be written with or without its sign."""
        values = self.table[name].values
        cut = values.astype(kind)
        if kind.kind != "f":
            fits = (cut == values) | (kind.itemsize == 4) & (values.astype(np.uint32) == values)
            self.refuse(~fits, name, f"the number does not fit in {kind}")
        return cut

    def constant(self, name: str, groups: Array, what: str) -> Column:
        """For each group of rows, the one value that its cells have, if any has one."""
        values, known = self.table[name]
        count, rows = int(groups.max()) + 1, np.flatnonzero(known)[::-1]
        one = Column(np.zeros(count, values.dtype), np.zeros(count, bool))
        one.values[groups[rows]], one.known[groups[rows]] = values[rows], True
        same = (values == one.values[groups]) | (values != values)
        self.refuse(known & ~same, name, f"it differs from an earlier cell, and must be the same for {what}")
        return one


def to_arrays(parts: Iterable[Part]) -> Arrays:
    rows, ignored = _gather(parts)
    arrays = Arrays({"ignored_columns": np.array(ignored, str)})
    arrays.kind = "recording"
    for name in rows.table.keys() & {*TEXTS, *LISTS, "format_version"}:
        (value,), (known,) = rows.constant(name, np.zeros(len(rows.lines), int), "the whole file")
        if known:
            arrays[name] = _list(name, value) if name in LISTS else np.array(value)
    if "cmd_server_time" in rows.table:
        arrays.update(_movement(rows, arrays.text("settings", " ".join(USUAL_SETTINGS)).split(), arrays))
    elif rows.table.keys() & {"end_x", "point_x"}:
        arrays.update(_traces(rows))
    else:
        hint = suggestion("cmd_server_time", ignored).replace("did you mean", "is it")
        raise BadInput(f"it has no column cmd_server_time (for movement) or end_x (for traces){hint}")
    return arrays


def _list(name: str, text: str) -> Array:
    try:
        return np.array(json.loads(text), np.float32 if name == "solid_places" else np.int32)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise BadInput(f"column {name}: {text!r:.40} is not a JSON list of numbers") from None


def _gather(parts: Iterable[Part]) -> tuple[_Rows, list[str]]:
    """The columns that we know, and the headings of the others."""
    tables, lines, ignored = list[Table](), list[Array](), dict[str, None]()
    names = dict(BY_KEY)
    for part in parts:
        for heading in (each for each in part.cells if key(each) == "settings" and not tables):
            own = " ".join(as_column(part.cells[heading], "O", False, str).values).split()
            names = {key(name): name for name in own} | BY_KEY
        tables.append(_typed(part, names))
        lines.append(np.array(part.lines))
        ignored |= dict.fromkeys(each.strip() for each in part.cells if key(each) not in (*names, ""))
        check_size(sum(map(len, lines)), len(ignored))
    if not tables:
        raise BadInput("it has no rows")
    whole = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        pieces = [
            table.pop(name) if name in table else _empty(name, len(numbers))
            for table, numbers in zip(tables, lines, strict=True)
        ]
        whole[name] = Column(*map(np.concatenate, zip(*pieces, strict=True)))
    return _Rows(whole, np.concatenate(lines)), list(ignored)


def _empty(name: str, count: int) -> Column:
    return as_column([""] * count, KINDS.get(name, "i"), False, str).narrowed()


def _typed(part: Part, names: dict[str, str]) -> Table:
    table = {}
    for heading, cells in part.cells.items():
        if name := names.get(key(heading)):
            if name in table:
                raise BadInput(f"it has two columns named {name}")
            table[name] = as_column(
                cells,
                KINDS.get(name, "i"),
                part.decimal_comma,
                lambda row, name=name: f"line {part.lines[row]}, column {name}",  # type: ignore[misc]
            ).narrowed()
    return table


def _movement(rows: _Rows, settings: list[str], header: Arrays) -> dict[str, Array]:
    count = len(rows.lines)
    for name, default in (("run", np.zeros(count, np.int64)), ("frame", np.arange(count))):
        rows.table.setdefault(name, Column(default, np.ones(count, bool)))
    labels = rows.table["set"].values if "set" in rows.table else np.full(count, "", object)
    plain = {each: unicodedata.normalize("NFC", each.lower()) or MAIN_SET for each in dict.fromkeys(labels)}
    sets = {label: number for number, label in enumerate(dict.fromkeys(plain.values()))}
    if len(sets) > _MAX_SETS:
        raise BadInput(f"it is past the limit of {_MAX_SETS} sets")
    numbers = np.fromiter((sets[plain[each]] for each in labels), int, count)
    order, arrays = np.lexsort((rows.needed("frame"), rows.needed("run"))), dict[str, Array]()
    for label, number in sets.items():
        prefix = "" if label == MAIN_SET else f"{label}_"
        runs = _runs(rows.take(order[numbers[order] == number]), settings, "qvm_sha256" in header)
        arrays |= {prefix + name: each for name, each in runs.items()}
    return arrays


def _runs(rows: _Rows, settings: list[str], of_module: bool) -> dict[str, Array]:
    """The rows are in order. A run that is shorter than another repeats its last command, with no results."""
    frames = rows.fitting("frame", np.dtype(np.int32))
    numbers, firsts, run, lengths = np.unique(rows.fitting("run", frames.dtype), True, True, True)
    steps = np.arange(len(run)) - firsts[run]
    rows.refuse(frames != frames[firsts][run] + steps, "frame", "a frame before it is missing or repeated")
    check_length(len(numbers), int(lengths.max()))
    grid = firsts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    real = np.arange(lengths.max()) < lengths[:, None]
    own = [name for name in rows.table if name.startswith("start_") or name in settings]
    per_run = _Rows({name: rows.constant(name, run, "a whole run") for name in own}, rows.lines[firsts])
    if "start_origin_x" in per_run.table:
        complaint = "the cell is empty, yet by its set, run and frame this row is the first of a run"
        per_run.refuse(~per_run.table["start_origin_x"].known, "start_origin_x", complaint)
    start = _starts(per_run, of_module)
    commands = np.zeros(len(run), COMMAND)
    commands["weapon"] = start["weapon"][run]
    rows.needed("cmd_server_time")
    rows.fill(commands, "cmd_", whole=True)
    arrays = {"ps0": start.view(np.int32).reshape(-1, WORDS)}
    arrays["extents"] = np.column_stack([numbers, frames[firsts], lengths])
    arrays |= {f"cmd_{name}": commands[name][grid] for name in COMMAND.names or ()}
    for name in (each for each in settings if each in per_run.table and per_run.table[each].known.any()):
        per_run.needed(name)
        arrays[name] = per_run.fitting(name, frames.dtype)
    return arrays | _results(rows, grid, real)


def _starts(rows: _Rows, of_module: bool) -> Array:
    start = np.repeat(at_rest(Quake3()), len(rows.lines))
    for name in (PLAYER_STATE.names or ()) if of_module else ["origin"]:
        for flat in flat_names(f"start_{name}", PLAYER_STATE[name].shape):
            rows.needed(flat)
    rows.fill(start, "start_", whole=True)
    return start


def _results(rows: _Rows, grid: Array, real: Array) -> dict[str, Array]:
    states, details = np.zeros(len(rows.lines), PLAYER_STATE), np.zeros(len(rows.lines), DETAILS)
    words = np.column_stack([each.reshape(len(states), -1) for each in rows.fill(states).values()])
    results: dict[str, tuple[Array, Array]] = {"ps": (states.view(np.int32).reshape(-1, WORDS), words)}
    results |= {name: (details[name], known) for name, known in rows.fill(details).items()}
    arrays: dict[str, Array] = {}
    for name, (values, known) in results.items():
        arrays |= _with_gaps(name, values[grid], (known[grid].T & real.T).T)
    return arrays


def _with_gaps(name: str, values: Array, known: Array) -> dict[str, Array]:
    if not known.any():
        return {}
    return {name: values} if known.all() else {name: values, f"{name}_known": known}


def _traces(rows: _Rows) -> dict[str, Array]:
    is_point = rows.table["point_x"].known if "point_x" in rows.table else np.zeros(len(rows.lines), bool)
    traces, at = rows.take(np.flatnonzero(~is_point)), rows.take(np.flatnonzero(is_point))
    queries, hits = np.zeros(len(traces.lines), QUERY), np.zeros(len(traces.lines), HIT)
    points = np.zeros(len(at.lines), POINT)
    for some, records in ((traces, queries), (at, points)):
        for name in (records.dtype.names or ()) if len(records) else ():
            for flat in flat_names(name, records.dtype[name].shape):
                some.needed(flat)
        some.fill(records)
    arrays = {name: each[name] for each in (queries, points) for name in each.dtype.names or ()}
    for name, known in traces.fill(hits).items():
        arrays |= _with_gaps(name, hits[name], known)
    return arrays
