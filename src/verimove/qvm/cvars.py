"""Reading a module's table of cvars from its data."""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.qvm.disassembler import literal_at
from verimove.qvm.module import Module

VARIABLE_FIELDS = {"value": 8, "integer": 12, "string": 16}  # offsets in a vmCvar_t
MAX_STRING_BYTES = 1024  # the game's own limit
_MAX_CVARS = 4096
_ROW_WORDS = range(4, 17)  # id's game has 7, and its cgame 4


class CvarRow(NamedTuple):
    """A cvar, whose value the engine copies to the `vmCvar_t` at the address `variable`."""

    variable: int
    name: str
    default: str


def cvar_table(module: Module) -> list[CvarRow]:
    """Whatever looks like a row of id's `gameCvarTable`: pointers to a variable, a name and a default."""
    return _read(module, np.flatnonzero(_row_starts(module)))


def cvar_tables_at(module: Module, addresses: Iterable[int]) -> list[CvarRow]:
    """The rows of the tables that start at these addresses, each as far as its rows keep their size."""
    is_row = _row_starts(module, variable_needed=False)
    rows: set[int] = set()
    for first in sorted({address // 4 for address in addresses if address % 4 == 0}):
        if 0 <= first < len(is_row) and is_row[first] and len(rows) < _MAX_CVARS:
            sizes = np.flatnonzero(is_row[first : first + _ROW_WORDS.stop][_ROW_WORDS.start :])
            size = _ROW_WORDS[sizes[0]] if len(sizes) else len(is_row)
            rows.update(takewhile(is_row.item, range(first, len(is_row), size)[:_MAX_CVARS]))
    return [row for row in _read(module, np.array(sorted(rows), int)) if row.variable]


def _row_starts(module: Module, variable_needed: bool = True) -> Array:
    """For each word of the data, whether a row may start there. A cvar that is never read has no variable."""
    words = module.words
    loaded = len(module.data) + len(module.literals)
    variable = (words >= loaded) & (words < loaded + module.bss)
    if not variable_needed:
        variable |= words == 0
    literal = (words >= len(module.data)) & (words < loaded)
    return np.asarray(variable[:-2] & literal[1:-1] & literal[2:])


def _read(module: Module, starts: Array) -> list[CvarRow]:
    rows = []
    for row in starts[:_MAX_CVARS].tolist():
        variable, *strings = module.words[row : row + 3].tolist()
        name, default = (literal_at(module, address, MAX_STRING_BYTES) for address in strings)
        if name and default is not None:
            rows.append(CvarRow(variable, name.decode("latin-1"), default.decode("latin-1")))
    return rows
