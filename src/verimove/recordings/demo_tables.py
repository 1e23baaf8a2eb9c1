"""From a demo to the rows of its four tables. docs/demos.md describes them."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.demos import CS_PLAYERS, CS_SERVERINFO, ENTITY_STATE, Demo
from verimove.errors import BadInput, WrongType
from verimove.game import info_value
from verimove.io import StrPath, replacing
from verimove.recordings.compare import fields
from verimove.recordings.formats import table_format_of
from verimove.recordings.tables.columns import Table
from verimove.recordings.tables.to_table import GROUP_ROWS, flatten

FORMAT_VERSION = 1
MAX_ROWS = 50_000_000  # a few bytes of a demo can stand for a thousand entities
_LONGEST_NAME = 255  # of a map or a player, which every row repeats

_Rows = tuple[Array, Array, Mapping[str, Array]]  # each row's snapshot and game state, and its other values


class _Kind(NamedTuple):
    """A kind of table: how many rows a demo has in it, and those rows in one or more groups."""

    count: Callable[[Demo], int]
    groups: Callable[[Demo], Iterator[_Rows]]


def export_demo(demo: Demo, out: StrPath, table: str = "players") -> int:
    """Write one `table` of a `demo` to the file `out`, and return how many rows it has.

    `out` ends in .csv, .tsv, .jsonl, .ndjson or .parquet. `table` is "players", "entities", "commands" or
    "config-strings". Raises BadInput for any other, or if the table is past the limit on rows.
    """
    if not isinstance(demo, Demo):
        raise WrongType(f"demo must be what vm.demos.load returns, not {type(demo).__name__}")
    if not (table_format := table_format_of(out)):
        raise BadInput(
            f"{out}: a demo is written as a table, whose name ends in .csv, .jsonl or .parquet. "
            "For its inputs as a recording, use `verimove check DEMO --out`"
        )
    if table not in _KINDS:
        raise BadInput(f"a demo has no table {table!r}; its tables are {', '.join(_KINDS)}")
    count = _KINDS[table].count(demo)
    if count > MAX_ROWS:
        raise BadInput(f"{demo.source}: its table of {table} is past the limit of {MAX_ROWS:,} rows")
    with replacing(out) as stream:
        table_format.write(stream, _tables(demo, _KINDS[table].groups(demo)))
    return count


def _tables(demo: Demo, groups: Iterator[_Rows]) -> Iterator[Table]:
    times = np.append(demo.server_times, 0)  # a command may come after the last snapshot
    done = 0
    for snapshots, game_states, values in groups:
        rows = done + np.arange(len(snapshots))
        done += len(rows)
        yield (
            flatten({"snapshot": snapshots, "game_state": game_states})
            | flatten({"server_time": times[snapshots]}, known=snapshots < len(demo))
            | flatten(values)
            | flatten({"format_version": np.full(len(rows), FORMAT_VERSION)}, known=rows == 0)
        )


def _slices(count: int) -> Iterator[slice]:
    """There is at least one, so that a table with no rows has its columns."""
    return (slice(start, start + GROUP_ROWS) for start in range(0, count or 1, GROUP_ROWS))


def _players(demo: Demo) -> Iterator[_Rows]:
    snapshots = np.arange(len(demo))
    map_names = _info_values(demo, np.full(len(demo), CS_SERVERINFO), "mapname")
    names = _info_values(demo, CS_PLAYERS + (demo.states["clientNum"] & 0xFF), "n")
    for rows in _slices(len(demo)):
        state = fields(demo.states[rows])
        leading = {name: state[name] for name in ("origin", "velocity")}
        values = {"map": map_names[rows], "player": names[rows]} | leading | state
        yield snapshots[rows], demo.game_state_indexes[rows], values


def _info_values(demo: Demo, indexes: Array, key: str) -> Array:
    """For each snapshot, a key's value in the config string whose index is that snapshot's in `indexes`."""
    may_change = np.ones(len(demo) + 1, bool)
    may_change[1:-1] = (indexes[1:] != indexes[:-1]) | (np.diff(demo.game_state_indexes) != 0)
    may_change[[each.snapshot for each in demo.config_changes]] = True
    bounds = np.flatnonzero(may_change)
    value_in = functools.cache(lambda info: info_value(info, key)[:_LONGEST_NAME])
    values = [value_in(demo.config_string(indexes[snapshot], snapshot)) for snapshot in bounds[:-1]]
    return np.array(values, object).repeat(np.diff(bounds))


def _entities(demo: Demo) -> Iterator[_Rows]:
    batches = demo.entity_batches() if len(demo) else [(np.zeros(0, int), np.zeros(0, ENTITY_STATE))]
    for snapshots, entities in batches:
        values: dict[str, Array] = {}
        for name, field in fields(entities).items():
            members = {f"{name}_{member}": each for member, each in fields(field).items()}
            values |= members or {name: field}
        yield snapshots, demo.game_state_indexes[snapshots], values


def _texts(records: Sequence[tuple[int, int, str, int]], number: str) -> Iterator[_Rows]:
    """Each record has a snapshot, a `number`, a text and a game state."""
    for rows in _slices(len(records)):
        snapshots, numbers, texts, game_states = np.array(records[rows], object).reshape(-1, 4).T
        yield snapshots.astype(int), game_states.astype(int), {number: numbers.astype(int), "text": texts}


_KINDS = {
    "players": _Kind(len, _players),
    "entities": _Kind(lambda demo: int(demo.entity_counts.sum(dtype=np.int64)), _entities),
    "commands": _Kind(lambda demo: len(demo.commands), lambda demo: _texts(demo.commands, "sequence")),
    "config-strings": _Kind(
        lambda demo: len(demo.config_changes), lambda demo: _texts(demo.config_changes, "index")
    ),
}
