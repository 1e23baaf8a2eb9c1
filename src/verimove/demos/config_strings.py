"""The config strings of a game state, as its server commands change them over time."""

import bisect
from collections.abc import Iterable, Iterator

from verimove.demos.protocol import BIG_INFO_STRING, MAX_CONFIG_STRINGS
from verimove.game import atoi, tokenize


class ConfigHistory:
    """Every value that each config string had, with the snapshot from which it had it."""

    def __init__(self, first: dict[int, str], commands: Iterable[tuple[int, str]]) -> None:
        """`commands` are the game state's server commands, each after the index of its snapshot."""
        self._snapshots = {index: [0] for index in first}
        self._values = {index: [text] for index, text in first.items()}
        self.changes = list(_changes(commands))  # the snapshot, index and text of each, in order
        for snapshot, index, text in self.changes:
            self._snapshots.setdefault(index, []).append(snapshot)
            self._values.setdefault(index, []).append(text)

    def value(self, index: int, snapshot: int) -> str:
        """One config string as of a snapshot."""
        changes = bisect.bisect_right(self._snapshots.get(index, ()), snapshot)
        return self._values[index][changes - 1] if changes else ""

    def values(self, snapshot: int) -> dict[int, str]:
        """The config strings that are not empty as of a snapshot, in order of index."""
        return {index: text for index in sorted(self._values) if (text := self.value(index, snapshot))}


def _changes(commands: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int, str]]:
    """CL_GetServerCommand: the snapshot, index and text of each `cs`, and of each `bcs0`, `bcs1`, `bcs2`.

    A client would disconnect at an index that is out of range or a text that is too long. Those are skipped.
    """
    joined = ""  # the `cs` command that the pieces so far make
    for snapshot, command in commands:
        if "cs" not in command:
            continue
        words = tokenize(command)
        name, index, piece = [*words, "", "", ""][:3]
        if name == "bcs0":
            joined = f'cs {index} "{piece}'
        elif name in ("bcs1", "bcs2"):
            joined = (joined + piece)[:BIG_INFO_STRING]
        if name == "bcs2" and len(joined) + 1 < BIG_INFO_STRING:
            words = tokenize(joined + '"')
            joined = ""
        if len(words) > 1 and words[0] == "cs" and 0 <= atoi(words[1]) < MAX_CONFIG_STRINGS:
            yield snapshot, atoi(words[1]), " ".join(words[2:])
