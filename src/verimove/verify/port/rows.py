"""Cases and results as rows of 32-bit words, so that one piece of code handles frames, traces and points."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from verimove import maps, recordings
from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE
from verimove.recordings import flat_names
from verimove.recordings.tables import heading_key

_FLAGS = "flags", "buttons", "contents", "watertype"  # the endings of their names


class RowLayout:
    """The meaning of each word of a row, which holds the fields of some dtypes one after another.

    For each word, `names` has its name (origin_z), `owners` its field's (origin), and `floats` whether it is
    a binary32. All other words are int32, and `flags` says which of those are sets of bits. `words` has the
    positions of them all.
    """

    def __init__(self, *parts: np.dtype[Any]) -> None:
        fields = [(name, part[name]) for part in parts for name in part.names or ()]
        as_words = [(name, "<f4" if each.base.kind == "f" else "<i4", each.shape) for name, each in fields]
        self.record = np.dtype(as_words)
        self.names = [flat for name, each in fields for flat in flat_names(name, each.shape)]
        self.owners = [name for name, each in fields for _ in flat_names(name, each.shape)]
        self.floats = np.array([self.record[name].base.kind == "f" for name in self.owners])
        self.flags = np.array([name.lower().endswith(_FLAGS) for name in self.names])
        self.words = np.arange(len(self.names))
        self._words_by_key: dict[str, list[int]] = {}
        for at, (name, owner) in enumerate(zip(self.names, self.owners, strict=True)):
            for each in {heading_key(name), heading_key(owner)}:
                self._words_by_key.setdefault(each, []).append(at)

    def __len__(self) -> int:
        return len(self.names)

    def view(self, rows: Array) -> Array:
        """View rows as records with named fields."""
        return rows.view(self.record)[..., 0]

    def pack(self, fields: Any, count: int) -> Array:
        """Make rows from anything that gives fields by name."""
        rows = np.zeros((count, len(self)), np.int32)
        for name in self.record.names or ():
            self.view(rows)[name] = fields[name]
        return rows

    def numbers(self, rows: Array, words: Array | slice = slice(None)) -> Array:
        """Convert to doubles. `rows` holds only these `words` of the layout."""
        with np.errstate(invalid="ignore"):
            return np.where(self.floats[words], rows.view(np.float32), rows)

    def number(self, row: Array, word: int) -> float:
        """One word of a whole row, as a float or an int."""
        return float(row.view(np.float32)[word]) if self.floats[word] else int(row[word])

    def has(self, name: str) -> bool:
        """Whether a field or a word has this name. Letter case and underscores do not matter."""
        return heading_key(name) in self._words_by_key

    def find(self, names: Iterable[str]) -> Array:
        """The positions of the words of these fields, or of these single words, in that order."""
        found = []
        for name in names:
            if not self.has(name):
                hint = suggestion(name, [*self.owners, *self.names])
                raise BadInput(f"there is no field {name!r:.40}{hint}")
            found += self._words_by_key[heading_key(name)]
        return np.array(found, np.intp)

    def find_any(self, *names: str) -> Array:
        """As `find`, but pass over the names that the layout lacks."""
        return self.find(filter(self.has, names))

    def fields(self, words: Iterable[int]) -> list[str]:
        """Name some words: by their field if all of it is there, and otherwise one by one."""
        chosen = dict.fromkeys(words)
        partial = {owner for at, owner in enumerate(self.owners) if at not in chosen}
        names = (self.names[at] if self.owners[at] in partial else self.owners[at] for at in chosen)
        return list(dict.fromkeys(names))


# The kinds of request, by their word in the protocol, and what reports call a case of each.
NOUNS = {"move": "frame", "trace": "trace", "contents": "point"}
STATE = RowLayout(PLAYER_STATE)
MOVE_RESULT = RowLayout(PLAYER_STATE, DETAILS)
TRACE_QUERY = RowLayout(recordings.TRACE_QUERY)
TRACE_RESULT = RowLayout(maps.TRACE)
POINT_QUERY = RowLayout(np.dtype([("point", "<f4", 3)]))
POINT_RESULT = RowLayout(np.dtype([("point_contents", "<i4")]))
QUERIES = {"trace": (TRACE_QUERY, TRACE_RESULT), "contents": (POINT_QUERY, POINT_RESULT)}

# Positions in a frame, which is a state, a command and the settings.
COMMAND_TIME = 0  # the state's commandTime, at which the frame starts
SERVER_TIME = len(STATE)  # the command's server_time, at which it ends
FIRST_SETTING = len(STATE) + len(RowLayout(COMMAND))
_COMMAND = np.dtype([(f"cmd_{name}", COMMAND[name]) for name in COMMAND.names or ()])


def frame_layout(settings: Iterable[str]) -> RowLayout:
    """The layout of a frame that has these settings."""
    return RowLayout(PLAYER_STATE, _COMMAND, np.dtype([(name, "<i4") for name in settings]))


def pack_frames(layout: RowLayout, states: Array, commands: Array, settings: dict[str, Any]) -> Array:
    """Make a row of each state and its command."""
    fields = {name: states[name] for name in PLAYER_STATE.names or ()}
    fields |= {f"cmd_{name}": commands[name] for name in COMMAND.names or ()}
    return layout.pack(fields | settings, len(states))


def unpack_frames(layout: RowLayout, rows: Array) -> tuple[Array, Array, dict[str, Array]]:
    """Split frames into their states, commands and settings."""
    commands = np.zeros(len(rows), COMMAND)
    cases = layout.view(rows)
    for name in COMMAND.names or ():
        commands[name] = cases[f"cmd_{name}"]
    states = rows[:, : len(STATE)].view(PLAYER_STATE)[:, 0]
    return states, commands, {name: cases[name].copy() for name in layout.names[FIRST_SETTING:]}


def frame_msec(frames: Array) -> Array:
    """The length of each frame."""
    return np.asarray(frames[:, SERVER_TIME] - frames[:, COMMAND_TIME])


def set_words(frames: Array, at: Array | int, words: Array | int, values: Array | int) -> None:
    """Set one word in each of the frames `at`. A frame keeps its length when its commandTime is set."""
    shift = np.where(np.equal(words, COMMAND_TIME), values - frames[at, COMMAND_TIME], 0)
    frames[at, SERVER_TIME] += shift.astype(np.int32)
    frames[at, words] = values


def number_text(value: float) -> str:
    """Write a number with the fewest digits that give its binary32 back."""
    return str(value if isinstance(value, int) else np.float32(value)).removesuffix(".0")


def bits_text(bits: int) -> str:
    """Name one bit of a word, or several."""
    return f"bit{'s' if bits.bit_count() > 1 else ''} 0x{bits:X}"


def vector_text(values: Iterable[float]) -> str:
    """Write a vector in brackets."""
    return f"({', '.join(map(number_text, values))})"


def trace_text(
    start: Iterable[float], end: Iterable[float], fraction: float, normal: Array, allsolid: bool
) -> str:
    """Write a trace and what it met, as the steps of a finding show it."""
    met = f"fraction {number_text(fraction)}, normal {vector_text(normal)}" if fraction != 1 else "clear"
    return f"trace {vector_text(start)} to {vector_text(end)}: {'all solid' if allsolid else met}"
