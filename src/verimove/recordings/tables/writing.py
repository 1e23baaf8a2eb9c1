"""From a recording to the rows of a table."""

import json
from collections.abc import Iterator, Mapping

import numpy as np

from verimove.arguments import Array
from verimove.io import Arrays
from verimove.recordings.compare import fields, flat_names
from verimove.recordings.recorded import VERSION, Runs
from verimove.recordings.tables.cells import Column, Table
from verimove.recordings.tables.columns import LISTS, TEXTS

_ROWS = 1 << 13  # at a time


def movement(arrays: Arrays, sets: Mapping[str, Runs]) -> Iterator[Table]:
    """What holds for a whole run, or for the file, is in the first row of each run."""
    header = _header(arrays)
    template: Table = {}
    for runs in sets.values():
        template |= _frames("", runs, np.zeros(0, int), header)
    for label, runs in sets.items():
        real = np.flatnonzero(np.arange(runs.shape[1]) < runs.numbering()[:, 2:])
        for first in range(0, len(real) or 1, _ROWS):
            yield _like(template, _frames(label, runs, real[first : first + _ROWS], header))


def _frames(label: str, runs: Runs, rows: Array, header: dict[str, Array]) -> Table:
    run, frame = np.divmod(rows, runs.shape[1] or 1)
    numbers, firsts, _ = runs.numbering()[run].T
    results = runs.results_at((run, frame))
    held = set(runs.held())
    unknown = {
        flat for name in results.keys() - held for flat in flat_names(name, results[name].shape[1:])
    } - held
    motion = {name: results.pop(name) for name in ("origin", "velocity") if name in results}
    once = {name: np.repeat(each, len(rows)) for name, each in header.items()}
    once |= runs.settings_of(run)
    return (
        _flat({"set": np.full(len(rows), label, object), "run": numbers, "frame": firsts + frame})
        | _flat(fields(runs.commands_at((run, frame))), "cmd_")
        | _flat(motion | results, leave_out=unknown)
        | _flat(once, known=frame == 0)
        | _flat(fields(runs.start_of(run)), "start_", frame == 0)
    )


def traces(arrays: Arrays, sets: Mapping[str, Mapping[str, Array]]) -> Iterator[Table]:
    template: Table = {}
    header = _header(arrays)
    for each in sets.values():
        template |= _queries("", each, np.zeros(0, int), header)
    for label, each in sets.items():
        rows = np.arange(len(next(iter(each.values()))))
        for first in range(0, len(rows) or 1, _ROWS):
            yield _like(template, _queries(label, each, rows[first : first + _ROWS], header))


def _queries(label: str, values: Mapping[str, Array], rows: Array, header: dict[str, Array]) -> Table:
    return (
        _flat({"set": np.full(len(rows), label, object), "query": rows})
        | _flat({name: each[rows] for name, each in values.items()})
        | _flat({name: np.repeat(each, len(rows)) for name, each in header.items()}, known=rows == 0)
    )


def _header(arrays: Arrays) -> dict[str, Array]:
    texts = {name: arrays.text(name, "") for name in TEXTS}
    texts |= {name: json.dumps(arrays[name].tolist()) for name in LISTS if np.size(arrays.get(name, ()))}
    header = {name: np.array([text], object) for name, text in texts.items() if text}
    return {"format_version": np.array([VERSION])} | header


def _flat(
    values: Mapping[str, Array],
    prefix: str = "",
    known: Array | bool = True,
    leave_out: set[str] | None = None,
) -> Table:
    table: Table = {}
    for name, array in values.items():
        names = flat_names(prefix + name, array.shape[1:])
        data = np.ma.getdata(array).reshape(len(array), len(names))
        gaps = np.ma.getmaskarray(array).reshape(data.shape)
        data = data.astype(np.int64) if data.dtype.kind in "biu" else data
        table |= {flat: Column(data[:, part], ~gaps[:, part] & known) for part, flat in enumerate(names)}
    return {name: column for name, column in table.items() if name not in (leave_out or ())}


def _like(template: Table, table: Table) -> Table:
    """With the template's columns, which are empty where the table has none."""
    count = len(table["set"].values)
    return {
        name: table.get(name) or Column(np.zeros(count, each.values.dtype), np.zeros(count, bool))
        for name, each in template.items()
    }
