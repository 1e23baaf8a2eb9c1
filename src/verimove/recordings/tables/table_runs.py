"""The runs of a table, which are kept as its columns so that they take no more memory than its cells."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np

from verimove import movement
from verimove.arguments import Array
from verimove.maps import GameName
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE, Model, Quake3
from verimove.recordings.arrays import state_words
from verimove.recordings.compare import flat_layout, flat_names, masked
from verimove.recordings.runs import ALL, FrameIndex, Runs, chunk_slices, state_at_rest
from verimove.recordings.tables.columns import Column, Table, collapsed, take_rows

_RESULT_FIELDS = {name: record for record in (PLAYER_STATE, DETAILS) for name in record.names or ()}


@cache
def _default_start(game: GameName) -> Array:
    """It supplies the fields that a table lacks."""
    return state_at_rest(movement.UrbanTerror() if game == "urt" else Quake3())


def _with_new_defaults(built: Array, old: Array, new: Array) -> Array:
    """A copy of `built`, in which each column that is still as in `old` is as in `new`."""
    records = built.copy()
    for name, index in flat_layout(old.dtype).values():
        was = old[name][index]
        if not np.array_equal(was, new[name][index]) and np.array_equal(was, built[name][index]):
            records[name][index] = new[name][index]
    return records


def fill_records(records: Array, table: Table, rows: Array) -> Array:
    """Copy those rows of the table into the records' fields of the same names, and return the records."""
    for flat, (name, index) in flat_layout(records.dtype).items():
        if flat in table:
            records[name][index] = take_rows(table[flat].values, rows)
    return records


def field_at(record: np.dtype[Any], name: str, table: Table, rows: Array) -> Column | None:
    """One field of the record at those rows, or None if the table has no column of it."""
    shape = rows.shape + record[name].shape
    if not (given := table.keys() & flat_names(name, record[name].shape)):
        return None
    field = Column(np.zeros(shape, record[name].base), np.zeros(shape, bool))
    for flat in given:
        _, index = flat_layout(record)[flat]
        field.values[index], field.known[index] = table[flat].take(rows)
    return field


class TableRuns(Runs):
    """`Runs` that are backed by a table's columns. The methods do what those of `Runs` do.

    `start`, `commands` and `results` are built when first asked for. A user may edit them, so from then on
    the methods read them and not the columns. In those arrays a short run is padded: it repeats its last
    command, with masked results.
    """

    extents: Array

    def __init__(
        self,
        starts: Table,
        commands: Table,
        settings: dict[str, Any],
        results: Table,
        extents: Array,
        first_rows: Array,
    ) -> None:
        """`starts` has a row for each run. A run's frames are the rows from its `first_rows` on."""
        self.settings = settings
        self.extents = extents
        self._starts = starts
        self._game: GameName = "quake3"
        self._commands = commands
        self._results = results
        self._first_rows = first_rows
        self._longest = int(extents[:, 2].max())

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        """The starting states of all the runs."""
        return self.start_of(ALL)

    @cached_property
    def commands(self) -> Array:  # type: ignore[override]
        """The padded commands of all the runs."""
        return self.commands_at((ALL, ALL))

    @cached_property
    def results(self) -> dict[str, Array]:  # type: ignore[override]
        """The padded results of all the runs."""
        return self.results_at((ALL, ALL))

    @property
    def shape(self) -> tuple[int, int]:
        """The count of runs, and the length of the longest."""
        return len(self.extents), self._longest

    def lengths(self) -> Array:
        """Each run's own length, unless the user may have put results in its padding."""
        return super().lengths() if self._is_built("results") else self.extents[:, 2]

    def result_names(self) -> list[str]:
        """The fields that have all their columns, and the columns of the others."""
        if self._is_built("results"):
            return super().result_names()
        names = []
        for name, record in _RESULT_FIELDS.items():
            columns = flat_names(name, record[name].shape)
            given = [flat for flat in columns if flat in self._results]
            names += [name] if len(given) == len(columns) else given
        return names

    def started_as(self, model: Model) -> Runs:
        """As any set's. In an array that has been built, a column that the user has edited is kept."""
        if model._game == self._game:
            return self
        runs = self._with(_game=model._game)
        for name in filter(self._is_built, ("start", "commands")):
            old, new = self._as_read(name), runs._as_read(name)
            vars(runs)[name] = _with_new_defaults(vars(self)[name], old, new)
        return runs

    def part(self, runs: slice | Array) -> Runs:
        """Only those runs. They share the columns of frames with this set."""
        if any(map(self._is_built, ("start", "commands", "results"))):
            return super().part(runs)
        rows = np.arange(len(self.extents))[runs]
        subset = self._with(extents=self.extents[rows], _first_rows=self._first_rows[rows])
        subset.settings = self.settings_of(rows)
        subset._starts = {name: each.take(rows) for name, each in self._starts.items()}
        return subset

    def start_of(self, runs: slice | Array) -> Array:
        """The starting states of those runs, with a new player's values in the fields that are left out."""
        if self._is_built("start"):
            return super().start_of(runs)
        rows = np.arange(*runs.indices(len(self.extents))) if isinstance(runs, slice) else runs
        return fill_records(_default_start(self._game).repeat(len(rows)), self._starts, rows)

    def commands_at(self, at: FrameIndex) -> Array:
        """The commands of those frames. With no column for it, the weapon is the starting one.

        In Urban Terror it is then 0.
        """
        if self._is_built("commands"):
            return super().commands_at(at)
        rows, _ = self._table_rows(at)
        commands = np.zeros(rows.shape, COMMAND)
        if "weapon" not in self._commands and self._game == "quake3":
            start = self._starts.get("weapon")
            weapons = start.values if start else _default_start(self._game)["weapon"]
            commands["weapon"] = np.broadcast_to(weapons[:, None], self.shape)[at]
        return fill_records(commands, self._commands, rows)

    def results_at(self, at: FrameIndex) -> dict[str, Array]:
        """Each recorded field at those frames, masked in empty cells and in padding."""
        if self._is_built("results"):
            return super().results_at(at)
        rows, real = self._table_rows(at)
        found = {name: field_at(record, name, self._results, rows) for name, record in _RESULT_FIELDS.items()}
        return {name: masked(each.values, (each.known.T & real.T).T) for name, each in found.items() if each}

    def expected_at(self, at: FrameIndex) -> dict[str, Array]:
        """Each column of results at those frames, masked in empty cells and in padding."""
        if self._is_built("results"):
            return super().expected_at(at)
        rows, real = self._table_rows(at)
        padded = not real.all()
        expected = {}
        for flat, (values, known) in self._results.items():
            expected[flat] = take_rows(values, rows)
            if padded or not collapsed(known).all():
                expected[flat] = masked(expected[flat], take_rows(known, rows) & real)
        return expected

    def npz_arrays(self) -> Iterator[tuple[str, tuple[int, ...], Iterable[Array]]]:
        """For each of its arrays in an .npz: the name, the sizes of the leading axes, and the chunks."""
        count, length = self.shape
        yield "ps0", (count,), (state_words(self.start_of(rows)) for rows in chunk_slices(count))
        for name, values in ({"extents": self.extents} | self.settings).items():
            yield name, (count,), [values]
        chunks = list(itertools.product(chunk_slices(count, length), chunk_slices(length)))
        for name in COMMAND.names or ():
            yield f"cmd_{name}", self.shape, map(itemgetter(name), map(self.commands_at, chunks))
        details = {name: flat_names(name, DETAILS[name].shape) for name in DETAILS.names or ()}
        for name, flats in ({"ps": list(flat_layout(PLAYER_STATE))} | details).items():
            if self._results.keys() & flats:
                yield name, self.shape, map(partial(self._result_array, name), chunks)
                if not all(map(self._is_complete, flats)):
                    yield f"{name}_known", self.shape, map(partial(self._known_array, flats), chunks)

    def _is_built(self, name: str) -> bool:
        return name in vars(self)

    def _as_read(self, name: str) -> Array:
        """The array of that name, built anew from the columns."""
        unbuilt = self._with()
        del vars(unbuilt)[name]
        records: Array = getattr(unbuilt, name)
        return records

    def _is_complete(self, flat: str) -> bool:
        """Whether a column has a value for every frame of the padded array."""
        unpadded = self.extents[:, 2].min() == self._longest
        return bool(unpadded and flat in self._results and collapsed(self._results[flat].known).all())

    def _table_rows(self, at: FrameIndex) -> tuple[Array, Array]:
        """The table's row for each of those frames, and whether the frame is real and not padding."""
        runs, frames = at
        first_rows = self._first_rows[runs]
        lengths = self.extents[runs, 2]
        if isinstance(frames, slice):
            frames = np.arange(*frames.indices(self._longest))
            first_rows = first_rows[..., None]
            lengths = lengths[..., None]
        return first_rows + np.minimum(frames, lengths - 1), frames < lengths

    def _result_array(self, name: str, at: FrameIndex) -> Array:
        rows, _ = self._table_rows(at)
        records = np.zeros(rows.shape, PLAYER_STATE if name == "ps" else DETAILS)
        fill_records(records, self._results, rows)
        return state_words(records) if name == "ps" else records[name]

    def _known_array(self, flats: list[str], at: FrameIndex) -> Array:
        rows, real = self._table_rows(at)
        known = np.zeros((*rows.shape, len(flats)), bool)
        for part, flat in enumerate(flats):
            if flat in self._results:
                known[..., part] = take_rows(self._results[flat].known, rows) & real
        return known if len(flats) > 1 else known[..., 0]
