"""From the rows of a table to the arrays of a recording."""

import json
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.io import Arrays
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE
from verimove.recordings.compare import flat_names
from verimove.recordings.recorded import MAIN_SET, QUERY, USUAL_SETTINGS, check_length
from verimove.recordings.tables.cells import (
    Column,
    Part,
    Table,
    as_column,
    check_size,
    distinct,
    joined,
    same_throughout,
)
from verimove.recordings.tables.columns import BY_KEY, HIT, KINDS, LISTS, POINT, TEXTS, key
from verimove.recordings.tables.runs import TableRuns, field_of, fill

_MAX_SETS = 64
_WORD = np.dtype(np.int32)


class Contents(NamedTuple):
    """The arrays that the recording would have as an .npz, but for those of its runs, which are by prefix."""

    arrays: Arrays
    runs: dict[str, TableRuns]


class _Rows:
    """A table that can say where a cell was."""

    def __init__(self, table: Table, lines: Array) -> None:
        self.table = table
        self.lines = lines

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
        self.refuse(~distinct(self.table[name].known), name, "the cell is empty")
        return self.table[name].values

    def columns(self, record: np.dtype[Any], prefix: str = "", whole: bool = False) -> Table:
        """What the table has of a record, by its names without the prefix. `whole`: no gaps."""
        found = {}
        for name in record.names or ():
            for flat in flat_names(name, record[name].shape):
                if prefix + flat in self.table and distinct(known := self.table[prefix + flat].known).any():
                    found[flat] = Column(self.fitting(prefix + flat, record[name].base), known)
                    if whole:
                        self.needed(prefix + flat)
        return found

    def fitting(self, name: str, kind: np.dtype[Any]) -> Array:
        """In that type or a narrower one. A 32-bit word may be written with or without its sign."""
        values = self.table[name].values
        if np.can_cast(values.dtype, kind):
            return values
        cut = values.astype(kind)
        fits = (cut == values) | (kind.itemsize == 4) & (values.astype(np.uint32) == values)
        self.refuse(~fits, name, f"the number does not fit in {kind}")
        return cut

    def constant(self, name: str, groups: Array, count: int, what: str) -> Column:
        """For each of `count` groups of rows, the one value that its cells have, if any has one."""
        values, known = self.table[name]
        if len(distinct(values)) == len(distinct(known)) == 1:
            return Column(values[:count], known[:count])
        rows = np.flatnonzero(known)
        values = values[rows]
        groups = groups[rows]
        one = Column(np.zeros(count, values.dtype), np.zeros(count, bool))
        one.values[groups[::-1]] = values[::-1]
        one.known[groups] = True
        same = (values == one.values[groups]) | (values != values)
        complaint = f"it differs from an earlier cell, and must be the same for {what}"
        _Rows({}, self.lines[rows]).refuse(~same, name, complaint)
        return one


def contents_of(parts: Iterable[Part]) -> Contents:
    rows, ignored = _gather(parts)
    arrays = Arrays({"ignored_columns": np.array(ignored, str)})
    arrays.kind = "recording"
    for name in (each for each in (*TEXTS, *LISTS, "format_version") if each in rows.table):
        (value,), (known,) = rows.constant(name, np.zeros(len(rows.lines), int), 1, "the whole file")
        if known:
            arrays[name] = _list(name, value) if name in LISTS else np.array(value)
    if "cmd_server_time" in rows.table:
        settings = arrays.text("settings", " ".join(USUAL_SETTINGS)).split()
        return Contents(arrays, _movement(rows, settings, "qvm_sha256" in arrays))
    if not rows.table.keys() & {"end_x", "point_x"}:
        hint = suggestion("cmd_server_time", ignored).replace("did you mean", "is it")
        raise BadInput(f"it has no column cmd_server_time (for movement) or end_x (for traces){hint}")
    arrays.update(_traces(rows))
    return Contents(arrays, {})


def _list(name: str, text: str) -> Array:
    try:
        return np.array(json.loads(text), np.float32 if name == "solid_places" else np.int32)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise BadInput(f"column {name}: {text!r:.40} is not a JSON list of numbers") from None


def _gather(parts: Iterable[Part]) -> tuple[_Rows, list[str]]:
    """The columns that we know, and the headings of the others."""
    tables = list[Table]()
    lines = list[Array]()
    ignored = dict[str, None]()
    names = dict(BY_KEY)
    count = 0
    for given in parts:
        for heading in (each for each in given.cells if key(each) == "settings" and not tables):
            own = " ".join(as_column(given.cells[heading], "O", False, str).values).split()
            names = {key(name): name for name in own} | BY_KEY
        for part, table in _typed_parts(given, names):
            tables.append(table)
            lines.append(np.array(part.lines))
            ignored |= dict.fromkeys(
                each.strip() for each in part.cells if key(each) and key(each) not in names
            )
            check_size(count := count + len(part.lines), len(ignored))
    if not tables:
        raise BadInput("it has no rows")
    whole = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        pieces = [
            table.pop(name) if name in table else _empty(name, len(numbers))
            for table, numbers in zip(tables, lines, strict=True)
        ]
        whole[name] = Column(*map(joined, zip(*pieces, strict=True)))
    return _Rows(whole, np.concatenate(lines)), list(ignored)


def _empty(name: str, count: int) -> Column:
    return Column(
        *(same_throughout(each, count) for each in as_column([""], KINDS.get(name, "i"), False, str))
    )


def _typed_parts(part: Part, names: dict[str, str]) -> Iterator[tuple[Part, Table]]:
    try:
        yield part, _typed(part, names)
    except BadInput:
        if part.again is None:
            raise
        yield from ((each, _typed(each, names)) for each in part.again())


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
            )
    return table


def _movement(rows: _Rows, settings: list[str], of_module: bool) -> dict[str, TableRuns]:
    count = len(rows.lines)
    for name, default in (("run", same_throughout(np.zeros(1, np.int8), count)), ("frame", np.arange(count))):
        rows.table.setdefault(name, Column(default, same_throughout(np.ones(1, bool), count)))
    labels = distinct(rows.table.pop("set", _empty("set", count)).values)
    bounds = _bounds(labels)
    labels = labels[bounds]
    plain = {each: unicodedata.normalize("NFC", each.lower()) or MAIN_SET for each in dict.fromkeys(labels)}
    sets = {label: number for number, label in enumerate(dict.fromkeys(plain.values()))}
    if len(sets) > _MAX_SETS:
        raise BadInput(f"it is past the limit of {_MAX_SETS} sets")
    numbers = np.array([sets[plain[each]] for each in labels], np.int8).repeat(np.diff(bounds, append=count))
    order = _order(rows.needed("frame"), rows.needed("run"))
    return {
        "" if label == MAIN_SET else f"{label}_": _runs(
            rows.take(order[numbers[order] == number]), settings, of_module
        )
        for label, number in sets.items()
    }


def _bounds(values: Array) -> Array:
    """The rows that differ from the one above."""
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def _order(frames: Array, runs: Array) -> Array:
    if ((runs[:-1] < runs[1:]) | (runs[:-1] == runs[1:]) & (frames[:-1] <= frames[1:])).all():
        return np.arange(len(runs))
    return np.lexsort((frames, runs))


def _runs(rows: _Rows, settings: list[str], of_module: bool) -> TableRuns:
    """The rows are in order."""
    extents, firsts, run = _extents(rows)
    own = [name for name in rows.table if name.startswith("start_") or name in settings]
    per_run = _Rows(
        {name: rows.constant(name, run, len(firsts), "a whole run") for name in own}, rows.lines[firsts]
    )
    if "start_origin_x" in per_run.table:
        complaint = "the cell is empty, yet by its set, run and frame this row is the first of a run"
        per_run.refuse(~per_run.table["start_origin_x"].known, "start_origin_x", complaint)
    for name in (PLAYER_STATE.names or ()) if of_module else ["origin"]:
        for flat in flat_names(f"start_{name}", PLAYER_STATE[name].shape):
            per_run.needed(flat)
    starts = per_run.columns(PLAYER_STATE, "start_", whole=True)
    rows.needed("cmd_server_time")
    commands = rows.columns(COMMAND, "cmd_", whole=True)
    values = {}
    for name in (each for each in settings if each in per_run.table and per_run.table[each].known.any()):
        per_run.needed(name)
        values[name] = per_run.fitting(name, _WORD).astype(_WORD)
    return TableRuns(
        starts, commands, values, rows.columns(PLAYER_STATE) | rows.columns(DETAILS), extents, firsts
    )


def _extents(rows: _Rows) -> tuple[Array, Array, Array]:
    """The extents of the runs, the first row of each, and the run of each row."""
    frames = rows.fitting("frame", _WORD)
    runs = rows.fitting("run", _WORD)
    bounds = _bounds(runs)
    numbers, firsts, which = np.unique(runs[bounds], return_index=True, return_inverse=True)
    firsts = bounds[firsts]
    run = which.astype(_WORD).repeat(np.diff(bounds, append=len(runs)))
    gaps = frames != (frames[firsts] - firsts)[run] + np.arange(len(run))
    rows.refuse(gaps, "frame", "a frame before it is missing or repeated")
    lengths = np.bincount(run)
    check_length(len(numbers), int(lengths.max()))
    return np.stack([numbers, frames[firsts], lengths], 1, dtype=_WORD), firsts, run


def _traces(rows: _Rows) -> dict[str, Array]:
    is_point = rows.table["point_x"].known if "point_x" in rows.table else np.zeros(len(rows.lines), bool)
    traces = rows.take(np.flatnonzero(~is_point))
    at = rows.take(np.flatnonzero(is_point))
    queries = np.zeros(len(traces.lines), QUERY)
    points = np.zeros(len(at.lines), POINT)
    for some, records in ((traces, queries), (at, points)):
        for name in (records.dtype.names or ()) if len(records) else ():
            for flat in flat_names(name, records.dtype[name].shape):
                some.needed(flat)
        fill(records, some.columns(records.dtype), np.arange(len(records)))
    arrays = {name: each[name] for each in (queries, points) for name in each.dtype.names or ()}
    hits = traces.columns(HIT)
    for name in HIT.names or ():
        if found := field_of(HIT, name, hits, np.arange(len(queries))):
            arrays |= {name: found.values} | ({} if found.known.all() else {f"{name}_known": found.known})
    return arrays
