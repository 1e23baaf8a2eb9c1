"""The runs of a table, which are kept as its columns so that they take no more memory than its cells."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE, Quake3
from verimove.recordings.compare import flat_names, masked
from verimove.recordings.recorded import ALL, Frames, Runs, at_rest
from verimove.recordings.tables.cells import Column, Table, distinct, taken

_RESULTS = [(record, name) for record in (PLAYER_STATE, DETAILS) for name in record.names or ()]
_newcomer = functools.cache(lambda: at_rest(Quake3()))


@functools.cache
def _parts(record: np.dtype[Any]) -> dict[str, dict[str, tuple[Any, ...]]]:
    """For each field, the flat name of each of its numbers, and its index in an array of that field."""
    return {
        name: {
            flat: (..., part) if record[name].shape else (...,)
            for part, flat in enumerate(flat_names(name, record[name].shape))
        }
        for name in record.names or ()
    }


def fill(records: Array, table: Table, rows: Array) -> Array:
    """Put in what those rows of the table have of the records."""
    for name, parts in _parts(records.dtype).items():
        for flat in parts.keys() & table.keys():
            records[name][parts[flat]] = taken(table[flat].values, rows)
    return records


def field_of(record: np.dtype[Any], name: str, table: Table, rows: Array) -> Column | None:
    """One field of the record at those rows, if the table has any of it."""
    parts = _parts(record)[name]
    shape = rows.shape + record[name].shape
    if not (given := parts.keys() & table.keys()):
        return None
    field = Column(np.zeros(shape, record[name].base), np.zeros(shape, bool))
    for flat in given:
        field.values[parts[flat]], field.known[parts[flat]] = table[flat].take(rows)
    return field


class TableRuns(Runs):
    """`start`, `commands` and `results` are made when first asked for, and from then on they are what counts.

    In them, a run that is shorter than another repeats its last command, with no results.
    """

    extents: Array

    def __init__(
        self,
        starts: Table,
        commands: Table,
        settings: dict[str, Any],
        results: Table,
        extents: Array,
        firsts: Array,
    ) -> None:
        """`starts` has a row for each run. The frames of a run are in the rows from its `firsts` on."""
        self.settings = settings
        self.extents = extents
        self._starts = starts
        self._commands = commands
        self._results = results
        self._firsts = firsts
        self._longest = int(extents[:, 2].max())

    @functools.cached_property
    def start(self) -> Array:  # type: ignore[override]
        return self.start_of(ALL)

    @functools.cached_property
    def commands(self) -> Array:  # type: ignore[override]
        return self.commands_at((ALL, ALL))

    @functools.cached_property
    def results(self) -> dict[str, Array]:  # type: ignore[override]
        return self.results_at((ALL, ALL))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.extents), self._longest

    def lengths(self) -> Array:
        return super().lengths() if "results" in vars(self) else self.extents[:, 2]

    def held(self) -> list[str]:
        if "results" in vars(self):
            return super().held()
        names = []
        for record, name in _RESULTS:
            given = [flat for flat in _parts(record)[name] if flat in self._results]
            names += [name] if len(given) == len(_parts(record)[name]) else given
        return names

    def has_gaps(self) -> bool:
        if "results" in vars(self):
            return super().has_gaps()
        partly = set(self.held()) - {name for _, name in _RESULTS}
        return bool(partly) or not all(map(self._is_whole, self._results))

    def part(self, runs: slice | Array) -> Runs:
        if vars(self).keys() & {"start", "commands", "results"}:
            return super().part(runs)
        rows = np.arange(len(self.extents))[runs]
        some = object.__new__(TableRuns)
        vars(some).update(vars(self), extents=self.extents[rows], _firsts=self._firsts[rows])
        some.settings = self.settings_of(rows)
        some._starts = {name: each.take(rows) for name, each in self._starts.items()}
        return some

    def start_of(self, runs: slice | Array) -> Array:
        if "start" in vars(self):
            return super().start_of(runs)
        rows = np.arange(*runs.indices(len(self.extents))) if isinstance(runs, slice) else runs
        return fill(_newcomer().repeat(len(rows)), self._starts, rows)

    def commands_at(self, at: Frames) -> Array:
        if "commands" in vars(self):
            return super().commands_at(at)
        rows, _ = self._rows(at)
        commands = np.zeros(rows.shape, COMMAND)
        if "weapon" not in self._commands:
            weapons = self._starts["weapon"].values if "weapon" in self._starts else _newcomer()["weapon"]
            commands["weapon"] = self._of_runs(weapons, at)
        return fill(commands, self._commands, rows)

    def results_at(self, at: Frames) -> dict[str, Array]:
        if "results" in vars(self):
            return super().results_at(at)
        rows, real = self._rows(at)
        fields = {name: field_of(record, name, self._results, rows) for record, name in _RESULTS}
        return {name: masked(each.values, (each.known.T & real.T).T) for name, each in fields.items() if each}

    def numbers_at(self, at: Frames) -> dict[str, Array]:
        if "results" in vars(self):
            return super().numbers_at(at)
        rows, real = self._rows(at)
        padded = not real.all()
        return {
            flat: masked(taken(values, rows), taken(known, rows) & real)
            if padded or not distinct(known).all()
            else taken(values, rows)
            for flat, (values, known) in self._results.items()
        }

    def _is_whole(self, flat: str) -> bool:
        even = self.extents[:, 2].min() == self._longest
        return bool(even and flat in self._results and distinct(self._results[flat].known).all())

    def _of_runs(self, values: Array, at: Frames) -> Array:
        return np.broadcast_to(values[:, None], self.shape)[at]

    def _rows(self, at: Frames) -> tuple[Array, Array]:
        """The table's row for each of those frames, and whether the frame is the run's own."""
        frames = at[1] if isinstance(at[1], np.ndarray) else np.arange(*at[1].indices(self._longest))
        each = (..., None) if isinstance(at[1], slice) else (...,)
        firsts = self._firsts[at[0]][each]
        lengths = self.extents[at[0], 2][each]
        return firsts + np.minimum(frames, lengths - 1), frames < lengths

    def arrays(self) -> Iterator[tuple[str, Callable[[Frames], Array]]]:
        """The arrays of an .npz that have a row for each frame, each as a function that makes some of it."""
        for name in COMMAND.names or ():
            yield f"cmd_{name}", functools.partial(self._command_array, name)
        state = [flat for parts in _parts(PLAYER_STATE).values() for flat in parts]
        for name, flats in (
            {"ps": state} | {name: list(each) for name, each in _parts(DETAILS).items()}
        ).items():
            if self._results.keys() & set(flats):
                yield name, functools.partial(self._result_array, name)
                if not all(map(self._is_whole, flats)):
                    yield f"{name}_known", functools.partial(self._known_array, flats)

    def _command_array(self, name: str, at: Frames) -> Array:
        return self.commands_at(at)[name]

    def _result_array(self, name: str, at: Frames) -> Array:
        rows, _ = self._rows(at)
        records = fill(np.zeros(rows.shape, PLAYER_STATE if name == "ps" else DETAILS), self._results, rows)
        return records[..., None].view(np.int32) if name == "ps" else records[name]

    def _known_array(self, flats: list[str], at: Frames) -> Array:
        rows, real = self._rows(at)
        known = np.zeros((*rows.shape, len(flats)), bool)
        for part, flat in enumerate(flats):
            if flat in self._results:
                known[..., part] = taken(self._results[flat].known, rows) & real
        return known if len(flats) > 1 else known[..., 0]
