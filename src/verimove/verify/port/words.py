"""Cases and results as rows of 32-bit words, so that one piece of code handles every kind."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE
from verimove.recordings import QUERY, flat_names
from verimove.recordings.tables import key


class Words:
    """The meaning of each word of a row. `record` views a row as named fields."""

    def __init__(self, *parts: np.dtype[Any]) -> None:
        fields = [(name, part[name]) for part in parts for name in part.names or ()]
        self.record = np.dtype(
            [(name, "<f4" if each.base.kind == "f" else "<i4", each.shape) for name, each in fields]
        )
        self.names = [flat for name, each in fields for flat in flat_names(name, each.shape)]
        self.owners = [name for name, each in fields for _ in flat_names(name, each.shape)]
        self.floats = np.array([self.record[name].base.kind == "f" for name in self.owners])
        self._keyed: dict[str, list[int]] = {}
        for at, both in enumerate(zip(self.names, self.owners, strict=True)):
            for name in set(map(key, both)):
                self._keyed.setdefault(name, []).append(at)

    def __len__(self) -> int:
        return len(self.names)

    def view(self, rows: Array) -> Array:
        return rows.view(self.record)[..., 0]

    def pack(self, fields: Any, count: int) -> Array:
        """Rows from anything that gives fields by name."""
        rows = np.zeros((count, len(self)), np.int32)
        for name in self.record.names or ():
            self.view(rows)[name] = fields[name]
        return rows

    def numbers(self, rows: Array, words: Array | slice = slice(None)) -> Array:
        """As doubles. `rows` has only these words."""
        with np.errstate(invalid="ignore"):
            return np.where(self.floats[words], rows.view(np.float32), rows)

    def has(self, name: str) -> bool:
        return key(name) in self._keyed

    def find(self, names: Iterable[str]) -> Array:
        """The words of these fields, or of these parts of fields, in that order."""
        found = []
        for name in names:
            if not self.has(name):
                raise BadInput(
                    f"there is no field {name!r:.40}{suggestion(name, [*self.owners, *self.names])}"
                )
            found += self._keyed[key(name)]
        return np.array(found, np.intp)

    def fields(self, words: Iterable[int]) -> list[str]:
        """The names of whole fields, and of the parts that there are of others."""
        chosen = dict.fromkeys(words)
        partial = {owner for at, owner in enumerate(self.owners) if at not in chosen}
        return list(
            dict.fromkeys(self.names[at] if self.owners[at] in partial else self.owners[at] for at in chosen)
        )


STATE = Words(PLAYER_STATE)
_COMMAND = np.dtype([(f"cmd_{name}", COMMAND[name]) for name in COMMAND.names or ()])
MOVED = Words(PLAYER_STATE, DETAILS)
TRACE = Words(QUERY)
HIT = Words(maps.TRACE)
POINT = Words(np.dtype([("point", "<f4", 3)]))
HELD = Words(np.dtype([("point_contents", "<i4")]))
COMMAND_WORDS = np.arange(len(STATE), len(STATE) + len(Words(COMMAND)))
# commandTime and cmd_server_time
CLOCK = 0
FRAME_END = len(STATE)


def frame_words(settings: Iterable[str]) -> Words:
    """A state, a command and the settings."""
    return Words(PLAYER_STATE, _COMMAND, np.dtype([(name, "<i4") for name in settings]))


def frame_rows(words: Words, states: Array, commands: Array, settings: dict[str, Any]) -> Array:
    fields = {name: states[name] for name in PLAYER_STATE.names or ()}
    return words.pack(
        fields | {f"cmd_{name}": commands[name] for name in COMMAND.names or ()} | settings, len(states)
    )


def frame_arguments(words: Words, rows: Array) -> tuple[Array, Array, dict[str, Array]]:
    """The states, commands and settings."""
    commands = np.zeros(len(rows), COMMAND)
    cases = words.view(rows)
    for name in COMMAND.names or ():
        commands[name] = cases[f"cmd_{name}"]
    states = rows[:, : len(STATE)].view(PLAYER_STATE)[:, 0]
    return states, commands, {name: cases[name].copy() for name in words.names[COMMAND_WORDS[-1] + 1 :]}


def lengths(frames: Array) -> Array:
    """In milliseconds."""
    return np.asarray(frames[:, FRAME_END] - frames[:, CLOCK])


def put(rows: Array, at: Array | int, words: Array | int, values: Array | int) -> None:
    """Set a word in some frames. A frame keeps its length when its clock is set."""
    rows[at, FRAME_END] += np.where(np.equal(words, CLOCK), values - rows[at, CLOCK], 0).astype(np.int32)
    rows[at, words] = values
